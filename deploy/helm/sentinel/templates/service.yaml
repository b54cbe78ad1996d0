apiVersion: v1
kind: Service
metadata:
  name: {{ include "sentinel.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sentinel.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  publishNotReadyAddresses: {{ .Values.service.publishNotReadyAddresses }}
  selector: {{- include "sentinel.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      targetPort: http
