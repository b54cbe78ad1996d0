//! Events, inbox, timers, locks and projections. The store keeps what it is given and holds no rule of the domain.
//!
//! A write returns only once it is committed, and happens wholly or not at all. That holds for a caller that is
//! dropped on the way too, though it never learns which.
//!
//! A write that depends on an Investigation's state reads that Investigation's row for update first. SQLite's one
//! writer makes that a plain read; on a server it is what puts the writes to one Investigation in order. A write that
//! spans several takes its turn on a `Topic` before it locks any.

mod adoption;
mod batch;
mod changes;
mod codec;
mod cursors;
mod database;
mod error;
mod events;
mod firings;
mod groups;
mod inbox;
mod installs;
mod intake;
mod keys;
mod links;
mod listing;
mod memories;
mod modes;
mod nodes;
mod notes;
mod opening;
mod ownership;
mod postgres;
pub mod redis;
mod retention;
mod schema;
mod sign_ins;
mod sqlite;
mod sweep;
mod tables;
mod tokens;
mod triage_runs;
mod workload;
mod writer;

use std::path::{Path, PathBuf};

pub use changes::{CHANGE_RETENTION, MAX_CHANGES};
pub use error::StoreError;
pub use events::{Commit, Position, Standing};
pub use firings::Followed;
pub use inbox::{Entry, EntryId, MAX_UNSETTLED};
pub use installs::{Install, InstallVersion, MAX_OPEN_STATES, OpenState};
pub use intake::{Admission, Admitted};
pub use listing::{Listed, MAX_PAGE, MAX_SEARCHED, Page, Selection};
pub use modes::MAX_SWITCHES;
pub use nodes::Member;
pub use ownership::Epoch;
pub use sea_orm::sqlx::postgres::PgConnectOptions;
use sea_orm::{DbBackend, EntityTrait};
pub use sign_ins::{MAX_SIGN_INS, SignedInWith};
pub use sweep::{Due, Need};
pub use tokens::Token;
pub use triage_runs::{Claim, MAX_PENDING_RUNS};
pub use workload::Lock;
pub use writer::Urgency;

use crate::{batch::Batches, database::Database, error::Result, intake::Intake, sqlite::Durability, tables::formats};

/// A handle on the store. It is cheap to clone, and works from any thread and any runtime.
#[derive(Debug, Clone)]
pub struct Store {
    database: Database,
    intake: Batches<Intake>,
    notes: Batches<notes::Reader>,
    modes: Batches<modes::Reader>,
}

impl Store {
    /// Opens `sqlite://PATH`, creating the file and its folder if they are missing, and migrates it.
    pub async fn open(url: &str) -> Result<Self> {
        Ok(Self::on(Database::open_file(sqlite::path_in(url)?, Durability::Synced).await?))
    }

    /// Opens a PostgreSQL database and migrates it. A server that cannot be reached is tried until it can, and until
    /// then every call gives [`StoreError::Unreachable`].
    pub async fn open_postgres(options: PgConnectOptions) -> Result<Self> {
        Ok(Self::on(Database::open_server(options).await?))
    }

    fn on(database: Database) -> Self {
        let intake = Batches::start(&database, Intake::new(database.clone()));
        let modes = Batches::start(&database, modes::Reader(database.clone()));
        Self { intake, modes, notes: Batches::start(&database, notes::Reader(database.clone())), database }
    }

    pub fn is_postgres(&self) -> bool {
        self.database.backend() == DbBackend::Postgres
    }

    pub fn queued_writes(&self) -> usize {
        self.database.queued_writes()
    }

    /// The file that [`Self::open`] would create, if there is no store at `url` yet.
    pub fn missing_at(url: &str) -> Result<Option<PathBuf>> {
        Ok(Some(sqlite::path_in(url)?).filter(|path| !path.exists()))
    }

    /// Opens a temporary store, which does not wait for the disk and so may not survive a power cut.
    pub async fn open_scratch(path: &Path) -> Result<Self> {
        Ok(Self::on(Database::open_file(path.to_owned(), Durability::Scratch).await?))
    }

    /// Checks that the store can be read, that a write could begin, and that no later build has opened it.
    pub async fn ping(&self) -> Result<()> {
        self.database.read_at_once(|db| async move { formats::Entity::find().one(&db).await }).await?;
        self.database.write(|db| Box::pin(schema::check_is_not_ahead(db))).await
    }

    /// Finishes the writes already queued and closes the database. Every clone then gives [`StoreError::Closed`].
    pub async fn close(&self) {
        self.database.close().await;
    }
}
