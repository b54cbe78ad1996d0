//! Findings from metrics.

mod calls;
mod cohorts;
mod curve;
mod ramp;
mod recovery;
mod scale;
mod silence;
mod step;
mod toll;
mod track;
mod traffic;
mod versions;

use std::{cmp::Reverse, collections::BTreeMap};

pub use recovery::recovery;
use scale::Scale;
pub(crate) use scale::{SATURATED, THROTTLED};
use sentinel_domain::{
    Metric, Name, ServiceName, Time,
    evidence::{GapReason, Shortfall},
    finding::{MetricAnomaly, MetricsSteady, Shape},
    metric::Meaning,
    observation::{Reading, Sample, Series},
    tool::{inputs::Focus, outputs::MetricScan},
};
pub use traffic::traffic;
pub use versions::compare_versions;

use crate::{
    coverage,
    stats::{elapsed, median, seconds},
};

const MOST_ANOMALIES: usize = 40;
const MOST_STEADY_SERVICES: usize = 40;
const MOST_STEADY_METRICS: usize = 24;
/// The most pods of one service that are scored one by one. The rest count towards the service's mean.
const MOST_INSTANCES: usize = 64;

/// The least deviation that is an anomaly, in robust standard deviations.
const LEAST_SCORE: f64 = 5.0;
/// The fewest samples that make a baseline at all, and the number that makes a sound one.
const FEWEST_BEFORE: usize = 3;
const AMPLE_BEFORE: usize = 20;

/// How long before the alert an anomaly must still have been going on.
fn lookback(interval: f64) -> f64 {
    (2.0 * interval).max(180.0)
}

/// A stretch of one series that lies outside its usual range.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Episode {
    shape: Shape,
    pub usual: f64,
    pub during: f64,
    pub score: f64,
    pub onset: Time,
    ended: Option<Time>,
    samples_before: usize,
}

/// Whether a series has a past, and goes on until the alert.
pub(crate) fn can_be_judged(samples: &[Sample], alert_at: Time) -> bool {
    let is_current = |last: &Sample| elapsed(last.time, alert_at) <= lookback(track::interval(samples));
    samples.len() > FEWEST_BEFORE && samples.last().is_some_and(is_current)
}

/// A move around the alert, either way, in a series whose unit is not known.
pub(crate) fn step_in(samples: &[Sample], alert_at: Time) -> Option<Episode> {
    let scale = Scale::of(&Metric::new(""));
    step::find(samples, scale, seconds(alert_at)).filter(|step| scale.matters(step.usual, step.during))
}

/// Scores every series for a step or a ramp around the alert.
///
/// Gives at most 40 anomalies, the strongest of each meaning for each service, and 40 services' steady metrics.
pub fn scan(reading: &Reading<Series>, focus: &Focus) -> MetricScan {
    scan_of("series", reading, focus)
}

