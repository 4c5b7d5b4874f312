# Each RayCluster that the service makes is a gang.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: serve
spec:
  serveConfigV2: |
    applications:
    - name: model
      import_path: model:app
  rayClusterConfig:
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
