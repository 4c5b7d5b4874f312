# Two pods of 8 GPUs, which fit on the two empty nodes of the fleet playground.
apiVersion: batch/v1
kind: Job
metadata:
  name: pair
  annotations:
    muster.dev/expected-runtime: 1h
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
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
