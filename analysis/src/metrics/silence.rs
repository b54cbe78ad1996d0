//! Traffic that stops. It counts however little there was, once enough requests have failed to come.

use sentinel_domain::{finding::Shape, observation::Sample};

use super::{Episode, FEWEST_BEFORE, track};
use crate::stats::median;

/// Steady traffic leaves a gap this long less than once in a hundred million.
const LEAST_MISSING_REQUESTS: f64 = 20.0;

pub fn find(rates: &[Sample]) -> Option<Episode> {
    let start = rates.iter().rposition(|sample| sample.value > 0.0)? + 1;
    let (before, silent) = rates.split_at(start);
    let interval = track::interval(rates);
    let usual = median(before.iter().map(|sample| sample.value))?;
    let missing = usual * interval * silent.len() as f64;
    // One earlier pause may have been an earlier fault. More are a habit.
    let pauses = before.split(|sample| sample.value > 0.0).filter(|pause| 2 * pause.len() > silent.len()).count();
    let is_held = silent.len() >= track::sustained(interval) && before.len() >= FEWEST_BEFORE;
    (is_held && missing >= LEAST_MISSING_REQUESTS && pauses <= 1).then(|| Episode {
        shape: Shape::Step,
        usual,
        during: 0.0,
        score: missing.sqrt(),
        onset: silent[0].time,
        ended: None,
        samples_before: start,
    })
}
