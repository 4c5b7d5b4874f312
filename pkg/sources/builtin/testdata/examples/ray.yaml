- {apiVersion: ray.io/v1, kind: RayJob, metadata: {name: job}}
- apiVersion: ray.io/v1
  kind: RayCluster
  metadata: {name: ray, ownerReferences: [{apiVersion: ray.io/v1, kind: RayJob, name: job, uid: job, controller: true}]}
  spec:
    enableInTreeAutoscaling: true
    workerGroupSpecs:
    - {groupName: cpus, replicas: 1, minReplicas: 1, maxReplicas: 4, numOfHosts: 1}
    - {groupName: gpus, replicas: 1, minReplicas: 0, numOfHosts: 2}
    - {groupName: tpus, minReplicas: 0, numOfHosts: 4}
- {kind: Pod, metadata: {name: a, labels: {ray.io/group: headgroup}, ownerReferences: &ray [{apiVersion: ray.io/v1, kind: RayCluster, name: ray, uid: ray, controller: true}]}}
- {kind: Pod, metadata: {name: b, labels: {ray.io/group: cpus}, ownerReferences: *ray}}
