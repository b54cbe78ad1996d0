//! Faults of workloads, nodes and namespaces.

use std::collections::BTreeMap;

use sentinel_domain::{
    conclusion::{CauseKind, Subject},
    evidence::Source,
    finding::{LogPattern, LogSign, Proof, UnhealthyWorkload},
};

use crate::{
    advice::{Advice, advice},
    correlation::{hypothesis::Hypothesis, links},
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

fn unit_down<'a>(facts: &Facts<'a>, log: Fact<'a, LogPattern>) -> Option<Hypothesis<'a>> {
    let Some(LogSign::UnitDown { node, kind }) = &log.sign else { return None };
    let mut it = Hypothesis::about(Subject::Node(node.clone()), *kind, Proof::Shown, &[Source::Logs]);
    let follows = |fault: &UnhealthyWorkload| match kind {
        CauseKind::KubeSchedulerUnavailable => fault.kind == CauseKind::Unschedulable,
        _ => fault.subject == it.subject,
    };
    let results: Vec<_> = facts.all::<UnhealthyWorkload>().filter(|fault| follows(fault)).collect();
    it.services = results.iter().filter_map(|fault| fault.finding.service.as_ref()).collect();
    let ids: Vec<_> = [log.id].into_iter().chain(results.iter().take(3).map(|fault| fault.id)).collect();
    it.infer(format!("Pods depend on {} on node {node}, and it is not running.", log.service), ids);
    Some(it.sum_up(format!("{} is not running on node {node}.", log.service)))
}

/// `faults` are of one subject and kind.
fn workload<'a>(facts: &Facts<'a>, faults: &[Fact<'a, UnhealthyWorkload>]) -> Option<Hypothesis<'a>> {
    let fault = *faults.iter().max_by_key(|it| it.proof)?;
    let mut it = Hypothesis::about(fault.subject.clone(), fault.kind, fault.proof, &[Source::Cluster]);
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
        _ => super::routing::confirm(facts, &mut it),
    }
    let is_stale = fault.since.is_some_and(|since| elapsed(since, facts.alert.at) > STALE_SECONDS);
    if is_stale && profile.is_none_or(|it| it.symptom().is_none()) {
        it.proof = it.proof.min(Proof::Indicated);
        it.strength /= 2.0;
    }

    let Advice { fix, prevention: correction, .. } = advice(it.kind, &it.subject);
    let mut step = fault.fix.as_ref().filter(|_| it.kind == fault.kind).map_or(fix, ToString::to_string);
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
