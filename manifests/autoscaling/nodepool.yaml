# A Karpenter NodePool for gangs. It is an example, and no part of the kustomization.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: gpu
spec:
  limits:
    nvidia.com/gpu: 128
  disruption:
    # Moving a running pod to a cheaper node would break its gang.
    consolidationPolicy: WhenEmpty
    consolidateAfter: 1m
    budgets:
    - nodes: 100%
      reasons: [Empty]
    - nodes: 10%
      reasons: [Drifted, Underutilized]
  template:
    spec:
      # Name your cloud's NodeClass here.
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      expireAfter: Never
      requirements:
      - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      # Other pods keep off, so that a node is empty once its gang has gone.
      taints:
      - {key: nvidia.com/gpu, effect: NoSchedule}
