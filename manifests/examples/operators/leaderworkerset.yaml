# Each group, a leader and two workers, is a gang.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: serve
spec:
  replicas: 2
  leaderWorkerTemplate:
    size: 3
    workerTemplate:
      spec:
        schedulerName: muster
        containers:
        - name: main
          image: busybox
          command: [sleep, "3600"]
          resources:
            limits:
              nvidia.com/gpu: 1
