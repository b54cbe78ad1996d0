//! What one counter gained over time, in less detail the older it is.

use chrono::TimeDelta;
use sentinel_domain::Time;

use super::counters::Totals;

/// Up to each age, in seconds, gains are kept for intervals of this length. That makes fewer than 200 of them.
const DETAIL: [(i64, i64); 4] = [(300, 5), (3600, 60), (6 * 3600, 600), (24 * 3600, 1800)];

/// What was gained in the interval that ends at `time`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Gain {
    pub time: Time,
    pub totals: Totals,
}

impl Totals {
    pub fn plus(self, other: Self) -> Self {
        Self { calls: self.calls.saturating_add(other.calls), seconds: self.seconds + other.seconds }
    }

    /// Counters that fell have started again, so all that they hold is new.
    pub fn since(self, before: Self) -> Self {
        match self.calls.checked_sub(before.calls) {
            Some(calls) if self.seconds >= before.seconds => Self { calls, seconds: self.seconds - before.seconds },
            _ => self,
        }
    }

    pub fn mean_seconds(self) -> f64 {
        self.seconds / self.calls.max(1) as f64
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Track {
    /// In time order. All that is older than a day is one gain.
    pub gains: Vec<Gain>,
}

impl Track {
    pub fn add(&mut self, now: Time, totals: Totals) {
        if totals.calls == 0 {
            return;
        }
        // Our clock may have been set back.
        let now = self.gains.last().map_or(now, |last| last.time.max(now));
        self.gains.reserve_exact(1);
        self.gains.push(Gain { time: now, totals });
        let interval = |time: Time| {
            let detail = DETAIL.iter().find(|(age, _)| now - time < TimeDelta::seconds(*age));
            detail.map(|(_, length)| (*length, time.timestamp().div_euclid(*length)))
        };
        self.gains.dedup_by(|later, kept| {
            let is_same = interval(later.time) == interval(kept.time);
            if is_same {
                *kept = Gain { time: later.time, totals: kept.totals.plus(later.totals) };
            }
            is_same
        });
    }

    pub fn sum(&self, counts: impl Fn(Time) -> bool) -> Totals {
        self.gains.iter().filter(|gain| counts(gain.time)).map(|gain| gain.totals).fold(Totals::default(), Totals::plus)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_days_of_gains_stay_under_the_bound_and_lose_no_call() {
        let (mut track, mut most) = (Track::default(), 0);
        for tick in 0..3 * 24 * 720 {
            track.add(Time::UNIX_EPOCH + TimeDelta::seconds(5 * tick), Totals { calls: 2, seconds: 1.0 });
            most = most.max(track.gains.capacity());
        }
        assert!((150..200).contains(&most), "{most}");
        assert_eq!(track.sum(|_| true), Totals { calls: 103_680, seconds: 51_840.0 });
        assert_eq!(track.gains.last().unwrap().totals.calls, 2);
    }
}
