//! Requests that go astray. The objects only suggest it, and failing calls confirm it.
//!
//! A cluster is full of addresses and Services that are wrong and harm nobody. So what nothing bears out gives way to
//! any real fault, and is then no rival to it.

use std::collections::BTreeSet;

use sentinel_domain::{
    EvidenceId, ServiceName,
    conclusion::CauseKind,
    evidence::Source,
    finding::{
        BrokenCalls, CallStage, Course, DependencyFailure, FailureKind, LogPattern, Peer, Proof, UnhealthyWorkload,
    },
};

use super::dependencies::tells_of_refusal;
use crate::{
    correlation::hypothesis::Hypothesis,
    facts::{Fact, Facts},
};

/// What speaks for a fault of routing, besides the objects. Ordered from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Support {
    Nothing,
    /// One of the objects was edited shortly before the alert.
    Recent,
    /// A caller fails as it would, but might for another reason.
    Felt,
    /// A failing call names the very address.
    Named,
}

struct Standing<'a> {
    support: Support,
    proof: Proof,
    /// The failing call, and the failing pods.
    log: Option<&'a EvidenceId>,
    pods: Option<&'a EvidenceId>,
    callers: BTreeSet<&'a ServiceName>,
}

/// Raises the proof of a fault of routing that the logs bear out. Other faults are left as they are.
pub fn confirm<'a>(facts: &Facts<'a>, it: &mut Hypothesis<'a>) {
    let Some(standing) = standing(facts, it) else { return };
    it.proof = standing.proof;
    it.strength = match standing.support {
        Support::Nothing => 0.5,
        Support::Recent => 0.7,
        Support::Felt => 0.9,
        Support::Named => 1.0,
    };
    if let Some(log) = standing.log {
        it.infer("Calls fail in the way that this would make them.".to_owned(), [log]);
    }
    it.cite(standing.pods);
}

/// Whether it is a fault of routing that is not shown, not recent, and not borne out by any call or pod.
pub fn is_unconfirmed<'a>(facts: &Facts<'a>, fault: &'a UnhealthyWorkload) -> bool {
    let is_unsupported = |calls| weigh(facts, fault, calls).support == Support::Nothing;
    fault.proof < Proof::Shown && fault.calls.as_ref().is_some_and(is_unsupported)
}

/// Settles the faults of routing against all other hypotheses.
pub fn give_way<'a>(facts: &Facts<'a>, all: &mut Vec<Hypothesis<'a>>) {
    let standings: Vec<_> = all.iter().map(|it| standing(facts, it)).collect();
    if standings.iter().all(Option::is_none) {
        return;
    }
    let not_logged: BTreeSet<_> =
        facts.evidence().iter().filter(|it| it.source != Source::Logs).map(|it| &it.id).collect();
    let refusals: BTreeSet<_> = facts.all::<LogPattern>().filter(|it| tells_of_refusal(it)).map(|it| it.id).collect();
    let pairs = || all.iter().zip(&standings);
    let yields = |it: &Hypothesis<'a>, own: &Standing<'a>| {
        pairs().filter(|(other, _)| other.proof >= it.proof).any(|(other, theirs)| match (theirs, own.support) {
            (Some(theirs), Support::Nothing) => theirs.support > own.support,
            (Some(theirs), Support::Recent | Support::Felt) => theirs.support == Support::Named,
            (_, Support::Named) | (None, Support::Recent) => false,
            // Errors in a log are as common as oddities, and a caller's trouble may come from this very fault.
            (None, _) if is_effect(other, own) => false,
            (None, Support::Nothing) if other.proof == Proof::Shown => true,
            (None, Support::Nothing) if other.citations.iter().any(|id| refusals.contains(id)) => true,
            (None, _) => other.citations.iter().any(|id| not_logged.contains(id)),
        })
    };
    let yielding: Vec<bool> = pairs().map(|(it, own)| own.as_ref().is_some_and(|own| yields(it, own))).collect();
    let borne_out = pairs().zip(&yielding).filter(|((it, _), yields)| it.proof > Proof::Hinted && !**yields);
    let borne_out: Vec<_> =
        borne_out.filter_map(|((_, own), _)| own.as_ref()).filter(|it| it.support >= Support::Felt).collect();

    let mut verdicts = standings.iter().zip(yielding);
    all.retain_mut(|it| match verdicts.next() {
        Some((Some(own), _)) if it.proof == Proof::Hinted && own.support == Support::Nothing => {
            // Services that find each other through a registry need no Service, so this one stays a hint.
            it.kind == CauseKind::MissingService && !own.callers.is_empty()
        }
        Some((Some(_), true)) => {
            (it.proof, it.strength) = (Proof::Hinted, it.strength / 4.0);
            true
        }
        Some((None, _)) if borne_out.iter().any(|cause| is_effect(it, cause)) => {
            it.proof = Proof::Hinted;
            true
        }
        _ => true,
    });
}

