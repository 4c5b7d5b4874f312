{{- if eq .Values.priorityClassName "system-cluster-critical" }}
# Some clusters, such as GKE's, admit a critical pod only where a quota covers it. This one limits nothing.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: muster-scheduler
  namespace: {{ .Release.Namespace }}
  labels: {{- include "muster.labels" . | nindent 4 }}
spec:
  hard:
    pods: 1G
  scopeSelector:
    matchExpressions:
    - scopeName: PriorityClass
      operator: In
      values: [system-cluster-critical]
{{- end }}
