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
        error::DatabaseError,
        sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
    },
};
use tokio::time::{Instant, sleep};

use crate::{StoreError, error::Result};

/// How long to wait for another process to let go of the file.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

const READ_CONNECTIONS: u32 = 4;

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
            return bad(&format!("is for {scheme}, and this build supports only SQLite"));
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

    // When two processes switch a new file to WAL at once, SQLite refuses one without waiting.
    let deadline = Instant::now() + BUSY_TIMEOUT;
    let writer = loop {
        match pool(writing.clone(), 1).await {
            Err(StoreError::Busy) if Instant::now() < deadline => sleep(Duration::from_millis(10)).await,
            result => break result?,
        }
    };
    Ok(Pools { writer, readers: pool(shared.read_only(true), READ_CONNECTIONS).await? })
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

pub fn is_busy(error: &dyn DatabaseError) -> bool {
    const SQLITE_BUSY: u32 = 5;
    // The low byte of an extended result code is its primary code.
    error.code().and_then(|code| code.parse::<u32>().ok()).is_some_and(|code| code & 0xff == SQLITE_BUSY)
}
