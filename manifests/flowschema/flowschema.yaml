# Without this, the renewals of Muster's lease wait in one queue with its own bindings.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: muster-leader-election
  labels:
    app.kubernetes.io/name: muster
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
        namespace: muster-system
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      resources: [leases]
      namespaces: [kube-system]
      verbs: [get, create, update]
