# What we recommend for a GPU fleet that several teams share for training. Pass it with --values, before a file of your own.

musterArgs:
  # A training job that has lost one pod does no work. So it is preempted whole, and gives its GPUs back if it cannot be completed.
  # A sweep, whose pods are independent, opts out with the label muster.dev/disruption: single.
  defaultDisruption: All
  queue:
    # The team that uses least goes first, so that one team's hundred jobs do not keep another's single job waiting.
    fairShare: Enabled
    # Within a team, short and small jobs go first. On the two traces in docs/operators/replay.md, that cuts the mean wait by a quarter or more.
    order: Smallest
    # After this long, a large job is served by its age, so that small ones cannot pass it for ever.
    maxDelay: 24h
  preemption:
    # A job that is evicted before its first checkpoint has run for nothing. Match this to your jobs' checkpoint interval.
    minRuntime: 15m
    # Room often frees up by itself within a minute, and then nobody has to be evicted.
    delay: 1m

# The start of a large job sends thousands of requests at once, which must not delay the renewal of Muster's lease.
flowSchema: true

viewerRole:
  # With this role, researchers can see for themselves who is ahead of them and what would start their job.
  create: true
  # It shows the pods of all teams, so nobody gets it unless you say so: [{kind: Group, name: researchers}]
  subjects: []

resources:
  requests:
    # No pod is scheduled while a large gang is planned, so the scheduler should not have to share its core.
    cpu: "1"
    # Its caches grow with the cluster. This leaves room for some thousands of nodes.
    memory: 1Gi
