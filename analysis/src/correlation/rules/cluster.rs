//! Faults of workloads, nodes and namespaces, and which of them only follow another.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use sentinel_domain::{
    Figure, ServiceName,
    conclusion::{CauseKind, Subject},
    evidence::Source,
    figure::listed,
    finding::{Course, LogPattern, LogSign, Proof, UnhealthyWorkload},
    metric::Meaning,
};

use super::dependencies::{is_host_of, is_outside, tells_of_refusal};
use crate::{
    advice::{Advice, advice},
    correlation::{hypothesis::Hypothesis, links},
    facts::{Fact, Facts, Profile, TOGETHER_SECONDS, together},
    graph::Graph,
    stats::elapsed,
    workloads::is_generic,
};

/// A workload that has been broken for this long before the alert has not caused it by itself.
pub const STALE_SECONDS: f64 = 24.0 * 3600.0;
/// One that has been broken for this long yields to one that broke within a quarter of it.
const OLD_SECONDS: f64 = 2.0 * 3600.0;
/// A failed rollout whose old pods have served for this long yields to anything that is wrong now.
const LINGERING_SECONDS: f64 = 3600.0;
/// So many workloads do not crash at once for reasons of their own.
const LEAST_CROWD: usize = 3;

/// The faults of one subject and kind, on the way to a Hypothesis.
struct Candidate<'a> {
    it: Hypothesis<'a>,
    fault: Fact<'a, UnhealthyWorkload>,
    detail: String,
    is_stale: bool,
}

pub fn hypotheses<'a>(facts: &Facts<'a>) -> Vec<Hypothesis<'a>> {
    let mut faults: BTreeMap<(&Subject, CauseKind), Vec<Fact<'a, UnhealthyWorkload>>> = BTreeMap::new();
    for fault in facts.all::<UnhealthyWorkload>() {
        faults.entry((&fault.finding.subject, fault.kind)).or_default().push(fault);
    }
    let mut candidates: Vec<_> = faults.values().filter_map(|faults| Candidate::new(facts, faults)).collect();
    set_aside_the_old(facts, &mut candidates);
    if !candidates.iter().any(|it| it.is_named() && it.is_down()) {
        candidates.iter_mut().for_each(|it| it.missed_by_callers(facts));
    }
    set_aside_followers(facts, &mut candidates);
    // Of equally well proved faults in one subject, the first is kept.
    candidates.sort_by_key(|it| Reverse(Figure::new(it.it.strength)));
    let units = facts.all::<LogPattern>().filter_map(|log| unit_down(facts, log));
    units.chain(candidates.into_iter().map(|it| it.told(facts))).collect()
}

/// A surge hurts because no pods were added, so an autoscaler that could not add them says more.
pub fn explain_surges(all: &mut [Hypothesis<'_>]) {
    use CauseKind::*;
    for at in 0..all.len() {
        let surge = &all[at];
        let is_behind = |it: &Hypothesis<'_>| {
            matches!(it.kind, AutoscalerAtLimit | AutoscalerMetricsUnavailable)
                && it.proof > Proof::Hinted
                && it.subject == surge.subject
        };
        if surge.kind == TrafficSurge
            && let Some(autoscaler) = all.iter().skip(at).position(is_behind)
        {
            all[at + autoscaler].proof = all[at].proof.max(Proof::Indicated);
            all.swap(at, at + autoscaler);
        }
    }
}

fn unit_down<'a>(facts: &Facts<'a>, log: Fact<'a, LogPattern>) -> Option<Hypothesis<'a>> {
    let Some(LogSign::UnitDown { node, kind }) = &log.sign else { return None };
    let subject = Subject::Node(node.clone());
    let follows = |fault: &UnhealthyWorkload| match kind {
        CauseKind::KubeSchedulerUnavailable => [CauseKind::Unschedulable, *kind].contains(&fault.kind),
        _ => fault.subject == subject,
    };
    let results: Vec<_> = facts.all::<UnhealthyWorkload>().filter(|fault| follows(fault)).collect();
    // Pods that a node cannot run have no logs, and that is no gap once the objects say the same.
    let source = if results.is_empty() { Source::Logs } else { Source::Cluster };
    let mut it = Hypothesis::about(subject, *kind, Proof::Shown, &[source]);
    it.services = results.iter().filter_map(|fault| fault.finding.service.as_ref()).collect();
    let ids: Vec<_> = [log.id].into_iter().chain(results.iter().take(3).map(|fault| fault.id)).collect();
    it.infer(format!("Pods depend on {} on node {node}, and it is not running.", log.service), ids);
    Some(it.sum_up(format!("{} is not running on node {node}.", log.service)))
}

