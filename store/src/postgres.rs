//! All that is particular to PostgreSQL: its connections, its locks and its refusals.
//!
//! Each write is a transaction of its own, and the server groups their commits. Sharing one would hold each write's
//! row locks until the last had finished, and let two nodes' groups wait for each other.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use sea_orm::{
    ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbBackend, SqlxPostgresConnector, TransactionTrait,
    sqlx::{
        self, ConnectOptions, Connection, Executor,
        error::DatabaseError,
        postgres::{PgConnectOptions, PgConnection, PgPoolOptions},
    },
};
use tokio::time::timeout;

use crate::{
    StoreError,
    database::READERS,
    error::Result,
    writer::{Job, Jobs, Lanes, Outage, Queue, Work},
};

const WRITERS: Lanes<u32> = Lanes { lease: 1, asked: 3, urgent: 3, bulk: 4 };

const CONNECT_DEADLINE: Duration = Duration::from_secs(3);
/// For a whole read or write, in case the server has gone without a word.
pub const DEADLINE: Duration = Duration::from_secs(10);
/// A connection that has rested this long is tried before it is used, since the server may have restarted.
const RESTED: Duration = Duration::from_secs(1);

/// The server ends the transaction of a node that is paused, so that its locks go before its lease does. That node's
/// other transactions give up waiting first, or each would hold the same lock in turn.
///
/// A plan is kept until its table is next analysed, so one that scans a small table would go on doing that through the
/// first minute of a storm. A scan that cannot be avoided then looks dear enough to compile, unless `jit` is off.
const SESSION: &str = "\
    SET idle_in_transaction_session_timeout = '3s';
    SET lock_timeout = '2500ms';
    SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off;
    SET jit = off;
    SET client_min_messages = 'warning';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/// A migration takes as long as it takes, and other nodes wait for it.
const MIGRATING: &str = "SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0; \
                         SET LOCAL idle_in_transaction_session_timeout = '60s'";

/// Sets our advisory locks apart from those of other programs.
const LOCK_CLASS: i32 = i32::from_be_bytes(*b"SNTL");

/// What a write must have to itself, because it reads rows that may not exist or changes several Investigations.
#[derive(Debug, Clone, Copy)]
pub enum Topic {
    // Nodes of different builds share these numbers.
    Schema = 1,
    Workloads = 2,
    Watches = 3,
    Changes = 4,
    Installs = 5,
    TriageRuns = 6,
    Cursors = 7,
}

/// Waits for the other writes on the topic to end. It comes before any row is locked. SQLite has one writer anyway.
pub async fn take_turn(transaction: &DatabaseTransaction, topic: Topic) -> Result<()> {
    if transaction.get_database_backend() == DbBackend::Postgres {
        transaction
            .execute_unprepared(&format!("SELECT pg_advisory_xact_lock({LOCK_CLASS}, {})", topic as i32))
            .await?;
    }
    Ok(())
}

pub struct Pools {
    options: PgConnectOptions,
    pub writers: Lanes<DatabaseConnection>,
    pub readers: DatabaseConnection,
}

impl Pools {
    /// Nothing is connected until it is needed.
    pub fn new(options: PgConnectOptions) -> Self {
        let options = options.application_name("sentinel").disable_statement_logging();
        let [lease, asked, urgent, bulk, readers] =
            [WRITERS.lease, WRITERS.asked, WRITERS.urgent, WRITERS.bulk, READERS]
                .map(|size| pool(options.clone(), size));
        Self { options, writers: Lanes { lease, asked, urgent, bulk }, readers }
    }

    /// Begins the transaction in which this node alone may migrate.
    pub async fn begin_migrating(&self) -> Result<DatabaseTransaction> {
        // A pool that cannot connect says only that it timed out.
        let connecting = timeout(CONNECT_DEADLINE, PgConnection::connect_with(&self.options)).await;
        let connection = connecting.map_err(|_| silent())?.map_err(|error| match classify(&error) {
            StoreError::Database(reason) => StoreError::Refused(reason),
            other => other,
        })?;
        drop(connection.close().await);

        let transaction = self.writers.asked.begin().await.map_err(|_| silent())?;
        transaction.execute_unprepared(MIGRATING).await?;
        take_turn(&transaction, Topic::Schema).await?;
        Ok(transaction)
    }

