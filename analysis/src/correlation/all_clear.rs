//! "Nothing is wrong here". It is a claim like any other: it needs Evidence of health, and none that is missing.

use sentinel_domain::{
    conclusion::Cited,
    evidence::{GapReason, Source},
    figure::count,
    finding::{MetricAnomaly, PathDeparture, Proof, WorkloadsHealthy},
    metric::Meaning,
};

use super::{hypothesis::cited, ranking::Ranked, rules::is_silence};
use crate::facts::{Facts, Profile};

const MOST_CITED: usize = 8;
/// The strength below which a service that stands out is the noise that any large system has.
const NOISE: f64 = 0.4;

pub fn find(facts: &Facts<'_>, ranked: &[Ranked<'_>]) -> Option<Cited> {
    let is_blind = facts.gaps.iter().any(|gap| {
        matches!(gap.source, Source::Metrics | Source::Logs | Source::Traces | Source::Cluster)
            && matches!(gap.reason, GapReason::Failed(_) | GapReason::Lagging | GapReason::Unreadable)
    });
    let is_suspect =
        |it: &Ranked<'_>| it.is_related && (it.hypothesis.proof > Proof::Hinted || it.hypothesis.strength >= NOISE);
    let is_related = |it: &&Profile<'_>| facts.lies_under_alert(it.service) != Some(false);
    if is_blind || facts.profiles().filter(is_related).any(|it| is_troubled(facts, it)) || ranked.iter().any(is_suspect)
    {
        return None;
    }
    let ready = facts.all::<WorkloadsHealthy>().find(|it| it.service.is_none()).map(|it| it.id);
    let rest = "A fault that leaves no mark on what was read, or is older than the window, would not show.";
    match &facts.alert.service {
        Some(service) => {
            let alerting = facts.alerting().filter(|it| !is_erring(it))?;
            // An alert on anything else, such as a disk or a queue, is not answered by steady latency.
            let is_answered = facts.alert.signal.as_ref().is_none_or(|signal| alerting.is_steady_in(signal.meaning()));
            let is_moved = [Meaning::Traffic, Meaning::Memory].into_iter().any(|it| alerting.anomaly(it).is_some());
            let health = alerting.health().filter(|_| is_answered && !is_moved)?;
            let summary = format!("Nothing is wrong with {service} in what was read: it answers as usual. {rest}");
            Some(cited(summary, [health].into_iter().chain(ready)))
        }
        None => {
            let healthy: Vec<_> = facts.profiles().filter_map(Profile::health).collect();
            let summary =
                format!("Nothing is wrong in what was read: no change in {}. {rest}", count(healthy.len(), "service"));
            (!healthy.is_empty() && !facts.profiles().any(is_erring))
                .then(|| cited(summary, healthy.into_iter().take(MOST_CITED).chain(ready)))
        }
    }
}

fn is_erring(profile: &Profile<'_>) -> bool {
    profile.own_error().or_else(|| profile.current_failure()).is_some()
}

/// However slight: requests that fail, stop or take another path, or slowness that reaches a caller.
fn is_troubled(facts: &Facts<'_>, profile: &Profile<'_>) -> bool {
    let goes_on = |it: &Profile<'_>, meaning| it.anomaly(meaning).is_some_and(|it| it.ended.is_none());
    let mut callers = facts.graph.callers(profile.service).filter_map(|it| facts.profile(it));
    goes_on(profile, Meaning::Errors)
        || profile.all::<MetricAnomaly>().any(|it| is_silence(&it))
        || profile.all::<PathDeparture>().next().is_some()
        || (goes_on(profile, Meaning::Latency) && callers.any(|it| goes_on(it, Meaning::Latency)))
}
