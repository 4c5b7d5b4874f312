# Four pods of a whole node each, which must all run in one zone. Any zone will do.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  annotations:
    muster.dev/required-topology: topology.kubernetes.io/zone
spec:
  parallelism: 4
  completions: 4
  completionMode: Indexed
  template:
    spec:
      schedulerName: muster
      restartPolicy: Never
      tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
      - name: main
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits:
            nvidia.com/gpu: 8
