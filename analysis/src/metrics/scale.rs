//! How large a move must be to matter. A flat series makes any wobble many deviations, so a score alone cannot tell.

use sentinel_domain::{Metric, metric::Meaning};

use crate::stats::Baseline;

/// The share of its limit at which CPU or memory has run out, given that a sample is a mean.
pub const SATURATED: f64 = 0.75;
/// The share of scheduling periods that must be throttled to slow a service.
pub const THROTTLED: f64 = 0.2;

#[derive(Debug, Clone, Copy)]
pub struct Scale {
    /// The level at which a resource has run out. Reaching it counts however noisy the series, and however often.
    pub exhausted: f64,
    /// The least factor between the two levels.
    factor: f64,
    /// The least difference between them, in the metric's unit.
    difference: f64,
    /// Whether a fall is a symptom too.
    pub either_way: bool,
    is_latency: bool,
}

impl Scale {
    pub fn of(metric: &Metric) -> Self {
        let is_ratio = metric.ends_with("_ratio");
        let (factor, difference, either_way) = match metric.meaning() {
            Meaning::Latency | Meaning::ClientLatency => (1.5, 0.005, false),
            Meaning::Errors => (2.0, 0.005, false),
            Meaning::Traffic => (2.0, 0.5, true),
            Meaning::Cpu => (1.5, if is_ratio { 0.15 } else { 0.03 }, false),
            Meaning::Throttling => (2.0, 0.1, false),
            Meaning::Memory => (1.25, if is_ratio { 0.05 } else { 8e6 }, false),
            Meaning::Network => (3.0, 1e4, true),
            Meaning::Node => (1.3, 0.2, false),
            Meaning::Unknown => (2.0, 1e-3, true),
        };
        let exhausted = match metric.meaning() {
            Meaning::Cpu if is_ratio => SATURATED,
            Meaning::Throttling => THROTTLED,
            _ => f64::INFINITY,
        };
        Self { exhausted, factor, difference, either_way, is_latency: metric.meaning() == Meaning::Latency }
    }

    pub fn matters(&self, usual: f64, during: f64) -> bool {
        let (small, large) = (usual.abs().min(during.abs()), usual.abs().max(during.abs()));
        (self.either_way || during > usual)
            && (during - usual).abs() >= self.difference
            && (large >= small * self.factor || usual * during < 0.0)
    }

    /// As [`Self::matters`], but a smaller factor will do for a latency that is long already. It is enough to follow
    /// an alert to its source, and too little to blame a release on.
    pub fn is_felt(&self, usual: f64, during: f64) -> bool {
        self.matters(usual, during) || (self.is_latency && during >= 1.25 * usual && during - usual >= 0.02)
    }

    /// The baseline's spread, with a floor for a series that hardly moves.
    pub fn spread(&self, baseline: Baseline) -> f64 {
        baseline.spread.max(0.04 * baseline.usual.abs()).max(self.difference / 5.0)
    }
}