    pub async fn commit_until_stopped(&self, Queue { lease, asked, urgent, bulk }: &mut Queue) {
        tokio::join!(
            commit_each(lease, &self.writers.lease, WRITERS.lease),
            commit_each(asked, &self.writers.asked, WRITERS.asked),
            commit_each(urgent, &self.writers.urgent, WRITERS.urgent),
            commit_each(bulk, &self.writers.bulk, WRITERS.bulk),
        );
    }

    pub fn into_all(self) -> Vec<DatabaseConnection> {
        vec![self.readers, self.writers.lease, self.writers.asked, self.writers.urgent, self.writers.bulk]
    }
}

fn pool(options: PgConnectOptions, size: u32) -> DatabaseConnection {
    let pool = PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(CONNECT_DEADLINE)
        .acquire_slow_threshold(CONNECT_DEADLINE)
        .test_before_acquire(false)
        .after_connect(|connection, _| Box::pin(async move { connection.execute(SESSION).await.map(drop) }))
        .before_acquire(|connection, about| {
            Box::pin(async move { Ok(about.idle_for < RESTED || connection.ping().await.is_ok()) })
        });
    SqlxPostgresConnector::from_sqlx_postgres_pool(pool.connect_lazy_with(options))
}

async fn commit_each(jobs: &mut Jobs, pool: &DatabaseConnection, at_once: u32) {
    let outage = Outage::default();
    let commit_one = async |mut job: Job| {
        let committed = match outage.since(job.asked_at) {
            Some(error) => Err(error),
            None => {
                let committed = timeout(DEADLINE, commit(&mut job.work, pool)).await.unwrap_or_else(|_| Err(silent()));
                committed.inspect_err(|error| {
                    if *error == silent() {
                        outage.note(error);
                    }
                })
            }
        };
        job.work.answer(committed);
    };
    let jobs = stream::unfold(jobs, async |jobs| Some((jobs.next().await?, jobs)));
    jobs.for_each_concurrent(at_once as usize, commit_one).await;
}

async fn commit(work: &mut Work, pool: &DatabaseConnection) -> Result<()> {
    let write = match work {
        Work::Part(write) => write,
        Work::Whole(write) => return write.run(pool).await,
    };
    // There is a connection for each write under way, so a wait for one is a wait for the server.
    let transaction = pool.begin().await.map_err(|error| match error.into() {
        StoreError::Busy => silent(),
        other => other,
    })?;
    match write.run(&transaction).await {
        Ok(()) => Ok(transaction.commit().await?),
        Err(error) => {
            // A connection that cannot roll back is closed, which has the same effect.
            drop(transaction.rollback().await);
            Err(error)
        }
    }
}

pub fn silent() -> StoreError {
    StoreError::Unreachable("it does not answer".into())
}

/// For an error of the driver that is not one of SQLite's own.
pub fn classify(error: &sqlx::Error) -> StoreError {
    match error {
        sqlx::Error::Database(refusal) => classify_refusal(refusal.as_ref()),
        // That is how a certificate which cannot be trusted shows.
        sqlx::Error::Io(cause) if cause.kind() == std::io::ErrorKind::InvalidData => {
            StoreError::Database(cause.to_string())
        }
        sqlx::Error::Io(cause) => StoreError::Unreachable(cause.to_string()),
        other => StoreError::Database(other.to_string()),
    }
}

fn classify_refusal(refusal: &dyn DatabaseError) -> StoreError {
    let said = refusal.message().to_owned();
    match refusal.code().as_deref().unwrap_or_default() {
        // A deadlock, a lock that was not granted in time, and a statement that was cancelled.
        "40001" | "40P01" | "55P03" | "57014" => StoreError::Busy,
        // It is stopping or starting, has no room for us, or has ended a transaction that stood still.
        "57P01" | "57P02" | "57P03" | "53300" | "25P03" => StoreError::Unreachable(said),
        code if code.starts_with("08") => StoreError::Unreachable(said),
        _ => StoreError::Database(said),
    }
}
