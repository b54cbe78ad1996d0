//! Findings from a database's own statistics.

use std::{cmp::Reverse, collections::BTreeMap};

use sentinel_domain::{
    Figure, Name, Time,
    evidence::{GapReason, Shortfall},
    finding::{IndexCheck, LockContention, SlowStatement, Statement, StatementsSteady},
    observation::{Listing, LockWait, Reading, StatementSample, StatementStats, Table},
    tool::{
        inputs::{CheckDbIndexes, CheckDbLocks, CheckDbSlowQueries},
        outputs::{IndexScan, LockScan, StatementScan},
    },
};

use crate::{
    coverage, sql,
    stats::{elapsed, median},
};

const MOST_STATEMENTS: usize = 5;
const MOST_LOCKS: usize = 5;
/// A slow statement takes this many times as long as it did, and at least this much longer.
const SLOWER_BY: f64 = 3.0;
const LEAST_ADDED_SECONDS: f64 = 0.02;
/// The least that is slow for a statement with nothing to compare it with.
const SLOW_SECONDS: f64 = 0.25;
/// A statement that first ran this long before the onset came with it: a rollout takes a while to show in metrics.
const NEW_WITHIN_SECONDS: f64 = 300.0;

/// What is judged when nothing gives an onset.
const LATELY: chrono::TimeDelta = chrono::TimeDelta::minutes(5);

/// The calls of one statement, whatever literals they had.
struct History<'a> {
    sql: &'a str,
    samples: Vec<StatementSample>,
}

impl History<'_> {
    fn is_new(&self, onset: Time) -> bool {
        self.samples.first().is_some_and(|first| elapsed(first.time, onset) < NEW_WITHIN_SECONDS)
    }

    fn before(&self, onset: Time) -> impl Iterator<Item = f64> {
        self.samples.iter().filter(move |sample| sample.time < onset).map(|sample| sample.mean_seconds)
    }

    fn during(&self, onset: Time) -> impl Iterator<Item = &StatementSample> {
        self.samples.iter().filter(move |sample| sample.time >= onset)
    }
}

/// At most five statements that slowed down or are new and slow: those that spans named, then by total time.
pub fn slow_statements(reading: &Reading<StatementStats>, input: &CheckDbSlowQueries) -> StatementScan {
    let histories = histories(reading, input);
    let since = input.onset.is_none().then(|| own_onset(&histories)).flatten();
    let onset = input.onset.or(since).unwrap_or(input.window.end - LATELY);
    let has_past = histories.values().any(|history| !history.is_new(onset));
    let mut earlier = None;

    let mut slow = Vec::new();
    for (statement, history) in &histories {
        let Some(during) = median(history.during(onset).map(|sample| sample.mean_seconds)) else { continue };
        let is_new = has_past && history.is_new(onset);
        let own = median(history.before(onset)).filter(|_| !is_new);
        if during < LEAST_ADDED_SECONDS || own.is_some_and(|usual| !is_slower(usual, during)) {
            continue;
        }
        let access = sql::filters(history.sql);
        let usual = own.or_else(|| {
            let by_table = earlier.get_or_insert_with(|| usual_by_table(&histories, onset));
            access.as_ref()?.tables.iter().find_map(|table| by_table.get(table).copied())
        });
        if usual.map_or(during >= SLOW_SECONDS, |usual| is_slower(usual, during)) {
            let calls = history.during(onset).fold(0, |calls: u64, sample| calls.saturating_add(sample.calls));
            let is_readable = access.is_some();
            let finding = SlowStatement {
                service: input.service.clone(),
                statement: statement.clone(),
                filters: access.map(|access| access.filters).unwrap_or_default(),
                is_new,
                usual_seconds: usual.map(Figure::new),
                during_seconds: during.into(),
                calls,
                since,
            };
            slow.push((finding, is_readable));
        }
    }
    slow.sort_by_cached_key(|(it, _)| {
        Reverse((input.statements.contains(&it.statement), Figure::new(it.during_seconds.get() * it.calls as f64)))
    });
    slow.truncate(MOST_STATEMENTS);

    let unreadable = slow.iter().filter(|(_, is_readable)| !is_readable);
    let mut shortfalls: Vec<Shortfall> = unreadable
        .map(|(it, _)| Shortfall::new(GapReason::Unreadable, format!("cannot parse {}", it.statement)))
        .collect();
    let running = histories.values().filter(|history| history.during(onset).next().is_some()).count();
    if running == 0 {
        shortfalls.push(match reading.newest.filter(|newest| *newest < onset) {
            Some(_) => Shortfall::new(GapReason::Lagging, "the statistics end before the onset"),
            None => coverage::empty("statements"),
        });
    }
    let steady = (running > 0 && slow.is_empty())
        .then(|| StatementsSteady { service: input.service.clone(), statements: running as u64 });
    StatementScan { slow: slow.into_iter().map(|(finding, _)| finding).collect(), steady, shortfalls }
}

