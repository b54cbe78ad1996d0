//! Faults of workloads, nodes and namespaces.

use std::collections::BTreeMap;

use sentinel_domain::{
    conclusion::{CauseKind, Subject},
    evidence::Source,
    finding::{LogPattern, LogSign, Proof, UnhealthyWorkload},
};

use crate::{
    correlation::{
        hypothesis::{Hypothesis, Story},
        links,
    },
    facts::{Fact, Facts},
    stats::elapsed,
};

/// A workload that has been broken for this long before the alert has not caused it by itself.
const STALE_SECONDS: f64 = 24.0 * 3600.0;

pub fn hypotheses<'a>(facts: &Facts<'a>) -> Vec<Hypothesis<'a>> {
    let mut faults: BTreeMap<(&Subject, CauseKind), Vec<Fact<'a, UnhealthyWorkload>>> = BTreeMap::new();
    for fault in facts.all::<UnhealthyWorkload>() {
        faults.entry((&fault.finding.subject, fault.kind)).or_default().push(fault);
    }
    let units = facts.all::<LogPattern>().filter_map(|log| unit_down(facts, log));
    units.chain(faults.values().filter_map(|faults| workload(facts, faults))).collect()
}

fn new<'a>(subject: Subject, kind: CauseKind, proof: Proof, source: Source) -> Hypothesis<'a> {
    Hypothesis {
        subject,
        kind,
        proof,
        strength: 1.0,
        onset: None,
        services: Vec::new(),
        rests_on: vec![source],
        link: None,
        citations: Vec::new(),
        story: Story::default(),
    }
}

fn unit_down<'a>(facts: &Facts<'a>, log: Fact<'a, LogPattern>) -> Option<Hypothesis<'a>> {
    let Some(LogSign::UnitDown { node, kind }) = &log.sign else { return None };
    let mut it = new(Subject::Node(node.clone()), *kind, Proof::Shown, Source::Logs);
    let follows = |fault: &UnhealthyWorkload| match kind {
        CauseKind::KubeSchedulerUnavailable => fault.kind == CauseKind::Unschedulable,
        _ => fault.subject == it.subject,
    };
    let results: Vec<_> = facts.all::<UnhealthyWorkload>().filter(|fault| follows(fault)).collect();
    it.services = results.iter().filter_map(|fault| fault.finding.service.as_ref()).collect();
    let ids: Vec<_> = [log.id].into_iter().chain(results.iter().take(3).map(|fault| fault.id)).collect();
    it.infer(format!("Pods depend on {} on node {node}, and it is not running.", log.service), ids);
    let (step, correction) = advice(*kind, &it.subject);
    Some(it.tell(format!("{} is not running on node {node}.", log.service), step, correction))
}

