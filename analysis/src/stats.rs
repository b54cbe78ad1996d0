//! Robust statistics, and time as plain seconds so that no arithmetic on it can overflow.

use sentinel_domain::Time;

pub fn seconds(time: Time) -> f64 {
    time.timestamp_millis() as f64 / 1000.0
}

/// Negative when `to` is the earlier.
pub fn elapsed(from: Time, to: Time) -> f64 {
    seconds(to) - seconds(from)
}

/// Interpolates between the two nearest values. `None` when there are none.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    let position = values.len().checked_sub(1)? as f64 * share;
    let (low, high) = (values.get(position.floor() as usize)?, values.get(position.ceil() as usize)?);
    Some(low + (high - low) * position.fract())
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    quantile(values, 0.5)
}

/// The usual level of some values, and how far they stray from it.
#[derive(Debug, Clone, Copy)]
pub struct Baseline {
    pub usual: f64,
    /// A standard deviation that outliers do not inflate.
    pub spread: f64,
}

impl Baseline {
    pub fn of(values: &[f64]) -> Option<Self> {
        /// The upper quartile of a normal distribution, in standard deviations.
        const QUARTILE: f64 = 0.6745;
        let usual = median(values.iter().copied())?;
        let deviation = median(values.iter().map(|value| (value - usual).abs()))?;
        // Latencies are skewed, so the side on which faults appear is measured too.
        let upper = quantile(values.iter().copied(), 0.75)? - usual;
        Some(Self { usual, spread: deviation.max(upper) / QUARTILE })
    }
}
