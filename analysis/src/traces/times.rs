//! Whether one kind of span has slowed: all of them, those since some moment, or a few.

use std::collections::BTreeMap;

use sentinel_domain::{Name, finding::SlowPart};

use super::shift::{self, Trial};
use crate::{
    coverage::Period,
    stats::{median, quantile},
};

/// The fewest spans that give a median.
pub const FEWEST_SPANS: usize = 3;
/// Slower means this many times as long, and at least this much longer.
const SLOWER_BY: f64 = 2.0;
const LEAST_ADDED_SECONDS: f64 = 0.01;
/// The surprise, as a negative power of ten, that a shift needs if it takes most spans with it, and if it takes a few.
/// A few slow spans come and go in any service.
const SURPRISE_OF_MOST: f64 = 3.0;
const SURPRISE_OF_FEW: f64 = 6.0;
const LEAST_SHARE: f64 = 0.05;
/// A shift is too slight to be told from noise unless it adds this much.
const LEAST_SHIFT_SECONDS: f64 = 0.05;

#[derive(Debug, Clone, Copy)]
pub struct Timed<'a> {
    pub start: f64,
    pub trace: usize,
    /// `None` between the two periods.
    pub period: Option<Period>,
    pub instance: Option<&'a Name>,
    pub seconds: f64,
    /// The part of it that passed between two services.
    pub transit: f64,
}

/// In order of start.
#[derive(Default)]
pub struct Times<'a>(pub Vec<Timed<'a>>);

pub struct Slowdown {
    pub usual: f64,
    pub during: f64,
    pub in_transit: bool,
    pub part: Option<SlowPart>,
}

impl<'a> Times<'a> {
    fn within(&self, period: Period) -> impl Iterator<Item = &Timed<'a>> {
        self.0.iter().filter(move |it| it.period == Some(period))
    }

    pub fn seconds(&self, period: Period) -> Vec<f64> {
        self.within(period).map(|it| it.seconds).collect()
    }

    pub fn slowdown(&self) -> Option<Slowdown> {
        let usual = Usual::of(&self.seconds(Period::Before))?;
        let (slow, part) = match typical(&self.seconds(Period::During)) {
            Some(during) if usual.is_passed_by(during) => (self.within(Period::During).collect(), None),
            _ => self.shifted(&usual)?,
        };
        let during = median(slow.iter().map(|it| it.seconds))?;
        let added_transit =
            median(slow.iter().map(|it| it.transit))? - median(self.within(Period::Before).map(|it| it.transit))?;
        Some(Slowdown { usual: usual.median, during, in_transit: added_transit > (during - usual.median) / 2.0, part })
    }

    /// The slow spans that the median hides, because the fault began late in its period or touches only some.
    fn shifted(&self, usual: &Usual) -> Option<(Vec<&Timed<'a>>, Option<SlowPart>)> {
        // Twice the usual tail, since a tenth of all spans pass the tail itself.
        let least = (SLOWER_BY * usual.high).max(usual.median + LEAST_SHIFT_SECONDS);
        let is_slow = |it: &&Timed<'_>| it.seconds >= least;
        self.within(Period::During).filter(is_slow).nth(FEWEST_SPANS - 1)?;
        let trial = |it: &Timed<'_>| Trial { time: it.start, trace: it.trace, is_hit: is_slow(&it) };
        let trials: Vec<_> = self.0.iter().map(trial).collect();
        let past = self.within(Period::Before).last()?.start;
        let shift = shift::find(&trials, |it, before, since| it.time > past && since >= LEAST_SHARE.max(3.0 * before))?;

        let since = &self.0[shift.at..];
        let slow: Vec<_> = since.iter().filter(is_slow).collect();
        let instance = lone_instance(since, least);
        let is_most = 2 * slow.len() > since.len();
        let needed = if is_most || instance.is_some() { SURPRISE_OF_MOST } else { SURPRISE_OF_FEW };
        let part = SlowPart { slow: slow.len() as u64, spans: since.len() as u64, instance };
        (shift.surprise >= needed).then_some((slow, Some(part).filter(|it| !is_most || it.instance.is_some())))
    }

    /// A call that was seldom made before has no median. A delay far beyond any of those calls shows all the same, as
    /// time on the way does not depend on what is asked.
    pub fn stalled(&self) -> Option<Slowdown> {
        const TIMES: f64 = 10.0;
        const LEAST_SECONDS: f64 = 0.25;
        let transits = |period| self.within(period).map(|it| it.transit).collect::<Vec<_>>();
        let (worst, transit) = (quantile(transits(Period::Before), 1.0)?, typical(&transits(Period::During))?);
        let usual = median(self.seconds(Period::Before))?;
        let slowdown = Slowdown { usual, during: usual + transit - worst, in_transit: true, part: None };
        (transit >= LEAST_SECONDS.max(TIMES * worst)).then_some(slowdown)
    }
}

/// The one instance that is mostly slow and has nearly all the slow spans, while others serve too.
fn lone_instance(spans: &[Timed<'_>], least: f64) -> Option<Name> {
    let mut counts: BTreeMap<Option<&Name>, (usize, usize)> = BTreeMap::new();
    for span in spans {
        let (slow, all) = counts.entry(span.instance).or_default();
        (*slow, *all) = (*slow + usize::from(span.seconds >= least), *all + 1);
    }
    let all_slow: usize = counts.values().map(|(slow, _)| slow).sum();
    let (instance, (slow, all)) = counts.into_iter().max_by_key(|(_, (slow, _))| *slow)?;
    instance.filter(|_| 2 * slow > all && 10 * slow >= 9 * all_slow && spans.len() - all >= FEWEST_SPANS).cloned()
}

pub fn typical(times: &[f64]) -> Option<f64> {
    median(times.iter().copied()).filter(|_| times.len() >= FEWEST_SPANS)
}

pub struct Usual {
    median: f64,
    /// All but a few times are below it.
    high: f64,
}

impl Usual {
    pub fn of(times: &[f64]) -> Option<Self> {
        Some(Self { median: typical(times)?, high: quantile(times.iter().copied(), 0.9)? })
    }

    pub fn is_passed_by(&self, during: f64) -> bool {
        during > self.high && during >= self.median * SLOWER_BY && during - self.median >= LEAST_ADDED_SECONDS
    }
}
