//! Counts one service's events by their masked words, before the fault and during it.

use std::collections::{BTreeMap, BTreeSet};

use sentinel_domain::{Time, observation::LogLine};

use super::{
    account::Account,
    address::Address,
    course,
    event::{self, Event},
    frame::Place,
    line::{Level, WILDCARD},
};
use crate::{
    coverage::{Period, Periods, Split},
    facts::TOGETHER_SECONDS,
    stats::seconds,
};

/// The most distinct lines that are kept of one service, for each level and period. As many again are kept of those
/// with an account, so that a flood of other errors cannot hide them. The rest are counted together.
const MOST_DISTINCT: usize = 10_000;

/// What two lines must share to be of one template, however alike their words are.
pub type Class = (Level, Option<Account>);

#[derive(Debug, Clone, Default)]
pub struct Tally<'a> {
    pub lines: Split<u64>,
    /// The first line during the fault.
    pub first_seen: Option<Time>,
    /// Of those that its errors name during the fault, the first in order.
    pub place: Option<Place<'a>>,
    /// Likewise, and of last words.
    pub address: Option<Address>,
    /// Whether lines like these were left unread before the fault.
    pub is_past_sampled: bool,
    /// Whether a line's own time puts it during the fault.
    pub is_dated: bool,
    pub is_last_words: bool,
}

impl Tally<'_> {
    pub fn add(&mut self, other: &Self) {
        self.lines.before += other.lines.before;
        self.lines.during += other.lines.during;
        self.first_seen = self.first_seen.into_iter().chain(other.first_seen).min();
        self.place = self.place.into_iter().chain(other.place).min();
        self.address = self.address.iter().chain(&other.address).min().cloned();
        self.is_past_sampled |= other.is_past_sampled;
        self.is_dated |= other.is_dated;
        self.is_last_words |= other.is_last_words;
    }
}

#[derive(Default)]
pub struct ServiceLog<'a> {
    pub distinct: BTreeMap<(Class, String), Tally<'a>>,
    pub lines: Split<u64>,
    /// Rates are per minute in which the service logged, since an export may have holes.
    pub minutes: Split<BTreeSet<i64>>,
    /// How many distinct lines were met, by level, period and whether they have an account.
    met: BTreeMap<(Level, Option<Period>, bool), usize>,
}

impl<'a> ServiceLog<'a> {
    /// `anchor` is the moment of the alert, in seconds.
    pub fn new(lines: &[&'a LogLine], periods: Periods, anchor: f64) -> Self {
        let mut runs: BTreeMap<_, [Vec<&LogLine>; 2]> = BTreeMap::new();
        for line in lines {
            runs.entry((&line.instance, line.previous)).or_default()[usize::from(line.time.is_none())].push(line);
        }
        let mut log = Self::default();
        for run in runs.values() {
            let [mut dated, mut undated] = run.each_ref().map(|lines| event::events(lines));
            // Where only a logger's own lines have a time, the traces between them have none, and share their fate.
            if course::ends_well(&dated) && dated.iter().any(|event| event.level > Level::Info) {
                undated.iter_mut().filter_map(|event| event.account.as_mut()).for_each(|it| *it = Account::Aside);
            }
            for events in [&mut dated, &mut undated] {
                course::set_aside_overcome(events);
                log.count(events, periods, anchor);
            }
        }
        log
    }

    /// Whether some lines of that level and period were too many to tell apart.
    pub fn is_flooded(&self, level: Level, period: Period) -> bool {
        self.met.get(&(level, Some(period), false)).is_some_and(|met| *met > MOST_DISTINCT)
    }

    fn count(&mut self, events: &mut [Event<'a>], periods: Periods, anchor: f64) {
        let last_words = course::last_words(events);
        let has_stopped =
            events.last().and_then(|it| it.line.time).is_some_and(|it| periods.of(it) != Some(Period::During));
        for (index, event) in events.iter_mut().enumerate() {
            let LogLine { time, previous, unread_since, .. } = *event.line;
            let is_last_words = last_words == Some(index);
            // A container's last run explains its restart, whenever that was.
            let dated = time.filter(|_| !previous);
            let mut period = dated.map_or(Some(Period::During), |time| periods.of(time));
            let mut is_past_sampled = unread_since.is_some_and(|since| periods.of(since) == Some(Period::Before));
            // A tail may have been read, or a container may have stopped, some minutes before the alert.
            let is_told = event.account.as_ref().is_some_and(|it| *it != Account::Aside);
            let is_recent = dated.is_some_and(|time| anchor - seconds(time) <= TOGETHER_SECONDS);
            if is_told && is_recent && has_stopped && (period.is_none() || !periods.has_onset()) {
                is_past_sampled |= period.is_some();
                period = Some(Period::During);
            }
            if period.is_none() && !is_last_words {
                continue;
            }

            let is_during = period == Some(Period::During);
            let mut tally = Tally {
                first_seen: time.filter(|_| is_during),
                place: event.place.filter(|_| is_during),
                address: match &event.account {
                    Some(Account::Failure(failure)) if is_during || is_last_words => Some(failure.address.clone()),
                    _ => None,
                },
                is_dated: is_during && dated.is_some(),
                is_past_sampled,
                is_last_words,
                ..Tally::default()
            };
            if let Some(period) = period {
                *tally.lines.side(period) = 1;
                *self.lines.side(period) += 1;
                self.minutes.side(period).extend(time.map(|time| time.timestamp().div_euclid(60)));
            }
            let class = (event.level, event.account.as_ref().map(Account::in_general));
            let mut key = (class, std::mem::take(&mut event.words));
            if !self.distinct.contains_key(&key) {
                let met = self.met.entry((event.level, period, is_told)).or_default();
                *met += 1;
                if *met > MOST_DISTINCT {
                    key = ((event.level, None), WILDCARD.to_owned());
                }
            }
            self.distinct.entry(key).or_default().add(&tally);
        }
    }
}
