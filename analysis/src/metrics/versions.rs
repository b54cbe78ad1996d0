//! Whether a release started out worse than the one that it replaced.

use chrono::TimeDelta;
use sentinel_domain::{
    Figure, Metric,
    finding::{OldPods, Regression, VersionComparison},
    metric::Meaning,
    observation::{Reading, Sample, Series},
    tool::{inputs::CompareVersions, outputs::VersionScan},
};

use super::{FEWEST_BEFORE, LEAST_SCORE, cohorts::Cohorts, is_telling, ramp, scale::Scale, track};
use crate::{
    coverage,
    stats::{Baseline, elapsed, median, seconds},
};

/// How soon after a deploy a signal must worsen for the release to have started out worse.
const SOON_SECONDS: f64 = 600.0;
/// How much of each version's time is compared.
const COMPARED_SECONDS: f64 = 1800.0;
/// How long old pods must run beside worse new ones to count as spared. Those that merely drain have little to do.
const BESIDE_SECONDS: f64 = 120.0;
/// Old pods that take on the load of failing new ones suffer somewhat too. Up to this share, they do not share the fault.
const SPILL: f64 = 0.25;

enum Outcome {
    NoWorse,
    /// The new pods worsened, and so did the old.
    Shared,
    Worse {
        old: f64,
        new: f64,
        score: f64,
        is_beside_old: bool,
    },
}

/// A regression is a signal that worsens within ten minutes of the deploy and stays worse, or memory that begins to
/// climb with it. A fault that comes later, or that the old version's pods share, is not the release's.
pub fn compare_versions(reading: &Reading<Series>, input: &CompareVersions) -> VersionScan {
    let deploy = &input.deploy;
    let missing = |what| VersionScan { comparison: None, shortfalls: vec![coverage::empty(what)] };
    let Some(version) = deploy.version.clone() else { return missing("version for the deploy") };

    let (mut compared, mut is_shared, mut regressions) = (false, false, Vec::new());
    for ((_, metric), group) in track::grouped(reading, Some(&deploy.service)) {
        let outcome = match metric.meaning() {
            Meaning::Memory => leak(&group, metric, input),
            _ if is_telling(metric) => level(&group, metric, input),
            _ => None,
        };
        compared |= outcome.is_some();
        let is_felt = matches!(metric.meaning(), Meaning::Errors | Meaning::Latency);
        is_shared |= is_felt && matches!(outcome, Some(Outcome::Shared));
        if let Some(Outcome::Worse { old, new, score, is_beside_old }) = outcome {
            // A leak explains the latency that comes with it, and what users feel matters more than CPU.
            let rank = (metric.meaning() == Meaning::Memory, is_felt, is_beside_old, Figure::new(score));
            regressions.push((rank, Regression { metric: metric.clone(), old: old.into(), new: new.into() }));
        }
    }
    if !compared {
        return missing("samples on both sides of the deploy");
    }
    let (regression, old_pods) = match regressions.into_iter().max_by_key(|(rank, _)| *rank) {
        Some(((_, _, true, _), regression)) => (Some(regression), Some(OldPods::Spared)),
        // Where only the service's mean is worse, pods that suffer alike say that the release is not why.
        Some(((false, ..), _)) | None if is_shared => (None, Some(OldPods::Alike)),
        worst => (worst.map(|(_, regression)| regression), None),
    };
    let comparison = VersionComparison { service: deploy.service.clone(), version, regression, old_pods };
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
        is_beside_old: false,
    })
}

fn level(group: &[&Series], metric: &Metric, input: &CompareVersions) -> Option<Outcome> {
    let (whole, cohorts) = (track::whole(group), Cohorts::of(group, input));
    let (deployed, scale) = (seconds(input.deploy.time), Scale::of(metric));
    let interval = track::interval(&whole);
    let run = track::sustained(interval);
    let old = cohorts.old_pods();
    // A pod's percentile is not its service's, so pods are held to pods where there are any.
    let pasts = [&old, &whole].map(|samples| track::values(samples, deployed - COMPARED_SECONDS, deployed));
    let before = pasts.into_iter().find(|before| before.len() >= FEWEST_BEFORE)?;
    let baseline = Baseline::of(&before)?;
    let score = |value: f64| (value - baseline.usual) / scale.spread(baseline);
    let is_worse = |value: f64| score(value) >= LEAST_SCORE && scale.matters(baseline.usual, value);

    // Pods that die young leave too few samples each, so theirs are pooled.
    let silent_by = whole.last()?.time - TimeDelta::try_seconds(2 * interval as i64)?;
    let mut overall = until_replaced(whole, input);
    overall.retain(|sample| sample.time >= input.deploy.time);
    let candidates = [(cohorts.new_pods(), true), (cohorts.of_the_dead(silent_by), true), (overall, false)];
    let (new, is_by_pod) = candidates.into_iter().find(|(samples, _)| samples.len() >= run)?;

    let mut soon = new.windows(run).take_while(|run| seconds(run[0].time) <= deployed + SOON_SECONDS);
    let Some(turn) = soon.find(|run| run.iter().all(|sample| is_worse(sample.value))) else {
        return Some(Outcome::NoWorse);
    };
    let (turned, ended) = (seconds(turn[0].time), seconds(new.last()?.time) + interval);
    let since_turn = |samples| track::values(samples, turned, ended.min(turned + COMPARED_SECONDS));
    // The median leaves out a warm-up that passes.
    let level = median(since_turn(&new))?;
    if !is_worse(level) {
        return Some(Outcome::NoWorse);
    }
    let control = Some(since_turn(&old)).filter(|control| is_by_pod && control.len() >= run).unwrap_or_default();
    let shares_it = |old: f64| is_worse(old) && old - baseline.usual > SPILL * (level - baseline.usual);
    let was_bad_already = median(before.iter().rev().take(run).copied()).is_some_and(is_worse);
    let is_beside_old = control.len() as f64 * interval >= BESIDE_SECONDS;
    Some(match median(control) {
        Some(old) if shares_it(old) => Outcome::Shared,
        _ if was_bad_already => Outcome::NoWorse,
        _ => Outcome::Worse { old: baseline.usual, new: level, score: score(level), is_beside_old },
    })
}
