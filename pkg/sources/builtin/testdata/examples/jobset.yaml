- {apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, metadata: {name: train}}
- apiVersion: jobset.x-k8s.io/v1alpha2
  kind: JobSet
  metadata: {name: set, ownerReferences: [{apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, name: train, uid: train, controller: true}]}
  spec:
    startupPolicy: {startupPolicyOrder: AnyOrder}
    replicatedJobs:
    - {name: driver, replicas: 1, template: {spec: {parallelism: 1}}}
    - {name: workers, replicas: 1, template: {spec: {parallelism: 1, completions: 1}}}
    - {name: report, dependsOn: [{name: driver, status: Complete}]}
- {apiVersion: batch/v1, kind: Job, metadata: {name: driver, ownerReferences: &set [{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: set, uid: set, controller: true}]}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: workers, ownerReferences: *set}}
- kind: Pod
  metadata:
    name: a
    labels: {jobset.sigs.k8s.io/replicatedjob-name: driver, jobset.sigs.k8s.io/restart-attempt: "0"}
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: driver, uid: driver, controller: true}]
- kind: Pod
  metadata:
    name: b
    labels: {jobset.sigs.k8s.io/replicatedjob-name: workers}
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: workers, uid: workers, controller: true}]
