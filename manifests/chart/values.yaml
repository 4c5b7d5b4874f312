image:
  # No image is published. The default names one that was loaded onto the nodes.
  repository: muster-scheduler
  tag: latest
  # "sha256:...", which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The values of spec.schedulerName that Muster answers to. All share one queue.
schedulerNames: [muster]

# See docs/reference/configuration.md. For example: {preemption: {mode: Report}}
# For a shared training fleet, start from values-training-fleet.yaml.
# With Karpenter or Cluster Autoscaler, see docs/operators/autoscaling.md and set {autoscaling: {mode: Enabled}}.
musterArgs: {}

# Further plugins to enable, or other weights: [{name: AcceleratorPacking, weight: 8}]
plugins: []

# The arguments of other plugins, such as NodeResourcesFit, for every profile.
pluginConfig: []

clientConnection:
  qps: 1000
  burst: 2000

# Further flags of kube-scheduler, such as -v=3.
extraArgs: []

# One holds the lease; the others stand by with warm caches.
replicas: 2

# Puts the lease's requests in the priority level leader-election, so that a busy API server
# does not cost Muster the lead. The installer needs the right to create FlowSchemas.
flowSchema: false

# The ClusterRole muster-viewer, which may read all that "kubectl muster" needs for a full answer.
# That includes the pods of every namespace, with their environment variables. It may change nothing.
viewerRole:
  create: false
  # Who gets it, as in a ClusterRoleBinding: [{kind: Group, name: researchers}]
  subjects: []

# No limits: memory grows with the cluster, and throttling delays every pod.
resources:
  requests:
    cpu: 200m
    memory: 256Mi

priorityClassName: system-cluster-critical
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
podAnnotations: {}
podLabels: {}

monitoring:
  # These two need the CRDs of the Prometheus Operator.
  serviceMonitor: false
  alerts: false
  # The labels by which your Prometheus selects them.
  labels: {}
  # A ConfigMap for the dashboard sidecar of Grafana.
  dashboard: false
