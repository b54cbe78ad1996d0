//! Which failed runs of an assertion are one failure.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::Time;

/// An assertion that goes on failing is news again after this, and so once a day.
const NEWS_AGAIN_AFTER: TimeDelta = TimeDelta::hours(20);

/// What is known of one assertion's runs. Events come more than once, and in any order.
#[derive(Default, Serialize, Deserialize)]
pub struct Streak {
    /// When its latest failure began.
    since: Option<Time>,
    last_passed: Option<Time>,
}

impl Streak {
    /// Takes a run, and gives when the failure that it belongs to began. One from before that failure has none.
    pub fn take(&mut self, at: Time, passed: bool) -> Option<Time> {
        if passed {
            self.last_passed = self.last_passed.max(Some(at));
            return None;
        }
        let has_ended =
            |since: Time| at - since >= NEWS_AGAIN_AFTER || self.last_passed.is_some_and(|it| since < it && it < at);
        match self.since {
            Some(since)
                if at < since
                    && (since - at >= NEWS_AGAIN_AFTER || self.last_passed.is_some_and(|it| at < it && it < since)) =>
            {
                None
            }
            Some(since) if !has_ended(since) => Some(since),
            _ => Some(*self.since.insert(at)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_in_a_row_are_one_until_a_pass_or_the_next_day() {
        let (mut streak, hour) = (Streak::default(), |hour| Time::UNIX_EPOCH + TimeDelta::hours(hour));
        let runs = [
            (2, false),
            (3, false),
            (1, false),
            (4, true),
            (3, false),
            (5, false),
            (2, false),
            (24, false),
            (25, false),
        ];
        let began = runs.map(|(at, passed)| streak.take(hour(at), passed));
        assert_eq!(
            began,
            [Some(2), Some(2), Some(2), None, Some(2), Some(5), None, Some(5), Some(25)].map(|it| it.map(hour))
        );
    }
}
