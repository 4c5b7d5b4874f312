{{- if .Values.monitoring.dashboard }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: muster-dashboard
  namespace: {{ .Release.Namespace }}
  labels: {{- include "muster.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  muster-dashboard.json: {{ .Files.Get "files/muster-dashboard.json" | toJson }}
{{- end }}
