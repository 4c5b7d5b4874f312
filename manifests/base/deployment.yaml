apiVersion: apps/v1
kind: Deployment
metadata:
  name: muster-scheduler
  namespace: muster-system
spec:
  replicas: 2 # One holds the lease; the other stands by with warm caches.
  selector:
    matchLabels:
      app.kubernetes.io/name: muster
      app.kubernetes.io/component: scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: muster
        app.kubernetes.io/component: scheduler
    spec:
      serviceAccountName: muster-scheduler
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: muster
            app.kubernetes.io/component: scheduler
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: scheduler
        image: muster-scheduler
        imagePullPolicy: IfNotPresent # So that an image loaded onto the nodes is used.
        args:
        - --config=/etc/muster/config.yaml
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
        resources:
          # No limits: memory grows with the cluster, and throttling delays every pod.
          requests:
            cpu: 200m
            memory: 256Mi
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
