# Two pods of 8 GPUs, which start together in one rack.
apiVersion: batch/v1
kind: Job
metadata:
  name: first
  namespace: vision
  annotations:
    muster.dev/required-topology: example.com/rack
    muster.dev/expected-runtime: 2h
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
        command: [sleep, "7200"]
        resources:
          limits:
            nvidia.com/gpu: 8
