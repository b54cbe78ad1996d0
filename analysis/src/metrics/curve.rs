//! Reduces a series to an outline that is small enough to store.

use sentinel_domain::{
    Window,
    curve::{Curve, MOST_POINTS},
    finding::MetricAnomaly,
    observation::{Sample, Series},
};

use super::track::{self, Grouped};
use crate::stats::elapsed;

/// Of the samples in which the anomaly was found.
pub fn of_anomaly(anomaly: &MetricAnomaly, groups: &Grouped) -> Option<Curve> {
    let group = groups.get(&(&anomaly.service, &anomaly.metric))?;
    let whole = track::whole(group);
    match group.iter().find(|series| series.instance.is_some() && series.instance == anomaly.instance) {
        Some(pod) => Some(Curve { instance: pod.instance.clone(), ..of(pod, &track::with_history(pod, &whole))? }),
        None => of(group.first()?, &whole),
    }
}

/// `samples` are in time order, and are of the service and the metric of `series`.
pub fn of(series: &Series, samples: &[Sample]) -> Option<Curve> {
    let window = Window::new(samples.first()?.time, samples.last()?.time);
    let length = elapsed(window.start, window.end);
    let steps = (length / track::interval(samples)).round().clamp(1.0, (MOST_POINTS - 1) as f64);
    let mut sums = vec![(0.0, 0.0); steps as usize + 1];
    for sample in samples {
        let nearest = (elapsed(window.start, sample.time) / length * steps).round();
        if let Some((sum, count)) = sums.get_mut(nearest as usize) {
            (*sum, *count) = (*sum + sample.value, *count + 1.0);
        }
    }
    let values = sums.into_iter().map(|(sum, count)| (count > 0.0).then(|| (sum / count).into())).collect();
    Some(Curve { service: series.service.clone(), instance: None, metric: series.metric.clone(), window, values })
}
