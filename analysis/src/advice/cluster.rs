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
        LivenessProbeIncorrectPort | ReadinessProbeIncorrectPort | StartupProbeIncorrectPort => [
            "Point the probe at the port on which {} listens.",
            "Refer to a named port in the probes of {}.",
            "The listening sockets in a pod of {}: the probe's port is not among them.",
        ],
        LivenessProbeIncorrectProtocol | ReadinessProbeIncorrectProtocol | StartupProbeIncorrectProtocol => [
            "Make the probe speak the protocol of {}.",
            "Try the probes in staging before releasing {}.",
            "The probe's request, sent by hand to a pod of {}: the reply is in another protocol.",
        ],
        LivenessProbeIncorrectTiming => [
            "Lengthen the liveness probe's delay for {}.",
            "Add a startup probe to {}.",
            "The time that {} takes to listen, against the time that its liveness probe allows.",
        ],
        LivenessProbeIncorrectPath | ReadinessProbeIncorrectPath | StartupProbeIncorrectPath => [
            "Point the probe at the health path that {} serves.",
            "Try the probes in staging before releasing {}.",
            "The probe's path, requested by hand from a pod of {}: it is refused while others answer.",
        ],
        StartupProbeIncorrectTiming => [
            "Raise the failureThreshold of the startup probe of {}.",
            "Allow {} twice its slowest measured start.",
            "The time that {} takes to listen, against the time that its startup probe allows.",
        ],
        ReadinessProbeIncorrectTiming => [
            "Shorten the readiness probe's delay for {}.",
            "Use a startup probe for {} in place of a long delay.",
            "The probe's request, sent by hand to an unready pod of {}: it succeeds.",
        ],
        ProbeIncorrectCommand => [
            "Give the probe of {} a command that its image holds.",
            "Prefer an HTTP, TCP or gRPC probe for {}.",
            "The probe's command, run with `kubectl exec` in a pod of {}: not found.",
        ],
        ProbeTimeout => [
            "Find what slows {}, or raise its probe's timeoutSeconds.",
            "Keep the health endpoint of {} cheap, and free of calls to others.",
            "The time that the probe's request takes in a pod of {}, against its timeoutSeconds.",
        ],
        ReadinessGateUnmet => [
            "Mend the controller that sets the readiness gate of {}, or remove the gate.",
            "Alert on the controller behind the readiness gate of {}.",
            "`kubectl get pod -o wide` for {}: its containers are ready and its readiness gates are not.",
        ],
        MissingSecret | MissingConfigMap => [
            "Create the Secret or ConfigMap that {} names, or correct the name.",
            "Release {} together with its configuration.",
            "`kubectl get secret,configmap` in the namespace of {}: the name is not among them.",
        ],
        MissingSecretKey | MissingConfigMapKey => [
            "Add the key that {} names, or correct the reference.",
            "Check the keys that {} refers to before releasing it or its configuration.",
            "`kubectl describe` for the Secret or ConfigMap of {}: the key is not listed.",
        ],
        ContainerPortConflict => [
            "Give each container of {} a port of its own.",
            "Declare every listening port of {}, sidecars included, and check them for repeats.",
            "`kubectl logs --previous` for {}: the address is already in use.",
        ],
        IncorrectContainerCommand => [
            "Correct the command of {}, or remove it so that the image decides.",
            "Start the image with its manifest before releasing {}.",
            "The command of {}, run by hand in its image: it is not found or not executable.",
        ],
        SecurityContextMismatch => [
            "Set a numeric runAsUser other than 0 for {}.",
            "Build the image of {} with a numeric USER.",
            "`kubectl describe pod` for {}: its events name runAsNonRoot.",
        ],
        LifecycleHookFailure => [
            "Correct or remove the postStart hook of {}.",
            "Move the set-up of {} into an init container, whose output is logged.",
            "`kubectl describe pod` for {}: a FailedPostStartHook event precedes each restart.",
        ],
        InitContainerFailure | InitContainerBlocked => [
            "Read the log of the init container of {}, and supply what it needs.",
            "Make the init containers of {} time out, and say what they lack.",
            "`kubectl logs -c` for the init container of {}.",
        ],
        ImageArchitectureMismatch => [
            "Run an image of {} that is built for its nodes' architecture.",
            "Publish a multi-architecture image for {}.",
            "`docker manifest inspect` for the image of {}, against its nodes' kubernetes.io/arch.",
        ],
        ImageRegistryRateLimited => [
            "Pull the images of {} with credentials or through a mirror.",
            "Keep the images of {} in a registry of your own.",
            "A pull from a node of {}: the registry answers 429.",
        ],
        ImageMissingFromNode => [
            "Set imagePullPolicy to IfNotPresent for {}.",
            "Publish the image of {} to a registry that every node reaches.",
            "`crictl images` on the node of {}: the image is not listed.",
        ],
        EphemeralStorageExceeded => [
            "Raise the ephemeral-storage limit or emptyDir sizeLimit of {}.",
            "Rotate or move what {} writes to local disk.",
            "`du` in a running pod of {}: its files grow towards the limit.",
        ],
        WorkloadScaledToZero => [
            "Scale {} up again.",
            "Find who scaled {} down, and alert on Services without endpoints.",
            "`kubectl get deployment,statefulset` for {}: it wants no replica.",
        ],
        RolloutStuck => [
            "Find why the new pods of {} do not come up, or undo the rollout.",
            "Make the pipeline of {} wait for `kubectl rollout status`.",
            "`kubectl rollout status` for {}: it does not finish.",
        ],
        RolloutPaused => [
            "Resume the rollout of {}.",
            "Alert when the rollout of {} stays paused.",
            "`kubectl describe deployment` for {}: Progressing has the reason DeploymentPaused.",
        ],
        AutoscalerAtLimit => [
            "Raise maxReplicas for {}.",
            "Alert before {} reaches its maxReplicas.",
            "`kubectl get hpa` for {}: it runs its maximum and is above its target.",
        ],
        AutoscalerMetricsUnavailable => [
            "Scale {} by hand, and restore its autoscaler's metrics.",
            "Alert when the autoscaler of {} is not active.",
            "`kubectl get hpa` for {}: its targets are unknown.",
        ],
        PodSecurityViolation => [
            "Bring the security context of {} within its namespace's level.",
            "Try the pods of {} with `--dry-run=server` before a release or a stricter level.",
            "The pod-security.kubernetes.io/enforce label of the namespace, against the pods of {}.",
        ],
        LimitRangeViolation => [
            "Set requests and limits for {} that the namespace's LimitRange and quota allow.",
            "Try the pods of {} with `--dry-run=server` before a release.",
            "`kubectl describe limitrange,resourcequota`, against the resources of {}.",
        ],
        AdmissionDenied => [
            "Change the pods of {} as the refusal says, or exempt them from the policy.",
            "Try the pods of {} with `--dry-run=server` before a release or a new policy.",
            "A pod of {}, created with `--dry-run=server`: it is refused in the same words.",
        ],
        AdmissionWebhookUnavailable => [
            "Restore the webhook that admits the pods of {}, or remove its configuration.",
            "Run several replicas of each webhook that the pods of {} must pass.",
            "A pod of {}, created with `--dry-run=server`: the call to the webhook fails.",
        ],
        PodCapacityMismatch => [
            "Add a node for {}, or remove pods that are not needed.",
            "Alert before the nodes of {} reach their pod limit.",
            "`kubectl describe nodes`: each that suits {} runs as many pods as it allows.",
        ],
        HostPortConflict => [
            "Remove or change the hostPort of {}.",
            "Reach {} through a Service instead of a host port.",
            "The host ports in use on the nodes that suit {}.",
        ],
        SchedulerNameMismatch => [
            "Remove the schedulerName of {}, or start that scheduler.",
            "Alert on pods of {} that stay pending.",
            "The running schedulers: none has the name that {} asks for.",
        ],
        PodPreempted => [
            "Add a node, or raise the priority of {}.",
            "Give {} a PriorityClass, and keep spare capacity.",
            "`kubectl get events` for {}: a Preempted event, and then no room for the next pod.",
        ],
        VolumeNodeAffinityConflict => [
            "Make a node available to {} where its volume lies.",
            "Bind the volumes of {} with WaitForFirstConsumer.",
            "The volume's nodeAffinity, against the nodes that suit {}.",
        ],
        VolumeAttachedElsewhere => [
            "Stop the pod that still holds the volume of {}.",
            "Use the Recreate strategy or a ReadWriteMany volume for {}.",
            "`kubectl get volumeattachment`: the volume of {} is attached to another node.",
        ],
        CpuCapacityMismatch | MemoryCapacityMismatch | ResourceCapacityMismatch => [
            "Add a large enough node, or lower the requests of {}.",
            "Check requests against node sizes before releasing {}.",
            "`kubectl describe nodes`: none has as much unrequested as a pod of {} asks for.",
        ],
        NodeAffinityMismatch
        | NodeSelectorMismatch
        | PodAntiAffinityConflict
        | PodAffinityMismatch
        | TopologySpreadConflict
        | Unschedulable => [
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
        NodeCniFailure => [
            "Restart the network plugin on {}, and cordon it meanwhile.",
            "Alert on the pods of the network plugin on {}.",
            "A new pod on {}: it gets no sandbox, while one on another node does.",
        ],
        NodePodIpsExhausted => [
            "Release leaked pod addresses on {}, or enlarge its range.",
            "Keep the pod limit of {} within its addresses.",
            "The addresses that are allocated on {}, against its range.",
        ],
        _ => return None,
    })
}
