# A Job that is preempted whole, and then starts again.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  labels:
    muster.dev/disruption: all
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions: [{type: DisruptionTarget}]
  template:
    spec:
      schedulerName: muster
      restartPolicy: Never
      nodeSelector: {example.com/rack: rack-4}
      containers:
      - name: main
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits: {nvidia.com/gpu: 8}
