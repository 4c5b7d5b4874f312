# A Job of three pods, each of which takes a whole node. It says nothing about the network.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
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
