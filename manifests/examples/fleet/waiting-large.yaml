# Eight pods of 8 GPUs, which need every node of the fleet playground.
apiVersion: batch/v1
kind: Job
metadata:
  name: large
  annotations:
    muster.dev/expected-runtime: 1h
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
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
            nvidia.com/gpu: 8
