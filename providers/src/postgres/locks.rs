//! The locks that a service's sessions wait for, and who is at the head of each queue.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    time::Duration,
};

use chrono::{TimeDelta, Utc};
use sentinel_domain::{
    Name, ServiceName, Time, Window,
    evidence::{GapReason, Shortfall},
    observation::{LockWait, Reading},
};
use sqlx::{PgConnection, Row};

use super::{
    client::{Reads, query},
    server::{Server, is_present},
    sessions::{self, Activity, Owner, Session, ago},
};
use crate::source::Answer;

/// Sessions that give up after a timeout wait only now and then, so an open transaction earns several looks.
const LOOKS: usize = 8;
const BETWEEN_LOOKS: Duration = Duration::from_millis(300);
/// A lock that has been held for less is the ordinary traffic of a database.
const LEAST_HELD: TimeDelta = TimeDelta::seconds(1);
const MOST_WAITERS: usize = 500;
/// What `pg_blocking_pids` calls a prepared transaction.
const PREPARED: i32 = 0;

/// One who waits for a row waits for a transaction. Its table is that of the tuple lock that it holds meanwhile or,
/// in an insert, one that it writes to.
const WAITS: &str = "WITH /* sentinel */ locks AS MATERIALIZED (SELECT * FROM pg_locks
        WHERE NOT granted OR locktype = 'tuple' OR mode IN ('RowExclusiveLock', 'RowShareLock')),
    waiting AS MATERIALIZED (SELECT * FROM locks WHERE NOT granted AND pid IS NOT NULL LIMIT 500),
    written AS (SELECT DISTINCT ON (pid) pid, relation FROM locks WHERE granted AND relation IS NOT NULL
        ORDER BY pid, locktype <> 'tuple', mode <> 'RowExclusiveLock', relation)
    SELECT w.pid, w.locktype, pg_blocking_pids(w.pid) AS blockers,
        coalesce(w.relation, CASE WHEN w.locktype IN ('transactionid', 'spectoken') THEN t.relation END)::int8 AS relation
    FROM waiting w LEFT JOIN written t ON t.pid = w.pid";
const OLDEST_PREPARED: &str =
    "SELECT /* sentinel */ extract(epoch FROM clock_timestamp() - min(prepared))::float8 FROM pg_prepared_xacts";
/// An index stands for its table, and a partition for the table that statements name.
const TABLES: &str = "SELECT /* sentinel */ c.oid::int8, t.relname::text FROM pg_class c
        LEFT JOIN pg_index i ON i.indexrelid = c.oid
        JOIN pg_class t ON t.oid = coalesce(pg_partition_root(coalesce(i.indrelid, c.oid))::oid, i.indrelid, c.oid)
    WHERE c.oid = ANY($1::int8[]::oid[])";

#[derive(Debug, Clone)]
struct Wait {
    kind: String,
    relation: Option<i64>,
    blockers: Vec<i32>,
}

#[derive(Debug, Clone)]
struct Queues {
    activity: Activity,
    waits: HashMap<i32, Wait>,
    oldest_prepared: Option<Time>,
}

/// The service's sessions that wait for one thing, behind one holder.
struct Queue {
    sessions: u32,
    holder: Option<Session>,
    held_since: Time,
    /// Since when someone else, who waits for the holder, has stood in front of them.
    barred_since: Option<Time>,
}

impl Server {
    pub(super) async fn lock_waits(
        &self,
        service: &ServiceName,
        owner: &Owner,
        window: Window,
    ) -> Answer<Option<Reading<LockWait>>> {
        let mut seen = self.client.read(self.client.home(), look).await?;
        self.history.lock().await.note(&seen.activity, Utc::now());
        if self.databases(owner).await.is_empty() && owner.sessions(&seen.activity).is_empty() {
            return Ok(None);
        }
        if !is_present(window) {
            return Ok(Some(Reading::lacking(self.not_kept("locks", window))));
        }
        for _ in 1..LOOKS {
            if !seen.of(owner).is_empty() || !seen.has_long_transaction() {
                break;
            }
            tokio::time::sleep(BETWEEN_LOOKS).await;
            seen = self.client.read(self.client.home(), look).await?;
        }

        let (queues, mut gaps) = (seen.of(owner), Vec::from_iter(self.hidden(&seen.activity)));
        let mut names = HashMap::new();
        for database in queues.keys().map(|(database, ..)| *database).collect::<BTreeSet<_>>() {
            let oids: Vec<i64> = queues.keys().filter(|it| it.0 == database).filter_map(|it| it.1.ok()).collect();
            match self.client.read(database, move |it| table_names(it, oids.clone())).await {
                Ok(found) => names.extend(found.into_iter().map(|(oid, name)| ((database, oid), name))),
                Err(failure) => gaps.push(Shortfall::new(GapReason::Failed(failure.kind), &*failure.message)),
            }
        }
        let waits = queues.into_iter().map(|((database, target, _), queue)| {
            let table = match target {
                Ok(oid) => names.get(&(database, oid)).cloned().unwrap_or_else(|| format!("relation {oid}").into()),
                Err("advisory") => "an advisory key".into(),
                Err(kind) => format!("an object of kind {kind}").into(),
            };
            let since = queue.since(&table).min(window.end);
            let (holder, holder_statement) = match queue.holder {
                Some(session) => (session.name(), session.statement),
                None => ("a prepared transaction".into(), String::new()),
            };
            LockWait {
                service: service.clone(),
                table,
                waiting_sessions: queue.sessions,
                since,
                holder,
                holder_statement,
            }
        });
        Ok(Some(Reading {
            truncated: seen.waits.len() >= MOST_WAITERS,
            newest: Some(window.end),
            gaps,
            ..waits.collect()
        }))
    }
}

