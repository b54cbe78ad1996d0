//! Statements, tables and lock waits, from Database Monitoring.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use chrono::TimeDelta;
use sentinel_domain::{
    Name, ServiceName, Time, Window,
    evidence::{GapReason, Shortfall},
    observation::{Listing, LockWait, Reading, StatementSample, StatementStats, Table},
};
use tokio::join;

use super::{
    Datadog,
    plans::Access,
    search::{PAGE, note},
    tags::Word,
    timeseries::Line,
};
use crate::{
    failures::permanent,
    source::{Answer, DatabaseSource, Freshness::Shared},
};

const ENGINES: [&str; 2] = ["postgresql", "mysql"];
/// The statements that took the most time. Datadog's `top` allows only a few such numbers.
const MOST_STATEMENTS: usize = 50;
/// A statement with no text is worth a gap if it took this share of the database's time.
const MATERIAL: f64 = 0.1;
/// Sessions are sampled every few seconds, so a longer silence means that the wait was over.
const SAME_WAIT: TimeDelta = TimeDelta::seconds(60);
const MOST_LOCK_PAGES: usize = 3;
/// The documented fields of a sample do not say who holds a lock.
const HOLDER: &str = "an unidentified session";

#[async_trait]
impl DatabaseSource for Datadog {
    async fn statements(&self, service: &ServiceName, window: Window) -> Answer<Reading<StatementStats>> {
        let scope = self.scope(Some(service))?;
        let times = self.lines_of(&ENGINES.map(|engine| costliest(engine, &scope.filter())), window, Shared).await?;
        let times: BTreeMap<Word, &Line> = times.iter().filter_map(|line| Some((signature(line)?, line))).collect();
        if times.is_empty() {
            let gap = scope.nothing("Database Monitoring metrics", ", or give its database that `service` tag");
            return Ok(Reading::lacking(gap));
        }

        let listed = times.keys().map(Word::to_string).collect::<Vec<_>>().join(",");
        let filter = format!("{} AND query_signature IN ({listed})", scope.filter());
        let engines: BTreeSet<&str> = times.values().map(|line| ENGINES[line.query]).collect();
        let count = |engine| format!("sum:{engine}.queries.count{{{filter}}} by {{query_signature}}.as_count()");
        let queries: Vec<String> = engines.into_iter().map(count).collect();
        let sampled = format!("dbm_type:(activity OR plan) {}", scope.search_all());
        let (counts, texts) = join!(
            self.lines_of(&queries, window, Shared),
            self.sample_of_each(&sampled, "/statement", times.keys().cloned().collect(), window)
        );
        let (counts, texts) = (counts?, texts?);
        let counts: BTreeMap<Word, &Line> = counts.iter().filter_map(|line| Some((signature(line)?, line))).collect();

        let (mut statements, mut gaps) = (Vec::new(), Vec::new());
        let total: f64 = times.values().map(|line| line.total()).sum();
        for (signature, time) in &times {
            match (texts.get(signature).and_then(|it| it.db()["statement"].as_str()), counts.get(signature)) {
                (Some(text), Some(count)) => statements.push(StatementStats {
                    service: service.clone(),
                    text: text.to_owned(),
                    samples: samples(time, count),
                    earlier: None,
                }),
                _ if time.total() >= MATERIAL * total => {
                    let detail = format!("Datadog has no sample of the costly statement with signature {signature}");
                    note(&mut gaps, Shortfall::new(GapReason::Unreadable, detail));
                }
                _ => {}
            }
        }
        let newest = times.values().filter_map(|line| Some(line.points.last()?.end)).max();
        let truncated = times.len() >= MOST_STATEMENTS;
        Ok(Reading { truncated, newest, gaps, ..Reading::from_iter(statements) })
    }