impl<'a> Candidate<'a> {
    fn new(facts: &Facts<'a>, faults: &[Fact<'a, UnhealthyWorkload>]) -> Option<Self> {
        let fault = *faults.iter().max_by_key(|it| (it.proof, !it.is_covered))?;
        let mut it = Hypothesis::about(fault.subject.clone(), fault.kind, fault.proof, &[Source::Cluster]);
        it.services = faults.iter().filter_map(|it| it.finding.service.as_ref()).collect();
        it.services.sort();
        it.services.dedup();
        it.onset = fault.since;
        it.cite([fault.id].into_iter().chain(faults.iter().take(4).map(|it| it.id)));
        let mut candidate = Self { it, fault, detail: fault.detail.to_string(), is_stale: false };
        if let Some(profile) = candidate.profile(facts) {
            candidate.named_by_logs(profile);
            candidate.short_of_pods(profile);
        }
        candidate.it.strength = match candidate.it.kind {
            // These are how many other faults end, so they yield to any that is named.
            CauseKind::RolloutStuck => 0.3,
            CauseKind::Unexplained if candidate.it.proof == Proof::Hinted => 0.25,
            kind if is_generic(kind) => 0.4,
            _ if candidate.it.proof == Proof::Hinted => 0.2,
            _ if fault.is_covered => 0.8,
            _ => 1.0,
        };
        super::routing::confirm(facts, &mut candidate.it);
        Some(candidate)
    }

    fn profile<'f>(&self, facts: &'f Facts<'a>) -> Option<&'f Profile<'a>> {
        facts.profile(self.fault.service.as_ref()?)
    }

    fn named_by_logs(&mut self, profile: &Profile<'a>) {
        use CauseKind::*;
        let (kind, is_sure) = (self.fault.kind, self.fault.proof > Proof::Hinted);
        let named = |log: &LogPattern| match (log.sign.as_ref()?, kind) {
            (LogSign::AddressInUse { .. }, CrashLoop | ContainerPortConflict) => Some(ContainerPortConflict),
            (LogSign::WrongArchitecture, CrashLoop | InitContainerFailure) => Some(ImageArchitectureMismatch),
            (LogSign::FileAccessDenied, CrashLoop | ProbeFailure | InitContainerFailure) if is_sure => {
                Some(VolumeMountPermissionDenied)
            }
            _ => None,
        };
        if let Some((kind, log)) =
            profile.all::<LogPattern>().filter_map(|log| Some((named(&log)?, log))).min_by_key(|it| it.0)
        {
            (self.it.kind, self.it.proof) = (kind, Proof::Shown);
            self.detail = format!("{}, and logs: {}", self.detail, log.template);
            self.it.cite([log.id]);
        }
    }

    /// An autoscaler that cannot add pods matters when its service suffers under load.
    fn short_of_pods(&mut self, profile: &Profile<'a>) {
        if matches!(self.it.kind, CauseKind::AutoscalerAtLimit | CauseKind::AutoscalerMetricsUnavailable)
            && let Some(symptom) = profile.symptom()
            && let Some(load) = profile.surge().or_else(|| profile.anomaly(Meaning::Cpu))
        {
            (self.it.proof, self.it.onset) = (Proof::Indicated, Some(symptom.onset));
            self.it.cite([symptom.id, load.id]);
        }
    }

    /// A workload at zero is parked, unless something calls it in vain.
    fn missed_by_callers(&mut self, facts: &Facts<'a>) {
        let Some(service) =
            self.fault.finding.service.as_ref().filter(|_| self.it.kind == CauseKind::WorkloadScaledToZero)
        else {
            return;
        };
        let callers: Vec<_> = facts.graph.callers(service).collect();
        let failures = || {
            let all = facts.all::<LogPattern>().filter_map(|log| Some((log, log.finding.failure.as_ref()?)));
            all.filter(|(_, failure)| failure.course != Course::Standing)
        };
        let named = failures().find(|(_, it)| it.host.as_deref().is_some_and(|host| is_host_of(host, service)));
        let in_vain: Vec<_> = failures()
            .filter(|(log, it)| it.kind.is_unanswered() && callers.contains(&&log.service) && !self.is_stale)
            .filter(|(_, it)| !it.host.as_deref().is_some_and(is_outside))
            .map(|(log, _)| log)
            .collect();
        // Undated, it may have been parked for long, and one caller may be failing at something else.
        let is_sure =
            self.it.onset.is_some() || in_vain.iter().map(|it| &it.service).collect::<BTreeSet<_>>().len() > 1;
        let unnamed = in_vain.first().map(|log| (log.id, if is_sure { Proof::Shown } else { Proof::Indicated }));
        let is_wanting = |it: &Fact<'a, UnhealthyWorkload>| it.proof > Proof::Hinted && it.needs.contains(service);
        let logged = named.map(|(log, _)| (log.id, Proof::Shown)).or(unnamed);
        let failing = || callers.iter().find_map(|it| facts.profile(it)?.anomaly(Meaning::Errors)).map(|it| it.id);
        let suffered = || facts.all::<UnhealthyWorkload>().find(is_wanting).map(|it| it.id).or_else(failing);
        if let Some((id, proof)) = logged.or_else(|| Some((suffered()?, Proof::Indicated))) {
            (self.it.proof, self.it.strength, self.is_stale) = (self.it.proof.max(proof), 1.0, false);
            self.it.infer(format!("What depends on {service} fails."), [id]);
        }
    }

    fn is_named(&self) -> bool {
        !self.may_follow()
    }

    /// Whether a missing dependency would look the same: a server that waits for one does not listen either.
    fn may_follow(&self) -> bool {
        is_generic(self.it.kind) || (never_listens(self.it.kind) && self.it.proof < Proof::Shown)
    }

    /// A fault of routing that is only indicated may harm nobody.
    fn is_real(&self) -> bool {
        self.it.proof > if self.fault.calls.is_some() { Proof::Indicated } else { Proof::Hinted }
    }

    /// Whether those that need its services would notice.
    fn is_down(&self) -> bool {
        self.is_real() && !self.is_stale && !self.fault.is_covered
    }

    fn told(self, facts: &Facts<'a>) -> Hypothesis<'a> {
        let profile = self.profile(facts);
        let Self { mut it, fault, detail, .. } = self;
        let Advice { fix, prevention: correction, .. } = advice(it.kind, &it.subject);
        let mut step = fault.fix.as_ref().filter(|_| it.kind == fault.kind).map_or(fix, ToString::to_string);
        let mut who = it.subject.to_string();
        let may_be_released =
            comes_with_release(it.kind) && it.service().is_some() && it.proof >= fault.proof.min(Proof::Indicated);
        if let Some(link) = profile.filter(|_| may_be_released).and_then(|profile| links::by_pods(profile, fault)) {
            (who, step) = (link.release(), format!("{}. {step}", link.revert()));
            it.blame(link);
        }
        let (kind, ids) = (it.kind, it.citations.clone());
        it.infer(format!("The cluster's state points to {kind} in {}.", it.subject), ids);
        it.tell(format!("{who} suffers from {kind}: {}.", detail.trim_end_matches('.')), step, correction)
    }
}

