# Needs three whole nodes of the fleet playground, where two are free. First create the PriorityClass:
#   kubectl create priorityclass high --value=1000
apiVersion: batch/v1
kind: Job
metadata:
  name: urgent
spec:
  parallelism: 3
  completions: 3
  completionMode: Indexed
  template:
    spec:
      schedulerName: muster
      priorityClassName: high
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits: {nvidia.com/gpu: 8}
