# A Job of three whole nodes that must all be in one rack.
apiVersion: batch/v1
kind: Job
metadata:
  name: one-rack
  annotations:
    muster.dev/required-topology: example.com/rack
spec:
  parallelism: 3
  completions: 3
  completionMode: Indexed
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
