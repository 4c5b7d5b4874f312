# Lets ../../monitoring share these files, which Helm can read only inside the chart.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- alerts.yaml
configMapGenerator:
- name: muster-dashboard
  files: [muster-dashboard.json]
  options:
    disableNameSuffixHash: true
    labels:
      grafana_dashboard: "1"
