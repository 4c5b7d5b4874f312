# Another team's Job, which needs the rack that preemption-train.yaml runs in. First create the PriorityClass:
#   kubectl create priorityclass high --value=1000
apiVersion: batch/v1
kind: Job
metadata:
  name: deadline
  namespace: speech
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  template:
    spec:
      schedulerName: muster
      priorityClassName: high
      restartPolicy: Never
      nodeSelector: {example.com/rack: rack-4}
      containers:
      - name: main
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits: {nvidia.com/gpu: 8}
