- apiVersion: kueue.x-k8s.io/v1beta2
  kind: Workload
  metadata: {name: app}
  spec: {podSets: [{name: main, count: 2}, {name: rest, count: 1}]}
  status:
    admission: {podSetAssignments: [{name: main, count: 2}, {name: rest, count: 1}]}
    reclaimablePods: [{name: rest, count: 1}]
- {kind: Pod, metadata: {name: a, annotations: {kueue.x-k8s.io/pod-group-name: app}}}
- {kind: Pod, metadata: {name: b, labels: {kueue.x-k8s.io/podset: main}, annotations: {kueue.x-k8s.io/pod-group-name: app, kueue.x-k8s.io/workload: app}}}
