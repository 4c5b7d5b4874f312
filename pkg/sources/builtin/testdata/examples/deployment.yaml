- {apiVersion: apps/v1, kind: Deployment, metadata: {name: web, annotations: {muster.dev/min-count: all, deployment.kubernetes.io/revision: "1"}}, spec: {replicas: 2}}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: web-1
    annotations: {deployment.kubernetes.io/revision: "1"}
    ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: web, controller: true}]
  spec: {replicas: 2}
- {kind: Pod, metadata: {name: a, ownerReferences: &set [{apiVersion: apps/v1, kind: ReplicaSet, name: web-1, uid: web-1, controller: true}]}}
- {kind: Pod, metadata: {name: b, ownerReferences: *set}}
