{{- define "sentinel.name" -}}
{{- ternary .Release.Name (printf "%s-sentinel" .Release.Name) (contains "sentinel" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* For objects outside the release's namespace, where another release of the same name may have its own. */}}
{{- define "sentinel.rolePrefix" -}}
sentinel:{{ .Release.Namespace }}:{{ .Release.Name }}
{{- end -}}

{{- define "sentinel.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{- .Values.serviceAccount.name | default (include "sentinel.name" .) -}}
{{- else -}}
{{- required "serviceAccount.name is needed when serviceAccount.create is false" .Values.serviceAccount.name -}}
{{- end -}}
{{- end -}}

{{- define "sentinel.image" -}}
{{- with .Values.image -}}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end -}}

{{- define "sentinel.selector" -}}
app.kubernetes.io/name: sentinel
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "sentinel.labels" -}}
{{ include "sentinel.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/*
The user's text comes first, so that its line numbers hold and its top-level keys stay outside our tables. A rolling
update does not count pods that are still draining, so each old pod may overlap its successor.
*/}}
{{- define "sentinel.config" -}}
{{ .Values.config }}
{{- if not (regexMatch `(?m)^\s*(\[\s*nodes\s*\]|nodes\s*[.=])` .Values.config) }}
[nodes]
at_most = {{ max 1 (mul 2 .Values.replicas) }}
{{- end }}

[[clusters]]
name = {{ .Values.clusterName | quote }}
namespaces = {{ toJson .Values.namespaces }}
{{- end -}}

{{/* The head of a Role or ClusterRole, after its binding. The caller adds the rules. Takes root, name and perhaps namespace. */}}
{{- define "sentinel.boundRole" -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") -}}
{{- $name := printf "%s:%s" (include "sentinel.rolePrefix" .root) .name -}}
{{- $metadata := merge (dict "name" $name "labels" (include "sentinel.labels" .root | fromYaml)) (pick . "namespace") -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "sentinel.serviceAccount" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
{{- end -}}
