# Two Jobs of one node each. Only the short one ends before reservations-large.yaml can start.
apiVersion: batch/v1
kind: Job
metadata:
  name: long
  annotations:
    muster.dev/expected-runtime: 5h
spec:
  parallelism: 1
  completions: 1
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
  name: short
  annotations:
    muster.dev/expected-runtime: 1h
spec:
  parallelism: 1
  completions: 1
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
