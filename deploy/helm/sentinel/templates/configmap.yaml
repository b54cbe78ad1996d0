apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sentinel.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sentinel.labels" . | nindent 4 }}
data: {{- merge (dict "sentinel.toml" (include "sentinel.config" .)) .Values.files | toYaml | nindent 2 }}
