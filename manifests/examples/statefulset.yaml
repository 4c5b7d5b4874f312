# A Parallel StatefulSet is a gang of its replicas.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shards
spec:
  podManagementPolicy: Parallel
  replicas: 4
  selector:
    matchLabels: {app: shards}
  template:
    metadata:
      labels: {app: shards}
    spec:
      schedulerName: muster
      containers:
      - name: main
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits:
            nvidia.com/gpu: 1
