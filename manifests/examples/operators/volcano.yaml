# A PodGroup of Volcano. Needs its CRD, but none of its programs.
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  name: train
spec:
  minMember: 3
  minTaskMember:
    server: 1
    worker: 2
---
apiVersion: batch/v1
kind: Job
metadata:
  name: worker
spec:
  parallelism: 4
  completions: 4
  template:
    metadata:
      annotations:
        scheduling.k8s.io/group-name: train
        volcano.sh/task-spec: worker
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
---
apiVersion: batch/v1
kind: Job
metadata:
  name: server
spec:
  parallelism: 1
  completions: 1
  template:
    metadata:
      annotations:
        scheduling.k8s.io/group-name: train
        volcano.sh/task-spec: server
    spec:
      schedulerName: muster
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        command: [sleep, "3600"]
