- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 100}
- apiVersion: scheduling.k8s.io/v1beta1
  kind: Workload
  metadata: {name: app}
  spec:
    controllerRef: {apiGroup: batch, kind: Job, name: train}
    podGroupTemplates:
    - {name: workers, priorityClassName: urgent, schedulingPolicy: {gang: {minCount: 2}}}
    - {name: rest, schedulingPolicy: {basic: {}}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: train, annotations: {muster.dev/workload: app, muster.dev/workload-template: workers}}, spec: {parallelism: 2}}
- {kind: Pod, metadata: {name: a, ownerReferences: &job [{apiVersion: batch/v1, kind: Job, name: train, uid: train, controller: true}]}}
- {kind: Pod, metadata: {name: b, ownerReferences: *job}}
