//! Measured numbers that can be stored, compared and shown.

use std::{cmp::Ordering, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A finite number with six significant digits. JSON has no NaN or infinity, so a bare `f64` could make an event
/// unreadable; the rounding keeps the last bits of a sum from changing an Evidence id.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "f64")]
pub struct Figure(f64);

impl Figure {
    /// NaN becomes 0, and magnitudes are capped at 1e300.
    pub fn new(value: f64) -> Self {
        if value.is_nan() || value == 0.0 {
            return Self(0.0);
        }
        let value = value.clamp(-1e300, 1e300);
        Self(format!("{value:.5e}").parse().unwrap_or(value))
    }

    pub fn get(self) -> f64 {
        self.0
    }

    /// As a duration, given seconds: `4 ms`, `2.3 s`.
    pub fn as_seconds(self) -> String {
        match self.0.abs() {
            size if size >= 0.9995 => format!("{} s", plain(self.0)),
            size if size >= 0.000_1 || size == 0.0 => format!("{} ms", plain(self.0 * 1e3)),
            _ => format!("{} µs", plain(self.0 * 1e6)),
        }
    }

    /// As a percentage, given a ratio.
    pub fn as_percent(self) -> String {
        format!("{}%", plain(self.0 * 100.0))
    }

    /// As a size, given bytes.
    pub fn as_bytes(self) -> String {
        let units = [("GiB", 1u64 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
        let (unit, size) = units.into_iter().find(|(_, size)| self.0.abs() >= *size as f64).unwrap_or(("B", 1));
        format!("{} {unit}", plain(self.0 / size as f64))
    }
}

/// Two significant digits, or all the whole ones.
fn plain(value: f64) -> String {
    match value.abs() {
        size if size >= 1e15 || (size < 1e-6 && size > 0.0) => format!("{value:.1e}"),
        size if size >= 10.0 => format!("{value:.0}"),
        _ => format!("{value:.1e}").parse().unwrap_or(value).to_string(),
    }
}

/// `1 pod`, `12,400 requests`. The noun's plural must end in a plain `s`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(0);
    let mut digits = number.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    format!("{digits} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a`, `a and b`, `a, b and c`; past six, `a, … f and 3 more`.
pub fn listed<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    const MOST: usize = 6;
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > MOST + 1 {
        let more = items.split_off(MOST).len();
        items.push(format!("{more} more"));
    }
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        only => only.unwrap_or_default(),
    }
}

impl From<f64> for Figure {
    fn from(value: f64) -> Self {
        Self::new(value)
    }
}

impl Eq for Figure {}

impl Ord for Figure {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Figure {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&plain(self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_figure_survives_json() {
        for value in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 0.1 + 0.2, f64::MIN_POSITIVE] {
            let json = serde_json::to_string(&Figure::new(value)).unwrap();
            assert_eq!(serde_json::from_str::<Figure>(&json).unwrap(), Figure::new(value));
        }
    }

    #[test]
    fn figures_read_plainly() {
        assert_eq!(Figure::new(0.00402).as_seconds(), "4 ms");
        assert_eq!(Figure::new(2.312).as_seconds(), "2.3 s");
        assert_eq!(Figure::new(0.1234).as_percent(), "12%");
        assert_eq!(Figure::new(1.5 * 1024.0 * 1024.0).as_bytes(), "1.5 MiB");
        assert_eq!(
            [count(1, "pod"), count(999, "row"), count(1_234_567, "row")],
            ["1 pod", "999 rows", "1,234,567 rows"]
        );
        assert_eq!(listed(["a", "b", "c"]), "a, b and c");
        assert_eq!(listed(1..=9), "1, 2, 3, 4, 5, 6 and 3 more");
    }
}
