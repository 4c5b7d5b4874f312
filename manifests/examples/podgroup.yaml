# A native PodGroup: 4 of the Job's 6 pods must start together.
# Needs Kubernetes 1.37 with the GenericWorkload gate and scheduling.k8s.io/v1beta1.
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata:
  name: elastic
spec:
  schedulingPolicy:
    gang:
      minCount: 4
---
apiVersion: batch/v1
kind: Job
metadata:
  name: elastic
spec:
  parallelism: 6
  completions: 6
  template:
    spec:
      schedulerName: muster
      restartPolicy: Never
      schedulingGroup:
        podGroupName: elastic
      containers:
      - name: main
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits:
            nvidia.com/gpu: 1
