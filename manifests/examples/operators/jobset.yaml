# The driver and the workers are one gang. The report comes later, as another.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: train
spec:
  replicatedJobs:
  - name: driver
    replicas: 1
    template:
      spec:
        parallelism: 1
        completions: 1
        template:
          spec:
            schedulerName: muster
            containers:
            - name: main
              image: busybox
              command: [sleep, "3600"]
  - name: workers
    replicas: 2
    template:
      spec:
        parallelism: 2
        completions: 2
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
  - name: report
    replicas: 1
    dependsOn:
    - {name: workers, status: Complete}
    template:
      spec:
        parallelism: 2
        completions: 2
        template:
          spec:
            schedulerName: muster
            containers:
            - name: main
              image: busybox
              command: [sleep, "3600"]
