# Volcano's annotation on an owner: three of the four pods start together. Needs nothing of Volcano.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: serve
  annotations:
    scheduling.volcano.sh/group-min-member: "3"
spec:
  replicas: 4
  selector:
    matchLabels:
      app: serve
  template:
    metadata:
      labels:
        app: serve
    spec:
      schedulerName: muster
      containers:
      - name: main
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits:
            nvidia.com/gpu: 1
