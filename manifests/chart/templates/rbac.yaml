apiVersion: v1
kind: ServiceAccount
metadata:
  name: muster-scheduler
  namespace: {{ .Release.Namespace }}
  labels: {{- include "muster.labels" . | nindent 4 }}
---
# Not the stock system:kube-scheduler, which would let Muster take the lease of
# the cluster's own scheduler, and create leases in every namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-scheduler
  labels: {{- include "muster.labels" . | nindent 4 }}
rules:
# Placing pods. These follow system:kube-scheduler and system:volume-scheduler.
- apiGroups: [""]
  resources: [namespaces, nodes, pods, replicationcontrollers, services]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [replicasets, statefulsets]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods/binding]
  verbs: [create]
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch, update]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch, update]
# Volumes.
- apiGroups: [""]
  resources: [persistentvolumeclaims, persistentvolumes]
  verbs: [get, list, watch, patch, update]
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
  verbs: [get, list, watch]
# Devices. A claim is created, and owned by its pod, where DRA backs an extended resource.
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaims/status, resourceclaimtemplates, resourceslices]
  verbs: [get, list, watch]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims, resourceclaims/binding, resourceclaims/status]
  verbs: [patch, update]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims]
  verbs: [create, delete]
- apiGroups: [""]
  resources: [pods/finalizers]
  verbs: [update]
# Preemption and repair.
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
# Leaving room for their pods on new nodes.
- apiGroups: [apps]
  resources: [daemonsets]
  verbs: [list, watch]
# Saying why pods are missing.
- apiGroups: [""]
  resources: [events, resourcequotas]
  verbs: [list, watch]
# Checking the callers of /metrics.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
# Reading what declares a gang, and reporting on a native PodGroup.
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [podgroups, compositepodgroups, workloads, priorityclasses]
  verbs: [get, list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [podgroups/status, compositepodgroups/status]
  verbs: [patch, update]
- apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh]
  resources: [podgroups]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [list, watch]
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: [list, watch]
- apiGroups: [leaderworkerset.x-k8s.io]
  resources: [leaderworkersets]
  verbs: [list, watch]
- apiGroups: [kubeflow.org]
  resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
  verbs: [list, watch]
- apiGroups: [sparkoperator.k8s.io]
  resources: [sparkapplications]
  verbs: [list, watch]
- apiGroups: [trainer.kubeflow.org]
  resources: [trainjobs]
  verbs: [list, watch]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads]
  verbs: [list, watch]
- apiGroups: [ray.io]
  resources: [rayclusters, rayjobs, rayservices]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-scheduler
  labels: {{- include "muster.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: muster-scheduler
subjects:
- kind: ServiceAccount
  name: muster-scheduler
  namespace: {{ .Release.Namespace }}
---
# In kube-system, so that every copy of Muster competes for one lease, wherever it runs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: muster-scheduler:leader-election
  namespace: kube-system
  labels: {{- include "muster.labels" . | nindent 4 }}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create] # Creation cannot be limited to a name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [muster]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: muster-scheduler:leader-election
  namespace: kube-system
  labels: {{- include "muster.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: muster-scheduler:leader-election
subjects:
- kind: ServiceAccount
  name: muster-scheduler
  namespace: {{ .Release.Namespace }}
---
# For authenticating the callers of /metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: muster-scheduler:authentication-reader
  namespace: kube-system
  labels: {{- include "muster.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
- kind: ServiceAccount
  name: muster-scheduler
  namespace: {{ .Release.Namespace }}
