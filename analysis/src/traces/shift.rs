//! Finds the moment from which something that was rare in requests became common.
//!
//! Requests are not independent trials. The spans of one trace share a fate, and requests that come in a burst are
//! often one client doing one thing. So the `n` traces of one short slice of time count as `√n`.

use std::collections::BTreeSet;

const SLICE_SECONDS: f64 = 10.0;
/// The fewest trials before a shift, and the fewest traces that are hit since.
const FEWEST: usize = 3;

/// One chance for the thing to happen.
#[derive(Debug, Clone, Copy)]
pub struct Trial {
    pub time: f64,
    pub trace: usize,
    pub is_hit: bool,
}

#[derive(Debug, Clone, Copy, Default)]
struct Weight {
    hits: f64,
    all: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Shift {
    /// The first trial since the shift, which is a hit.
    pub at: usize,
    /// The chance of such a split of the hits, as a negative power of ten.
    pub surprise: f64,
}

/// The likeliest shift of those that `is_allowed`, given its trial and the shares before and since. `trials` are in
/// order of time.
pub fn find(trials: &[Trial], is_allowed: impl Fn(&Trial, f64, f64) -> bool) -> Option<Shift> {
    // Most series are all of one kind, and are turned away cheaply.
    let hits = trials.iter().filter(|it| it.is_hit).count();
    if hits < FEWEST || trials.len() - hits < FEWEST {
        return None;
    }
    let weights = weights(trials);
    let total = trials.iter().zip(&weights).fold(Weight::default(), |sum, (trial, weight)| sum.with(trial, *weight));
    let (mut before, mut best) = (Weight::default(), None::<(f64, usize, Weight, Weight)>);
    for (at, (trial, weight)) in trials.iter().zip(&weights).enumerate() {
        let since = Weight { hits: total.hits - before.hits, all: total.all - before.all };
        if trial.is_hit && at >= FEWEST && is_allowed(trial, before.share(), since.share()) {
            let fit = before.log_likelihood() + since.log_likelihood();
            if best.is_none_or(|(known, ..)| fit > known) {
                best = Some((fit, at, before, since));
            }
        }
        before = before.with(trial, *weight);
    }
    let (_, at, before, since) = best?;
    let is_repeated =
        trials[at..].iter().filter(|it| it.is_hit).map(|it| it.trace).collect::<BTreeSet<_>>().len() >= FEWEST;
    is_repeated.then(|| Shift { at, surprise: surprise(before, since) })
}

fn weights(trials: &[Trial]) -> Vec<f64> {
    let slice = |trial: &Trial| (trial.time / SLICE_SECONDS).floor();
    let of_slice = |trials: &[Trial]| {
        let traces = trials.iter().map(|it| it.trace).collect::<BTreeSet<_>>().len();
        std::iter::repeat_n((traces as f64).sqrt() / trials.len() as f64, trials.len())
    };
    trials.chunk_by(|a, b| slice(a) == slice(b)).flat_map(of_slice).collect()
}

impl Weight {
    fn with(self, trial: &Trial, weight: f64) -> Self {
        Self { hits: self.hits + if trial.is_hit { weight } else { 0.0 }, all: self.all + weight }
    }

    fn share(self) -> f64 {
        (self.hits / self.all).clamp(0.0, 1.0)
    }

    fn log_likelihood(self) -> f64 {
        let term = |share: f64| if share > 0.0 { share * share.ln() } else { 0.0 };
        self.all * (term(self.share()) + term(1.0 - self.share()))
    }
}

/// Fisher's exact test, one-sided, carried over to counts that are not whole.
fn surprise(before: Weight, since: Weight) -> f64 {
    let choose = |all: f64, some: f64| ln_factorial(all) - ln_factorial(some) - ln_factorial(all - some);
    let (hits, all) = (before.hits + since.hits, before.all + since.all);
    let observed = choose(before.all, before.hits) + choose(since.all, since.hits) - choose(all, hits);
    // Each table that is more extreme has one more of the hits after the shift.
    let (mut tail, mut term) = (1.0, 1.0);
    for moved in (0..before.hits.min(since.all - since.hits).max(0.0).ceil() as u64).map(|it| it as f64) {
        term *= (before.hits - moved) * (since.all - since.hits - moved)
            / ((since.hits + moved + 1.0) * (before.all - before.hits + moved + 1.0));
        tail += term;
    }
    (-(observed + tail.ln()) / std::f64::consts::LN_10).max(0.0)
}

/// Stirling's series, taken further up where it is exact enough.
fn ln_factorial(n: f64) -> f64 {
    let (n, x) = (n.max(0.0), n.max(0.0) + 4.0);
    let stirling = x * x.ln() - x + 0.5 * (std::f64::consts::TAU * x).ln() + 1.0 / (12.0 * x);
    stirling - ((n + 1.0) * (n + 2.0) * (n + 3.0) * x).ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shift(hits: &str, seconds_apart: f64) -> Option<Shift> {
        let trial = |(trace, it)| Trial { time: trace as f64 * seconds_apart, trace, is_hit: it == '1' };
        find(&hits.chars().enumerate().map(trial).collect::<Vec<_>>(), |_, usual, during| during > usual)
    }

    #[test]
    fn trials_that_are_far_apart_get_fishers_exact_chance() {
        let clean = shift("000000001111", 60.0).unwrap();
        assert_eq!(clean.at, 8);
        assert!((clean.surprise - 495_f64.log10()).abs() < 1e-3, "{clean:?}");
        // Of the 3003 ways to place 6 hits among 14, 49 put five or more in the last six.
        let mixed = shift("01000000111101", 60.0).unwrap();
        assert!((mixed.surprise - (3003.0_f64 / 49.0).log10()).abs() < 1e-3, "{mixed:?}");
    }

    #[test]
    fn a_burst_counts_for_less_and_two_hits_for_nothing() {
        let hits = "0000000000111111111";
        assert!(shift(hits, 1.0).unwrap().surprise < shift(hits, 60.0).unwrap().surprise / 3.0);
        assert!(shift("000000000011", 60.0).is_none());
    }
}
