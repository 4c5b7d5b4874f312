- apiVersion: kubeflow.org/v1
  kind: TFJob
  metadata: {name: tensorflow}
  spec:
    enableDynamicWorker: true
    runPolicy: {backoffLimit: 3}
    tfReplicaSpecs: {PS: {replicas: 1}, Worker: {replicas: 2, restartPolicy: OnFailure}}
  status:
    conditions: [{type: Running, status: "True"}]
    replicaStatuses: {Worker: {succeeded: 1}}
- {kind: Pod, metadata: {name: a, labels: {training.kubeflow.org/replica-type: ps}, ownerReferences: &job [{apiVersion: kubeflow.org/v1, kind: TFJob, name: tensorflow, uid: tensorflow, controller: true}]}}
- {kind: Pod, metadata: {name: b, labels: {training.kubeflow.org/replica-type: worker}, ownerReferences: *job}}
