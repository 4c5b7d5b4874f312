# All pods of the Job go to one rack: the tightest that takes them.
apiVersion: batch/v1
kind: Job
metadata:
  name: ring
  annotations:
    muster.dev/required-topology: example.com/rack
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
            nvidia.com/gpu: 2
