# A PodGroup of the Coscheduling plugin. Needs its CRD, but not its controller.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: mpi
spec:
  minMember: 4
---
apiVersion: batch/v1
kind: Job
metadata:
  name: mpi
spec:
  parallelism: 4
  completions: 4
  template:
    metadata:
      labels:
        scheduling.x-k8s.io/pod-group: mpi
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
