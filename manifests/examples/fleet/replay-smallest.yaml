# A scheduler configuration that serves small jobs first, for "kubectl muster replay --scheduler-config".
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: muster
  plugins:
    multiPoint:
      enabled:
      - name: Muster
  pluginConfig:
  - name: Muster
    args:
      queue:
        order: Smallest
