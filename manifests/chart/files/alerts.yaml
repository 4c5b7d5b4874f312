apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: muster-scheduler
spec:
  groups:
  - name: muster
    rules:
    - alert: MusterHasNoLeader
      # Only a leader that has filled its caches serves this metric.
      expr: absent(muster_gangs{job="muster-scheduler"})
      for: 5m
      labels:
        severity: critical
      annotations:
        summary: No replica of Muster is scheduling, or none can be scraped.
        description: Check the pods of the Deployment muster-scheduler, their logs, and the lease muster in kube-system.
    - alert: MusterGangsPartlyBound
      expr: sum(muster_gangs{job="muster-scheduler", state="partial"}) > 0
      for: 30m
      labels:
        severity: warning
      annotations:
        summary: For 30 minutes, some gang has had pods bound but not its minimum.
        description: There are {{ $value }} now. Their Events say what they lack, and whether repair is blocked.
    - alert: MusterGangsDegraded
      # The time is the gang's own, so it outlasts a change of leader. It is longer than the default of repair.after.
      expr: sum by (cause) (muster_degraded_idle_accelerators{job="muster-scheduler"}) and on (cause) max by (cause) (muster_degraded_longest_seconds{job="muster-scheduler"}) > 900
      labels:
        severity: warning
      annotations:
        summary: For 15 minutes, some gang has been below its minimum ({{ $labels.cause }}).
        description: Gangs with this cause hold {{ $value }} accelerators idle. "kubectl muster get -A" names them, and the pods that they have lost.
    - alert: MusterRentedAcceleratorsIdle
      # It is twice the default of autoscaling.timeout, after which a gang that gets no more nodes lets its own go.
      expr: sum(muster_rented_idle_accelerators{job="muster-scheduler"}) > 0
      for: 30m
      labels:
        severity: warning
      annotations:
        summary: For 30 minutes, accelerators have been rented for gangs that have not started.
        description: There are {{ $value }} now. "kubectl muster get -A" shows those gangs as Provisioning, Reserved or Preempting.
    - alert: MusterStartsFail
      expr: sum(muster_gangs{job="muster-scheduler", reason=~"BindingFailed|StartFailed|Preparing"}) > 0
      for: 30m
      labels:
        severity: warning
      annotations:
        summary: For 30 minutes, some gang has had room but could not be bound.
        description: There are {{ $value }} now. Their Events name the admission policy, volume or device at fault.
    - alert: MusterPlansInconclusive
      expr: sum by (verdict) (increase(muster_plan_duration_seconds_count{job="muster-scheduler", verdict=~"gave_up|error"}[15m])) > 0
      for: 30m
      labels:
        severity: warning
      annotations:
        summary: Plans keep ending with the verdict {{ $labels.verdict }}, so a gang that fits may be waiting.
        description: For gave_up, raise searchBudget. For error, read the leader's log.
    - alert: MusterHeldRoomTaken
      expr: sum by (purpose) (increase(muster_holds_lost_total{job="muster-scheduler"}[1h])) > 10
      labels:
        severity: warning
      annotations:
        summary: Pods of other schedulers keep taking held room ({{ $labels.purpose }}).
        description: Other schedulers cannot see holds. Taint Muster's nodes, so that their pods keep off.
