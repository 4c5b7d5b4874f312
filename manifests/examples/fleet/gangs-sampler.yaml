# A Job of four pods with 4 GPUs each.
apiVersion: batch/v1
kind: Job
metadata:
  name: sampler
spec:
  parallelism: 4
  completions: 4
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
            nvidia.com/gpu: 4
