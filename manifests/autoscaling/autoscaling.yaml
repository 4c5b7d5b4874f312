# It owns the placeholder pods, so that they go when it does.
apiVersion: v1
kind: ConfigMap
metadata:
  name: muster-placeholders
  namespace: muster-system
  labels:
    app.kubernetes.io/name: muster
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: muster-scheduler:placeholders
  namespace: muster-system
  labels:
    app.kubernetes.io/name: muster
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [create]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [muster-placeholders]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: muster-scheduler:placeholders
  namespace: muster-system
  labels:
    app.kubernetes.io/name: muster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: muster-scheduler:placeholders
subjects:
- kind: ServiceAccount
  name: muster-scheduler
  namespace: muster-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-scheduler:autoscaling
  labels:
    app.kubernetes.io/name: muster
rules:
# Annotating the nodes that are kept for a gang.
- apiGroups: [""]
  resources: [nodes]
  verbs: [patch]
# Asking again when a pool has been edited.
- apiGroups: [karpenter.sh]
  resources: [nodepools]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-scheduler:autoscaling
  labels:
    app.kubernetes.io/name: muster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: muster-scheduler:autoscaling
subjects:
- kind: ServiceAccount
  name: muster-scheduler
  namespace: muster-system
