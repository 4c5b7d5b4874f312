# The teams of the fleet, and their work. Each job selects its nodes, so that the manual's output is the same on every run.
# Rack 4 stays empty, and rack 3 has three GPUs to spare.
apiVersion: v1
kind: Namespace
metadata: {name: vision}
---
apiVersion: v1
kind: Namespace
metadata: {name: speech}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: pretrain
  namespace: vision
  annotations: {muster.dev/expected-runtime: 6h}
  labels: {muster.dev/disruption: all}
spec:
  parallelism: 4
  completions: 4
  completionMode: Indexed
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]
  template:
    metadata:
      annotations: {simulation.muster.dev/run-time: 6h}
    spec:
      schedulerName: muster
      restartPolicy: Never
      nodeSelector: {example.com/block: block-1}
      containers: [{name: main, image: busybox, resources: {limits: {nvidia.com/gpu: 8}}}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: finetune
  namespace: speech
  annotations: {muster.dev/expected-runtime: 3h}
  labels: {muster.dev/disruption: all}
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]
  template:
    metadata:
      annotations: {simulation.muster.dev/run-time: 3h}
    spec:
      schedulerName: muster
      restartPolicy: Never
      nodeSelector: {example.com/rack: rack-3}
      containers: [{name: main, image: busybox, resources: {limits: {nvidia.com/gpu: 6}}}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: default, namespace: speech}
---
apiVersion: v1
kind: Pod
metadata: {name: notebook, namespace: speech}
spec:
  schedulerName: muster
  nodeSelector: {kubernetes.io/hostname: gpu-5}
  containers: [{name: main, image: busybox, resources: {limits: {nvidia.com/gpu: 1}}}]
