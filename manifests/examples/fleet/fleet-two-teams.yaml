# One Job from each team of the fleet playground. They need four and three whole nodes, and only two are free.
apiVersion: batch/v1
kind: Job
metadata:
  name: ablation
  namespace: vision
  annotations:
    muster.dev/expected-runtime: 2h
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
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits:
            nvidia.com/gpu: 8
---
apiVersion: batch/v1
kind: Job
metadata:
  name: transcribe
  namespace: speech
  annotations:
    muster.dev/expected-runtime: 4h
spec:
  parallelism: 3
  completions: 3
  completionMode: Indexed
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - type: DisruptionTarget
  template:
    spec:
      schedulerName: muster
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits:
            nvidia.com/gpu: 8
