- apiVersion: kubeflow.org/v2beta1
  kind: MPIJob
  metadata: {name: mpi}
  spec:
    launcherCreationPolicy: WaitForWorkersReady
    runPolicy: {schedulingPolicy: {minAvailable: 2}}
    mpiReplicaSpecs: {Launcher: {replicas: 1}, Worker: {replicas: 2}}
- {kind: Pod, metadata: {name: a, labels: &worker {training.kubeflow.org/job-role: worker}, ownerReferences: &job [{apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: mpi, uid: mpi, controller: true}]}}
- {kind: Pod, metadata: {name: b, labels: *worker, ownerReferences: *job}}
