//! Whether a signal came back after a mitigation.

use sentinel_domain::{
    evidence::{GapReason, Shortfall},
    finding::Recovery,
    observation::{Reading, Sample, Series},
    time::clock,
    tool::{inputs::VerifyRecovery, outputs::RecoveryScan},
};

use super::{curve, scale::Scale, track};
use crate::{
    coverage,
    stats::{elapsed, median, seconds},
};

/// The fault's level is taken from this long before the mitigation, when a ramp is at its worst.
const DURING_SECONDS: f64 = 300.0;
/// The share of the fault's size that may remain.
const REMAINDER: f64 = 0.1;

/// Compares the medians before the onset, just before the mitigation, and of the later half of what followed it.
pub fn recovery(reading: &Reading<Series>, input: &VerifyRecovery) -> RecoveryScan {
    let groups = track::grouped(reading, Some(&input.service));
    let group = groups.get(&(&input.service, &input.metric));
    let samples = group.map(|group| track::whole(group)).unwrap_or_default();
    let curves = Vec::from_iter(group.and_then(|group| curve::of(group.first()?, &samples)));
    match compare(reading, &samples, input) {
        Ok(recovery) => RecoveryScan { recovery: Some(recovery), shortfalls: Vec::new(), curves },
        Err(shortfall) => RecoveryScan { recovery: None, shortfalls: vec![shortfall], curves },
    }
}

fn compare(reading: &Reading<Series>, samples: &[Sample], input: &VerifyRecovery) -> Result<Recovery, Shortfall> {
    let VerifyRecovery { service, metric, .. } = input;
    let interval = track::interval(samples);

    let after: Vec<f64> = samples.iter().filter(|it| it.time > input.settled_at).map(|it| it.value).collect();
    let needed = track::sustained(interval);
    let later_half = after.iter().rev().take((after.len() / 2).max(needed)).copied();
    let after = median(later_half).filter(|_| after.len() >= needed).ok_or_else(|| {
        let newest = reading.newest.or(samples.last().map(|sample| sample.time));
        let is_behind = newest.is_some_and(|newest| elapsed(newest, input.window.end) > 2.0 * interval);
        let reason = if is_behind { GapReason::Lagging } else { GapReason::Empty };
        Shortfall::new(reason, format!("too few samples of {metric} since {}", clock(input.settled_at)))
    })?;

    let (onset, mitigated) = (seconds(input.onset), seconds(input.mitigated_at));
    let before = median(track::values(samples, f64::MIN, onset));
    let before = before.ok_or_else(|| coverage::empty(&format!("{metric} from before the onset")))?;
    let during = track::values(samples, onset, mitigated + 0.001);
    let during = median(during.into_iter().rev().take((DURING_SECONDS / interval).ceil() as usize));
    let during = during.ok_or_else(|| coverage::empty(&format!("{metric} from during the fault")))?;

    let remains = (after - before).abs() > REMAINDER * (during - before).abs();
    Ok(Recovery {
        service: service.clone(),
        metric: metric.clone(),
        before: before.into(),
        during: during.into(),
        after: after.into(),
        recovered: !(remains && Scale::of(metric).matters(before, after)),
    })
}
