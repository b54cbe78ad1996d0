# What SENTINEL needs in one namespace. Change `shop` and `payment-service` to your own, and repeat the Role and
# its binding for each further namespace. docs/kubernetes.md says what each rule is for.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sentinel
  namespace: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sentinel
  namespace: shop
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
  # Optional, down to the write: each adds causes that can be named. A rule for a kind that the cluster lacks is harmless.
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
  # The only write. Kubernetes cannot limit a patch to rollbacks, so name each Deployment that may be rolled back.
  # Without this rule SENTINEL still investigates, and gives you the command to run.
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [payment-service]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sentinel
  namespace: shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sentinel
subjects:
  - kind: ServiceAccount
    name: sentinel
    namespace: shop
