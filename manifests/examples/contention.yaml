# An urgent Job that may preempt, says how long it runs, and survives being evicted itself.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: high
value: 1000
---
apiVersion: batch/v1
kind: Job
metadata:
  name: urgent
  labels:
    muster.dev/disruption: all
    muster.dev/expected-runtime: 30m
spec:
  parallelism: 4
  completions: 4
  completionMode: Indexed
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - type: DisruptionTarget
  template:
    spec:
      schedulerName: muster
      priorityClassName: high
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        command: [sleep, "600"]
        resources:
          limits:
            nvidia.com/gpu: 2
