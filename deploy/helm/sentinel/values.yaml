# Three values have no default: image.repository, existingSecret and namespaces. See docs/deploy.md.

image:
  repository: ""
  # Without it, the chart's appVersion.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A Secret in the release's namespace, each of whose keys becomes a variable. It must have DATABASE_URL and REDIS_URL.
existingSecret: ""
# Variables that are no secret, such as PROMETHEUS_URL.
env: {}
# The text of sentinel.toml. The chart adds the [[clusters]] entry for this cluster, and [nodes] unless it is here.
config: ""
# Files beside sentinel.toml, by name, such as a runbook or the `ca_file`.
files: {}

# What Approval Requests call this cluster.
clusterName: in-cluster
# The only namespaces that it may read. They must exist.
namespaces: []
# Where it may also patch Deployments. Until a namespace is here, its access there is read-only.
#   shop: [payment-service]   only these Deployments
#   staging: true             all of them
rollback: {}

rbac:
  create: true
  # ConfigMaps, LimitRanges, autoscalers, network policies and routes, in `namespaces`. Each adds causes that can be named.
  optionalReads: true
  # Nodes, PersistentVolumes and StorageClasses, through a ClusterRole. Without it, their faults are Evidence Gaps.
  clusterReads: false

serviceAccount:
  create: true
  # Without it, the name of the other objects.
  name: ""
  annotations: {}

replicas: 2

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

service:
  type: ClusterIP
  port: 80
  annotations: {}
  # Only while you make an OAuth install: /ready fails until its callback has arrived.
  publishNotReadyAddresses: false

ingress:
  enabled: false
  className: ""
  host: ""
  # The Secret with the host's certificate. Leave it out only if TLS ends before the Ingress.
  tlsSecret: ""
  # [/webhooks] keeps the API and the dashboard inside the cluster.
  paths: [/]
  annotations: {}

resources:
  requests:
    cpu: 250m
    memory: 256Mi
  limits:
    memory: 1Gi

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Without any, the pods are spread over machines and zones where that is possible.
topologySpreadConstraints: []
# For the kubeconfig of another cluster, say.
extraVolumes: []
extraVolumeMounts: []
