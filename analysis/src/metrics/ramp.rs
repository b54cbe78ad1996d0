//! Finds a steady climb, by fitting a line that is flat up to some moment and rises from there.

use sentinel_domain::{Metric, finding::Shape, metric::Meaning, observation::Sample};

use super::{Episode, FEWEST_BEFORE, scale::Scale};
use crate::stats::{Baseline, elapsed, median, quantile};

const SHORTEST_SECONDS: f64 = 600.0;
const FEWEST_SAMPLES: usize = 8;
/// The share of the variance that the climb must explain.
const LEAST_FIT: f64 = 0.8;
/// A climb that adds less than this share to the level is drift.
const LEAST_GROWTH: f64 = 0.1;
/// Memory that has been given back this often since the window's start is a garbage collector's cycle.
const CYCLES: usize = 4;

/// The climb may be too small to matter yet: it can be the end of one that began before the samples do.
pub fn find(samples: &[Sample], metric: &Metric) -> Option<Episode> {
    let raw: Vec<f64> = samples.iter().map(|sample| sample.value).collect();
    let (values, resets) = match metric.meaning() {
        Meaning::Memory => without_resets(&raw)?,
        Meaning::Latency | Meaning::Errors => (raw.clone(), 0),
        _ => return None,
    };
    let (first, last) = (samples.first()?.time, samples.last()?.time);
    let times: Vec<f64> = samples.iter().map(|sample| elapsed(first, sample.time)).collect();
    let fit = Fit::best(&times, &values)?;
    let onset = samples[fit.knee].time;
    let is_long = elapsed(onset, last) >= SHORTEST_SECONDS && samples.len() - fit.knee >= FEWEST_SAMPLES;
    if !is_long || fit.ramp < LEAST_FIT || 1.0 - fit.ramp > (1.0 - fit.step) / 2.0 {
        return None;
    }

    let from_start = fit.knee < FEWEST_BEFORE.max(samples.len() / 20);
    let baseline = Baseline::of(&raw[..fit.knee.max(FEWEST_BEFORE)])?;
    let usual = if from_start { baseline.usual.min(quantile(raw.iter().copied(), 0.05)?) } else { baseline.usual };
    let during = quantile(raw[fit.knee..].iter().copied(), 0.98)?;
    if during <= usual * (1.0 + LEAST_GROWTH) || (from_start && resets >= CYCLES) {
        return None;
    }
    let score = (during - usual) / Scale::of(metric).spread(baseline);
    let samples_before = if from_start { 0 } else { fit.knee };
    Some(Episode { shape: Shape::Ramp, usual, during, score, onset, ended: None, samples_before })
}

/// A restart gives leaked memory back, and the leak goes on. Leaving out those drops joins the teeth into one climb.
fn without_resets(values: &[f64]) -> Option<(Vec<f64>, usize)> {
    let noise = median(values.windows(2).map(|pair| (pair[1] - pair[0]).abs()))?;
    let (mut joined, mut given_back, mut resets, mut was_falling) = (vec![*values.first()?], 0.0, 0, false);
    for pair in values.windows(2) {
        let drop = pair[0] - pair[1];
        let is_reset = drop > (0.08 * pair[0]).max(8.0 * noise);
        if is_reset {
            given_back += drop;
            resets += usize::from(!was_falling);
        }
        was_falling = is_reset;
        joined.push(pair[1] + given_back);
    }
    Some((joined, resets))
}

/// The shares of the variance that the best ramp and the best single step explain.
struct Fit {
    knee: usize,
    ramp: f64,
    step: f64,
}

impl Fit {
    /// Least squares at every knee, in one pass from the end.
    fn best(times: &[f64], values: &[f64]) -> Option<Self> {
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let variance = Some(values.iter().map(|value| (value - mean).powi(2)).sum::<f64>())
            .filter(|variance| variance.is_normal())?;
        let mut fit = Self { knee: 0, ramp: 0.0, step: 0.0 };
        // Sums over the samples after the knee, with `y` measured from the mean.
        let (mut n, mut t, mut tt, mut y, mut ty) = (0.0, 0.0, 0.0, 0.0, 0.0);
        for (knee, (time, value)) in times.iter().zip(values).enumerate().rev() {
            let (x, xx, xy) = (t - n * time, tt - 2.0 * time * t + n * time * time, ty - time * y);
            if xy > 0.0 {
                let ramp = xy * xy / (xx - x * x / count) / variance;
                if ramp > fit.ramp {
                    (fit.knee, fit.ramp) = (knee, ramp);
                }
                fit.step = fit.step.max(y * y / (n - n * n / count) / variance);
            }
            let value = value - mean;
            (n, t, tt, y, ty) = (n + 1.0, t + time, tt + time * time, y + value, ty + time * value);
        }
        Some(fit)
    }
}
