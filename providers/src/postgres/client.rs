//! The way to one server: through its gate, in a read-only transaction, on one of two connections.
//!
//! The driver's own pool serves one database, and reports a full or stopped server as a timeout of its own.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use sentinel_domain::{Failure, FailureKind, Name};
use sqlx::{
    Connection, PgConnection, Postgres, SqlSafeStr,
    postgres::{PgArguments, PgConnectOptions, PgDatabaseError},
    query::Query,
};
use tokio::{sync::Mutex, time::timeout};

use super::handshake::Obstacle;
use crate::{
    failures::permanent,
    gate::{Access, Gate},
    source::Answer,
};

/// Every statement of ours holds this, so that none is taken for a service's.
pub(super) const MARK: &str = "/* sentinel */";
/// The settings are the transaction's, so that they hold behind a pooler and leave nothing in its sessions.
const BEGIN: &str = "BEGIN /* sentinel */ READ ONLY; \
    SET /* sentinel */ LOCAL statement_timeout = '5s'; \
    SET /* sentinel */ LOCAL lock_timeout = '1s'; \
    SET /* sentinel */ LOCAL idle_in_transaction_session_timeout = '10s'; \
    SET /* sentinel */ LOCAL search_path = pg_catalog, pg_temp; \
    SET /* sentinel */ LOCAL jit = off";
const END: &str = "ROLLBACK /* sentinel */";
const TO_CONNECT: Duration = Duration::from_secs(5);
const TO_ANSWER: Duration = Duration::from_secs(8);
const FULL: &str = "has no connection to spare";

pub(super) type Reads<'c, T> = BoxFuture<'c, sqlx::Result<T>>;

/// A statement that is not left prepared in the session.
pub(super) fn query<'q>(sql: impl SqlSafeStr) -> Query<'q, Postgres, PgArguments> {
    sqlx::query(sql).persistent(false)
}

pub(super) struct Client {
    gate: Arc<dyn Gate>,
    pool: Arc<Pool>,
}

struct Pool {
    server: Name,
    options: PgConnectOptions,
    /// To the URL's database. It stays open, so that a server that fills up can still be asked who filled it.
    kept: Mutex<Option<PgConnection>>,
    /// Held for the length of a connection to any other database.
    visiting: Mutex<()>,
}

impl Client {
    pub fn new(server: Name, options: PgConnectOptions, gate: Arc<dyn Gate>) -> Self {
        Self { gate, pool: Arc::new(Pool { server, options, kept: Mutex::default(), visiting: Mutex::default() }) }
    }

    pub fn role(&self) -> &str {
        self.pool.options.get_username()
    }

    /// The URL's database.
    pub fn home(&self) -> &str {
        self.pool.options.get_database().unwrap_or(self.role())
    }

    pub async fn read<T, R>(&self, database: &str, reads: R) -> Answer<T>
    where
        T: Clone + Send + Sync + 'static,
        R: for<'c> Fn(&'c mut PgConnection) -> Reads<'c, T> + Send + Sync + 'static,
    {
        let (pool, reads) = (self.pool.clone(), Arc::new(reads));
        let other = (database != self.home()).then(|| database.to_owned());
        let attempt = move || {
            let (pool, reads, other) = (pool.clone(), reads.clone(), other.clone());
            async move {
                match other {
                    Some(database) => pool.visit(&database, &*reads).await,
                    None => pool.at_home(&*reads).await,
                }
            }
        };
        // A shared read could be older than the sample before it. Each key is new, which leaves the gate's reserve alone.
        self.gate.call(Access::Read { key: unshared() }, attempt).await
    }
}

fn unshared() -> String {
    static READS: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
    READS.fetch_add(1, std::sync::atomic::Ordering::Relaxed).to_string()
}

