# The rights of a typical researcher: Jobs in one namespace, and a view of their pods and Events.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: researchers
  namespace: vision
rules:
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [pods, events]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: researchers
  namespace: vision
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: researchers
subjects:
- kind: Group
  name: researchers
