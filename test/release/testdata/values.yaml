# Every released value of the chart, none at its default.
global: {team: platform}
enabled: true
image:
  repository: example.com/muster
  tag: v1
  digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
  pullPolicy: Always
imagePullSecrets: [{name: pull}]
schedulerNames: [gangs, volcano]
musterArgs:
  permitTimeout: 2m
  prepareTimeout: 6m
  bindTimeout: 7m
  driverTimeout: 3m
  searchBudget: 3000000
  disabledSources: [PodGroup, Coscheduling, Volcano, Workload, Labels, TrainJob, JobSet, LeaderWorkerSet, MPIJob, PyTorchJob, RayJob, RayCluster, StatefulSet, Deployment, Kueue, Job]
  preemption: {mode: Report, otherSchedulers: true}
  reservation: {mode: Disabled, after: 8m, patience: 40m, overstay: 90s, limit: 3, includeKueue: true}
  repair: {mode: Report, after: 20m}
plugins: [{name: AcceleratorPacking, weight: 8}]
pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]
clientConnection: {qps: 300, burst: 600}
extraArgs: [-v=3]
replicas: 3
resources:
  requests: {cpu: "1", memory: 512Mi}
  limits: {memory: 1Gi}
priorityClassName: platform
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchLabels: {team: two}}}]
podAnnotations: {team: one}
podLabels: {team: two}
monitoring:
  serviceMonitor: true
  alerts: true
  labels: {release: metrics}
  dashboard: true
