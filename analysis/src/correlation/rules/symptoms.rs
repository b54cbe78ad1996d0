//! A service that stands out though no other rule explains it.

use sentinel_domain::{
    conclusion::CauseKind,
    evidence::Source,
    finding::{MetricAnomaly, Proof},
    metric::Meaning,
};

use crate::{
    correlation::{
        hypothesis::{Hypothesis, id},
        victims::Victim,
    },
    facts::{Facts, Profile, added, added_self_time},
};

const SOURCES: &[Source] =
    &[Source::Metrics, Source::Logs, Source::Traces, Source::Changes, Source::Database, Source::Cluster];

pub fn hypothesis<'a>(facts: &Facts<'a>, profile: &Profile<'a>, victim: Option<&Victim<'a>>) -> Option<Hypothesis<'a>> {
    let service = profile.service;
    let (origin, error, slow) = (profile.error_origin(), profile.own_error(), profile.slow_operation());
    let (errors, latency) = (profile.anomaly(Meaning::Errors), profile.anomaly(Meaning::Latency));
    let other = profile.all::<MetricAnomaly>().max_by_key(|it| it.score);

    // Each of these comes from another source, so they are independent.
    let failing = [id(origin), id(error), id(errors)].into_iter().flatten().count();
    let explains = slow.zip(latency).is_some_and(|(slow, latency)| added_self_time(&slow) >= 0.25 * added(&latency));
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
    if let Some(surge) = profile.surge() {
        beside += &format!(
            " Its traffic rose from {} to {} then.",
            surge.metric.show(surge.usual),
            surge.metric.show(surge.during)
        );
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
