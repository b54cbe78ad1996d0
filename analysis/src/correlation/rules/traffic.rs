//! Traffic that moves: more than a service can take, or calls that a service no longer makes.

use sentinel_domain::{
    ServiceName,
    conclusion::{CauseKind, Subject},
    evidence::Source,
    figure::listed,
    finding::{MetricAnomaly, Proof},
    metric::Meaning,
    time::clock,
};

use super::starved;
use crate::{
    correlation::{
        hypothesis::{Hypothesis, id},
        victims::Victim,
    },
    facts::{Fact, Facts, Profile, added, from_to, growth, together},
    stats::elapsed,
};

/// Work that grows this much faster than the requests do is not explained by them.
const OUT_OF_PROPORTION: f64 = 2.0;
/// Two sides of one request show within two samples of each other.
const AT_ONCE_SECONDS: f64 = 125.0;

/// A service that is sent more than it can take. Callers that retry also send more to one that fails, so the traffic
/// is the cause only if it came from further up, came first, or used up the CPU.
pub fn surge<'a>(facts: &Facts<'a>, profile: &Profile<'a>, victim: Option<&Victim<'a>>) -> Option<Hypothesis<'a>> {
    let (service, load, symptom) = (profile.service, profile.surge().filter(|_| victim.is_none())?, profile.symptom()?);
    if !is_in_proportion(profile, &load) {
        return None;
    }
    let callers: Vec<_> = facts.graph.callers(service).collect();
    let upstream = callers.iter().find_map(|it| rise(facts.profile(it)?).filter(|it| together(it.onset, load.onset)));
    let (cpu, came_first) = (starved(profile), load.onset < symptom.onset);
    let is_slow = symptom.metric.meaning() == Meaning::Latency;
    let is_from_outside = upstream.is_some() || callers.is_empty();
    let is_steady = |it: &&ServiceName| facts.profile(it).is_some_and(|it| it.is_steady_in(Meaning::Traffic));
    let is_multiplied = !is_from_outside && callers.iter().all(is_steady);
    let proof = match cpu {
        Some(_) => Proof::Shown,
        None if came_first || upstream.is_some() || (is_slow && !is_multiplied) => Proof::Indicated,
        None => return None,
    };

    let mut it = Hypothesis::within(profile, CauseKind::TrafficSurge, proof, &[Source::Metrics]);
    it.infer(
        format!("The traffic of {service} rose with its symptom, and no request needs more work than before."),
        [Some(load.id), Some(symptom.id), id(cpu), id(upstream)].into_iter().flatten(),
    );
    let effect = format!(
        "traffic rose {} at {}, and {} {}",
        from_to(&load),
        clock(load.onset),
        symptom.metric,
        from_to(&symptom)
    );
    Some(match callers[..] {
        [caller] if is_multiplied && came_first => {
            (it.subject, it.kind) = (Subject::Service(caller.clone()), CauseKind::ExcessiveCalls);
            it.services.push(caller);
            it.strength = 1.0;
            it.sum_up(format!("{caller} takes no more requests than usual, yet overloads {service}, whose {effect}."))
        }
        _ => {
            let from = upstream.map(|it| format!(" The surge comes through {}.", it.service)).unwrap_or_default();
            it.sum_up(format!("{service} is sent more than it can take: its {effect}.{from}"))
        }
    })
}

/// Whether each request takes about as much CPU as before.
pub fn is_in_proportion(profile: &Profile<'_>, load: &MetricAnomaly) -> bool {
    profile.anomaly(Meaning::Cpu).is_none_or(|cpu| growth(&cpu) <= OUT_OF_PROPORTION * growth(load))
}

pub fn rise<'a>(profile: &Profile<'a>) -> Option<Fact<'a, MetricAnomaly>> {
    profile.anomaly(Meaning::Traffic).filter(|it| added(it) > 0.0)
}

fn fall<'a>(profile: &Profile<'a>) -> Option<Fact<'a, MetricAnomaly>> {
    profile.anomaly(Meaning::Traffic).filter(|it| added(it) < 0.0)
}

