//! The mechanisms by which a fault can come about.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! cause_kinds {
    ($($name:ident = $words:literal,)*) => {
        /// The mechanism of a fault. Its `Display` is a noun phrase in plain words.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum CauseKind {
            $($name,)*
        }

        impl CauseKind {
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }

        impl fmt::Display for CauseKind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    $(Self::$name => $words,)*
                })
            }
        }
    };
}

cause_kinds! {
    // applications and their databases
    MissingIndex = "a missing index",
    SlowStatement = "a slow database statement",
    DatabaseLock = "a database lock",
    DatabaseConnections = "a database with no connection to spare",
    MemoryLeak = "a memory leak",
    BadDeploy = "a bad deploy",
    ApplicationError = "errors in the application",
    SlowOperation = "a slow operation",
    CpuThrottling = "CPU throttling",
    CpuSaturation = "CPU saturation",
    PodCpuOverload = "a surge in CPU use",
    PodMemoryOverload = "memory at its limit",
    PodNetworkDelay = "delay on a pod's network",
    NodeCpuSaturation = "a node that has run out of CPU",
    NodeNetworkDelay = "delay on a node's network",
    TrafficSurge = "a surge in traffic",
    ExcessiveCalls = "a caller that multiplies its calls",
    // changes that are no part of a release
    BadConfigChange = "a bad configuration change",
    BadFlagChange = "a bad flag change",
    // calls between a client and a server
    ClientCredentialsRejected = "credentials that its server rejects",
    ClientPermissionMissing = "a permission that its account lacks",
    ClientRateLimited = "calls beyond a rate limit",
    ConnectionPoolExhausted = "an exhausted connection pool",
    DependencyAddressMismatch = "a wrong address for a dependency",
    DependencyUnreachable = "a dependency that it cannot reach",
    ServerUnavailable = "a server that its clients cannot reach",
    ServerRejectsClients = "a server that rejects all of its clients",
    ServerCertificateInvalid = "a certificate that no client accepts",
    CertificateExpired = "an expired certificate",
    CertificateUntrusted = "a trust store that lacks its server's authority",
    CertificateNameMismatch = "a host name that is not in its server's certificate",
    DatabaseReadOnly = "a database that takes no writes",
    DiskFull = "a full disk",
    // request paths
    RequestStepSkipped = "a step that requests silently skip",
    RequestAborted = "requests that are given up part of the way",
    ResponseIncorrect = "a wrong answer that passes for a success",
    // containers
    OomKilled = "a container killed for lack of memory",
    CrashLoop = "a container that keeps exiting",
    ContainerConfigError = "a container that cannot be configured",
    IncorrectImageReference = "an image that does not exist",
    MissingImagePullSecret = "missing credentials for an image registry",
    ImageRegistryDnsFailure = "an image registry whose name does not resolve",
    ImagePullFailure = "an image that cannot be pulled",
    MissingServiceAccount = "a missing service account",
    LivenessProbeIncorrectPort = "a liveness probe on the wrong port",
    LivenessProbeIncorrectProtocol = "a liveness probe with the wrong protocol",
    LivenessProbeIncorrectTiming = "a liveness probe that leaves no time to start",
    ReadinessProbeIncorrectPort = "a readiness probe on the wrong port",
    ReadinessProbeIncorrectProtocol = "a readiness probe with the wrong protocol",
    ProbeFailure = "a failing health probe",
    LivenessProbeIncorrectPath = "a liveness probe on the wrong path",
    ReadinessProbeIncorrectPath = "a readiness probe on the wrong path",
    ReadinessProbeIncorrectTiming = "a readiness probe that starts far too late",
    StartupProbeIncorrectPort = "a startup probe on the wrong port",
    StartupProbeIncorrectProtocol = "a startup probe with the wrong protocol",
    StartupProbeIncorrectPath = "a startup probe on the wrong path",
    StartupProbeIncorrectTiming = "a startup probe that leaves no time to start",
    ProbeIncorrectCommand = "a probe whose command cannot be run",
    ProbeTimeout = "a health probe that times out",
    ReadinessGateUnmet = "a readiness gate that is not met",
    MissingSecret = "a missing Secret",
    MissingSecretKey = "a key that a Secret lacks",
    MissingConfigMap = "a missing ConfigMap",
    MissingConfigMapKey = "a key that a ConfigMap lacks",
    ContainerPortConflict = "a port that is already taken within the pod",
    IncorrectContainerCommand = "a command that cannot be run",
    SecurityContextMismatch = "a security context that the image does not meet",
    LifecycleHookFailure = "a failing postStart hook",
    InitContainerFailure = "a failing init container",
    InitContainerBlocked = "an init container that does not finish",
    ImageArchitectureMismatch = "an image for another architecture",
    ImageRegistryRateLimited = "an image registry's rate limit",
    ImageMissingFromNode = "an image that is not on the node and may not be pulled",
    EphemeralStorageExceeded = "a pod evicted for its use of local storage",
    // controllers and admission
    WorkloadScaledToZero = "a replica count of zero",
    RolloutStuck = "a stuck rollout",
    RolloutPaused = "a paused rollout",
    AutoscalerAtLimit = "an autoscaler at its limit",
    AutoscalerMetricsUnavailable = "an autoscaler without metrics",
    PodSecurityViolation = "a pod that its namespace's security level forbids",
    LimitRangeViolation = "resources that the namespace does not allow",
    AdmissionDenied = "a pod that admission refuses",
    AdmissionWebhookUnavailable = "an admission webhook that does not answer",
    // scheduling
    CpuCapacityMismatch = "a CPU request that no node can meet",
    MemoryCapacityMismatch = "a memory request that no node can meet",
    NodeAffinityMismatch = "a node affinity that no node meets",
    NodeSelectorMismatch = "a node selector that no node meets",
    NodeCordonMismatch = "cordoned nodes",
    PodAntiAffinityConflict = "a pod anti-affinity that no node meets",
    TaintTolerationMismatch = "a node taint that is not tolerated",
    Unschedulable = "a pod that cannot be scheduled",
    PodCapacityMismatch = "nodes that take no more pods",
    ResourceCapacityMismatch = "a request for storage or a device that no node can meet",
    PodAffinityMismatch = "a pod affinity that no node meets",
    TopologySpreadConflict = "a topology spread that no node meets",
    HostPortConflict = "a host port that is taken on every node",
    SchedulerNameMismatch = "a named scheduler that does not answer",
    PodPreempted = "preemption by a pod of higher priority",
    // storage
    PvBindingOccupied = "a volume that another claim holds",
    PvcAccessModeMismatch = "a claim for an access mode that no volume has",
    PvcCapacityMismatch = "a claim for more than any volume holds",
    PvcSelectorMismatch = "a claim whose selector matches no volume",
    PvcStorageClassMismatch = "a claim for a storage class that has no volume",
    VolumeMountPermissionDenied = "a volume that the container may not use",
    VolumeUnavailable = "a volume that cannot be bound or mounted",
    VolumeNodeAffinityConflict = "a volume that no suitable node can reach",
    VolumeAttachedElsewhere = "a volume that is attached to another node",
    // routing
    ServiceSelectorMismatch = "a Service selector that matches no pod",
    ServicePortMappingMismatch = "a Service that targets the wrong port",
    ServiceProtocolMismatch = "a Service with the wrong protocol",
    ServiceEnvVarAddressMismatch = "a wrong address in an environment variable",
    ConfigAddressMismatch = "a wrong address in an argument or a configuration file",
    MissingService = "a missing Service",
    ServiceEndpointsMissing = "a Service without a ready endpoint",
    ServiceExternalNameUnresolvable = "a Service that is an alias of nothing",
    ServiceTrafficPolicyMismatch = "a local traffic policy with no pod on the node",
    DatabaseHostMismatch = "a wrong host for its database",
    DatabasePortMismatch = "a wrong port for its database",
    DatabaseCredentialsMismatch = "wrong credentials for its database",
    DatabaseNameMismatch = "a wrong name for its database",
    PodDnsMisconfigured = "DNS settings that do not find the cluster's names",
    ClusterDnsUnavailable = "a cluster DNS that is down",
    NetworkPolicyIngressBlocked = "a NetworkPolicy that shuts out its callers",
    NetworkPolicyEgressBlocked = "a NetworkPolicy that blocks its calls",
    IngressBackendMismatch = "an Ingress with a wrong backend",
    GatewayRouteMismatch = "an HTTPRoute with a wrong backend",
    MeshRouteMismatch = "a mesh route with a wrong destination",
    ProxyRouteMismatch = "a proxy route with a wrong address",
    // namespaces
    NamespaceCpuQuotaExceeded = "an exhausted CPU quota",
    NamespaceMemoryQuotaExceeded = "an exhausted memory quota",
    NamespacePodQuotaExceeded = "an exhausted pod quota",
    NamespaceServiceQuotaExceeded = "an exhausted Service quota",
    NamespaceStorageQuotaExceeded = "an exhausted storage quota",
    NamespaceQuotaExceeded = "an exhausted resource quota",
    // nodes
    KubeletUnavailable = "a kubelet that is down",
    ContainerdUnavailable = "a container runtime that is down",
    KubeProxyUnavailable = "a kube-proxy that is down",
    KubeSchedulerUnavailable = "a scheduler that is down",
    NodePressure = "a node that is short of resources",
    NodeCniFailure = "a network plugin that cannot set up pods",
    NodePodIpsExhausted = "a node with no pod address to spare",
    // data
    StaleData = "a load that has stopped",
    SchemaChange = "a changed column",
    DataQuality = "data that fails its checks",
    // The subject stands out, but no mechanism is shown.
    Unexplained = "an unexplained fault",
}
