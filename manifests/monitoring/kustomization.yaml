# To be applied beside ../base, in a cluster that has the Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: muster-system
resources:
- service-monitor.yaml
- ../chart/files
labels:
- pairs:
    app.kubernetes.io/name: muster