/// When the costliest of the statements that are slow to the end turned slow, or first ran.
fn own_onset(histories: &BTreeMap<Statement, History<'_>>) -> Option<Time> {
    let earliest = histories.values().filter_map(|history| Some(history.samples.first()?.time)).min()?;
    let runs = histories.values().filter_map(|History { samples, .. }| {
        let is_late = elapsed(earliest, samples.first()?.time) > NEW_WITHIN_SECONDS;
        let usual = median(samples.iter().take(samples.len().div_ceil(4)).map(|sample| sample.mean_seconds))?;
        let is_slow = |seconds: f64| is_slower(usual, seconds) || (is_late && seconds >= SLOW_SECONDS);
        let run = samples.iter().rev().take_while(|sample| is_slow(sample.mean_seconds));
        let cost: f64 = run.clone().map(|sample| sample.mean_seconds * sample.calls as f64).sum();
        Some((Figure::new(cost), run.last()?.time))
    });
    runs.max().map(|(_, since)| since)
}

fn is_slower(usual: f64, during: f64) -> bool {
    during >= usual * SLOWER_BY && during - usual >= LEAST_ADDED_SECONDS
}

fn histories<'a>(reading: &'a Reading<StatementStats>, input: &CheckDbSlowQueries) -> BTreeMap<Statement, History<'a>> {
    let mut histories: BTreeMap<Statement, History<'a>> = BTreeMap::new();
    for stats in reading.iter().filter(|stats| stats.service == input.service) {
        let history =
            histories.entry(sql::statement(&stats.text)).or_insert(History { sql: &stats.text, samples: Vec::new() });
        history.sql = history.sql.min(&stats.text);
        history.samples.extend(stats.samples.iter().filter(|it| it.calls > 0 && it.mean_seconds.is_finite()));
    }
    histories.retain(|_, history| !history.samples.is_empty());
    for history in histories.values_mut() {
        history.samples.sort_by_key(|sample| sample.time);
    }
    histories
}

/// What statements on each table used to take. One that stopped at the onset is the likeliest to have been replaced,
/// so where there are such, only they count.
fn usual_by_table(histories: &BTreeMap<Statement, History<'_>>, onset: Time) -> BTreeMap<Name, f64> {
    let newest = histories.values().filter_map(|history| Some(history.samples.last()?.time)).max();
    let mut means: BTreeMap<(Name, bool), Vec<f64>> = BTreeMap::new();
    for history in histories.values().filter(|history| !history.is_new(onset)) {
        let last = history.samples.last().map(|sample| sample.time);
        let stopped = last < newest && last.is_some_and(|last| elapsed(last, onset).abs() < NEW_WITHIN_SECONDS);
        for table in sql::filters(history.sql).unwrap_or_default().tables {
            means.entry((table, stopped)).or_default().extend(history.before(onset));
        }
    }
    means.into_iter().filter_map(|((table, _), means)| Some((table, median(means)?))).collect()
}

/// An index serves a filter when its leading column is one of the filter's. Where indexes are not listed, only a plan
/// that scans the table for those columns shows that none does.
pub fn check_index(table: Option<&Table>, input: &CheckDbIndexes) -> IndexScan {
    let Some(table) = table else {
        let detail = format!("the database has no table {}", input.filter.table);
        return IndexScan { check: None, shortfalls: vec![Shortfall::new(GapReason::Empty, detail)] };
    };
    let is_filtered = |column: &&Name| input.filter.columns.iter().any(|it| it.eq_ignore_ascii_case(column));
    let best = table
        .indexes
        .iter()
        .map(|index| (index.columns.iter().take_while(is_filtered).count(), Reverse(&index.name)))
        .max()
        .filter(|(served, _)| *served > 0);
    if let (None, Listing::FromPlans { scanned_by }) = (best, &table.listing) {
        let has = |scan: &[Name], column: &Name| scan.iter().any(|it| it.eq_ignore_ascii_case(column));
        if !scanned_by.iter().any(|scan| input.filter.columns.iter().all(|column| has(scan, column))) {
            let detail = format!("the source lists no indexes, and no plan shows whether one serves {}", input.filter);
            return IndexScan { check: None, shortfalls: vec![Shortfall::new(GapReason::Unreadable, detail)] };
        }
    }
    let check = IndexCheck {
        service: input.service.clone(),
        filter: input.filter.clone(),
        index: best.map(|(_, Reverse(name))| name.clone()),
        rows: table.rows,
        sequential_scans: table.sequential_scans,
    };
    IndexScan { check: Some(check), shortfalls: Vec::new() }
}

/// The five locks that block the most sessions.
pub fn locks(reading: &Reading<LockWait>, input: &CheckDbLocks) -> LockScan {
    let mut locks: Vec<LockContention> = reading
        .iter()
        .filter(|wait| wait.service == input.service && wait.waiting_sessions > 0)
        .map(|wait| LockContention {
            service: wait.service.clone(),
            table: wait.table.clone(),
            waiting_sessions: wait.waiting_sessions,
            since: wait.since,
            holder: wait.holder.clone(),
            holder_statement: Some(sql::statement(&wait.holder_statement)).filter(|it| !it.0.is_empty()),
        })
        .collect();
    locks.sort_by_cached_key(|it| {
        (Reverse(it.waiting_sessions), it.since, it.table.clone(), it.holder.clone(), it.holder_statement.clone())
    });
    locks.dedup();
    locks.truncate(MOST_LOCKS);
    LockScan { locks, shortfalls: Vec::new() }
}
