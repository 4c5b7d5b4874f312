# The launcher is made once the workers are ready. They start only if it fits too, and its room is held.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: mpi
spec:
  launcherCreationPolicy: WaitForWorkersReady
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
            resources:
              limits:
                cpu: 2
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
