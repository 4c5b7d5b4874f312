apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceName: muster
  resourceNamespace: kube-system
clientConnection:
  qps: 1000
  burst: 2000
profiles:
- schedulerName: muster
  plugins:
    multiPoint:
      enabled:
      - name: Muster
  pluginConfig:
  - name: Muster
    args: {} # See docs/reference/configuration.md.
