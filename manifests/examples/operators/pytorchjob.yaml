# The master and the workers are one gang.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: torch
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      template:
        spec:
          schedulerName: muster
          containers:
          - name: pytorch
            image: busybox
            command: [sleep, "3600"]
            resources:
              limits:
                nvidia.com/gpu: 1
    Worker:
      replicas: 3
      template:
        spec:
          schedulerName: muster
          containers:
          - name: pytorch
            image: busybox
            command: [sleep, "3600"]
            resources:
              limits:
                nvidia.com/gpu: 1
