- {apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, metadata: {name: lws}, spec: {startupPolicy: LeaderCreated}}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: leaders, ownerReferences: [{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, name: lws, uid: lws, controller: true}]}
  spec: {replicas: 1, podManagementPolicy: Parallel}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: workers, ownerReferences: [{apiVersion: v1, kind: Pod, name: a, uid: a, controller: true}]}
  spec: {replicas: 1, podManagementPolicy: Parallel}
- kind: Pod
  metadata:
    name: a
    labels: {leaderworkerset.sigs.k8s.io/group-index: "0", leaderworkerset.sigs.k8s.io/worker-index: "0"}
    annotations: {leaderworkerset.sigs.k8s.io/size: "2"}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: leaders, uid: leaders, controller: true}]
- kind: Pod
  metadata:
    name: b
    labels: {leaderworkerset.sigs.k8s.io/name: lws, leaderworkerset.sigs.k8s.io/group-index: "0"}
    annotations: {leaderworkerset.sigs.k8s.io/size: "2"}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: workers, uid: workers, controller: true}]
