//! Whether a reading covers the time asked about, and which part of it counts as before the fault and as during it.

use sentinel_domain::{
    Time,
    evidence::{GapReason, Shortfall},
    observation::Reading,
    time::{clock, span},
    tool::inputs::Focus,
};

use crate::stats::{elapsed, seconds};

/// How far behind the alert a source may be, unless its samples are further apart than half of this.
const LAG_SECONDS: f64 = 120.0;
/// An onset is the first sample that shows the fault, which may have begun this much earlier.
const MARGIN_SECONDS: f64 = 60.0;
/// How long before the alert a fault is taken to be present when metrics have not shown its onset.
const LEAD_SECONDS: f64 = 180.0;
/// Only this much before the alert counts as during the fault, so that a slow start does not dilute it.
const RECENT_SECONDS: f64 = 300.0;

pub fn empty(what: &str) -> Shortfall {
    Shortfall::new(GapReason::Empty, format!("no {what} in the window"))
}

pub fn has_failed_part<T>(reading: &Reading<T>) -> bool {
    reading.gaps.iter().any(|gap| matches!(gap.reason, GapReason::Failed(_)))
}

/// `interval` is the time between a source's records, or 0 where it has none.
pub fn lag(newest: Option<Time>, alert_at: Time, interval: f64) -> Option<Shortfall> {
    let newest = newest.filter(|newest| elapsed(*newest, alert_at) > LAG_SECONDS.max(2.0 * interval))?;
    let detail = format!("the newest record is from {}, {} before the alert", clock(newest), span(alert_at - newest));
    Some(Shortfall::new(GapReason::Lagging, detail))
}

/// The moment around which a fault must show: the alert, or the newest record if that is older.
pub fn anchor(newest: Option<Time>, alert_at: Time) -> f64 {
    seconds(newest.map_or(alert_at, |newest| newest.min(alert_at)))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Period {
    Before,
    During,
}

/// Divides logs or spans in two.
#[derive(Debug, Clone, Copy)]
pub struct Periods {
    before_ends: f64,
    during_starts: f64,
    has_onset: bool,
}

impl Periods {
    /// `times` are those of the records. Without an onset that has some of them before it, the fault may have begun at
    /// any time, so the earlier half of their span is set against the minutes before the alert.
    pub fn new(focus: &Focus, newest: Option<Time>, times: impl Iterator<Item = Time> + Clone) -> Self {
        const FEWEST_BEFORE: usize = 5;
        let anchor = anchor(newest, focus.alert_at);
        let has_past = |end: f64| times.clone().filter(|time| seconds(*time) < end).nth(FEWEST_BEFORE - 1).is_some();
        // The fault was there when the alert fired, even if metrics show it only later.
        match focus.onset.map(seconds).map(|onset| if onset > anchor { anchor - MARGIN_SECONDS } else { onset }) {
            Some(onset) if has_past(onset - MARGIN_SECONDS) => Self {
                before_ends: onset - MARGIN_SECONDS,
                during_starts: onset.max(anchor - RECENT_SECONDS),
                has_onset: true,
            },
            _ => {
                let during_starts = anchor - LEAD_SECONDS;
                let halfway = times.min().map_or(anchor, |first| seconds(first).midpoint(anchor));
                Self { before_ends: halfway.min(during_starts), during_starts, has_onset: false }
            }
        }
    }

    /// Whether the earlier period is known to lie before the fault. Otherwise it is only guessed to.
    pub fn has_onset(&self) -> bool {
        self.has_onset
    }

    /// `None` for a time between the two periods.
    pub fn of(&self, time: Time) -> Option<Period> {
        match seconds(time) {
            time if time < self.before_ends => Some(Period::Before),
            time if time >= self.during_starts => Some(Period::During),
            _ => None,
        }
    }
}

/// Something gathered separately for each period.
#[derive(Debug, Clone, Default)]
pub struct Split<T> {
    pub before: T,
    pub during: T,
}

impl<T> Split<T> {
    pub fn side(&mut self, period: Period) -> &mut T {
        match period {
            Period::Before => &mut self.before,
            Period::During => &mut self.during,
        }
    }
}
