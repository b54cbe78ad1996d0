//! Whether a release started out worse than the one that it replaced.

use sentinel_domain::{
    Figure, Metric,
    finding::{Regression, VersionComparison},
    metric::Meaning,
    observation::{Reading, Sample, Series},
    tool::{inputs::CompareVersions, outputs::VersionScan},
};

use super::{FEWEST_BEFORE, LEAST_SCORE, is_telling, ramp, scale::Scale, track};
use crate::{
    coverage,
    stats::{Baseline, elapsed, median, seconds},
};

/// How soon after a deploy a signal must worsen for the release to have started out worse.
const SOON_SECONDS: f64 = 600.0;
/// How much of each version's time is compared.
const COMPARED_SECONDS: f64 = 1800.0;

enum Outcome {
    NoWorse,
    Worse { old: f64, new: f64, score: f64 },
}

/// A regression is a signal that worsens within ten minutes of the deploy and stays worse, or memory that begins to
/// climb with it. A fault that comes later, or that the old version's pods share, is not the release's.
pub fn compare_versions(reading: &Reading<Series>, input: &CompareVersions) -> VersionScan {
    let deploy = &input.deploy;
    let missing = |what| VersionScan { comparison: None, shortfalls: vec![coverage::empty(what)] };
    let Some(version) = deploy.version.clone() else { return missing("version for the deploy") };

    let (mut compared, mut regressions) = (false, Vec::new());
    for ((_, metric), group) in track::grouped(reading, Some(&deploy.service)) {
        let outcome = match metric.meaning() {
            Meaning::Memory => leak(&group, metric, input),
            _ if is_telling(metric) => level(&group, metric, input),
            _ => None,
        };
        compared |= outcome.is_some();
        if let Some(Outcome::Worse { old, new, score }) = outcome {
            // A leak explains the latency that comes with it, and what users feel matters more than CPU.
            let is_felt = matches!(metric.meaning(), Meaning::Errors | Meaning::Latency);
            let rank = (metric.meaning() == Meaning::Memory, is_felt, Figure::new(score));
            regressions.push((rank, Regression { metric: metric.clone(), old: old.into(), new: new.into() }));
        }
    }
    if !compared {
        return missing("samples on both sides of the deploy");
    }
    let regression = regressions.into_iter().max_by_key(|(rank, _)| *rank).map(|(_, regression)| regression);
    let comparison = VersionComparison { service: deploy.service.clone(), version, regression };
    VersionScan { comparison: Some(comparison), shortfalls: Vec::new() }
}

fn until_replaced(mut samples: Vec<Sample>, input: &CompareVersions) -> Vec<Sample> {
    samples.retain(|sample| input.replaced_at.is_none_or(|replaced| sample.time < replaced));
    samples
}

fn leak(group: &[&Series], metric: &Metric, input: &CompareVersions) -> Option<Outcome> {
    let samples = until_replaced(track::whole(group), input);
    let ramp = ramp::find(&samples, metric)?;
    // The knee of a long, shallow climb is hard to place.
    let slack = SOON_SECONDS.max(0.15 * elapsed(ramp.onset, samples.last()?.time));
    let begins_with_it = ramp.samples_before > 0 && elapsed(input.deploy.time, ramp.onset).abs() <= slack;
    (begins_with_it && Scale::of(metric).matters(ramp.usual, ramp.during)).then_some(Outcome::Worse {
        old: ramp.usual,
        new: ramp.during,
        score: ramp.score,
    })
}

fn level(group: &[&Series], metric: &Metric, input: &CompareVersions) -> Option<Outcome> {
    let is_new = |series: &&Series| series.instance.as_ref().is_some_and(|it| input.deploy.instances.contains(it));
    let (new, old): (Vec<&Series>, Vec<&Series>) = group.iter().copied().partition(is_new);
    let has_old_pods = !new.is_empty() && old.first().is_some_and(|series| series.instance.is_some());
    let old = track::whole(if old.is_empty() { group } else { &old });
    let new = until_replaced(if new.is_empty() { old.clone() } else { track::whole(&new) }, input);

    let (deployed, scale) = (seconds(input.deploy.time), Scale::of(metric));
    let interval = track::interval(&old);
    let run = track::sustained(interval);
    let before = track::values(&old, deployed - COMPARED_SECONDS, deployed);
    let new = &new[new.partition_point(|sample| sample.time < input.deploy.time)..];
    if before.len() < FEWEST_BEFORE || new.len() < run {
        return None;
    }
    let baseline = Baseline::of(&before)?;
    let score = |value: f64| (value - baseline.usual) / scale.spread(baseline);
    let is_worse = |value: f64| score(value) >= LEAST_SCORE && scale.matters(baseline.usual, value);

    let mut soon = new.windows(run).take_while(|run| seconds(run[0].time) <= deployed + SOON_SECONDS);
    let Some(turn) = soon.find(|run| run.iter().all(|sample| is_worse(sample.value))) else {
        return Some(Outcome::NoWorse);
    };
    let since_turn = |samples| track::values(samples, seconds(turn[0].time), seconds(turn[0].time) + COMPARED_SECONDS);
    // The median leaves out a warm-up that passes.
    let level = median(since_turn(new))?;
    let was_bad_already = median(before.iter().rev().take(run).copied()).is_some_and(is_worse);
    let control = if has_old_pods { since_turn(&old) } else { Vec::new() };
    let old_pods_share_it = control.len() >= run && median(control).is_some_and(is_worse);
    Some(if is_worse(level) && !was_bad_already && !old_pods_share_it {
        Outcome::Worse { old: baseline.usual, new: level, score: score(level) }
    } else {
        Outcome::NoWorse
    })
}