impl Pool {
    /// The connection is out of its place while in use, so one that is abandoned halfway is closed and never reused.
    async fn at_home<T>(&self, reads: &impl for<'c> Fn(&'c mut PgConnection) -> Reads<'c, T>) -> Answer<T> {
        let mut kept = self.kept.lock().await;
        let mut alive = None;
        if let Some(mut connection) = kept.take() {
            alive = matches!(timeout(TO_CONNECT, connection.ping()).await, Ok(Ok(()))).then_some(connection);
        }
        let mut connection = match alive {
            Some(connection) => connection,
            None => self.open(&self.options).await?,
        };
        let answer = self.transact(&mut connection, reads).await?;
        *kept = Some(connection);
        answer
    }

    async fn visit<T>(
        &self,
        database: &str,
        reads: &impl for<'c> Fn(&'c mut PgConnection) -> Reads<'c, T>,
    ) -> Answer<T> {
        let _turn = self.visiting.lock().await;
        let mut connection = self.open(&self.options.clone().database(database)).await?;
        let answer = self.transact(&mut connection, reads).await?;
        let _ = timeout(TO_CONNECT, connection.close()).await;
        answer
    }

    async fn open(&self, options: &PgConnectOptions) -> Answer<PgConnection> {
        let opened = timeout(TO_CONNECT, PgConnection::connect_with(options)).await.map_err(|_| self.silent())?;
        opened.map_err(|error| self.failure(&error))
    }

    /// The outer failure leaves the connection unfit for use, and the inner one does not.
    async fn transact<T>(
        &self,
        connection: &mut PgConnection,
        reads: &impl for<'c> Fn(&'c mut PgConnection) -> Reads<'c, T>,
    ) -> Answer<Answer<T>> {
        let whole = async {
            run(connection, BEGIN).await?;
            let answer = reads(connection).await;
            run(connection, END).await?;
            Ok(answer.map_err(|error| self.failure(&error)))
        };
        timeout(TO_ANSWER, whole).await.map_err(|_| self.silent())?.map_err(|error| self.failure(&error))
    }

    fn silent(&self) -> Failure {
        Failure::new(FailureKind::Timeout, format!("{} did not answer in time", self.server))
    }

    fn failure(&self, error: &sqlx::Error) -> Failure {
        let server = &self.server;
        let Some(refusal) = error.as_database_error().and_then(|it| it.try_downcast_ref::<PgDatabaseError>()) else {
            if let Some(obstacle) = Obstacle::behind(error) {
                return permanent(format!("{server} {}", obstacle.what));
            }
            let kind = match error {
                sqlx::Error::Io(cause) if cause.kind() == std::io::ErrorKind::InvalidData => FailureKind::Permanent,
                sqlx::Error::Io(_) => FailureKind::Retryable,
                sqlx::Error::Tls(_) | sqlx::Error::Configuration(_) => FailureKind::Permanent,
                _ => FailureKind::MalformedOutput,
            };
            return Failure::new(kind, format!("{server}: {error}"));
        };
        let (code, message) = (refusal.code(), refusal.message());
        // The same code is used for a limit on our own role, which says nothing of the server.
        if code == "53300" && refusal.routine() != Some("InitializeSessionUserId") {
            // Not transient: asking again adds to the crowd, and an open breaker would hide the reason.
            return permanent(format!("{server} {FULL}: {message}"));
        }
        let kind = match (code, code.get(..2)) {
            ("42501", _) | (_, Some("28")) => FailureKind::Authorization,
            ("57014" | "55P03", _) => FailureKind::Timeout,
            (_, Some("08" | "40" | "53" | "57")) => FailureKind::Retryable,
            _ => FailureKind::Permanent,
        };
        Failure::new(kind, format!("{server}: {message}"))
    }
}

pub(super) fn run<'c>(connection: &'c mut PgConnection, sql: &'static str) -> Reads<'c, ()> {
    Box::pin(async move { sqlx::Executor::execute(connection, sql).await.map(drop) })
}

/// Whether the server turned us away for lack of connections.
pub(super) fn is_full(failure: &Failure) -> bool {
    failure.message.contains(FULL)
}
