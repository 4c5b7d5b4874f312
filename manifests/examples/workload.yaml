# A native Workload is a pattern: each Job that names it is a gang of its own.
# Needs Kubernetes 1.37 with the GenericWorkload gate and scheduling.k8s.io/v1beta1.
apiVersion: scheduling.k8s.io/v1beta1
kind: Workload
metadata:
  name: four-workers
spec:
  podGroupTemplates:
  - name: workers
    schedulingPolicy:
      gang:
        minCount: 4
---
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
  labels:
    muster.dev/workload: four-workers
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