/// Whether a hypothesis only tells what the fault does to a caller.
fn is_effect(it: &Hypothesis<'_>, cause: &Standing<'_>) -> bool {
    let is_of_a_caller = it.service().is_some_and(|service| cause.callers.contains(service));
    let rests_on_the_call = it.citations.first().is_some_and(|first| cause.log == Some(*first));
    rests_on_the_call || (is_of_a_caller && (fails_to_start(it.kind) || it.kind == CauseKind::ApplicationError))
}

/// How a pod ends that cannot reach what it needs to start.
fn fails_to_start(kind: CauseKind) -> bool {
    use CauseKind::*;
    matches!(kind, CrashLoop | ProbeFailure | InitContainerFailure | InitContainerBlocked)
}

/// `None` for a hypothesis that is not about routing.
fn standing<'a>(facts: &Facts<'a>, it: &Hypothesis<'a>) -> Option<Standing<'a>> {
    let is_its = |fault: &Fact<'a, UnhealthyWorkload>| {
        fault.subject == it.subject && fault.kind == it.kind && it.citations.contains(&fault.id)
    };
    facts.all::<UnhealthyWorkload>().find(|fault| fault.calls.is_some() && is_its(fault))?;
    let faults = facts.all::<UnhealthyWorkload>().filter(|fault| fault.subject == it.subject && fault.kind == it.kind);
    let mut all: Vec<_> = faults.filter_map(|it| Some(weigh(facts, it.finding, it.finding.calls.as_ref()?))).collect();
    let callers = all.iter().flat_map(|it| it.callers.iter().copied()).collect();
    all.sort_by_key(|it| (it.proof, it.support));
    Some(Standing { callers, ..all.pop()? })
}