/// `faults` are of one subject and kind.
fn workload<'a>(facts: &Facts<'a>, faults: &[Fact<'a, UnhealthyWorkload>]) -> Option<Hypothesis<'a>> {
    let fault = *faults.iter().max_by_key(|it| it.proof)?;
    let mut it = new(fault.subject.clone(), fault.kind, fault.proof, Source::Cluster);
    it.services = faults.iter().filter_map(|it| it.finding.service.as_ref()).collect();
    it.services.sort();
    it.services.dedup();
    it.onset = fault.since;
    it.cite([fault.id].into_iter().chain(faults.iter().take(4).map(|it| it.id)));
    let mut detail = fault.detail.to_string();

    let profile = fault.service.as_ref().and_then(|service| facts.profile(service));
    let logged = |sign: LogSign| profile?.all::<LogPattern>().find(|it| it.sign.as_ref() == Some(&sign));
    match fault.kind {
        CauseKind::CrashLoop | CauseKind::ProbeFailure => {
            // These are how many other faults end, so they yield to any that is named.
            it.strength = 0.4;
            if let Some(denied) = logged(LogSign::FileAccessDenied).filter(|_| fault.proof > Proof::Hinted) {
                (it.kind, it.proof) = (CauseKind::VolumeMountPermissionDenied, Proof::Shown);
                detail = format!("{detail}, and logs: {}", denied.template);
                it.cite([denied.id]);
            }
        }
        CauseKind::ServicePortMappingMismatch | CauseKind::ServiceEnvVarAddressMismatch => {
            // The objects only suggest that calls go astray. Failing calls confirm it.
            let near = it.services.iter().flat_map(|service| facts.graph.callers(service).chain([*service]));
            let mut logs = near.filter_map(|service| facts.profile(service)).flat_map(|it| it.all::<LogPattern>());
            if let Some(failed) = logs.find(|it| it.sign == Some(LogSign::CallFailed)) {
                it.proof = Proof::Shown;
                it.cite([failed.id]);
            }
        }
        _ => {}
    }
    let is_stale = fault.since.is_some_and(|since| elapsed(since, facts.alert.at) > STALE_SECONDS);
    if is_stale && profile.is_none_or(|it| it.symptom().is_none()) {
        it.proof = it.proof.min(Proof::Indicated);
        it.strength /= 2.0;
    }

    let (mut step, correction) = advice(it.kind, &it.subject);
    let mut who = it.subject.to_string();
    let link = profile.filter(|_| comes_with_release(it.kind)).and_then(|profile| links::by_pods(profile, fault));
    if let Some(link) = link {
        (who, step) = (link.release(), format!("{}. {step}", link.revert()));
        it.blame(link);
    }
    let (kind, ids) = (it.kind, it.citations.clone());
    it.infer(format!("The cluster's state points to {kind} in {}.", it.subject), ids);
    Some(it.tell(format!("{who} suffers from {kind}: {}.", detail.trim_end_matches('.')), step, correction))
}

/// Whether the fault can lie in a pod template, so that the template before it would not have it. New pods are also
/// the first to meet a full quota or a cordon, and a rollback mends neither.
fn comes_with_release(kind: CauseKind) -> bool {
    use CauseKind::*;
    matches!(
        kind,
        OomKilled
            | CrashLoop
            | ContainerConfigError
            | IncorrectImageReference
            | LivenessProbeIncorrectPort
            | LivenessProbeIncorrectProtocol
            | LivenessProbeIncorrectTiming
            | ReadinessProbeIncorrectPort
            | ReadinessProbeIncorrectProtocol
            | ProbeFailure
    )
}

/// What to do now, and what keeps it from coming back.
fn advice(kind: CauseKind, subject: &Subject) -> (String, String) {
    use CauseKind::*;
    let (step, correction) = match kind {
        OomKilled => ("Raise the memory limit of", "Set the memory limit from measured peak use for"),
        CrashLoop | ProbeFailure => ("Read `kubectl logs --previous` for", "Fix what stops the process of"),
        ContainerConfigError => ("Restore the ConfigMap or Secret named by", "Release its configuration together with"),
        IncorrectImageReference | ImageRegistryDnsFailure | ImagePullFailure => (
            "Correct the registry, name and tag of the image of",
            "Check that the image can be pulled before releasing",
        ),
        MissingImagePullSecret => ("Supply a valid image pull secret for", "Provision the pull secret together with"),
        MissingServiceAccount => ("Create the service account named by", "Release the service account together with"),
        LivenessProbeIncorrectPort | ReadinessProbeIncorrectPort => {
            ("Point the probe at the listening port of", "Refer to a named port in the probes of")
        }
        LivenessProbeIncorrectProtocol | ReadinessProbeIncorrectProtocol => {
            ("Make the probe speak the protocol of", "Try the probes in staging before releasing")
        }
        LivenessProbeIncorrectTiming => ("Lengthen the liveness probe's delay for", "Add a startup probe to"),
        CpuCapacityMismatch | MemoryCapacityMismatch => {
            ("Add a large enough node, or lower the requests of", "Check requests against node sizes before releasing")
        }
        NodeAffinityMismatch | NodeSelectorMismatch | PodAntiAffinityConflict | Unschedulable => {
            ("Supply a node that suits, or relax the placement rules of", "Check placement rules against the nodes for")
        }
        NodeCordonMismatch => ("Uncordon a node that suits", "Keep a schedulable node during maintenance for"),
        TaintTolerationMismatch => ("Remove the taint, or add a toleration to", "Keep an untainted node available for"),
        PvBindingOccupied
        | PvcAccessModeMismatch
        | PvcCapacityMismatch
        | PvcSelectorMismatch
        | PvcStorageClassMismatch
        | VolumeUnavailable => {
            ("Supply a volume that suits, or correct the claim of", "Provision volumes from a storage class for")
        }
        VolumeMountPermissionDenied => {
            ("Correct the owner and mode of the volume of", "Match runAsUser and fsGroup to the volume of")
        }
        ServiceSelectorMismatch | ServicePortMappingMismatch | ServiceProtocolMismatch => (
            "Make the Service's selector and ports match the pods of",
            "Generate the Service and the Deployment from one definition for",
        ),
        ServiceEnvVarAddressMismatch => {
            ("Correct the address in the environment of", "Check addresses against Services before releasing")
        }
        NamespaceCpuQuotaExceeded
        | NamespaceMemoryQuotaExceeded
        | NamespacePodQuotaExceeded
        | NamespaceServiceQuotaExceeded
        | NamespaceStorageQuotaExceeded
        | NamespaceQuotaExceeded => ("Raise the quota, or free some of it, in", "Alert before the quota runs out in"),
        KubeletUnavailable => ("Restart the kubelet on, or drain,", "Find why it stopped, and repair automatically on"),
        ContainerdUnavailable => ("Restart the container runtime on", "Find why it stopped, and alert on the unit on"),
        KubeProxyUnavailable => ("Restart kube-proxy on", "Find why it stopped, and alert on the unit on"),
        KubeSchedulerUnavailable => ("Restart kube-scheduler on", "Run a second scheduler besides the one on"),
        NodePressure => ("Free resources on, or drain,", "Reserve resources for the system on"),
        _ => ("Read `kubectl describe` for", "Establish the mechanism before choosing a correction for"),
    };
    (format!("{step} {subject}."), format!("{correction} {subject}."))
}
