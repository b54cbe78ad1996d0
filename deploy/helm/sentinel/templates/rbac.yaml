{{- range $namespace, $deployments := .Values.rollback }}
{{- if and $deployments (not (has $namespace $.Values.namespaces)) }}
{{- fail (printf "rollback names the namespace %q, which is not in namespaces" $namespace) }}
{{- end }}
{{- end }}

{{- if .Values.rbac.create }}
{{- range $namespace := .Values.namespaces }}
---
{{ include "sentinel.boundRole" (dict "root" $ "name" "read" "namespace" $namespace) }}
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [statefulsets, daemonsets, replicasets, controllerrevisions]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods, events, services, serviceaccounts, resourcequotas, persistentvolumeclaims]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  {{- if $.Values.rbac.optionalReads }}
  - apiGroups: [""]
    resources: [configmaps, limitranges]
    verbs: [list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies, ingresses]
    verbs: [list]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: [list]
  - apiGroups: [networking.istio.io]
    resources: [virtualservices, destinationrules]
    verbs: [list]
  {{- end }}
{{- with get $.Values.rollback $namespace }}
---
{{ include "sentinel.boundRole" (dict "root" $ "name" "rollback" "namespace" $namespace) }}
rules:
  - apiGroups: [apps]
    resources: [deployments]
    {{- if kindIs "slice" . }}
    resourceNames: {{ toJson . }}
    {{- end }}
    verbs: [patch]
{{- end }}
{{- end }}

{{- if .Values.rbac.clusterReads }}
---
{{ include "sentinel.boundRole" (dict "root" $ "name" "read") }}
rules:
  - apiGroups: [""]
    resources: [nodes, persistentvolumes]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list]
{{- end }}
{{- end }}