    /// Never `None`: a table of which Datadog has nothing may well exist.
    async fn table(&self, _: &ServiceName, _: Option<&Name>, name: &Name, window: Window) -> Answer<Option<Table>> {
        let scope = self.scope(None)?;
        let table = Word::or_refuse(name.rsplit('.').next().unwrap_or(name), "the table", "")?;
        let filter = format!("{} AND table:{table}", scope.filter());
        let queries = [
            format!("max:postgresql.live_rows{{{filter}}}"),
            format!("sum:postgresql.seq_scans{{{filter}}}"),
            costliest("postgresql", &filter),
        ];
        let lines = self.lines_of(&queries, window, Shared).await?;
        let of = |query| lines.iter().filter(move |line| line.query == query);
        let Some(rows) = of(0).find_map(|line| line.points.last()) else {
            let fix = "list the table under `relations` in the Agent's PostgreSQL check";
            let message = format!("Datadog has no postgresql.live_rows for {filter}; {fix}");
            return Err(permanent(message));
        };
        // The Agent sends scans per second.
        let scans = of(1).next().map(|line| line.points.iter().map(|it| it.value * it.seconds()).sum::<f64>());

        let query = format!("dbm_type:plan {}", scope.search());
        let plans =
            self.sample_of_each(&query, "/plan/definition", of(2).filter_map(signature).collect(), window).await?;
        let mut access = Access::default();
        plans.values().for_each(|sample| access.read(&sample.db()["plan"]["definition"], &table.to_string()));
        Ok(Some(Table {
            name: name.clone(),
            rows: rows.value.round() as u64,
            indexes: access.indexes,
            listing: Listing::FromPlans { scanned_by: access.scanned_by },
            sequential_scans: scans.map(|scans| scans.round() as u64),
        }))
    }

    async fn lock_waits(&self, service: &ServiceName, window: Window) -> Answer<Reading<LockWait>> {
        let query = format!("dbm_type:activity {} @db.wait_event_type:Lock", self.scope(Some(service))?.search());
        let mut sessions: BTreeMap<Name, BTreeMap<Time, u32>> = BTreeMap::new();
        let (mut gaps, mut unread) = (Vec::new(), Some(window));
        for _ in 0..MOST_LOCK_PAGES {
            let Some(part) = unread else { break };
            let reply = self.list_samples(&query, part, PAGE).await?;
            let waiting = reply.body.all().iter().filter(|sample| sample.db()["wait_event_type"] == "Lock");
            for sample in waiting {
                match sample.time().zip(sample.db()["metadata"]["tables"][0].as_str()) {
                    Some((time, table)) if part.contains(time) => {
                        *sessions.entry(table.into()).or_default().entry(time).or_default() += 1;
                    }
                    Some(_) => {}
                    None => {
                        let detail = "sessions waited for a lock, but their samples name no table or time";
                        note(&mut gaps, Shortfall::new(GapReason::Unreadable, detail));
                    }
                }
            }
            let oldest = reply.body.all().iter().filter_map(|sample| sample.time()).min();
            let end = oldest.filter(|_| reply.body.all().len() >= PAGE).map(|it| it - TimeDelta::milliseconds(1));
            unread = end.filter(|end| *end > part.start).map(|end| Window::new(part.start, end.min(part.end)));
        }
        let waits = sessions.into_iter().filter_map(|(table, seen)| {
            let (since, waiting_sessions) = present_wait(&seen, window.end)?;
            let (service, holder) = (service.clone(), HOLDER.into());
            Some(LockWait { service, table, waiting_sessions, since, holder, holder_statement: String::new() })
        });
        Ok(Reading { truncated: unread.is_some(), gaps, ..waits.collect() })
    }
}

fn costliest(engine: &str, filter: &str) -> String {
    let time = format!("sum:{engine}.queries.time{{{filter}}} by {{query_signature}}.as_count()");
    format!("top({time}, {MOST_STATEMENTS}, 'sum', 'desc')")
}

fn signature(line: &Line) -> Option<Word> {
    Word::new(line.tags.value("query_signature")?)
}

fn samples(nanoseconds: &Line, calls: &Line) -> Vec<StatementSample> {
    let calls = calls.by_start();
    let samples = nanoseconds.points.iter().filter_map(|point| {
        let calls = calls.get(&point.start).filter(|calls| **calls > 0.0)?;
        let mean_seconds = point.value / calls / 1e9;
        Some(StatementSample { time: point.end, calls: calls.round().max(1.0) as u64, mean_seconds })
    });
    samples.collect()
}

/// When the unbroken wait that lasts to `end` was first seen, and how many sessions were last in it.
fn present_wait(seen: &BTreeMap<Time, u32>, end: Time) -> Option<(Time, u32)> {
    let (last, sessions) = seen.last_key_value().filter(|(last, _)| end - **last <= SAME_WAIT)?;
    let mut since = *last;
    for time in seen.keys().rev() {
        if since - *time > SAME_WAIT {
            break;
        }
        since = *time;
    }
    Some((since, *sessions))
}
