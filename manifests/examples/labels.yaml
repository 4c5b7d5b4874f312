# Bare pods with the same muster.dev/gang start once min-count of them fit.
apiVersion: v1
kind: Pod
metadata:
  name: pair-server
  labels:
    muster.dev/gang: pair
    muster.dev/min-count: "2"
spec:
  schedulerName: muster
  restartPolicy: Never
  containers:
  - name: main
    image: busybox
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/gpu: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: pair-worker
  labels:
    muster.dev/gang: pair
    muster.dev/min-count: "2"
spec:
  schedulerName: muster
  restartPolicy: Never
  containers:
  - name: main
    image: busybox
    command: [sleep, "3600"]
    resources:
      limits:
        nvidia.com/gpu: 1
