apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "sentinel.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sentinel.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels: {{- include "sentinel.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "sentinel.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        # The file is read once, at the start.
        checksum/config: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "sentinel.serviceAccount" . | quote }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      # The pause below, 5 s for Investigations to come to rest, 5 s for requests, and up to 10 s to give up the lease.
      terminationGracePeriodSeconds: 30
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: sentinel
          image: {{ include "sentinel.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --listen, "0.0.0.0:8080"]
          ports:
            - name: http
              containerPort: 8080
          envFrom:
            - secretRef:
                name: {{ .Values.existingSecret | quote }}
          env:
            # Named, so that a pod does not start without them and fall back on a store of its own.
            {{- range list "DATABASE_URL" "REDIS_URL" }}
            {{- if hasKey $.Values.env . }}
            {{- fail (printf "%s belongs in existingSecret, not in env" .) }}
            {{- end }}
            - name: {{ . }}
              valueFrom:
                secretKeyRef:
                  name: {{ $.Values.existingSecret | quote }}
                  key: {{ . }}
            {{- end }}
            {{- $defaults := dict "SENTINEL_ENV" "production" "SENTINEL_CONFIG" "/etc/sentinel/sentinel.toml" }}
            {{- range $name, $value := merge (dict) .Values.env $defaults }}
            - name: {{ quote $name }}
              value: {{ quote $value }}
            {{- end }}
          # It answers once the store is migrated, which may take 5 minutes.
          startupProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          # This asks nothing of PostgreSQL or Redis, since a restart would not bring them back.
          livenessProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          # /ready waits up to 5 s for the clusters, and then for the store.
          readinessProbe:
            httpGet: { path: /ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 2
          lifecycle:
            # An idle node stops at once, before the Service has stopped sending to it.
            preStop:
              sleep: { seconds: 5 }
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - { name: config, mountPath: /etc/sentinel, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "sentinel.name" . }}
        - name: tmp
          emptyDir: { sizeLimit: 256Mi }
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "sentinel.selector" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