fn weigh<'a>(facts: &Facts<'a>, fault: &'a UnhealthyWorkload, calls: &'a BrokenCalls) -> Standing<'a> {
    let is_outbound = fault.service.as_ref().is_some_and(|own| calls.callers == [own.clone()]);
    let mut callers: BTreeSet<&ServiceName> = calls.callers.iter().collect();
    if !is_outbound {
        callers.extend(fault.service.iter().flat_map(|own| facts.graph.callers(own)));
        callers.retain(|it| Some(*it) != fault.service.as_ref());
    }
    let is_of = |services: &BTreeSet<&ServiceName>, it: &UnhealthyWorkload| {
        it.service.as_ref().is_some_and(|service| services.contains(service))
    };
    let broken = || facts.all::<UnhealthyWorkload>().filter(|it| it.calls.is_none() && it.proof > Proof::Hinted);
    // Calls to a workload that is down fail whatever its Service is like.
    let is_down = !is_outbound && broken().any(|it| it.service.is_some() && it.service == fault.service);
    // A failure that names no address may as well be that of a call to anything else that is down.
    let is_only_fault = broken().all(|it| it.service.is_none() || (is_of(&callers, &it) && fails_to_start(it.kind)));
    let named_callers = calls.callers.iter().collect();
    let pods = broken().find(|it| fails_to_start(it.kind) && is_of(&named_callers, it) && !is_down).map(|it| it.id);

    // An error is passed up to those who call the caller.
    let above = facts.graph.above(callers.iter().copied());
    let logs = facts.all::<LogPattern>().filter(|_| !is_down).filter_map(|log| {
        let failure = log.finding.failure.as_ref().filter(|it| fits(it, fault.kind, calls))?;
        if failure.course == Course::Standing && pods.is_none() {
            return None;
        }
        let support = match &failure.host {
            Some(host) if calls.hosts.iter().any(|own| is_same_host(own, host, calls.stage)) => {
                (!is_outbound || above.contains(&log.service)).then_some(Support::Named)
            }
            Some(_) if !calls.hosts.is_empty() => None,
            _ if !callers.contains(&log.service) => None,
            _ if calls.port.is_some() && failure.port == calls.port => Some(Support::Named),
            // No other fault makes a server refuse a login.
            _ => (is_only_fault || calls.stage == CallStage::Login).then_some(Support::Felt),
        };
        Some((support?, log.id))
    });
    let log = logs.max_by_key(|(support, _)| *support);

    let unproved = if fault.since.is_some() { Support::Recent } else { Support::Nothing };
    let (support, proof) = match (fault.proof, log.map(|it| it.0)) {
        (Proof::Hinted, Some(_)) if calls.stage == CallStage::Login => (Support::Felt, Proof::Shown),
        // An address that has never led anywhere may have been failing for ever.
        (Proof::Hinted, Some(Support::Named)) if calls.stage == CallStage::Lookup => (Support::Felt, Proof::Shown),
        (Proof::Hinted, Some(Support::Named)) => (Support::Felt, Proof::Indicated),
        (Proof::Hinted, Some(_)) if calls.hosts.is_empty() || is_of_a_database(fault.kind) => {
            (Support::Felt, Proof::Indicated)
        }
        (Proof::Hinted, _) if pods.is_some() && unproved == Support::Recent && is_outbound => {
            (Support::Felt, Proof::Indicated)
        }
        (Proof::Hinted, _) => (unproved, Proof::Hinted),
        (_, Some(support)) => (support, Proof::Shown),
        (proof, None) if pods.is_some() && is_only_fault => (Support::Felt, proof),
        (proof, None) => (unproved, proof),
    };
    let is_felt = support >= Support::Felt;
    Standing { support, proof, log: log.map(|it| it.1).filter(|_| is_felt), pods: pods.filter(|_| is_felt), callers }
}

fn is_of_a_database(kind: CauseKind) -> bool {
    use CauseKind::*;
    matches!(kind, DatabaseHostMismatch | DatabasePortMismatch | DatabaseCredentialsMismatch | DatabaseNameMismatch)
}

/// Whether a call would fail in this way.
fn fits(failure: &DependencyFailure, kind: CauseKind, calls: &BrokenCalls) -> bool {
    use FailureKind::*;
    let is_alike = match (calls.stage, failure.kind) {
        (CallStage::Login, other) if kind == CauseKind::DatabaseHostMismatch => other == ReadOnly,
        (CallStage::Login, BadCredentials) => kind == CauseKind::DatabaseCredentialsMismatch,
        (CallStage::Login, UnknownDatabase) => kind == CauseKind::DatabaseNameMismatch,
        (CallStage::Login, other) => other == NotPermitted,
        (CallStage::Lookup, other) => matches!(other, UnknownHost | Unreachable),
        (CallStage::Connection, UpstreamError) => failure.host.is_some(),
        (CallStage::Connection, other) => matches!(other, Refused | TimedOut | Reset | Unreachable),
    };
    let is_other_peer = is_of_a_database(kind) && failure.peer.is_some_and(|it| it != Peer::Database);
    let is_other_port = calls.port.zip(failure.port).is_some_and(|(ours, its)| ours != its);
    is_alike && !failure.is_own && !is_other_peer && !is_other_port
}

/// A resolver may report a name with a search domain added, and a client may call a Service by its full name.
fn is_same_host(own: &str, logged: &str, stage: CallStage) -> bool {
    let is_longer = logged.strip_prefix(own).is_some_and(|rest| rest.starts_with('.'));
    let is_its_pod = stage == CallStage::Connection && logged.split('.').nth(1) == Some(own) && logged.contains('-');
    own == logged || is_longer || is_its_pod
}
