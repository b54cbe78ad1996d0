//! What lets Investigations that run side by side put the same questions.

use std::sync::{Mutex, PoisonError};

use chrono::TimeDelta;
use sentinel_domain::Time;
use sentinel_engine::Wave;

/// How long a Wave takes in collections, and so the most by which a window's end can be old.
const WAVE: TimeDelta = TimeDelta::seconds(15);
/// More collections than this, in one Wave and the one just before it, are a storm.
const CALM: usize = 20;

#[derive(Default)]
pub(crate) struct Waves(Mutex<Option<Swell>>);

#[derive(Clone, Copy)]
struct Swell {
    began_at: Time,
    joined: usize,
    joined_before: usize,
}

impl Waves {
    /// A collection that finds no Wave begins one, so a lone alert is looked at up to the very present.
    pub fn join(&self, now: Time) -> Wave {
        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let within = |length| latest.filter(|it| it.began_at <= now && now - it.began_at < length);
        let new = Swell { began_at: now, joined: 0, joined_before: within(WAVE * 2).map_or(0, |it| it.joined) };
        let swell = within(WAVE).unwrap_or(new);
        let swell = latest.insert(Swell { joined: swell.joined + 1, ..swell });
        Wave { began_at: swell.began_at, is_storm: swell.joined + swell.joined_before > CALM }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::seconds(seconds)
    }

    #[test]
    fn a_wave_takes_in_collections_for_fifteen_seconds_and_never_from_before_it_began() {
        let waves = Waves::default();
        let began = [100, 114, 115, 129, 110].map(|now| waves.join(at(now)).began_at);
        assert_eq!(began, [100, 100, 115, 115, 110].map(at));
    }

    #[test]
    fn a_storm_lasts_into_the_next_wave_and_ends_with_a_quiet_one() {
        let waves = Waves::default();
        assert!((0..CALM).all(|_| !waves.join(at(0)).is_storm));
        assert_eq!([1, 16, 32].map(|now| waves.join(at(now)).is_storm), [true, true, false]);
    }
}
