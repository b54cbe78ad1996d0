//! All that is particular to SQLite: its URL, its file and its connection settings.

use std::{
    fs::{DirBuilder, OpenOptions},
    io,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::Duration,
};

use sea_orm::{
    ConnectOptions, DatabaseConnection, DatabaseTransaction, SqliteTransactionMode, TransactionOptions,
    TransactionTrait,
    sqlx::{
        self,
        error::DatabaseError,
        sqlite::{SqliteConnectOptions, SqliteError, SqliteJournalMode, SqliteSynchronous},
    },
};
use tokio::time::{Instant, sleep};

use crate::{StoreError, database::READERS, error::Result};

/// How long to wait for another process to let go of the file.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// A page that many commits change is then copied to the database less often. It makes a log of about 16 MB.
const PAGES_BETWEEN_CHECKPOINTS: &str = "4000";

/// 8 MB, which holds the keys of a full backlog. They come in no order, so each is on another page.
const WRITERS_CACHE: &str = "-8000";

#[derive(Debug, Clone, Copy)]
pub enum Durability {
    Synced,
    Scratch,
}

pub struct Pools {
    pub writer: DatabaseConnection,
    pub readers: DatabaseConnection,
}

/// The path in a `sqlite://PATH` URL. It is taken as typed: `%`, `?` and `#` are characters like any other.
pub fn path_in(url: &str) -> Result<PathBuf> {
    let bad = |reason: &str| Err(StoreError::BadUrl(reason.to_owned()));
    let Some((scheme, rest)) = url.trim().split_once(':') else { return bad("has no scheme") };
    if !scheme.eq_ignore_ascii_case("sqlite") {
        // Without `//`, what stands before the colon may be a user name or part of a password.
        if rest.starts_with("//") && scheme.len() <= 20 && scheme.chars().all(|c| c.is_ascii_alphanumeric()) {
            return bad(&format!("is for {scheme}"));
        }
        return bad("has no scheme that this build knows");
    }
    let path = rest.strip_prefix("//").unwrap_or(rest);
    // Other tools need this suffix to create a missing file, so people add it from habit.
    let path = path.strip_suffix("?mode=rwc").unwrap_or(path);
    if path.is_empty() {
        return bad("names no file");
    }
    if path.starts_with(":memory:") || path.contains("?mode=memory") {
        return bad("names a database in memory, which would lose what was acknowledged");
    }
    Ok(path.into())
}

pub async fn connect(path: &Path, durability: Durability) -> Result<Pools> {
    // An absolute path cannot be mistaken for one of SQLite's `file:` URIs, and outlasts a change of directory.
    let file = std::path::absolute(path)
        .and_then(|file| create_privately(&file).map(|()| file))
        .map_err(|error| StoreError::CannotOpen { path: path.to_owned(), reason: error.to_string() })?;
    let shared = SqliteConnectOptions::new().filename(file).busy_timeout(BUSY_TIMEOUT);
    let writing = shared.clone().journal_mode(SqliteJournalMode::Wal).synchronous(match durability {
        Durability::Synced => SqliteSynchronous::Full,
        Durability::Scratch => SqliteSynchronous::Off,
    });
    // What a savepoint must be able to undo would otherwise go to a temporary file.
    let writing = writing.pragma("temp_store", "MEMORY").pragma("wal_autocheckpoint", PAGES_BETWEEN_CHECKPOINTS);
    let writing = writing.pragma("cache_size", WRITERS_CACHE);

    // When two processes switch a new file to WAL at once, SQLite refuses one without waiting.
    let deadline = Instant::now() + BUSY_TIMEOUT;
    let writer = loop {
        match pool(writing.clone(), 1).await {
            Err(StoreError::Busy) if Instant::now() < deadline => sleep(Duration::from_millis(10)).await,
            result => break result?,
        }
    };
    Ok(Pools { writer, readers: pool(shared.read_only(true), READERS).await? })
}

async fn pool(file: SqliteConnectOptions, connections: u32) -> Result<DatabaseConnection> {
    use sea_orm::sqlx::ConnectOptions as _;

    let file = file.disable_statement_logging();
    // The URL only selects the driver: not every path survives being parsed as one.
    let mut options = ConnectOptions::new("sqlite:unused");
    options
        .map_sqlx_sqlite_opts(move |_| file.clone())
        .max_connections(connections)
        .idle_timeout(None)
        .max_lifetime(None)
        .test_before_acquire(false);
    Ok(sea_orm::Database::connect(options).await?)
}

/// Creates the file for its owner alone. SQLite gives the files that it keeps beside it the same mode.
fn create_privately(file: &Path) -> io::Result<()> {
    // Closing a file drops every lock that this process has on it, so no other thread may open it in between.
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = CREATING.lock().unwrap_or_else(PoisonError::into_inner);

    let mut folder = DirBuilder::new();
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        folder.mode(0o700);
        options.mode(0o600);
    }
    if file.is_dir() {
        return Err(io::Error::other("it is a folder, not a file"));
    }
    if let Some(parent) = file.parent().filter(|parent| !parent.exists()) {
        folder.recursive(true).create(parent)?;
    }
    match options.write(true).create_new(true).open(file) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// Begins with the write lock held. A deferred transaction that reads first fails at once if another process writes.
pub async fn begin_writing(writer: &DatabaseConnection) -> Result<DatabaseTransaction> {
    let mode = Some(SqliteTransactionMode::Immediate);
    Ok(writer.begin_with_options(TransactionOptions { sqlite_transaction_mode: mode, ..Default::default() }).await?)
}

