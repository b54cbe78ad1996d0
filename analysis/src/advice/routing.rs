//! Advice on requests that do not reach a running pod, and on pods that cannot reach what they need.

use sentinel_domain::conclusion::CauseKind::{self, *};

use super::Texts;

pub fn texts(kind: CauseKind) -> Option<Texts> {
    Some(match kind {
        ServiceSelectorMismatch => [
            "Make the Service's selector match the labels of the pods of {}.",
            "Generate the Service and the Deployment of {} from one definition.",
            "`kubectl get endpointslices` for {}: no address, though its pods are ready.",
        ],
        ServicePortMappingMismatch => [
            "Point the Service's targetPort at the port on which {} listens.",
            "Refer to a named port in the Service of {}.",
            "A connection to a pod of {}: refused on the Service's targetPort, and accepted on the container's port.",
        ],
        ServiceProtocolMismatch => [
            "Give the Service of {} the protocol that its container speaks.",
            "Generate the Service and the Deployment of {} from one definition.",
            "A connection to {}: it fails through the Service, and succeeds on a pod's own address.",
        ],
        ServiceEnvVarAddressMismatch => [
            "Correct the address in the environment of {}.",
            "Check addresses against Services before releasing {}.",
            "A connection from a pod of {} to the address in its environment: it fails, and the Service's own succeeds.",
        ],
        ConfigAddressMismatch => [
            "Correct the address in the arguments or the mounted configuration of {}, and restart its pods.",
            "Check addresses against Services before releasing the configuration of {}.",
            "A connection from a pod of {} to the configured address: it fails, and the Service's own succeeds.",
        ],
        MissingService => [
            "Create the Service of {} again.",
            "Release the Service of {} together with its workload, and alert when it is deleted.",
            "A lookup of the name {} from another pod: no such host, though its pods are ready.",
        ],
        ServiceEndpointsMissing => [
            "Find why no pod of {} is an endpoint: a role that none has taken, or a stalled kube-controller-manager.",
            "Alert when the Service of {} has no ready endpoint.",
            "`kubectl get endpointslices` for {}: no ready address, though its pods are ready.",
        ],
        ServiceExternalNameUnresolvable => [
            "Set the externalName of Service {} to a full name that resolves.",
            "Look up the externalName of {} before releasing it.",
            "A lookup of {} from a pod: an alias, and no address.",
        ],
        ServiceTrafficPolicyMismatch => [
            "Set the traffic policy of the Service of {} to Cluster, or run a pod on every node.",
            "Use a Local traffic policy for {} only with a DaemonSet.",
            "A connection to the Service of {}: it succeeds only from a node that runs one of its pods.",
        ],
        DatabaseHostMismatch => [
            "Point {} at the Service of its database.",
            "Take the database address of {} from the definition that creates the database.",
            "A lookup of the configured database host from a pod of {}: it finds no database.",
        ],
        DatabasePortMismatch => [
            "Give {} the port that its database's Service serves.",
            "Take the database address of {} from the definition that creates the database.",
            "A connection from a pod of {} to its database: it fails on the configured port, and succeeds on the Service's.",
        ],
        DatabaseCredentialsMismatch => [
            "Give {} the user and password that its database expects, and restart its pods.",
            "Have {} and its database read their credentials from one Secret.",
            "A login with the credentials of {}: denied, while its database accepts others.",
        ],
        DatabaseNameMismatch => [
            "Give {} the name of a database that its server has.",
            "Have {} and its server read the database's name from one place.",
            "The server's list of databases: the one that {} asks for is not in it.",
        ],
        PodDnsMisconfigured => [
            "Remove the dnsPolicy, dnsConfig or hostAliases that keeps {} from the cluster's DNS.",
            "Leave dnsPolicy of {} at ClusterFirst, or at ClusterFirstWithHostNet on the host's network.",
            "A lookup of a Service from a pod of {}: it fails or differs, while another pod's succeeds.",
        ],
        ClusterDnsUnavailable => [
            "Bring the pods of {} back, in kube-system.",
            "Run {} on several nodes, with a disruption budget and an alert.",
            "A lookup of kubernetes.default from any pod: {} does not answer.",
        ],
        NetworkPolicyIngressBlocked => [
            "Add an ingress rule that admits the callers of {}, or remove the policy.",
            "Test the policies of {} against its known callers before applying them.",
            "A connection to a pod of {}: it times out from a caller, and succeeds through `kubectl port-forward`.",
        ],
        NetworkPolicyEgressBlocked => [
            "Add egress rules for DNS and for what {} calls, or remove the policy.",
            "Test the policies of {} against what it calls, DNS included, before applying them.",
            "A lookup or a connection from {}: it times out, and succeeds from a pod that the policy does not select.",
        ],
        IngressBackendMismatch => [
            "Point the Ingress for {} at a Service and a port that exist.",
            "Release the Ingress for {} together with its Service.",
            "A request for {}: 503 through the Ingress, and `kubectl describe ingress` shows no endpoint for the backend.",
        ],
        GatewayRouteMismatch => [
            "Point the HTTPRoute for {} at a Service and a port that exist.",
            "Alert when the HTTPRoute for {} has unresolved references.",
            "The status of the HTTPRoute for {}: ResolvedRefs is False, or requests through it get a 5xx.",
        ],
        MeshRouteMismatch => [
            "Route the requests for {} to a host, a port and a subset that exist.",
            "Run `istioctl analyze` before releasing the routes of {}.",
            "The access log of a caller's proxy: 503 for {}, with the flag NC, NR or UH.",
        ],
        ProxyRouteMismatch => [
            "Correct the route in the configuration of {}, and restart or reload it.",
            "Check the routes of {} against Services before releasing them.",
            "A request on that route: it fails through {}, and succeeds when sent to the Service itself.",
        ],
        _ => return None,
    })
}
