# Each pod of the Job claims four GPUs through DRA. To try it: make playground-fleet PLAYGROUND_FLAGS=-dra
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: four-gpus
spec:
  spec:
    devices:
      requests:
      - name: gpus
        exactly:
          deviceClassName: gpu.nvidia.com
          count: 4
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  parallelism: 4
  completions: 4
  completionMode: Indexed
  template:
    spec:
      schedulerName: muster
      restartPolicy: Never
      resourceClaims:
      - name: gpus
        resourceClaimTemplateName: four-gpus
      containers:
      - name: main
        image: busybox
        command: [sleep, "3600"]
        resources:
          claims:
          - name: gpus
