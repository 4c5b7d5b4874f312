{{- if .Values.monitoring.alerts }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: muster-scheduler
  namespace: {{ .Release.Namespace }}
  labels: {{- include "muster.monitoringLabels" . | nindent 4 }}
spec: {{- (.Files.Get "files/alerts.yaml" | fromYaml).spec | toYaml | nindent 2 }}
{{- end }}
