//! Events, inbox, timers, locks and projections. The store keeps what it is given and holds no rule of the domain.
//!
//! A write returns only once it is committed, and happens wholly or not at all. That holds for a caller that is
//! dropped on the way too, though it never learns which.
//!
//! A write that depends on an Investigation's state reads that Investigation's row for update first. SQLite's one
//! writer makes that a plain read; on a server it is what puts the writes to one Investigation in order.

mod changes;
mod codec;
mod database;
mod error;
mod events;
mod firings;
mod inbox;
mod installs;
mod intake;
mod links;
mod listing;
mod modes;
mod notes;
mod ownership;
mod sqlite;
mod tables;
mod tokens;
mod workload;
mod writer;

use std::path::{Path, PathBuf};

pub use changes::{CHANGE_RETENTION, MAX_CHANGES};
pub use error::StoreError;
pub use events::{Commit, Standing};
pub use firings::Followed;
pub use inbox::{Entry, EntryId, MAX_UNSETTLED};
pub use installs::{Install, InstallVersion, MAX_OPEN_STATES, OpenState};
pub use intake::{Admission, Admitted};
pub use listing::{Listed, MAX_PAGE, Page};
pub use modes::MAX_SWITCHES;
pub use ownership::Epoch;
use sea_orm::EntityTrait;
pub use tokens::Token;
pub use workload::Lock;

use crate::{database::Database, error::Result, sqlite::Durability, tables::formats};

/// A handle on the store. It is cheap to clone, and works from any thread and any runtime.
#[derive(Debug, Clone)]
pub struct Store {
    database: Database,
}

impl Store {
    /// Opens `sqlite://PATH`, creating the file and its folder if they are missing, and migrates it.
    pub async fn open(url: &str) -> Result<Self> {
        Ok(Self { database: Database::open(sqlite::path_in(url)?, Durability::Synced).await? })
    }

    /// The file that [`Self::open`] would create, if there is no store at `url` yet.
    pub fn missing_at(url: &str) -> Result<Option<PathBuf>> {
        Ok(Some(sqlite::path_in(url)?).filter(|path| !path.exists()))
    }

    /// Opens a temporary store, which does not wait for the disk and so may not survive a power cut.
    pub async fn open_scratch(path: &Path) -> Result<Self> {
        Ok(Self { database: Database::open(path.to_owned(), Durability::Scratch).await? })
    }

    /// Checks that the store can be read, and that a write could begin.
    pub async fn ping(&self) -> Result<()> {
        self.database.one(formats::Entity::find()).await?;
        self.database.write(|_| Box::pin(async { Ok(()) })).await
    }

    /// Finishes the writes already queued and closes the file. Every clone then gives [`StoreError::Closed`].
    pub async fn close(&self) -> Result<()> {
        self.database.close().await;
        Ok(())
    }
}
