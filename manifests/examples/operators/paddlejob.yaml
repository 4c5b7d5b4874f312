# The workers are one gang.
apiVersion: kubeflow.org/v1
kind: PaddleJob
metadata:
  name: paddle
spec:
  paddleReplicaSpecs:
    Worker:
      replicas: 3
      template:
        spec:
          schedulerName: muster
          containers:
          - name: paddle
            image: busybox
            command: [sleep, "3600"]
            resources:
              limits:
                nvidia.com/gpu: 1
