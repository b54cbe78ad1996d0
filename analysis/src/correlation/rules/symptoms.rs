//! A service that stands out though no other rule explains it.

use sentinel_domain::{
    conclusion::CauseKind,
    evidence::Source,
    finding::{MetricAnomaly, Proof, SlowOperation},
    metric::Meaning,
};

use crate::{
    correlation::{
        hypothesis::{Hypothesis, id},
        victims::Victim,
    },
    facts::{Fact, Facts, Profile, added, added_self_time, added_wait, from_to, together},
};

const SOURCES: &[Source] =
    &[Source::Metrics, Source::Logs, Source::Traces, Source::Changes, Source::Database, Source::Cluster];

/// Calls account for a slow operation if they gained this share of its added time. A request may make several.
const CALLS_SHARE: f64 = 0.5;

/// The rise in the latency of the service's calls, if it accounts for its slow operation. Without client spans, time on
/// the way to a callee looks like the caller's own.
pub fn slow_calls<'a>(profile: &Profile<'a>) -> Option<Fact<'a, MetricAnomaly>> {
    let slow = profile.slow_operation().filter(|it| it.statement.is_none())?;
    // A wait that the spans show is already left out of the self-time.
    let traced = profile.longest_wait().map_or(0.0, |it| added_wait(&it));
    profile.anomaly(Meaning::ClientLatency).filter(|calls| {
        together(calls.onset, profile.start()) && added(calls) - traced >= CALLS_SHARE * added_self_time(&slow)
    })
}

/// The slow operation, unless its time may pass in the service's calls.
pub fn slow_inside<'a>(profile: &Profile<'a>) -> Option<Fact<'a, SlowOperation>> {
    profile.slow_operation().filter(|_| slow_calls(profile).is_none())
}

/// The doubt that [`slow_calls`] raises, as a sentence.
pub fn doubt(calls: &MetricAnomaly) -> String {
    format!("Its calls slowed too, {}, so the time may pass in the network or in a callee.", from_to(calls))
}

pub fn hypothesis<'a>(facts: &Facts<'a>, profile: &Profile<'a>, victim: Option<&Victim<'a>>) -> Option<Hypothesis<'a>> {
    let service = profile.service;
    let (origin, error, slow) = (profile.error_origin(), profile.own_error(), profile.slow_operation());
    let (errors, latency) = (profile.anomaly(Meaning::Errors), profile.anomaly(Meaning::Latency));
    let other = profile.all::<MetricAnomaly>().max_by_key(|it| it.score);

    // Each of these comes from another source, so they are independent.
    let failing = [id(origin), id(error), id(errors)].into_iter().flatten().count();
    let explains = slow_inside(profile)
        .zip(latency)
        .is_some_and(|(slow, latency)| added_self_time(&slow) >= 0.25 * added(&latency));
    let (kind, proof) = match victim {
        None if failing >= 2 => (CauseKind::ApplicationError, Proof::Indicated),
        None if explains => (CauseKind::SlowOperation, Proof::Indicated),
        None if super::network::waits_on_nothing(facts, profile) => (CauseKind::PodNetworkDelay, Proof::Hinted),
        _ => (CauseKind::Unexplained, Proof::Hinted),
    };
    let mut it = Hypothesis::within(profile, kind, proof, SOURCES);
    let signs = [
        origin.map(|it| (0.6, it.id, it.to_string())),
        error.map(|it| (if it.lines >= 3 { 0.6 } else { 0.3 }, it.id, it.to_string())),
        slow.map(|it| ((0.3 + added_self_time(&it)).min(0.7), it.id, it.to_string())),
        errors.map(|it| (profile.strength(&it), it.id, it.to_string())),
        latency.map(|it| (profile.strength(&it), it.id, it.to_string())),
    ];
    let mut signs: Vec<_> = signs.into_iter().flatten().collect();
    if signs.is_empty() {
        signs.extend(other.map(|it| (0.2 * profile.strength(&it), it.id, it.to_string())));
    }
    signs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (_, _, clearest) = signs.first()?;
    it.strength = 1.0 - signs.iter().map(|(strength, ..)| 1.0 - 0.8 * strength).product::<f64>();
    let ids: Vec<_> = signs.iter().map(|(_, id, _)| *id).collect();
    it.infer(format!("{service} stands out, and is the deepest service that is seen to."), ids);

    let mut beside = String::new();
    if let Some(calls) = slow_calls(profile) {
        beside += &format!(" {}", doubt(&calls));
        it.cite([calls.id]);
    }
    if let Some(surge) = profile.surge() {
        beside += &format!(" Its traffic rose {} then.", from_to(&surge));
        it.cite([surge.id]);
    }
    if let Some([own, other]) = facts.shared_error(profile) {
        beside += &format!(" {} logs the same new error, so look at what they share: {}", other.service, own.template);
        it.cite([own.id, other.id]);
    }

    let verdict = match kind {
        CauseKind::ApplicationError => "fails from within",
        CauseKind::SlowOperation => "is slow from within",
        CauseKind::PodNetworkDelay => "is slow without working harder, so suspect its network or an unseen dependency",
        _ => "stands out most, but no mechanism is shown",
    };
    Some(it.sum_up(format!("{service} {verdict}: {clearest}.{beside}")))
}
