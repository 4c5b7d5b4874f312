# Its RayCluster is a gang. The submitter comes later, and its room is held because it names Muster too.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: tune
spec:
  entrypoint: python tune.py
  submitterPodTemplate:
    spec:
      schedulerName: muster
      restartPolicy: Never
      containers:
      - name: submitter
        image: busybox
        resources:
          requests:
            cpu: 500m
  rayClusterSpec:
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