/// Whether a process that never listens would look like this fault of a probe.
pub fn never_listens(kind: CauseKind) -> bool {
    use CauseKind::*;
    matches!(
        kind,
        LivenessProbeIncorrectTiming
            | StartupProbeIncorrectTiming
            | LivenessProbeIncorrectPort
            | ReadinessProbeIncorrectPort
            | StartupProbeIncorrectPort
    )
}

/// Whether sound pods have long served in place of the failing ones.
pub fn lingers(facts: &Facts<'_>, fault: &UnhealthyWorkload) -> bool {
    fault.is_covered && fault.since.is_some_and(|since| elapsed(since, facts.alert.at) > LINGERING_SECONDS)
}

fn set_aside_the_old<'a>(facts: &Facts<'a>, candidates: &mut [Candidate<'a>]) {
    let age = |it: &Candidate<'_>| it.it.onset.map(|since| elapsed(since, facts.alert.at));
    let live = || candidates.iter().filter(|it| it.is_real());
    let has_fresh = live().any(|it| age(it).is_some_and(|age| age < OLD_SECONDS / 4.0));
    let has_other = live().any(|it| age(it).is_none_or(|age| age <= STALE_SECONDS));
    let limit = if has_fresh { OLD_SECONDS } else { STALE_SECONDS };
    let is_astir = has_fresh
        || facts.all::<LogPattern>().any(|it| tells_of_refusal(&it))
        || facts.profiles().any(|it| it.symptom().is_some());
    for old in candidates {
        let is_outdone = is_astir && lingers(facts, &old.fault);
        let is_old = is_outdone || age(old).is_some_and(|age| age > limit);
        if is_old && old.profile(facts).is_none_or(|it| it.symptom().is_none()) {
            old.is_stale = true;
            old.it.proof = old.it.proof.min(if has_other || is_outdone { Proof::Hinted } else { Proof::Indicated });
            old.it.strength /= 2.0;
        }
    }
}

