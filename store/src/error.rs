//! The ways in which the store can refuse or fail.

use std::path::PathBuf;

use sea_orm::{DbErr, sqlx};
use sentinel_domain::{Failure, FailureKind, InvestigationId, event::FORMAT_VERSION};

use crate::{MAX_CHANGES, MAX_UNSETTLED, postgres, sqlite};

pub(crate) type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// The version or the epoch is stale, or an entry to be settled is not waiting in this inbox.
    #[error("the Investigation has changed since it was read, or has a newer owner")]
    Conflict,
    #[error("the Investigation has a command in its inbox that must be answered first")]
    InboxNotEmpty,
    #[error("the Investigation already has {MAX_UNSETTLED} unanswered commands")]
    InboxFull,
    #[error("{MAX_CHANGES} changes are stored already, and none has expired")]
    TooManyChanges,
    #[error("another attempt has taken over this Triage run")]
    ClaimLost,
    #[error("there is no Investigation with that id")]
    NotFound,
    #[error("that Incident already has Investigation {0}")]
    KeyTaken(InvestigationId),
    #[error("the cursor is not one that a listing gave out")]
    BadCursor,
    #[error("only the Parent's context can change an Investigation's standing")]
    NotTheParent,
    /// The reason never quotes the URL, which may hold a password.
    #[error("the database URL {0}; write it as sqlite://PATH or postgres://USER@HOST/DATABASE")]
    BadUrl(String),
    #[error("cannot open the store at {}: {reason}", path.display())]
    CannotOpen { path: PathBuf, reason: String },
    #[error("cannot use PostgreSQL: {0}")]
    Refused(String),
    #[error("PostgreSQL cannot be reached: {0}")]
    Unreachable(String),
    #[error("the store holds data in format {0} and this build reads up to {FORMAT_VERSION}; upgrade SENTINEL")]
    LaterFormat(i64),
    #[error("the store has had migration {0}, which this build does not know; upgrade SENTINEL")]
    LaterSchema(String),
    #[error("a stored {what} cannot be read: {reason}")]
    Corrupt { what: &'static str, reason: String },
    #[error("the database is busy, or locked by another process")]
    Busy,
    #[error("too much work is waiting; send it again later")]
    Overloaded,
    #[error("the database failed: {0}")]
    Database(String),
    #[error("the store is closed")]
    Closed,
}

/// For a provider that keeps its own state in the store.
impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::new(FailureKind::Retryable, error.to_string())
    }
}

impl StoreError {
    /// Whether the database is at fault and not the request, so that the same request might succeed later.
    pub fn is_unavailable(&self) -> bool {
        matches!(self, Self::Busy | Self::Database(_) | Self::Unreachable(_) | Self::Refused(_) | Self::Closed)
    }

    fn of_the_driver(error: &sqlx::Error) -> Self {
        sqlite::classify(error).unwrap_or_else(|| postgres::classify(error))
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::PoolTimedOut => postgres::silent(),
            sqlx::Error::PoolClosed => Self::Closed,
            other => Self::of_the_driver(&other),
        }
    }
}

impl From<DbErr> for StoreError {
    fn from(error: DbErr) -> Self {
        use sea_orm::{ConnAcquireErr, RuntimeErr::SqlxError};

        match &error {
            DbErr::ConnectionAcquire(ConnAcquireErr::Timeout) => Self::Busy,
            DbErr::ConnectionAcquire(ConnAcquireErr::ConnectionClosed) => Self::Closed,
            DbErr::Conn(SqlxError(cause)) | DbErr::Exec(SqlxError(cause)) | DbErr::Query(SqlxError(cause)) => {
                Self::of_the_driver(cause)
            }
            _ => Self::Database(error.to_string()),
        }
    }
}
