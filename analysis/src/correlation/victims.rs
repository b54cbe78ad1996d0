//! Services that suffer only because one that they call does.

use std::collections::BTreeMap;

use sentinel_domain::{
    EvidenceId, Figure, ServiceName,
    finding::{MetricAnomaly, WaitsOnCallee},
    metric::Meaning,
};

use super::{fit, rules::dropped_calls};
use crate::facts::{Fact, Facts, Profile, added, added_self_time, added_wait, growth, together};

/// The least share of a caller's added latency that a callee must show to account for it. A request may call it
/// several times, and the two may be measured at different percentiles.
const LEAST_SHARE: f64 = 0.1;
/// The least share of a caller's toll that a callee's must come to. Both are estimates.
const LEAST_TOLL: f64 = 0.15;
/// A callee that has slowed by this much can make its callers give up, and so fail.
pub const TIMEOUT_SECONDS: f64 = 1.0;

#[derive(Debug, Clone)]
pub struct Victim<'a> {
    /// The callees that account for it, the likeliest first.
    pub of: Vec<&'a ServiceName>,
    /// Whether spans show the wait. Otherwise it is inferred from the call graph.
    pub is_traced: bool,
    pub reason: String,
    pub citations: Vec<&'a EvidenceId>,
}

pub type Victims<'a> = BTreeMap<&'a ServiceName, Victim<'a>>;

pub fn find<'a>(facts: &Facts<'a>) -> Victims<'a> {
    let victim = |profile: &Profile<'a>| {
        Some((
            profile.service,
            traced(profile).or_else(|| super::rules::paths::victim(profile)).or_else(|| inferred(facts, profile))?,
        ))
    };
    let mut victims: Victims<'a> = facts.profiles().filter_map(victim).collect();
    super::rules::dependencies::add_victims(facts, &mut victims);
    // Two services that call each other cannot both be excused by it.
    let blames = |a: &ServiceName, b| victims.get(a).is_some_and(|victim| victim.of.first() == Some(&b));
    let mutual: Vec<_> =
        victims.iter().filter(|(it, victim)| victim.of.iter().all(|of| blames(of, **it))).map(|(it, _)| *it).collect();
    victims.retain(|service, _| !mutual.contains(service));
    victims
}

fn traced<'a>(profile: &Profile<'a>) -> Option<Victim<'a>> {
    let wait = profile.longest_wait()?;
    let own = profile.slow_operation().map_or(0.0, |slow| added_self_time(&slow));
    let felt = profile.anomaly(Meaning::Latency).map_or(0.0, |latency| LEAST_SHARE * added(&latency));
    let fails_by_itself = profile.error_origin().is_some() && added_wait(&wait) < TIMEOUT_SECONDS;
    if added_wait(&wait) < own.max(felt) || fails_by_itself {
        return None;
    }
    let comparable = profile.all::<WaitsOnCallee>().filter(|it| added_wait(it) >= added_wait(&wait) / 2.0);
    let mut of = vec![&wait.finding.callee];
    for callee in comparable.map(|it| &it.finding.callee) {
        if !of.contains(&callee) {
            of.push(callee);
        }
    }
    let (usual, during) = (wait.usual_seconds.as_seconds(), wait.during_seconds.as_seconds());
    let reason = format!("{} is slow because it waits {during} on {}, usually {usual}.", wait.service, wait.callee);
    Some(Victim { of, is_traced: true, reason, citations: vec![wait.id] })
}

fn inferred<'a>(facts: &Facts<'a>, profile: &Profile<'a>) -> Option<Victim<'a>> {
    let symptom = facts.symptom_of(profile)?;
    // Spans that put the time or the errors inside the service outweigh a callee that suffers too.
    let is_own = match symptom.metric.meaning() {
        Meaning::Errors => profile.error_origin().is_some() && profile.own_error().is_some(),
        _ => profile.slow_operation().is_some_and(|slow| added_self_time(&slow) >= LEAST_SHARE * added(&symptom)),
    };
    if is_own {
        return None;
    }
    let callees = facts.graph.callees(profile.service).filter_map(|callee| facts.profile(callee));
    let mut causes: Vec<_> =
        callees.filter_map(|callee| Some((callee.service, accounts_for(facts, profile, callee, &symptom)?))).collect();
    causes.sort_by_key(|(_, (strength, _))| std::cmp::Reverse(Figure::new(*strength)));
    let (first, (_, shown_by)) = *causes.first()?;
    Some(Victim {
        of: causes.iter().map(|(callee, _)| *callee).collect(),
        is_traced: false,
        reason: format!(
            "{} calls {first}, whose trouble at the same time accounts for its {}.",
            profile.service, symptom.metric
        ),
        citations: vec![symptom.id, shown_by],
    })
}

/// How strongly a callee's trouble shows, and in what, if it is enough to explain its caller's symptom.
fn accounts_for<'a>(
    facts: &Facts<'a>,
    caller: &Profile<'a>,
    callee: &Profile<'a>,
    symptom: &MetricAnomaly,
) -> Option<(f64, &'a EvidenceId)> {
    let timely = |meaning| {
        // A ramp is noticed at another moment in each service that it reaches.
        let is_timely = |it: &MetricAnomaly| together(it.onset, symptom.onset) || callee.leak().is_some();
        // A callee that is seldom called cannot slow or fail many requests, however badly it fares.
        let tolls = callee.toll(meaning).zip(caller.toll(meaning)).filter(|_| meaning == symptom.metric.meaning());
        callee.anomaly(meaning).filter(|it| is_timely(it) && tolls.is_none_or(|(own, felt)| own >= LEAST_TOLL * felt))
    };
    let measured = |anomaly: Fact<'a, MetricAnomaly>| (callee.strength(&anomaly) * fit::of(facts, callee), anomaly.id);
    let down = callee.broken_workload().map(|it| (1.0, it.id));
    if symptom.metric.meaning() == Meaning::Errors {
        // The timeout for a callee that is usually fast is short, and a caller that meets it is slowed as well.
        let is_stalled = |it: &MetricAnomaly| {
            let tolls = callee.toll(Meaning::Latency).zip(caller.toll(Meaning::Latency));
            growth(it) >= 10.0
                && added(it) >= TIMEOUT_SECONDS / 10.0
                && tolls.is_some_and(|(own, felt)| own >= felt / 2.0)
        };
        let timed_out = || timely(Meaning::Latency).filter(|it| added(it) >= TIMEOUT_SECONDS || is_stalled(it));
        let origin = callee.error_origin().map(|it| (1.0, it.id));
        let gave_up = || dropped_calls(facts, callee, symptom).into_iter().next();
        return origin.or(down).or_else(|| timely(Meaning::Errors).or_else(timed_out).or_else(gave_up).map(measured));
    }
    timely(Meaning::Latency).filter(|it| added(it) >= LEAST_SHARE * added(symptom)).map(measured).or(down)
}