/// A database, a relation in it or else a kind of lock, and the holder's pid.
type Place<'a> = (&'a str, Result<i64, &'a str>, i32);

impl Queues {
    fn has_long_transaction(&self) -> bool {
        let clients = self.activity.sessions.iter().filter(|it| it.is_client && !it.is_ours);
        let mut starts = clients.filter_map(|it| it.transaction_began).chain(self.oldest_prepared);
        starts.any(|began| Utc::now() - began >= LEAST_HELD)
    }

    fn of(&self, owner: &Owner) -> BTreeMap<Place<'_>, Queue> {
        let sessions: HashMap<i32, &Session> = self.activity.sessions.iter().map(|it| (it.pid, it)).collect();
        let own = owner.sessions(&self.activity);
        let own_pids: BTreeSet<i32> = own.iter().map(|it| it.pid).collect();
        let began = |pid: i32| match pid {
            PREPARED => self.oldest_prepared,
            _ => sessions.get(&pid).and_then(|it| it.transaction_began.or(it.statement_began)),
        };
        let mut queues = BTreeMap::new();
        for (session, wait) in own.into_iter().filter_map(|it| Some((it, self.waits.get(&it.pid)?))) {
            let ahead = self.ahead_of(wait);
            // In a deadlock everyone waits, and the server will end it.
            let heads = ahead.iter().filter(|pid| !self.waits.contains_key(pid));
            let Some((held_since, head)) = heads.filter_map(|pid| Some((began(*pid)?, *pid))).min() else { continue };
            if Utc::now() - held_since < LEAST_HELD {
                continue;
            }
            let between = ahead.iter().filter(|pid| self.waits.contains_key(pid) && !own_pids.contains(pid));
            let barred_since = between.filter_map(|pid| sessions.get(pid)?.statement_began).min();
            let barred_since = barred_since.filter(|_| wait.kind == "relation" && !wait.blockers.contains(&head));
            let place = (session.login.database.as_str(), wait.relation.ok_or(wait.kind.as_str()), head);
            let holder = || sessions.get(&head).map(|it| (*it).clone());
            let queue = || Queue { sessions: 0, holder: holder(), held_since, barred_since };
            queues.entry(place).or_insert_with(queue).sessions += 1;
        }
        queues
    }

    /// Everyone whom a session waits for, directly or not.
    fn ahead_of(&self, wait: &Wait) -> BTreeSet<i32> {
        let (mut ahead, mut pending) = (BTreeSet::new(), VecDeque::from([wait]));
        while let Some(wait) = pending.pop_front() {
            let unseen = wait.blockers.iter().filter(|pid| ahead.insert(**pid));
            pending.extend(unseen.filter_map(|pid| self.waits.get(pid)));
        }
        ahead
    }
}

impl Queue {
    /// The server does not record when a lock was taken: no earlier than its transaction began, or a `LOCK` ran.
    fn since(&self, table: &str) -> Time {
        let locked = self.holder.as_ref().and_then(|holder| {
            let mut words = holder.statement.split(|c: char| !c.is_alphanumeric() && c != '_');
            let takes_it = words.next()?.eq_ignore_ascii_case("lock") && words.any(|it| it.eq_ignore_ascii_case(table));
            holder.statement_began.filter(|_| takes_it)
        });
        locked.max(self.barred_since).map_or(self.held_since, |later| later.max(self.held_since))
    }
}

fn look(connection: &mut PgConnection) -> Reads<'_, Queues> {
    Box::pin(async move {
        let rows = query(WAITS).fetch_all(&mut *connection).await?;
        let waits = rows.iter().map(|row| {
            let (kind, relation) = (row.try_get("locktype")?, row.try_get("relation")?);
            Ok((row.try_get("pid")?, Wait { kind, relation, blockers: row.try_get("blockers")? }))
        });
        let waits = waits.collect::<sqlx::Result<_>>()?;
        let age = query(OLDEST_PREPARED).fetch_one(&mut *connection).await?.try_get(0)?;
        Ok(Queues { waits, oldest_prepared: ago(Utc::now(), age), activity: sessions::read(connection).await? })
    })
}

fn table_names(connection: &mut PgConnection, oids: Vec<i64>) -> Reads<'_, Vec<(i64, Name)>> {
    Box::pin(async move {
        let rows = query(TABLES).bind(oids).fetch_all(connection).await?;
        rows.iter().map(|row| Ok((row.try_get(0)?, Name::new(row.try_get::<&str, _>(1)?)))).collect()
    })
}
