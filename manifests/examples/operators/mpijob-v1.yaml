# The MPIJob of training-operator. The launcher and the workers are one gang.
apiVersion: kubeflow.org/v1
kind: MPIJob
metadata:
  name: mpi
spec:
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          schedulerName: muster
          containers:
          - name: main
            image: busybox
            command: [sleep, "3600"]
    Worker:
      replicas: 2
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
