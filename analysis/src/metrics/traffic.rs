//! How many requests a fault touched.

use sentinel_domain::{
    finding::Traffic,
    metric::Meaning,
    observation::{Reading, Sample, Series},
    tool::{inputs::MeasureTraffic, outputs::TrafficScan},
};

use super::track;
use crate::coverage;

/// Adds up the request rate over the window, and its failed share by the error ratio at each moment.
pub fn traffic(reading: &Reading<Series>, input: &MeasureTraffic) -> TrafficScan {
    let groups = track::grouped(reading, Some(&input.service));
    let of = |meaning| groups.iter().find(|((_, metric), _)| metric.meaning() == meaning).map(|(_, group)| &group[..]);
    let Some(rates) = of(Meaning::Traffic).map(track::summands) else {
        return TrafficScan { traffic: None, shortfalls: vec![coverage::empty("request rate")] };
    };
    let errors = of(Meaning::Errors).map(track::whole);

    let (mut requests, mut failed) = (0.0, 0.0);
    for series in rates {
        let interval = track::interval(&series.samples);
        for sample in series.samples.iter().filter(|sample| input.window.contains(sample.time)) {
            let taken = sample.value.max(0.0) * interval;
            requests += taken;
            failed += taken * errors.as_deref().map_or(0.0, |errors| ratio_at(errors, sample));
        }
    }
    let traffic = Traffic {
        service: input.service.clone(),
        since: input.window.start,
        requests: requests.round() as u64,
        failed_requests: errors.map(|_| failed.round() as u64),
    };
    TrafficScan { traffic: Some(traffic), shortfalls: Vec::new() }
}

fn ratio_at(errors: &[Sample], moment: &Sample) -> f64 {
    let next = errors.partition_point(|sample| sample.time < moment.time);
    errors.get(next).or(errors.last()).map_or(0.0, |sample| sample.value.clamp(0.0, 1.0))
}
