# Each pod of the Job claims two GPUs through DRA. To try it: make playground PLAYGROUND_FLAGS=-dra
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: two-gpus
spec:
  spec:
    devices:
      requests:
      - name: gpus
        exactly:
          deviceClassName: gpu.nvidia.com
          count: 2
---
apiVersion: batch/v1
kind: Job
metadata:
  name: claims
spec:
  parallelism: 6
  completions: 6
  completionMode: Indexed
  template:
    spec:
      schedulerName: muster
      restartPolicy: Never
      resourceClaims:
      - name: gpus
        resourceClaimTemplateName: two-gpus
      containers:
      - name: main
        image: busybox
        command: [sleep, "3600"]
        resources:
          claims:
          - name: gpus
