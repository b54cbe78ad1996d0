//! How well a service's trouble matches the alert. A large system always has something unusual going on, so being
//! unusual is not enough: a cause has the alert's kind of symptom, at the alert's time, and enough of it.

use sentinel_domain::{finding::MetricAnomaly, metric::Meaning};

use super::victims::TIMEOUT_SECONDS;
use crate::{
    facts::{Facts, Profile, added},
    stats::seconds,
};

/// For a service that shows no symptom of its own to compare.
const UNKNOWN: f64 = 0.5;
/// What is left of a symptom of the other kind: errors can slow a caller that retries, and slowness can fail one.
const OTHER_KIND: f64 = 0.3;
/// What is left of a symptom at another time, and of one that is far too small.
const LEAST: f64 = 0.1;
/// A fault may take this long to reach a caller, or to set off an alert.
const DELAY_SECONDS: f64 = 300.0;
/// The last sample stands for some time beyond its instant.
const SAMPLE_SECONDS: f64 = 60.0;

/// From 0 to 1. Without an alerting service there is only the time to match.
pub fn of(facts: &Facts<'_>, profile: &Profile<'_>) -> f64 {
    if facts.alert.service.is_none() {
        return profile.symptom().map_or(1.0, |it| timing(facts, &it).sqrt());
    }
    let symptoms = [Meaning::Latency, Meaning::Errors].into_iter().filter_map(|meaning| profile.anomaly(meaning));
    let fits = symptoms.map(|it| kind(facts, &it) * timing(facts, &it) * size(facts, profile, it.metric.meaning()));
    fits.max_by(f64::total_cmp).unwrap_or(UNKNOWN)
}

fn kind(facts: &Facts<'_>, anomaly: &MetricAnomaly) -> f64 {
    let named = facts.alert.signal.as_ref().map(|signal| signal.meaning());
    let is_felt = |meaning| facts.alerting().is_some_and(|it| it.anomaly(meaning).is_some());
    let is_wanted = |meaning| match named {
        Some(named @ (Meaning::Latency | Meaning::Errors)) => named == meaning,
        _ => is_felt(meaning) || facts.alert_symptom().is_none(),
    };
    match anomaly.metric.meaning() {
        meaning if is_wanted(meaning) => 1.0,
        Meaning::Latency if added(anomaly) >= TIMEOUT_SECONDS => 2.0 * OTHER_KIND,
        _ => OTHER_KIND,
    }
}

/// A cause lasts for as long as the alerting service's symptom does, and begins shortly before it. That symptom may be
/// unseen, or a stray one, so beginning near the alert counts for something too.
fn timing(facts: &Facts<'_>, anomaly: &MetricAnomaly) -> f64 {
    let span =
        |it: &MetricAnomaly| (seconds(it.onset), it.ended.map_or(seconds(facts.until) + SAMPLE_SECONDS, seconds));
    let nearness = |apart: f64| 1.0 / (1.0 + (apart / DELAY_SECONDS - 1.0).max(0.0).powi(2));
    let (start, end) = span(anomaly);
    let near_alert = nearness((start - seconds(facts.alert.at)).abs());
    let Some((felt_start, felt_end)) = facts.alert_symptom().map(|it| span(&it)) else { return near_alert.max(LEAST) };
    let covered = (end.min(felt_end) - start.max(felt_start)) / (felt_end - felt_start);
    (covered * nearness(felt_start - start)).max(near_alert / 2.0).max(LEAST)
}

/// A half for a third of what the alerting service suffers, or failing that of the most that any service does.
fn size(facts: &Facts<'_>, profile: &Profile<'_>, meaning: Meaning) -> f64 {
    let most = || {
        let under = facts.profiles().filter(|it| facts.lies_under_alert(it.service) != Some(false));
        under.filter_map(|it| it.toll(meaning)).max_by(f64::total_cmp)
    };
    match profile.toll(meaning).zip(facts.alerting().and_then(|it| it.toll(meaning)).or_else(most)) {
        Some((toll, felt)) if felt > 0.0 => (toll / (toll + felt / 3.0)).max(LEAST),
        _ => 0.75,
    }
}
