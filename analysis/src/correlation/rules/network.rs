//! Time that passes between services, in neither of them.

use std::collections::BTreeMap;

use sentinel_domain::{
    Figure, ServiceName,
    conclusion::{CauseKind, Subject},
    evidence::{GapReason, Source},
    figure::listed,
    finding::{ChangeMade, LockContention, Proof, SlowStatement, TracesSteady, WaitsOnCallee},
    metric::Meaning,
};

use crate::{
    correlation::{hypothesis::Hypothesis, victims::Victims},
    facts::{Fact, Facts, Profile, added, added_wait, growth, together},
};

/// Less than this comes and goes on any network.
const LEAST_DELAY_SECONDS: f64 = 0.05;

/// A pod's slow network delays its calls in both directions, so the service on the most delayed paths is to blame.
/// One path alone cannot tell its ends apart, and the callee is then the better guess: its caller has other paths.
pub fn delays<'a>(facts: &Facts<'a>) -> Option<Hypothesis<'a>> {
    let mut paths: BTreeMap<&'a ServiceName, BTreeMap<&'a ServiceName, Fact<'a, WaitsOnCallee>>> = BTreeMap::new();
    for wait in facts.all::<WaitsOnCallee>().filter(|it| it.in_transit && added_wait(it) >= LEAST_DELAY_SECONDS) {
        let WaitsOnCallee { service, callee, .. } = wait.finding;
        paths.entry(service).or_default().insert(callee, wait);
        paths.entry(callee).or_default().insert(service, wait);
    }
    let (service, paths) = paths.into_iter().max_by_key(|(service, paths)| {
        let delay: f64 = paths.values().map(|it| added_wait(it)).sum();
        (Figure::new(delay), paths.values().any(|it| it.callee == **service))
    })?;
    let delay = paths.values().map(|it| Figure::new(added_wait(it))).max()?;
    let peers = listed(paths.keys());
    let subject = Subject::Service(service.clone());
    let mut it = Hypothesis {
        strength: if paths.len() > 1 { 0.9 } else { 0.7 },
        onset: facts.profile(service).and_then(|it| it.onset()),
        services: vec![service],
        ..Hypothesis::about(subject, CauseKind::PodNetworkDelay, Proof::Indicated, &[Source::Traces])
    };
    let ids: Vec<_> = paths.values().map(|it| it.id).collect();
    it.infer(format!("Every delayed path here has {service} at one end."), ids);
    Some(it.tell(
        format!(
            "Calls between {service} and {peers} lose up to {} on the way, in neither service.",
            delay.as_seconds()
        ),
        format!("Move the pods of {service} to other nodes, and check their network and sidecars."),
        format!("Find what delays the traffic of {service}, and alert on the gap between client and server latency."),
    ))
}

/// Whether the service's latency leapt while it worked no harder, and nothing else that is known could hold it up. That
/// leaves its network, or a dependency that no source knows, so it is only ever a hint.
pub fn waits_on_nothing(facts: &Facts<'_>, profile: &Profile<'_>) -> bool {
    const LEAP: f64 = 5.0;
    let Some(latency) = profile.anomaly(Meaning::Latency) else { return false };
    let is_seen_inside = profile.slow_operation().is_some() || profile.all::<TracesSteady>().next().is_some();
    let has_other_lead = profile.own_error().is_some()
        || profile.all::<SlowStatement>().next().is_some()
        || profile.all::<LockContention>().next().is_some()
        || profile.all::<ChangeMade>().any(|it| together(it.time, latency.onset))
        || profile.surge().is_some()
        || profile.leak().is_some();
    // A source that failed may have held the lead.
    let is_blind =
        facts.gaps.iter().any(|it| it.concerns(profile.service) && matches!(it.reason, GapReason::Failed(_)));
    growth(&latency) >= LEAP
        && added(&latency) >= LEAST_DELAY_SECONDS
        && profile.is_steady_in(Meaning::Cpu)
        && facts.graph.knows(profile.service)
        && !(is_seen_inside || has_other_lead || is_blind)
}

/// Unrelated services do not slow down in the same minute. If nearly all that one service calls do, it is the caller's
/// packets that they wait for.
pub fn all_calls_slow<'a>(facts: &Facts<'a>, profile: &Profile<'a>, victims: &Victims<'a>) -> Option<Hypothesis<'a>> {
    const FEWEST_CALLEES: usize = 3;
    let (service, own) = (profile.service, profile.anomaly(Meaning::Latency)?);
    let callees: Vec<_> = facts.graph.callees(service).filter_map(|it| facts.profile(it)).collect();
    let slow = callees.iter().filter_map(|it| it.anomaly(Meaning::Latency));
    let slow: Vec<_> = slow.filter(|it| together(it.onset, own.onset) && added(it) >= LEAST_DELAY_SECONDS).collect();
    let is_unexplained = |it: &ServiceName| facts.profile(it).is_some_and(|it| waits_on_nothing(facts, it));
    let apart = slow.iter().filter(|it| !victims.contains_key(&it.service) && is_unexplained(&it.service)).count();
    if apart < FEWEST_CALLEES || 4 * slow.len() < 3 * callees.len() || !waits_on_nothing(facts, profile) {
        return None;
    }
    let mut it =
        Hypothesis::within(profile, CauseKind::PodNetworkDelay, Proof::Hinted, &[Source::Metrics, Source::Traces]);
    it.services.extend(slow.iter().map(|it| &it.finding.service));
    it.strength = 1.0;
    let who = listed(slow.iter().map(|it| &it.service));
    let ids: Vec<_> = [own.id].into_iter().chain(slow.iter().map(|it| it.id)).collect();
    it.infer(
        format!("{who} slowed at once, with CPU to spare, and all that they are known to share is {service}."),
        ids,
    );
    Some(it.sum_up(format!("Nearly everything that {service} calls has slowed at once, so suspect its own network.")))
}
