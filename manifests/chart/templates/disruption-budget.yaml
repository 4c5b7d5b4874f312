apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: muster-scheduler
  namespace: {{ .Release.Namespace }}
  labels: {{- include "muster.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # A broken replica must not block a drain.
  selector:
    matchLabels: {{- include "muster.selector" . | nindent 6 }}
