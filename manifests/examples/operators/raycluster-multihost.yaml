# Two replicas of four hosts each. The head starts alone, and then each replica whole.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: hosts
spec:
  enableInTreeAutoscaling: true
  headGroupSpec:
    template:
      spec:
        schedulerName: muster
        containers:
        - name: main
          image: busybox
          command: [sleep, "3600"]
  workerGroupSpecs:
  - groupName: gpu
    numOfHosts: 4
    replicas: 2
    minReplicas: 0
    maxReplicas: 8
    template:
      spec:
        schedulerName: muster
        containers:
        - name: main
          image: busybox
          command: [sleep, "3600"]
          resources:
            limits:
              nvidia.com/gpu: 1
