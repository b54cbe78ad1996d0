//! What is known of a service's statements over time: an hour of samples, a few minutes, or one sample and totals.

use std::{cell::OnceCell, collections::BTreeMap};

use sentinel_domain::{
    Figure, Name, ServiceName, Time, Window,
    finding::Statement,
    observation::{EarlierCalls, Reading, StatementSample, StatementStats},
};

use crate::{
    sql,
    stats::{elapsed, median},
};

/// A slow statement takes this many times as long as it did, and at least this much longer.
const SLOWER_BY: f64 = 3.0;
pub const LEAST_ADDED_SECONDS: f64 = 0.02;
/// The least that is slow for a statement with nothing to compare it with.
pub const SLOW_SECONDS: f64 = 0.25;
/// A statement that first ran this long before the onset came with it: a rollout takes a while to show in metrics.
const NEW_WITHIN_SECONDS: f64 = 300.0;
/// Less of a past than this cannot tell a new statement from an old one.
const LEAST_PAST_SECONDS: f64 = 30.0;
/// Totals show what was usual if no more than this share of their time lies after the onset.
const MOST_TAINTED: f64 = 0.1;

pub fn is_slower(usual: f64, during: f64) -> bool {
    during >= usual * SLOWER_BY && during - usual >= LEAST_ADDED_SECONDS
}

/// The calls of one statement, whatever literals they had.
pub struct History<'a> {
    pub sql: &'a str,
    samples: Vec<StatementSample>,
    earlier: Option<EarlierCalls>,
}

/// What a statement took before the onset.
#[derive(Clone, Copy)]
pub enum Usual {
    Known(f64),
    /// From totals that hold much of the fault too. They can show that it slowed down, but not that it did not.
    AtMost(f64),
}

impl History<'_> {
    /// `None` if that was too long ago to tell.
    fn first_ran(&self) -> Option<Time> {
        let Some(earlier) = self.earlier else { return Some(self.samples.first()?.time) };
        // One that used to be fast was there before the fault, however young its totals are.
        let has_slowed = self.samples.last().is_some_and(|last| is_slower(earlier.mean_seconds, last.mean_seconds));
        earlier.from.filter(|_| !has_slowed)
    }

    fn before(&self, onset: Time) -> impl Iterator<Item = f64> {
        self.samples.iter().filter(move |sample| sample.time < onset).map(|sample| sample.mean_seconds)
    }

    pub fn during(&self, onset: Time) -> impl Iterator<Item = &StatementSample> {
        self.samples.iter().filter(move |sample| sample.time >= onset)
    }

    pub fn usual(&self, onset: Time) -> Option<Usual> {
        let sampled = median(self.before(onset));
        let Some(EarlierCalls { from, until, mean_seconds, .. }) = self.earlier else {
            return sampled.map(Usual::Known);
        };
        let tainted = elapsed(onset, until);
        Some(match sampled {
            // Samples that begin just before the onset may already be the fault's.
            Some(sampled) if tainted > -NEW_WITHIN_SECONDS => Usual::Known(sampled.min(mean_seconds)),
            Some(sampled) => Usual::Known(sampled),
            None if tainted <= from.map_or(0.0, |from| MOST_TAINTED * elapsed(from, until)) => {
                Usual::Known(mean_seconds)
            }
            None => Usual::AtMost(mean_seconds),
        })
    }

    /// What it took when it was first seen.
    fn at_first(&self) -> Option<f64> {
        let first = self.samples.iter().take(self.samples.len().div_ceil(4)).map(|sample| sample.mean_seconds);
        median(first).into_iter().chain(self.earlier.map(|earlier| earlier.mean_seconds)).reduce(f64::min)
    }

    fn last_ran(&self) -> Option<Time> {
        self.samples.last().map(|sample| sample.time)
    }

    fn calls(&self) -> u64 {
        let calls = self.samples.iter().map(|sample| sample.calls).chain(self.earlier.map(|earlier| earlier.calls));
        calls.fold(0, u64::saturating_add)
    }

    fn tables(&self) -> Vec<Name> {
        sql::filters(self.sql).unwrap_or_default().tables
    }
}

pub struct Histories<'a> {
    pub all: BTreeMap<Statement, History<'a>>,
    /// When the oldest statement first ran, unless that was too long ago to tell.
    earliest: Option<Time>,
    newest: Option<Time>,
}

impl<'a> Histories<'a> {
    pub fn of(reading: &'a Reading<StatementStats>, service: &ServiceName) -> Self {
        let mut all: BTreeMap<Statement, History<'a>> = BTreeMap::new();
        for stats in reading.iter().filter(|stats| stats.service == *service) {
            let empty = History { sql: &stats.text, samples: Vec::new(), earlier: None };
            let history = all.entry(sql::statement(&stats.text)).or_insert(empty);
            history.sql = history.sql.min(&stats.text);
            history.samples.extend(stats.samples.iter().filter(|it| it.calls > 0 && it.mean_seconds.is_finite()));
            let earlier = stats.earlier.filter(|it| it.calls > 0 && it.mean_seconds.is_finite());
            history.earlier = history.earlier.into_iter().chain(earlier).reduce(summed);
        }
        all.retain(|_, history| history.calls() > 0);
        for history in all.values_mut() {
            history.samples.sort_by_key(|sample| sample.time);
        }
        let earliest = all.values().map(History::first_ran).min().flatten();
        Self { earliest, newest: all.values().filter_map(History::last_ran).max(), all }
    }