/// A [`scan`] of only some metrics. `what` names them, as in "memory series", for the gap if there are none.
pub fn scan_of(what: &str, reading: &Reading<Series>, focus: &Focus) -> MetricScan {
    let groups = track::grouped(reading, focus.service.as_ref());
    let all = || groups.values().flatten();
    let interval = median(all().map(|series| track::interval(&series.samples))).unwrap_or(0.0);
    let newest = reading.newest.or_else(|| all().filter_map(|series| Some(series.samples.last()?.time)).max());
    let lag = coverage::lag(newest, focus.alert_at, interval);
    let anchor = coverage::anchor(newest, focus.alert_at);

    let mut anomalies = Vec::new();
    let mut steady: BTreeMap<&ServiceName, Vec<Metric>> = BTreeMap::new();
    let (mut judged, mut cut_off, mut fills_window) = (false, None, false);
    for ((service, metric), group) in &groups {
        let whole = track::whole(group);
        let interval = track::interval(&whole);
        let is_current = whole.last().is_some_and(|last| seconds(last.time) >= anchor - lookback(interval));
        if !is_current || whole.len() <= FEWEST_BEFORE {
            continue;
        }
        judged = true;
        let reaches_start = elapsed(focus.window.start, whole[0].time) <= 1.5 * interval;
        fills_window |= reaches_start;
        let Some((instance, episode)) = strongest(group, &whole, metric, anchor) else {
            steady.entry(service).or_default().push((*metric).clone());
            continue;
        };
        if reaches_start && episode.samples_before < AMPLE_BEFORE && is_telling(metric) {
            cut_off.get_or_insert(format!("{service} {metric} has too little from before it began to move"));
        }
        if episode.shape == Shape::Step || Scale::of(metric).matters(episode.usual, episode.during) {
            anomalies.push(MetricAnomaly {
                service: (*service).clone(),
                instance,
                metric: (*metric).clone(),
                shape: episode.shape,
                usual: episode.usual.into(),
                during: episode.during.into(),
                score: episode.score.into(),
                onset: episode.onset,
                ended: episode.ended,
            });
        }
    }

    // A fault that is older than the window looks like the usual level.
    let is_first_look = focus.service.is_none() && focus.window.length().num_hours() < 6;
    if is_first_look && fills_window && lag.is_none() && !anomalies.iter().any(|it| is_telling(&it.metric)) {
        cut_off.get_or_insert("nothing moved within the window, so the fault may be older".to_owned());
    }
    let mut shortfalls = Vec::from_iter(cut_off.map(|detail| Shortfall::new(GapReason::WindowTooShort, detail)));
    if lag.is_some() {
        // What has not arrived yet is no sign of health.
        steady.clear();
    } else if !judged {
        shortfalls.push(coverage::empty(&format!("{what} with enough samples around the alert")));
    }
    shortfalls.extend(lag);
    let anomalies = most_telling(anomalies);
    let tolls = anomalies.iter().filter_map(|anomaly| toll::of(anomaly, &groups)).collect();
    let curves = anomalies.iter().filter_map(|anomaly| curve::of_anomaly(anomaly, &groups)).collect();
    MetricScan { anomalies, tolls, waits: calls::waits(&groups, anchor), steady: bounded(steady), shortfalls, curves }
}

/// Whether the metric is a symptom that users feel, or a resource that can explain one.
fn is_telling(metric: &Metric) -> bool {
    use Meaning::{Cpu, Errors, Latency, Memory, Throttling};
    matches!(metric.meaning(), Latency | Errors | Cpu | Throttling | Memory)
}

fn strongest(group: &[&Series], whole: &[Sample], metric: &Metric, anchor: f64) -> Option<(Option<Name>, Episode)> {
    let scale = Scale::of(metric);
    let ramp = ramp::find(whole, metric);
    if let Some(ramp) = ramp.filter(|ramp| scale.matters(ramp.usual, ramp.during)) {
        return Some((None, ramp));
    }
    let mut latest = group.to_vec();
    latest.sort_by_key(|series| Reverse(series.samples.last().map(|sample| sample.time)));
    let steps = latest.into_iter().take(MOST_INSTANCES).filter_map(|series| {
        Some((series.instance.clone(), step::find(&track::with_history(series, whole), scale, anchor)?))
    });
    let slight_ramp = ramp.filter(|_| metric.meaning() == Meaning::Memory).map(|ramp| (None, ramp));
    let silence = || Some((None, silence::find(whole).filter(|_| metric.meaning() == Meaning::Traffic)?));
    steps.max_by(|a, b| a.1.score.total_cmp(&b.1.score)).or(slight_ramp).or_else(silence)
}

/// Percentiles of one latency say one thing, so each service keeps one anomaly of each meaning. A share of a limit
/// says more than the amount in use.
fn most_telling(mut anomalies: Vec<MetricAnomaly>) -> Vec<MetricAnomaly> {
    anomalies.sort_by_key(|it| {
        let strength =
            Reverse((it.shape == Shape::Ramp, it.metric.ends_with("_ratio"), it.metric.peer().is_none(), it.score));
        (it.service.clone(), it.metric.meaning(), strength)
    });
    anomalies.dedup_by_key(|it| (it.service.clone(), it.metric.meaning()));
    anomalies.sort_by_key(|it| Reverse((is_telling(&it.metric), it.score)));
    anomalies.truncate(MOST_ANOMALIES);
    anomalies
}

fn bounded(steady: BTreeMap<&ServiceName, Vec<Metric>>) -> Vec<MetricsSteady> {
    let mut steady: Vec<MetricsSteady> = steady
        .into_iter()
        .map(|(service, mut metrics)| {
            metrics.sort_by_key(Metric::meaning);
            metrics.truncate(MOST_STEADY_METRICS);
            MetricsSteady { service: service.clone(), metrics }
        })
        .collect();
    steady.sort_by_key(|it| it.metrics.first().map(Metric::meaning));
    steady.truncate(MOST_STEADY_SERVICES);
    steady
}
