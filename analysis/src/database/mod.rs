//! Findings from a database's own statistics.

mod history;

use std::cmp::Reverse;

use sentinel_domain::{
    Figure, Name,
    evidence::{GapReason, Shortfall},
    finding::{ConnectionCount, ConnectionShortage, IndexCheck, LockContention, SlowStatement, StatementsSteady},
    observation::{ConnectionUse, Index, Listing, LockWait, Reading, StatementStats, Table},
    tool::{
        inputs::{CheckDbIndexes, CheckDbLocks, CheckDbSlowQueries},
        outputs::{IndexScan, LockScan, StatementScan},
    },
};

use self::history::{Histories, LEAST_ADDED_SECONDS, SLOW_SECONDS, Usual, is_slower};
use crate::{coverage, sql, stats::median};

const MOST_STATEMENTS: usize = 5;
const MOST_LOCKS: usize = 5;
const MOST_HOLDERS: usize = 3;
/// The share of a limit on connections from which it is reported.
const NEARLY_FULL: f64 = 0.9;

/// What is judged when nothing gives an onset.
const LATELY: chrono::TimeDelta = chrono::TimeDelta::minutes(5);

/// At most five statements that slowed down or are new and slow: those that spans named, then by total time.
pub fn slow_statements(reading: &Reading<StatementStats>, input: &CheckDbSlowQueries) -> StatementScan {
    let histories = Histories::of(reading, &input.service);
    let since = input.onset.is_none().then(|| histories.own_onset(input.window)).flatten();
    let onset = input.onset.or(since).unwrap_or(input.window.end - LATELY);
    let has_past = histories.all.values().any(|history| !histories.came_with(history, onset));
    let (mut earlier, mut unjudged) = (None, None);

    let mut slow = Vec::new();
    for (statement, history) in &histories.all {
        let Some(during) = median(history.during(onset).map(|sample| sample.mean_seconds)) else { continue };
        if during < LEAST_ADDED_SECONDS {
            continue;
        }
        let is_new = has_past && histories.came_with(history, onset);
        let (own, is_blind) = match history.usual(onset).filter(|_| !is_new) {
            Some(Usual::Known(usual) | Usual::AtMost(usual)) if is_slower(usual, during) => (Some(usual), false),
            Some(Usual::Known(_)) => continue,
            Some(Usual::AtMost(_)) => (None, true),
            None => (None, !has_past),
        };
        let access = sql::filters(history.sql);
        let usual = own.or_else(|| {
            let by_table = earlier.get_or_insert_with(|| histories.usual_by_table(onset));
            access.as_ref().filter(|_| !is_blind)?.tables.iter().find_map(|table| by_table.get(table).copied())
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
        } else if is_blind {
            unjudged = unjudged.max(Some((Figure::new(during), statement)));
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
    let running = histories.all.values().filter(|history| history.during(onset).next().is_some()).count();
    if let Some((during, statement)) = unjudged {
        let detail =
            format!("nothing shows what was usual for a statement that takes {}: {statement}", during.as_seconds());
        shortfalls.push(Shortfall::new(GapReason::WindowTooShort, detail));
    }
    let has_none = reading.items.is_empty() && reading.gaps.iter().any(|gap| gap.reason == GapReason::NotOffered);
    if running == 0 && !has_none {
        shortfalls.push(match reading.newest.filter(|newest| *newest < onset) {
            Some(_) => Shortfall::new(GapReason::Lagging, "the statistics end before the onset"),
            None => coverage::empty("statements"),
        });
    }
    let steady = (running > 0 && slow.is_empty() && unjudged.is_none())
        .then(|| StatementsSteady { service: input.service.clone(), statements: running as u64 });
    StatementScan { slow: slow.into_iter().map(|(finding, _)| finding).collect(), steady, shortfalls }
}

/// An index serves a filter when its leading column is one of the filter's. Where indexes are not listed, only a plan
/// that scans the table for those columns shows that none does. Whether a partial or computed index serves a statement
/// cannot be read from its columns, so there the table's sequential scans decide.
pub fn check_index(table: Option<&Table>, input: &CheckDbIndexes) -> IndexScan {
    let Some(table) = table else {
        let detail = format!("the database has no table {}", input.filter.table);
        return IndexScan { check: None, shortfalls: vec![Shortfall::new(GapReason::Empty, detail)] };
    };
    let is_filtered = |column: &&Name| input.filter.columns.iter().any(|it| it.eq_ignore_ascii_case(column));
    let best_of = |is_partial: bool| {
        let indexes = table.indexes.iter().filter(|index| index.is_partial == is_partial);
        let served = indexes.map(|index| (index.columns.iter().take_while(is_filtered).count(), Reverse(&index.name)));
        served.max().filter(|(served, _)| *served > 0)
    };
    let is_scanned = table.sequential_scans.map(|scans| scans > 0);
    let best = best_of(false).or(best_of(true).filter(|_| is_scanned == Some(false)));
    let is_opaque =
        |index: &&Index| index.is_partial || index.columns.first().is_some_and(|it| **it == *Index::EXPRESSION);
    let opaque = table.indexes.iter().filter(is_opaque).map(|index| &index.name).min();
    let doubtful = best_of(true).map(|(_, Reverse(name))| name).or(opaque.filter(|_| is_scanned != Some(true)));
    if let (None, Some(index)) = (best, doubtful) {
        let detail = format!("only {index}, which is partial or on an expression, might serve {}", input.filter);
        return IndexScan { check: None, shortfalls: vec![Shortfall::new(GapReason::Unreadable, detail)] };
    }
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
    LockScan { locks, ..LockScan::default() }
}

/// The fullest of the limits on the service's connections, if it is nearly reached.
pub fn connections(reading: &Reading<ConnectionUse>, input: &CheckDbLocks) -> LockScan {
    let share =
        |it: &ConnectionUse| it.count.as_ref().map_or(1.0, |it| f64::from(it.used) / f64::from(it.limit.max(1)));
    let short = reading.iter().filter(|it| it.service == input.service && share(it) >= NEARLY_FULL);
    let connections = short.max_by_key(|it| (Figure::new(share(it)), &it.limited)).map(|it| {
        let count = it.count.clone().map(|ConnectionCount { used, limit, mut holders }| {
            holders.sort_by_key(|holder| (Reverse(holder.sessions), holder.name.clone()));
            holders.truncate(MOST_HOLDERS);
            ConnectionCount { used, limit, holders }
        });
        ConnectionShortage { service: it.service.clone(), limited: it.limited.clone(), count }
    });
    LockScan { connections, ..LockScan::default() }
}
