apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: muster-scheduler
  namespace: muster-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # A broken replica must not block a drain.
  selector:
    matchLabels:
      app.kubernetes.io/name: muster
      app.kubernetes.io/component: scheduler
