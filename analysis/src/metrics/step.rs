//! Finds a move to a new level around the alert: first where it begins, then how far it lies from what came before.

use sentinel_domain::{finding::Shape, observation::Sample};

use super::{
    Episode, FEWEST_BEFORE, LEAST_SCORE, lookback,
    scale::Scale,
    track::{interval, sustained},
};
use crate::stats::{Baseline, median, seconds};

/// The share of the way from the calm level to the peak at which a sample belongs to the episode.
const CUT: f64 = 0.3;

pub fn find(samples: &[Sample], scale: Scale, anchor: f64) -> Option<Episode> {
    let rise = towards(1.0, samples, scale, anchor);
    rise.or_else(|| scale.either_way.then(|| towards(-1.0, samples, scale, anchor))?)
}

/// A fall is found as a rise of the values times a `sign` of -1.
fn towards(sign: f64, samples: &[Sample], scale: Scale, anchor: f64) -> Option<Episode> {
    let values: Vec<f64> = samples.iter().map(|sample| sign * sample.value).collect();
    let interval = interval(samples);
    let run = sustained(interval);
    let near = samples.partition_point(|sample| seconds(sample.time) < anchor - lookback(interval));

    let held = values.windows(run).map(|run| run.iter().copied().fold(f64::INFINITY, f64::min));
    let (peak_at, peak) = held.enumerate().skip(near.max(FEWEST_BEFORE)).max_by(|a, b| a.1.total_cmp(&b.1))?;
    // A long fault holds the median of all that came before its peak, so the earliest samples are asked too.
    let earliest = (peak_at / 10).max(FEWEST_BEFORE);
    let calm = median(values[..peak_at].iter().copied())?.min(median(values[..earliest].iter().copied())?);
    if !scale.is_felt(sign * calm, sign * peak) || peak <= calm {
        return None;
    }

    let cut = calm + CUT * (peak - calm);
    let mut start = peak_at - reach(values[..peak_at].iter().rev(), cut, run - 1);
    let end = peak_at + reach(values[peak_at..].iter(), cut, run - 1);
    let during = median(values[start..end].iter().copied())?;
    // The foot of a gradual rise lies below the cut. Each pass takes more of it out of the baseline.
    for _ in 0..2 {
        let foot = |values: &[f64]| Baseline::of(values).map(|it| it.usual + 4.0 * scale.spread(it));
        // A long foot widens the very spread that it is measured by, so the earlier half is asked too.
        let earlier = foot(&values[..start / 2]).filter(|_| start / 2 >= 2 * FEWEST_BEFORE);
        let foot = foot(&values[..start])?.min(earlier.unwrap_or(f64::INFINITY));
        start -= reach(values[..start].iter().rev(), foot, 0);
    }
    let before = Some(&values[..start]).filter(|before| before.len() >= FEWEST_BEFORE)?;
    let baseline = Baseline::of(before)?;

    let precedents = precedents(before, (baseline.usual + during) / 2.0, (end - start).div_ceil(3));
    let score = (during - baseline.usual) / scale.spread(baseline) / (1.0 + precedents.powi(3));
    let (usual, during) = (sign * baseline.usual, sign * during);
    let score = if during >= scale.exhausted { score.max(LEAST_SCORE) } else { score };
    (score >= LEAST_SCORE && scale.is_felt(usual, during)).then(|| Episode {
        shape: Shape::Step,
        usual,
        during,
        score,
        onset: samples[start].time,
        ended: samples.get(end).filter(|_| samples.len() - end >= run).map(|sample| sample.time),
        samples_before: start,
    })
}

/// How many values go by until the last one above `cut`, passing over at most `dip` lower ones in a row.
fn reach<'a>(values: impl Iterator<Item = &'a f64>, cut: f64, dip: usize) -> usize {
    let mut reach = 0;
    for (at, value) in values.enumerate() {
        if *value > cut {
            reach = at + 1;
        } else if at - reach >= dip {
            break;
        }
    }
    reach
}

/// How often, in sixty samples, the series has stayed above `level` for `length` samples before. What it does
/// regularly says little about this incident, while once may have been an earlier one.
fn precedents(before: &[f64], level: f64, length: usize) -> f64 {
    let runs = before.split(|value| *value < level).filter(|run| run.len() >= length).count();
    runs as f64 * (60.0 / before.len() as f64).min(1.0)
}
