# A Deployment is a gang only if it asks.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: quorum
  labels:
    muster.dev/min-count: "3"
spec:
  replicas: 5
  selector:
    matchLabels: {app: quorum}
  template:
    metadata:
      labels: {app: quorum}
    spec:
      schedulerName: muster
      containers:
      - name: main
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits:
            nvidia.com/gpu: 1
