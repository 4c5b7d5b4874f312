# Chart values for a cluster that has the Prometheus Operator and Grafana. Pass them to Helm with --values.
monitoring:
  serviceMonitor: true
  alerts: true
  dashboard: true
  # The labels by which your Prometheus selects ServiceMonitors and rules.
  labels:
    release: kube-prometheus-stack
