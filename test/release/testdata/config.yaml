# Every released field of MusterArgs, none at its default. values.yaml has the same.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: muster
  plugins:
    multiPoint:
      enabled:
      - name: Muster
  pluginConfig:
  - name: Muster
    args:
      permitTimeout: 2m
      prepareTimeout: 6m
      bindTimeout: 7m
      driverTimeout: 3m
      searchBudget: 3000000
      disabledSources: [PodGroup, Coscheduling, Volcano, Workload, Labels, TrainJob, JobSet, LeaderWorkerSet, MPIJob, PyTorchJob, RayJob, RayCluster, StatefulSet, Deployment, Kueue, Job]
      preemption: {mode: Report, otherSchedulers: true}
      reservation: {mode: Disabled, after: 8m, patience: 40m, overstay: 90s, limit: 3, includeKueue: true}
      repair: {mode: Report, after: 20m}
