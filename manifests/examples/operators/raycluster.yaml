# The head and the worker groups are one gang. Leave the operator's --batch-scheduler unset.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ray
spec:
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
    replicas: 3
    minReplicas: 1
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
