# What a simulated kubelet does, as kwok stages.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: node-ready
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
    - jq: {key: '.status.conditions.[] | select(.type == "Ready") | .status', operator: NotIn, values: ["True"]}
  steps:
  - patch:
      subresource: status
      root: status
      type: strategic
      template: |
        conditions:
        - {type: Ready, status: "True", reason: KubeletReady, lastTransitionTime: {{ Now | Quote }} }
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-start
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - jq: {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - jq: {key: .status.phase, operator: In, values: [Pending]}
  steps:
  - patch:
      subresource: status
      root: status
      type: strategic # Keeps the scheduler's PodScheduled condition.
      template: |
        {{ $now := Now | Quote }}
        phase: Running
        startTime: {{ $now }}
        conditions:
        - {type: Initialized, status: "True", lastTransitionTime: {{ $now }} }
        - {type: ContainersReady, status: "True", lastTransitionTime: {{ $now }} }
        - {type: Ready, status: "True", lastTransitionTime: {{ $now }} }
        containerStatuses:
        {{ range .spec.containers }}
        - name: {{ .name | Quote }}
          image: {{ .image | Quote }}
          ready: true
          state: {running: {startedAt: {{ $now }} } }
        {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-finish
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - jq: {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - jq: {key: .status.phase, operator: In, values: [Running]}
    - jq: {key: '.metadata.annotations["simulation.muster.dev/run-time"]', operator: Exists}
  delay:
    durationFrom:
      jq: {expression: '.metadata.annotations["simulation.muster.dev/run-time"]'}
  steps:
  - patch:
      subresource: status
      root: status
      type: strategic
      template: |
        {{ $now := Now | Quote }}
        phase: Succeeded
        conditions:
        - {type: ContainersReady, status: "False", reason: PodCompleted, lastTransitionTime: {{ $now }} }
        - {type: Ready, status: "False", reason: PodCompleted, lastTransitionTime: {{ $now }} }
        containerStatuses:
        {{ range .spec.containers }}
        - name: {{ .name | Quote }}
          image: {{ .image | Quote }}
          ready: false
          state: {terminated: {exitCode: 0, reason: Completed, finishedAt: {{ $now }} } }
        {{ end }}
---
# A kubelet gives a deleted pod a terminal phase before it lets it go. Some Jobs
# keep their finalizer on the pod until then.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-kill
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - jq: {key: .metadata.deletionTimestamp, operator: Exists}
    - jq: {key: .status.phase, operator: In, values: [Pending, Running]}
    - jq: {key: '.metadata.annotations["simulation.muster.dev/slow-stop"]', operator: DoesNotExist}
  steps:
  - patch:
      subresource: status
      root: status
      template: |
        phase: Failed
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-remove
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - jq: {key: .metadata.deletionTimestamp, operator: Exists}
    - jq: {key: .status.phase, operator: In, values: [Succeeded, Failed]}
  steps:
  - delete: true
