# One Job for each team of the fleet playground. Each needs two whole nodes.
apiVersion: batch/v1
kind: Job
metadata:
  name: ablation
  namespace: vision
  annotations:
    muster.dev/expected-runtime: 2h
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  template:
    spec:
      schedulerName: muster
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits: {nvidia.com/gpu: 8}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: distill
  namespace: speech
  annotations:
    muster.dev/expected-runtime: 2h
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  template:
    spec:
      schedulerName: muster
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits: {nvidia.com/gpu: 8}
