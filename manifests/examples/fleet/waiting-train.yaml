# Three pods of 8 GPUs. The fleet playground has only two empty nodes, so this Job waits.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  annotations:
    muster.dev/expected-runtime: 1h
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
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
