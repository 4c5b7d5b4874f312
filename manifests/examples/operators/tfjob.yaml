# The chief, the parameter server and the workers are one gang.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: tensorflow
spec:
  tfReplicaSpecs:
    Chief:
      replicas: 1
      template:
        spec:
          schedulerName: muster
          containers:
          - name: tensorflow
            image: busybox
            command: [sleep, "3600"]
            resources:
              limits:
                nvidia.com/gpu: 1
    PS:
      replicas: 1
      template:
        spec:
          schedulerName: muster
          containers:
          - name: tensorflow
            image: busybox
            command: [sleep, "3600"]
    Worker:
      replicas: 2
      template:
        spec:
          schedulerName: muster
          containers:
          - name: tensorflow
            image: busybox
            command: [sleep, "3600"]
            resources:
              limits:
                nvidia.com/gpu: 1