/// A workload that fails for want of another is no suspect. It counts among those that suffer from that one.
fn set_aside_followers<'a>(facts: &Facts<'a>, candidates: &mut [Candidate<'a>]) {
    let roots = roots(facts, candidates);
    let mut followers: BTreeMap<usize, Vec<Fact<'a, UnhealthyWorkload>>> = BTreeMap::new();
    for (follower, root) in candidates.iter_mut().zip(roots) {
        if let Some(root) = root {
            followers.entry(root).or_default().push(follower.fault);
            (follower.it.proof, follower.it.strength) = (Proof::Hinted, 0.1);
        }
    }
    for (root, faults) in followers {
        let it = &mut candidates[root].it;
        let mut services: Vec<&ServiceName> = faults.iter().filter_map(|it| it.finding.service.as_ref()).collect();
        services.dedup();
        let summary =
            format!("The failing pods of {} follow from it, and show no fault of their own.", listed(&services));
        it.infer(summary, faults.iter().take(3).map(|it| it.id));
        it.services.extend(services);
        it.services.sort();
        it.services.dedup();
    }
}

/// For each candidate, the one that it follows.
fn roots<'a>(facts: &Facts<'a>, candidates: &[Candidate<'a>]) -> Vec<Option<usize>> {
    // Only through services that are failing themselves: a healthy one in between has absorbed the fault.
    let mut needs = Graph::default();
    for fault in candidates.iter().map(|it| it.fault.finding) {
        if let Some(service) = &fault.service {
            fault.needs.iter().chain(facts.graph.callees(service)).for_each(|needed| needs.add(service, needed));
        }
    }
    let below: Vec<_> =
        candidates.iter().map(|it| it.fault.finding.service.as_ref().map(|it| needs.below(it))).collect();
    let reaches = |from: usize, to: usize| {
        let is_other = |it: &&ServiceName| candidates[from].fault.service.as_ref() != Some(*it);
        below[from].as_ref().is_some_and(|below| {
            candidates[to].it.services.iter().copied().filter(is_other).any(|it| below.contains(it))
        })
    };
    let down = || (0..candidates.len()).filter(|at| candidates[*at].is_down());
    let root = |at: usize| {
        let own = &candidates[at];
        let is_timely = |it: &Candidate<'_>| {
            own.it.onset.zip(it.it.onset).is_none_or(|(own, its)| elapsed(own, its) <= TOGETHER_SECONDS)
        };
        let explains = |other: &usize| match &candidates[*other] {
            it if !is_timely(it) || !reaches(at, *other) => false,
            // Many a server logs a denied file on its way to dying of something else.
            it if it.is_named() => {
                own.may_follow()
                    || (own.it.kind == CauseKind::VolumeMountPermissionDenied && it.fault.proof == Proof::Shown)
            }
            _ => own.may_follow() && !reaches(*other, at),
        };
        let depth = |other: usize| Reverse(down().filter(|it| reaches(other, *it)).count());
        down().filter(explains).max_by_key(|it| (candidates[*it].is_named(), candidates[*it].it.proof, depth(*it)))
    };
    let mut roots: Vec<_> =
        (0..candidates.len()).map(|at| root(at).filter(|_| candidates[at].it.service().is_some())).collect();

    // An address may lie in a Secret, unread. A crowd that fails along with the one shown outage follows it all the same.
    let shown: Vec<_> = down().filter(|at| candidates[*at].it.proof == Proof::Shown && roots[*at].is_none()).collect();
    if let [outage] = shown[..] {
        let began_with =
            |it: &Candidate<'_>| it.it.onset.zip(candidates[outage].it.onset).is_some_and(|(a, b)| together(a, b));
        let crowd: Vec<_> = down().filter(|at| candidates[*at].may_follow() && began_with(&candidates[*at])).collect();
        if crowd.len() >= LEAST_CROWD {
            crowd.into_iter().for_each(|at| roots[at] = Some(outage));
        }
    }
    roots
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
            | ProbeTimeout
            | ProbeIncorrectCommand
            | LivenessProbeIncorrectPath
            | ReadinessProbeIncorrectPath
            | ReadinessProbeIncorrectTiming
            | StartupProbeIncorrectPort
            | StartupProbeIncorrectProtocol
            | StartupProbeIncorrectPath
            | StartupProbeIncorrectTiming
            | MissingSecret
            | MissingSecretKey
            | MissingConfigMap
            | MissingConfigMapKey
            | ContainerPortConflict
            | IncorrectContainerCommand
            | SecurityContextMismatch
            | LifecycleHookFailure
            | InitContainerFailure
            | ImageArchitectureMismatch
            | ImageMissingFromNode
    )
}
