# Ranks 0 and 1 lie in one rack, and so do ranks 2 and 3. On NVL72 racks, name nvidia.com/gpu.clique instead.
apiVersion: batch/v1
kind: Job
metadata:
  name: pipeline
  annotations:
    muster.dev/segment-size: "2"
    muster.dev/segment-topology: example.com/rack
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
