//! One metric of one service, as samples that outlive any one pod.

use std::{collections::BTreeMap, sync::LazyLock};

use sentinel_domain::{
    Metric, ServiceName, Time,
    observation::{Reading, Sample, Series},
};

use crate::stats::{elapsed, median, quantile, seconds};

pub type Grouped<'a> = BTreeMap<(&'a ServiceName, &'a Metric), Vec<&'a Series>>;

/// The series of each service and metric, in order of instance, so a service-wide one comes first.
pub fn grouped<'a>(reading: &'a Reading<Series>, service: Option<&ServiceName>) -> Grouped<'a> {
    let mut groups = Grouped::new();
    let wanted = |series: &&Series| !series.samples.is_empty() && service.is_none_or(|it| *it == series.service);
    for series in reading.iter().filter(wanted) {
        groups.entry((&series.service, &series.metric)).or_default().push(series);
    }
    for group in groups.values_mut() {
        group.sort_by_key(|series| &series.instance);
    }
    groups
}

/// The series of one service, by metric.
pub fn of_service<'g>(
    groups: &'g Grouped<'g>,
    service: &'g ServiceName,
) -> impl Iterator<Item = (&'g Metric, &'g [&'g Series])> {
    static FIRST: LazyLock<Metric> = LazyLock::new(|| Metric::new(""));
    let own = groups.range((service, &*FIRST)..).take_while(move |((own, _), _)| *own == service);
    own.map(|((_, metric), group)| (*metric, &group[..]))
}

/// The time of an episode, for reading another series over it.
#[derive(Debug, Clone, Copy)]
pub struct Stretch {
    pub start: Time,
    pub end: Option<Time>,
}

impl Stretch {
    /// Two series of one round of scraping may be stamped this far apart.
    const SKEW_SECONDS: f64 = 3.0;

    pub fn before(self, samples: &[Sample]) -> Vec<f64> {
        values(samples, f64::MIN, seconds(self.start) - Self::SKEW_SECONDS)
    }

    pub fn within(self, samples: &[Sample]) -> Vec<f64> {
        let end = self.end.map_or(f64::MAX, |end| seconds(end) - Self::SKEW_SECONDS);
        values(samples, seconds(self.start) - Self::SKEW_SECONDS, end)
    }

    /// By how much it is higher than before, at the upper quartile: an episode's first and last samples hold only a
    /// part of the fault.
    pub fn rise(self, samples: &[Sample]) -> Option<f64> {
        Some(quantile(self.within(samples), 0.75)? - median(self.before(samples))?)
    }
}

/// The usual number of seconds between samples. A lone sample is taken to cover a minute.
pub fn interval(samples: &[Sample]) -> f64 {
    median(samples.windows(2).map(|pair| elapsed(pair[0].time, pair[1].time))).unwrap_or(60.0).max(0.001)
}

/// How many samples in a row show that a level is held, and is no blip.
pub fn sustained(interval: f64) -> usize {
    match interval {
        240.0.. => 1,
        30.0.. => 2,
        _ => 3,
    }
}

/// The service-wide series if there is one, and otherwise the mean over the pods.
pub fn whole(group: &[&Series]) -> Vec<Sample> {
    match group {
        [first, rest @ ..] if first.instance.is_none() || rest.is_empty() => first.samples.clone(),
        _ => mean(group),
    }
}

/// The series whose rates add up to the service's: the service-wide one if there is one, and otherwise the pods'.
pub fn summands<'g, 'a>(group: &'g [&'a Series]) -> &'g [&'a Series] {
    match group {
        [whole, ..] if whole.instance.is_none() => std::slice::from_ref(whole),
        pods => pods,
    }
}

fn mean(group: &[&Series]) -> Vec<Sample> {
    let width = median(group.iter().map(|series| interval(&series.samples))).unwrap_or(60.0);
    let mut buckets: BTreeMap<i64, (Sample, f64)> = BTreeMap::new();
    for sample in group.iter().flat_map(|series| &series.samples) {
        let bucket = (seconds(sample.time) / width).floor() as i64;
        let (sum, count) = buckets.entry(bucket).or_insert((Sample { value: 0.0, ..*sample }, 0.0));
        *sum = Sample { time: sum.time.max(sample.time), value: sum.value + sample.value };
        *count += 1.0;
    }
    buckets.into_values().map(|(sum, count)| Sample { value: sum.value / count, ..sum }).collect()
}

/// A pod's samples, after the service's from before the pod existed: a new pod is held to those that it replaced.
pub fn with_history(series: &Series, whole: &[Sample]) -> Vec<Sample> {
    let born = series.samples.first().map(|sample| sample.time);
    let history = whole.iter().take_while(|sample| Some(sample.time) < born);
    history.chain(&series.samples).copied().collect()
}

/// The values sampled from `start` up to but not including `end`, both in seconds.
pub fn values(samples: &[Sample], start: f64, end: f64) -> Vec<f64> {
    samples.iter().filter(|sample| (start..end).contains(&seconds(sample.time))).map(|sample| sample.value).collect()
}
