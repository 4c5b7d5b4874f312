{{- if .Values.monitoring.serviceMonitor }}
# Prometheus scrapes under an account that may do nothing else. The scheduler's
# certificate is self-signed, so it should not be sent a token that is worth more.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: muster-scraper
  namespace: {{ .Release.Namespace }}
  labels: {{- include "muster.labels" . | nindent 4 }}
---
apiVersion: v1
kind: Secret
metadata:
  name: muster-scraper
  namespace: {{ .Release.Namespace }}
  labels: {{- include "muster.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: muster-scraper
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-scraper
  labels: {{- include "muster.labels" . | nindent 4 }}
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-scraper
  labels: {{- include "muster.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: muster-scraper
subjects:
- kind: ServiceAccount
  name: muster-scraper
  namespace: {{ .Release.Namespace }}
---
# Its name becomes the job label, by which the alerts and the dashboard select.
apiVersion: v1
kind: Service
metadata:
  name: muster-scheduler
  namespace: {{ .Release.Namespace }}
  labels: {{- include "muster.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "muster.selector" . | nindent 4 }}
  ports:
  - name: https
    port: 10259
    targetPort: https
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: muster-scheduler
  namespace: {{ .Release.Namespace }}
  labels: {{- include "muster.monitoringLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: muster
  endpoints:
  - port: https
    path: /metrics
    scheme: https
    authorization:
      credentials: {name: muster-scraper, key: token}
    tlsConfig:
      insecureSkipVerify: true
{{- end }}