/// The falls in the traffic of healthy callees that only this service can account for, while its own holds up. Each
/// came with `errors`, and is large enough to be the rest of the requests that fail.
pub fn dropped_calls<'a>(
    facts: &Facts<'a>,
    profile: &Profile<'a>,
    errors: &MetricAnomaly,
) -> Vec<Fact<'a, MetricAnomaly>> {
    if !profile.is_steady_in(Meaning::Traffic) {
        return Vec::new();
    }
    let has_fallen = |service: &ServiceName| facts.profile(service).and_then(fall).is_some();
    let callees = facts.graph.callees(profile.service).filter_map(|callee| facts.profile(callee));
    let idle = callees.filter(|callee| {
        callee.suffering().is_empty()
            && facts.graph.callers(callee.service).all(|it| it == profile.service || has_fallen(it))
    });
    let failing = facts.profile(&errors.service).and_then(|it| it.toll(Meaning::Errors)).unwrap_or(0.0);
    let matches =
        |it: &MetricAnomaly| elapsed(it.onset, errors.onset).abs() <= AT_ONCE_SECONDS && -added(it) >= failing / 4.0;
    idle.filter_map(fall).filter(|it| matches(it)).collect()
}

/// A service that stops calling others while requests fail, in it or in a caller, gives up part of the way. The call
/// that it makes just before could be at fault as well, so this stays a hint.
pub fn gives_up<'a>(facts: &Facts<'a>, profile: &Profile<'a>) -> Option<Hypothesis<'a>> {
    let service = profile.service;
    let near = [profile].into_iter().chain(facts.graph.callers(service).filter_map(|it| facts.profile(it)));
    let mut errors =
        near.filter_map(|it| it.anomaly(Meaning::Errors)).map(|it| (it, dropped_calls(facts, profile, &it)));
    let (errors, dropped) = errors.find(|(_, dropped)| !dropped.is_empty())?;
    let onset = errors.onset;
    let mut it = Hypothesis::within(
        profile,
        CauseKind::ApplicationError,
        Proof::Hinted,
        &[Source::Metrics, Source::Logs, Source::Traces],
    );
    (it.strength, it.onset) = (0.8, Some(onset));
    let callees = listed(dropped.iter().map(|it| &it.service));
    let ids: Vec<_> = dropped.iter().map(|it| it.id).chain([errors.id]).collect();
    it.infer(format!("{service} takes as many requests as usual, but passes fewer on to {callees}."), ids);
    Some(it.sum_up(format!(
        "Requests fail in {}, and since {} {service} seems to give up before it calls {callees}.",
        errors.service,
        clock(onset)
    )))
}

/// A service that has stopped calling a healthy one altogether, where nothing else shows.
pub fn falls_silent<'a>(facts: &Facts<'a>, profile: &Profile<'a>) -> Option<Hypothesis<'a>> {
    let mut falls = facts.graph.callees(profile.service).filter_map(|it| fall(facts.profile(it)?));
    let silence = falls.find(|it| is_silence(it) && facts.alert_symptom().is_none())?;
    let dropped = Some(dropped_calls(facts, profile, &silence)).filter(|it| !it.is_empty())?;
    let (service, callees) = (profile.service, listed(dropped.iter().map(|it| &it.service)));
    let mut it =
        Hypothesis::within(profile, CauseKind::RequestStepSkipped, Proof::Hinted, &[Source::Metrics, Source::Traces]);
    (it.strength, it.onset) = (0.2, Some(silence.onset));
    let ids: Vec<_> = dropped.iter().map(|it| it.id).collect();
    it.infer(format!("{service} takes as many requests as usual, but passes none on to {callees}."), ids);
    Some(it.sum_up(format!("Since {}, {service} no longer calls {callees}.", clock(silence.onset))))
}

pub fn is_silence(anomaly: &MetricAnomaly) -> bool {
    anomaly.metric.meaning() == Meaning::Traffic && anomaly.during.get() <= 0.0 && anomaly.ended.is_none()
}
