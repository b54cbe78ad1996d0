//! The store, as a replay's journal.

use async_trait::async_trait;
use sentinel_domain::Failure;
use sentinel_providers::journal::Journal;
use sentinel_store::Store;

/// Keeps what the replayed cluster has been told in the store, where it survives a restart.
pub struct StoredJournal(pub Store);

#[async_trait]
impl Journal for StoredJournal {
    async fn read(&self, key: &str) -> Result<Option<String>, Failure> {
        self.0.read_note(key).await.map_err(Failure::from)
    }

    async fn write_once(&self, key: &str, value: &str) -> Result<bool, Failure> {
        self.0.write_note_once(key, value).await.map_err(Failure::from)
    }
}
