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
    PodNetworkDelay = "delay on a pod's network",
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
    // scheduling
    CpuCapacityMismatch = "a CPU request that no node can meet",
    MemoryCapacityMismatch = "a memory request that no node can meet",
    NodeAffinityMismatch = "a node affinity that no node meets",
    NodeSelectorMismatch = "a node selector that no node meets",
    NodeCordonMismatch = "cordoned nodes",
    PodAntiAffinityConflict = "a pod anti-affinity that no node meets",
    TaintTolerationMismatch = "a node taint that is not tolerated",
    Unschedulable = "a pod that cannot be scheduled",
    // storage
    PvBindingOccupied = "a volume that another claim holds",
    PvcAccessModeMismatch = "a claim for an access mode that no volume has",
    PvcCapacityMismatch = "a claim for more than any volume holds",
    PvcSelectorMismatch = "a claim whose selector matches no volume",
    PvcStorageClassMismatch = "a claim for a storage class that has no volume",
    VolumeMountPermissionDenied = "a volume that the container may not use",
    VolumeUnavailable = "a volume that cannot be bound or mounted",
    // routing
    ServiceSelectorMismatch = "a Service selector that matches no pod",
    ServicePortMappingMismatch = "a Service that targets the wrong port",
    ServiceProtocolMismatch = "a Service with the wrong protocol",
    ServiceEnvVarAddressMismatch = "a wrong address in an environment variable",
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
    // The subject stands out, but no mechanism is shown.
    Unexplained = "an unexplained fault",
}
