# Two replicas start together, each within one rack.
# Needs Kubernetes 1.37 with the gates GenericWorkload, TopologyAwareWorkloadScheduling and
# CompositePodGroup, and scheduling.k8s.io in v1beta1 and v1alpha3.
apiVersion: scheduling.k8s.io/v1alpha3
kind: CompositePodGroup
metadata:
  name: serve
spec:
  workloadRef: {workloadName: serve, templateName: all}
  schedulingPolicy:
    gang:
      minGroupCount: 2
---
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata:
  name: serve-a
spec:
  workloadRef: {workloadName: serve, templateName: replica}
  parentCompositePodGroupName: serve
  schedulingPolicy:
    gang:
      minCount: 2
  schedulingConstraints:
    topology:
    - key: example.com/rack
---
apiVersion: batch/v1
kind: Job
metadata:
  name: serve-a
spec:
  parallelism: 2
  completions: 2
  template:
    spec:
      schedulerName: muster
      restartPolicy: Never
      schedulingGroup:
        podGroupName: serve-a
      containers:
      - name: main
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits:
            nvidia.com/gpu: 4
---
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata:
  name: serve-b
spec:
  workloadRef: {workloadName: serve, templateName: replica}
  parentCompositePodGroupName: serve
  schedulingPolicy:
    gang:
      minCount: 2
  schedulingConstraints:
    topology:
    - key: example.com/rack
---
apiVersion: batch/v1
kind: Job
metadata:
  name: serve-b
spec:
  parallelism: 2
  completions: 2
  template:
    spec:
      schedulerName: muster
      restartPolicy: Never
      schedulingGroup:
        podGroupName: serve-b
      containers:
      - name: main
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits:
            nvidia.com/gpu: 4