/// `None` for an error that is not one of SQLite's own.
pub fn classify(error: &sqlx::Error) -> Option<StoreError> {
    const SQLITE_BUSY: u32 = 5;
    let refusal = error.as_database_error()?.try_downcast_ref::<SqliteError>()?;
    // The low byte of an extended result code is its primary code.
    let is_busy =
        refusal.code().and_then(|code| code.parse::<u32>().ok()).is_some_and(|code| code & 0xff == SQLITE_BUSY);
    Some(if is_busy { StoreError::Busy } else { StoreError::Database(refusal.message().to_owned()) })
}

#[cfg(test)]
mod tests {
    use sea_orm::{
        ConnectionTrait, DbBackend, EntityTrait, Order, QueryTrait, Select, Statement, sea_query::SelectStatement,
    };
    use sentinel_domain::{ContextId, Time, trigger::Kind};
    use tempfile::TempDir;

    use super::*;
    use crate::{Store, adoption, events, inbox, keys::Key, listing, memories, sweep};

    async fn pragma<T: sea_orm::TryGetable>(connection: &DatabaseConnection, name: &str) -> T {
        let row = connection.query_one_raw(Statement::from_string(DbBackend::Sqlite, format!("PRAGMA {name}"))).await;
        row.unwrap().unwrap().try_get_by_index(0).unwrap()
    }

    #[tokio::test]
    async fn the_writer_logs_ahead_and_waits_for_the_disk_unless_the_store_is_scratch() {
        for (durability, synchronous) in [(Durability::Synced, 2), (Durability::Scratch, 0)] {
            let folder = TempDir::new().unwrap();
            let pools = connect(&folder.path().join("db"), durability).await.unwrap();
            assert_eq!(pragma::<String>(&pools.writer, "journal_mode").await, "wal");
            assert_eq!(pragma::<i64>(&pools.writer, "synchronous").await, synchronous);
        }
    }

    async fn plan(store: &Store, select: &SelectStatement) -> Vec<String> {
        let mut statement = DbBackend::Sqlite.build(select);
        statement.sql.insert_str(0, "EXPLAIN QUERY PLAN ");
        let rows = store.database.read(|db| async move { db.query_all_raw(statement).await }).await.unwrap();
        rows.iter().map(|row| row.try_get("", "detail").unwrap()).collect()
    }

    /// Apart from a look at the few nodes, the plan must be one step, so there is no sort. It must end with `index`.
    async fn assert_uses(store: &Store, select: Select<impl EntityTrait>, index: &str) {
        let mut plan = plan(store, select.as_query()).await;
        let of_nodes = ["LIST SUBQUERY 1", "SCAN nodes USING INDEX sqlite_autoindex_nodes_1", "CREATE BLOOM FILTER"];
        plan.retain(|step| !of_nodes.contains(&step.as_str()));
        assert!(matches!(&plan[..], [step] if step.ends_with(&format!("INDEX {index}"))), "{index}: {plan:?}");
    }

    #[tokio::test]
    async fn the_sweep_listing_and_lookups_each_walk_one_index_without_sorting() {
        let folder = TempDir::new().unwrap();
        let store = &Store::open_scratch(&folder.path().join("db")).await.unwrap();
        let (id, now) = (&"id".into(), Time::UNIX_EPOCH);

        let [holders, orphans, inboxes, urgent, timers, active] =
            sweep::queries(&"node".into(), now, 10, DbBackend::Sqlite).map(|(_, query)| query);
        // Only those that hold a workload are sorted.
        assert!(plan(store, holders.as_query()).await[0].ends_with("(id=?)"));
        assert_uses(store, orphans, "investigations_begun (active_since>?)").await;
        assert_uses(store, inboxes, "investigations_by_inbox (inbox_since>?)").await;
        assert_uses(store, urgent, "investigations_by_urgent_timer (urgent_timer_due>? AND urgent_timer_due<?)").await;
        assert_uses(store, timers, "investigations_by_timer (timer_due>? AND timer_due<?)").await;
        assert_uses(store, active, "investigations_by_activity (active_since>?)").await;

        let cursor = listing::Cursor { created_at: 0, id: "id".into() };
        for (cursor, range) in [(None, "(status=?)"), (Some(&cursor), "(status=? AND (created_at,id)<(?,?))")] {
            let parts = listing::statuses().map(|status| listing::older_than(cursor, listing::with_status(status)));
            let mut plan = plan(store, &listing::merged(parts, &Order::Desc, 10, DbBackend::Sqlite).unwrap()).await;
            plan.retain(|step| !["MERGE (UNION ALL)", "LEFT", "RIGHT"].contains(&step.as_str()));
            assert_eq!(plan, vec![format!("SEARCH investigations USING INDEX investigations_by_status {range}"); 5]);
        }

        let holder = |kind| Key::of(kind, &"id".into()).holder();
        assert_uses(store, holder(Kind::Incident), "investigations_by_incident (incident_id=?)").await;
        assert_uses(store, holder(Kind::Watch), "investigations_by_other_key (other_key=?)").await;
        let watch = adoption::Wanted { service: "api".into(), since: now }.newest_first();
        assert_uses(store, watch, "investigations_by_watched_service (watched_service=? AND created_at>?)").await;
        assert_uses(store, inbox::unsettled(id), "inbox_unsettled (investigation_id=?)").await;
        assert_uses(store, events::every_stream(id), "events_by_context (investigation_id=?)").await;
        let recalled = memories::latest_of(None, now);
        assert_uses(store, recalled, "memories_by_service (service=? AND recallable_since<?)").await;
        assert_uses(store, memories::page(now, None), "memories_by_age (opened_at>?)").await;
        let stream = events::stream(id, &ContextId::parent());
        assert_uses(store, stream, "events_by_context (investigation_id=? AND context_id=?)").await;
    }
}