    /// How near to a moment a statement must begin to have come with it. A short past is split in half.
    fn nearness(&self, moment: Time) -> f64 {
        let past = self.earliest.map(|earliest| elapsed(earliest, moment)).filter(|past| *past >= LEAST_PAST_SECONDS);
        past.map_or(NEW_WITHIN_SECONDS, |past| (past / 2.0).min(NEW_WITHIN_SECONDS))
    }

    pub fn came_with(&self, history: &History<'_>, onset: Time) -> bool {
        history.first_ran().is_some_and(|first| elapsed(first, onset) < self.nearness(onset))
    }

    /// When the costliest of the statements that are slow to the end turned slow, or first ran.
    pub fn own_onset(&self, window: Window) -> Option<Time> {
        let stopped = OnceCell::new();
        let runs = self.all.values().filter_map(|history| {
            let usual = history.at_first()?;
            let is_late = |first: &Time| {
                let wait = self.newest.map_or(NEW_WITHIN_SECONDS, |newest| self.nearness(newest));
                *first >= window.start && self.earliest.is_none_or(|earliest| elapsed(earliest, *first) > wait)
            };
            let arrived = history.first_ran().filter(is_late);
            let replaced = arrived.filter(|_| usual >= LEAST_ADDED_SECONDS).and_then(|arrived| {
                let stopped = stopped.get_or_init(|| self.busiest(|it| it.last_ran() < self.newest));
                let mut others = history.tables().into_iter().filter_map(|table| stopped.get(&table));
                others.find(|it| it.last_ran().is_none_or(|last| is_near(last, arrived)))?.at_first()
            });
            let is_slow = |seconds: f64| {
                let is_slow_for_new = seconds >= SLOW_SECONDS || replaced.is_some_and(|it| is_slower(it, seconds));
                is_slower(usual, seconds) || (arrived.is_some() && is_slow_for_new)
            };
            let run = history.samples.iter().rev().take_while(|sample| is_slow(sample.mean_seconds));
            let cost: f64 = run.clone().map(|sample| sample.mean_seconds * sample.calls as f64).sum();
            let from_the_start = arrived.filter(|_| run.clone().count() == history.samples.len());
            Some((Figure::new(cost), from_the_start.unwrap_or(run.last()?.time)))
        });
        runs.max().map(|(_, since)| since)
    }

    /// The most called statement on each table, among some.
    fn busiest(&self, counts: impl Fn(&History<'a>) -> bool) -> BTreeMap<Name, &History<'a>> {
        let mut histories: Vec<_> = self.all.values().filter(|history| counts(history)).collect();
        histories.sort_by_cached_key(|history| history.calls());
        histories.into_iter().flat_map(|history| history.tables().into_iter().map(move |it| (it, history))).collect()
    }

    /// What statements on each table used to take. One that stopped at the onset is the likeliest to have been
    /// replaced, so where there are such, only they count. Without samples from then, the busiest stands for all.
    pub fn usual_by_table(&self, onset: Time) -> BTreeMap<Name, f64> {
        let is_old = |history: &History<'_>| !self.came_with(history, onset);
        let mut means: BTreeMap<(Name, bool), Vec<f64>> = BTreeMap::new();
        for history in self.all.values().filter(|history| is_old(history)) {
            let last = history.last_ran();
            let stopped = last < self.newest && last.is_some_and(|last| is_near(last, onset));
            for table in history.tables() {
                means.entry((table, stopped)).or_default().extend(history.before(onset));
            }
        }
        let totals = self.busiest(|history| history.earlier.is_some() && is_old(history)).into_iter();
        let totals = totals.filter_map(|(table, history)| Some((table, history.earlier?.mean_seconds)));
        totals.chain(means.into_iter().filter_map(|((table, _), means)| Some((table, median(means)?)))).collect()
    }
}

fn is_near(one: Time, other: Time) -> bool {
    elapsed(one, other).abs() < NEW_WITHIN_SECONDS
}

fn summed(one: EarlierCalls, other: EarlierCalls) -> EarlierCalls {
    let calls = one.calls.saturating_add(other.calls);
    let seconds = one.mean_seconds * one.calls as f64 + other.mean_seconds * other.calls as f64;
    let (from, until) = (one.from.min(other.from), one.until.max(other.until));
    EarlierCalls { from, until, calls, mean_seconds: seconds / calls as f64 }
}
