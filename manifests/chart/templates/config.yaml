{{- include "muster.validateArgs" .Values.musterArgs -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: muster-scheduler
  namespace: {{ .Release.Namespace }}
  labels: {{- include "muster.labels" . | nindent 4 }}
data:
  config.yaml: | {{- include "muster.config" . | nindent 4 }}
