# Two Jobs make one gang, which starts with its head and at least two workers.
apiVersion: batch/v1
kind: Job
metadata:
  name: head
  labels:
    muster.dev/gang: cluster
    muster.dev/min-count: "3"
    muster.dev/role: head
    muster.dev/role-min-count: "1"
spec:
  parallelism: 1
  completions: 1
  template:
    spec:
      schedulerName: muster
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        command: [sleep, "3600"]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: workers
  labels:
    muster.dev/gang: cluster
    muster.dev/min-count: "3"
    muster.dev/role: worker
    muster.dev/role-min-count: "2"
spec:
  parallelism: 4
  completions: 4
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
            nvidia.com/gpu: 1
