//! Advice on pods that are not created, scheduled, started or ready, and on nodes.

use sentinel_domain::conclusion::CauseKind::{self, *};

use super::Texts;

pub fn texts(kind: CauseKind) -> Option<Texts> {
    Some(match kind {
        OomKilled => [
            "Raise the memory limit of {}.",
            "Set the memory limit of {} from its measured peak use.",
            "`kubectl describe pod` for {}: the last state is OOMKilled.",
        ],
        CrashLoop | ProbeFailure => [
            "Read `kubectl logs --previous` for {}.",
            "Fix what stops the process of {}.",
            "The last log lines and the exit code of the previous run of {}.",
        ],
        ContainerConfigError => [
            "Restore the ConfigMap or Secret that {} names.",
            "Release {} together with its configuration.",
            "`kubectl describe pod` for {}: its events name what is missing.",
        ],
        IncorrectImageReference | ImageRegistryDnsFailure | ImagePullFailure => [
            "Correct the registry, name and tag of the image of {}.",
            "Check that the image can be pulled before releasing {}.",
            "A pull of the very image of {} from one of its nodes.",
        ],
        MissingImagePullSecret => [
            "Supply a valid image pull secret for {}.",
            "Provision the pull secret together with {}.",
            "A pull of the image of {}: it fails without credentials and succeeds with them.",
        ],
        MissingServiceAccount => [
            "Create the service account that {} names.",
            "Release the service account together with {}.",
            "`kubectl get serviceaccount` for the name in the pod template of {}: not found.",
        ],
        LivenessProbeIncorrectPort | ReadinessProbeIncorrectPort => [
            "Point the probe at the port on which {} listens.",
            "Refer to a named port in the probes of {}.",
            "The listening sockets in a pod of {}: the probe's port is not among them.",
        ],
        LivenessProbeIncorrectProtocol | ReadinessProbeIncorrectProtocol => [
            "Make the probe speak the protocol of {}.",
            "Try the probes in staging before releasing {}.",
            "The probe's request, sent by hand to a pod of {}: the reply is in another protocol.",
        ],
        LivenessProbeIncorrectTiming => [
            "Lengthen the liveness probe's delay for {}.",
            "Add a startup probe to {}.",
            "The time that {} takes to listen, against the time that its liveness probe allows.",
        ],
        CpuCapacityMismatch | MemoryCapacityMismatch => [
            "Add a large enough node, or lower the requests of {}.",
            "Check requests against node sizes before releasing {}.",
            "`kubectl describe nodes`: none has as much unrequested as a pod of {} asks for.",
        ],
        NodeAffinityMismatch | NodeSelectorMismatch | PodAntiAffinityConflict | Unschedulable => [
            "Supply a node that suits, or relax the placement rules of {}.",
            "Check the placement rules of {} against the nodes.",
            "`kubectl get nodes --show-labels`, against the placement rules of {}.",
        ],
        NodeCordonMismatch => [
            "Uncordon a node that suits {}.",
            "Keep a schedulable node for {} during maintenance.",
            "`kubectl get nodes`: each that suits {} is SchedulingDisabled.",
        ],
        TaintTolerationMismatch => [
            "Remove the taint, or add a toleration to {}.",
            "Keep an untainted node available for {}.",
            "The taints of the nodes that suit {}, against its tolerations.",
        ],
        PvBindingOccupied
        | PvcAccessModeMismatch
        | PvcCapacityMismatch
        | PvcSelectorMismatch
        | PvcStorageClassMismatch
        | VolumeUnavailable => [
            "Supply a volume that suits, or correct the claim of {}.",
            "Provision the volumes of {} from a storage class.",
            "`kubectl get pv,pvc`: no available volume meets the claim of {}.",
        ],
        VolumeMountPermissionDenied => [
            "Correct the owner and mode of the volume of {}.",
            "Match runAsUser and fsGroup to the volume of {}.",
            "The owner and mode of the mounted directory, against the user that {} runs as.",
        ],
        NamespaceCpuQuotaExceeded
        | NamespaceMemoryQuotaExceeded
        | NamespacePodQuotaExceeded
        | NamespaceServiceQuotaExceeded
        | NamespaceStorageQuotaExceeded
        | NamespaceQuotaExceeded => [
            "Raise the quota, or free some of it, in {}.",
            "Alert before the quota runs out in {}.",
            "`kubectl describe resourcequota` in {}: what is used leaves no room for what is asked.",
        ],
        KubeletUnavailable => [
            "Restart the kubelet on, or drain, {}.",
            "Find why the kubelet stopped on {}, and repair nodes automatically.",
            "`systemctl status kubelet` on {}.",
        ],
        ContainerdUnavailable => [
            "Restart the container runtime on {}.",
            "Find why the runtime stopped on {}, and alert on its unit.",
            "`systemctl status containerd` and `crictl info` on {}.",
        ],
        KubeProxyUnavailable => [
            "Restart kube-proxy on {}.",
            "Find why kube-proxy stopped on {}, and alert on it.",
            "A connection from {} to a new pod through its Service: it fails there and succeeds from other nodes.",
        ],
        KubeSchedulerUnavailable => [
            "Restart kube-scheduler on {}.",
            "Run a second scheduler besides the one on {}.",
            "The scheduler's Lease in kube-system: {} no longer renews it.",
        ],
        NodePressure => [
            "Free resources on, or drain, {}.",
            "Reserve resources for the system on {}.",
            "`kubectl describe` for {}: a pressure condition is true.",
        ],
        _ => return None,
    })
}
