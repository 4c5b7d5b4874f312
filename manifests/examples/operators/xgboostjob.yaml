# The master and the workers are one gang.
apiVersion: kubeflow.org/v1
kind: XGBoostJob
metadata:
  name: boost
spec:
  xgbReplicaSpecs:
    Master:
      replicas: 1
      template:
        spec:
          schedulerName: muster
          containers:
          - name: xgboost
            image: busybox
            command: [sleep, "3600"]
            resources:
              limits:
                nvidia.com/gpu: 1
    Worker:
      replicas: 2
      template:
        spec:
          schedulerName: muster
          containers:
          - name: xgboost
            image: busybox
            command: [sleep, "3600"]
            resources:
              limits:
                nvidia.com/gpu: 1
