{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "sentinel.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sentinel.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  # No pod is ready while PostgreSQL is down, and that must not stop a machine from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "sentinel.selector" . | nindent 6 }}
{{- end }}
