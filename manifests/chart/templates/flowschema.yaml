{{- if .Values.flowSchema }}
# Without this, the renewals of Muster's lease wait in one queue with its own bindings.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: muster-leader-election
  labels: {{- include "muster.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration:
    name: leader-election
  matchingPrecedence: 110 # Just after system-leader-election, and before the schemas of all ServiceAccounts.
  distinguisherMethod:
    type: ByUser
  rules:
  - subjects:
    - kind: ServiceAccount
      serviceAccount:
        name: muster-scheduler
        namespace: {{ .Release.Namespace | quote }}
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      resources: [leases]
      namespaces: [kube-system]
      verbs: [get, create, update]
{{- end }}
