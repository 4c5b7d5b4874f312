apiVersion: apps/v1
kind: Deployment
metadata:
  name: muster-scheduler
  namespace: {{ .Release.Namespace }}
  labels: {{- include "muster.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "muster.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "muster.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        # The scheduler reads its configuration once, so a change must replace the pods.
        checksum/config: {{ include "muster.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: muster-scheduler
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{- include "muster.selector" . | nindent 12 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: scheduler
        image: {{ include "muster.image" .Values.image | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - --config=/etc/muster/config.yaml
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        ports:
        - name: https
          containerPort: 10259
        startupProbe:
          httpGet: {scheme: HTTPS, port: https, path: /livez}
          timeoutSeconds: 15
          failureThreshold: 24
        livenessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /livez}
          timeoutSeconds: 15
          failureThreshold: 8
        readinessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /readyz}
          periodSeconds: 5
          timeoutSeconds: 15
        resources: {{- toYaml .Values.resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - name: config
          mountPath: /etc/muster
          readOnly: true
      volumes:
      - name: config
        configMap:
          name: muster-scheduler
