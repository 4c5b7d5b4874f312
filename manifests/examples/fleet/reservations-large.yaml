# Needs three whole nodes of the fleet playground, where two are free.
apiVersion: batch/v1
kind: Job
metadata:
  name: large
  annotations:
    muster.dev/expected-runtime: 4h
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
          limits: {nvidia.com/gpu: 8}
