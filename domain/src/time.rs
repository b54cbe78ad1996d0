//! Instants and windows. Nothing here reads a clock.

use std::fmt;

use chrono::{DateTime, TimeDelta, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Time = DateTime<Utc>;

/// A stretch of time that includes both its ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Window {
    pub start: Time,
    pub end: Time,
}

impl Window {
    pub fn new(start: Time, end: Time) -> Self {
        Self { start: start.min(end), end }
    }

    pub fn contains(&self, time: Time) -> bool {
        self.start <= time && time <= self.end
    }

    pub fn length(&self) -> TimeDelta {
        self.end - self.start
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}", date_and_clock(self.start), date_and_clock(self.end))
    }
}

/// `14:02:10 UTC`
pub fn clock(time: Time) -> String {
    format!("{} UTC", time.time().to_string().get(..8).unwrap_or_default())
}

/// `2026-03-14 14:02:10 UTC`
pub fn date_and_clock(time: Time) -> String {
    format!("{} {}", time.date_naive(), clock(time))
}

/// A length of time as a person would say it: `45 s`, `7 min`, `3 h 5 min`.
pub fn span(length: TimeDelta) -> String {
    let seconds = length.num_seconds().abs();
    let minutes = (seconds + 30) / 60;
    match (minutes / 60, minutes % 60) {
        _ if seconds < 90 => format!("{seconds} s"),
        (0, minutes) => format!("{minutes} min"),
        (hours, 0) => format!("{hours} h"),
        (hours, minutes) => format!("{hours} h {minutes} min"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_and_spans_read_plainly() {
        let time: Time = "2026-03-14T14:02:10.250Z".parse().unwrap();
        assert_eq!(date_and_clock(time), "2026-03-14 14:02:10 UTC");
        let spans = [45, 420, 3590, 11_100].map(|seconds| span(TimeDelta::seconds(seconds)));
        assert_eq!(spans, ["45 s", "7 min", "1 h", "3 h 5 min"]);
    }
}
