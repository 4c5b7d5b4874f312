{{/* Names are fixed: two Musters could not see each other's holds, so a cluster has one. */}}

{{- define "muster.labels" -}}
app.kubernetes.io/name: muster
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "muster.monitoringLabels" -}}
{{ merge (include "muster.labels" . | fromYaml) .Values.monitoring.labels | toYaml }}
{{- end }}

{{- define "muster.selector" -}}
app.kubernetes.io/name: muster
app.kubernetes.io/component: scheduler
{{- end }}

{{- define "muster.image" -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag }}{{ end }}
{{- end }}

{{/* Placeholder pods go to the release's namespace, unless another is named. */}}
{{- define "muster.args" -}}
{{- $args := deepCopy (.Values.musterArgs | default dict) }}
{{- if and $args.autoscaling (ne .Release.Namespace "muster-system") }}
{{- $_ := set $args.autoscaling "namespace" ($args.autoscaling.namespace | default .Release.Namespace) }}
{{- end }}
{{- toYaml $args }}
{{- end }}

{{- define "muster.config" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceName: muster
  resourceNamespace: kube-system
clientConnection: {{- toYaml .Values.clientConnection | nindent 2 }}
profiles:
{{- range .Values.schedulerNames }}
- schedulerName: {{ quote . }}
  plugins:
    multiPoint:
      enabled:
      - name: Muster
      {{- with $.Values.plugins }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
  pluginConfig:
  - name: Muster
    args: {{- include "muster.args" $ | nindent 6 }}
  {{- with $.Values.pluginConfig }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
{{- end }}
