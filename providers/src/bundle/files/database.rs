//! `database.json`: statement statistics, tables, locks and connections.

use std::{collections::HashMap, sync::Arc};

use sentinel_domain::{
    Name, ServiceName, Time,
    finding::ConnectionCount,
    observation::{ConnectionUse, EarlierCalls, Index, Listing, LockWait, StatementSample, StatementStats},
};
use serde::Deserialize;

use crate::bundle::{
    error::{Flaw, quote},
    read::{
        Lines,
        json::{self, Amount, Count, Named, When},
    },
    telemetry::{ByService, Timeline},
};

pub struct Database {
    pub statements: ByService<StatementStats>,
    /// Of the statements' samples.
    pub timeline: Timeline,
    pub tables: HashMap<Name, TableHistory>,
    pub locks: ByService<Lock>,
    pub connections: Vec<ConnectionUse>,
}

pub struct TableHistory {
    pub rows: u64,
    pub indexes: Vec<Index>,
    pub listing: Listing,
    /// The sequential scans in the interval that ends at each time, if they are counted.
    pub scans: Option<Vec<(Time, u64)>>,
}

pub struct Lock {
    pub wait: LockWait,
    /// When it was released, if it was.
    pub until: Option<Time>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct DatabaseFile {
    statements: Option<Vec<StatementEntry>>,
    tables: Option<Vec<TableEntry>>,
    locks: Option<Vec<LockEntry>>,
    connections: Option<Vec<ConnectionsEntry>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a limit on connections")]
struct ConnectionsEntry {
    service: Named<ServiceName>,
    limited: Named<Name>,
    count: Option<ConnectionCount>,
}

#[derive(Deserialize)]
#[serde(expecting = "a statement")]
struct StatementEntry {
    service: Named<ServiceName>,
    text: String,
    samples: Vec<StatementSampleEntry>,
    earlier: Option<EarlierEntry>,
}

#[derive(Deserialize)]
#[serde(expecting = "a statement's earlier calls")]
struct EarlierEntry {
    from: Option<When>,
    until: When,
    calls: Count,
    mean_ms: Amount,
}

#[derive(Deserialize)]
#[serde(expecting = "a sample")]
struct StatementSampleEntry {
    time: When,
    calls: Count,
    mean_ms: Amount,
}

#[derive(Deserialize)]
#[serde(expecting = "a table")]
struct TableEntry {
    name: Named<Name>,
    rows: Count,
    indexes: Vec<IndexEntry>,
    scanned_by: Option<Vec<Vec<Named<Name>>>>,
    samples: Option<Vec<TableSampleEntry>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an index")]
struct IndexEntry {
    name: Named<Name>,
    columns: Vec<Named<Name>>,
    is_partial: Option<bool>,
}

#[derive(Deserialize)]
#[serde(expecting = "a sample")]
struct TableSampleEntry {
    time: When,
    seq_scans: Count,
}

#[derive(Deserialize)]
#[serde(expecting = "a lock")]
struct LockEntry {
    service: Named<ServiceName>,
    table: Named<Name>,
    waiting_sessions: Count<u32>,
    since: When,
    until: Option<When>,
    holder: Named<Name>,
    holder_statement: String,
}

pub(in crate::bundle) fn read(lines: &mut Lines<'_>) -> Result<Database, Flaw> {
    let file: DatabaseFile = json::document(lines)?;
    let statements = statements(file.statements.unwrap_or_default())?;
    let timeline = statements.iter().flat_map(|statement| &statement.samples).map(|sample| sample.time).collect();
    Ok(Database {
        statements: ByService::new(statements.into_iter().map(Arc::new).collect(), |statement| [&statement.service]),
        timeline,
        tables: tables(file.tables.unwrap_or_default())?,
        locks: ByService::new(locks(file.locks.unwrap_or_default()), |lock| [&lock.wait.service]),
        connections: file
            .connections
            .into_iter()
            .flatten()
            .map(|it| ConnectionUse { service: it.service.0, limited: it.limited.0, count: it.count })
            .collect(),
    })
}

/// Entries for the same service and text are one statement.
fn statements(mut entries: Vec<StatementEntry>) -> Result<Vec<StatementStats>, Flaw> {
    entries.sort_by(|a, b| (&a.service.0, &a.text).cmp(&(&b.service.0, &b.text)));
    entries.dedup_by(|later, kept| {
        let same = (&later.service.0, &later.text) == (&kept.service.0, &kept.text);
        if same {
            kept.samples.append(&mut later.samples);
            kept.earlier = kept.earlier.take().into_iter().chain(later.earlier.take()).max_by_key(|it| it.calls.0);
        }
        same
    });
    let statement = |StatementEntry { service, text, samples, earlier }| {
        let samples = samples.into_iter().map(|StatementSampleEntry { time, calls, mean_ms }| StatementSample {
            time: time.0,
            calls: calls.0,
            mean_seconds: mean_ms.0 / 1000.0,
        });
        let samples = in_time_order(samples.collect(), |sample| sample.time, &text)?;
        let earlier = earlier.map(|EarlierEntry { from, until, calls, mean_ms }| EarlierCalls {
            from: from.map(|from| from.0),
            until: until.0,
            calls: calls.0,
            mean_seconds: mean_ms.0 / 1000.0,
        });
        Ok(StatementStats { service: service.0, text, samples, earlier })
    };
    entries.into_iter().map(statement).collect()
}

fn tables(entries: Vec<TableEntry>) -> Result<HashMap<Name, TableHistory>, Flaw> {
    let mut tables = HashMap::new();
    for TableEntry { name: Named(name), rows, indexes, scanned_by, samples } in entries {
        let listing = scanned_by.map_or(Listing::Complete, |scans| Listing::FromPlans {
            scanned_by: scans.into_iter().map(|scan| scan.into_iter().map(|column| column.0).collect()).collect(),
        });
        let indexes = indexes.into_iter().map(|IndexEntry { name, columns, is_partial }| Index {
            name: name.0,
            columns: columns.into_iter().map(|column| column.0).collect(),
            is_partial: is_partial.unwrap_or(false),
        });
        let scans = samples.map(|samples| samples.iter().map(|sample| (sample.time.0, sample.seq_scans.0)).collect());
        let scans = scans.map(|scans| in_time_order(scans, |(time, _)| *time, &name)).transpose()?;
        if tables
            .insert(name.clone(), TableHistory { rows: rows.0, indexes: indexes.collect(), listing, scans })
            .is_some()
        {
            return Err(Flaw::of_file(format!("the table {} is listed twice", quote(&name))));
        }
    }
    Ok(tables)
}

fn locks(entries: Vec<LockEntry>) -> Vec<Arc<Lock>> {
    let lock = |entry: LockEntry| Lock {
        wait: LockWait {
            service: entry.service.0,
            table: entry.table.0,
            waiting_sessions: entry.waiting_sessions.0,
            since: entry.since.0,
            holder: entry.holder.0,
            holder_statement: entry.holder_statement,
        },
        until: entry.until.map(|until| until.0),
    };
    let mut locks: Vec<_> = entries.into_iter().map(lock).collect();
    locks.sort_by_cached_key(|Lock { wait, .. }| {
        (wait.since, wait.service.clone(), wait.table.clone(), wait.holder.clone(), wait.waiting_sessions)
    });
    locks.dedup_by(|a, b| (&a.wait, a.until) == (&b.wait, b.until));
    locks.into_iter().map(Arc::new).collect()
}

fn in_time_order<T: PartialEq>(mut samples: Vec<T>, time: fn(&T) -> Time, owner: &str) -> Result<Vec<T>, Flaw> {
    samples.sort_by_key(time);
    samples.dedup();
    match samples.array_windows().find(|[a, b]| time(a) == time(b)) {
        Some([a, _]) => Err(Flaw::of_file(format!("{} has two different samples at {}", quote(owner), time(a)))),
        None => Ok(samples),
    }
}
