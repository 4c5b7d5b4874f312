{{/* Refuses the musterArgs with which the scheduler would not start, as far as values.schema.json cannot express that. */}}
{{- define "muster.validateArgs" -}}
{{- $args := . | default dict }}
{{- $epoch := toDate "2006" "2000" }}
{{- $limits := dict
  "permitTimeout" "15m" "prepareTimeout" "1h" "bindTimeout" "1h" "driverTimeout" "1h" "autoscaling.timeout" "24h"
  "queue.maxDelay" "720h" "preemption.minRuntime" "720h" "preemption.delay" "720h"
  "reservation.after" "720h" "reservation.patience" "720h" "reservation.overstay" "720h" "repair.after" "720h" }}
{{- range $path, $limit := $limits }}
  {{- $value := $args }}
  {{- range splitList "." $path }}
    {{- $value = get ($value | default dict) . }}
  {{- end }}
  {{- if $value }}
    {{- $end := mustDateModify $value $epoch }}
    {{- if $end.After (dateModify $limit $epoch) }}
      {{- fail (printf "musterArgs.%s is %s; it must be at most %s" $path $value $limit) }}
    {{- else if and ($end.Equal $epoch) (not (hasPrefix "preemption." $path)) }}
      {{- fail (printf "musterArgs.%s is %s; it must be above 0s" $path $value) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- $domain := "[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*" }}
{{- $name := "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?" }}
{{- range $args.accelerators }}
  {{- if or (has (lower (trim .)) (list "cpu" "memory")) (not (regexMatch (printf "^%s(/%s)?$" $domain $name) (lower (trim .)))) }}
    {{- fail (printf "musterArgs.accelerators has %q; each must be an extended resource, such as nvidia.com/gpu, or a DeviceClass, such as gpu.nvidia.com" .) }}
  {{- end }}
{{- end }}
{{- $levels := dig "topology" "levels" list $args }}
{{- range $i, $level := $levels }}
  {{- if not (regexMatch (printf "^(%s/)?%s$" $domain $name) (trim $level)) }}
    {{- fail (printf "musterArgs.topology.levels has %q; each must be the key of a node label, such as topology.kubernetes.io/zone" $level) }}
  {{- else if and (eq (trim $level) "kubernetes.io/hostname") (lt (add1 $i) (len $levels)) }}
    {{- fail "musterArgs.topology.levels must have kubernetes.io/hostname last, since the levels go from the widest to the narrowest" }}
  {{- end }}
{{- end }}
{{- end }}
