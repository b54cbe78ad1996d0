//! The store, as the place where posted changes are kept.

use std::sync::Arc;

use async_trait::async_trait;
use sentinel_domain::{
    finding::ChangeMade,
    observation::{Change, Reading},
};
use sentinel_providers::{
    posted::{Postbox, WithPosted},
    source::{Answer, Question, Sources},
};
use sentinel_store::Store;

/// The newest are read.
const MOST_CHANGES: usize = 2000;

/// Adds the posted changes to whatever other record of changes there is.
pub fn with_posted_changes(sources: Sources, store: &Store) -> Sources {
    let changes = WithPosted::new(sources.changes.clone(), Arc::new(StoredChanges(store.clone())));
    Sources { changes: Some(Arc::new(changes)), ..sources }
}

struct StoredChanges(Store);

#[async_trait]
impl Postbox for StoredChanges {
    async fn posted(&self, Question { service, window }: &Question) -> Answer<Reading<Change>> {
        let newest = self.0.latest_change(window.end).await?;
        let rows = self.0.changes(service.as_ref(), *window, MOST_CHANGES as u64).await?;
        Ok(Reading { newest, truncated: rows.len() == MOST_CHANGES, ..rows.into_iter().map(observed).collect() })
    }
}

fn observed(row: ChangeMade) -> Change {
    let ChangeMade { service, kind, time, version, previous_version, instances, setting } = row;
    let (by_sentinel, namesakes_in) = (false, Vec::new());
    Change { time, service, kind, version, previous_version, instances, by_sentinel, namesakes_in, setting }
}
