# The group and the driver that spark-operator makes for a SparkApplication with
# "batchScheduler: muster", if it runs with
# --enable-batch-scheduler --kube-scheduler-names=muster.
# Muster goes by minResources only where it cannot read the SparkApplication.
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: pi-pg
spec:
  minMember: 1
  minResources:
    cpu: 4
---
apiVersion: v1
kind: Pod
metadata:
  name: pi-driver
  labels:
    scheduling.x-k8s.io/pod-group: pi-pg
spec:
  schedulerName: muster
  restartPolicy: Never
  containers:
  - name: driver
    image: busybox
    command: [sleep, "3600"]
    resources:
      requests:
        cpu: 1
