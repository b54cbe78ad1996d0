//! Joins providers, Adapters and the store into a running tree.

use std::sync::Arc;

use async_trait::async_trait;
use sentinel_actors::{AdapterLimits, Adapters, Limits, Runtime};
use sentinel_domain::{Failure, FailureKind};
use sentinel_engine::Policy;
use sentinel_providers::{
    bundle::Bundle,
    replay::{self, Journal},
    source::Sources,
};
use sentinel_store::{Store, StoreError};

/// With a bundle, its replay stands in for every provider.
pub fn start(store: Store, bundle: Option<Arc<Bundle>>, policy: Policy, limits: Limits) -> Runtime {
    let adapters = Adapters::default();
    let sources = bundle.map_or_else(Sources::default, |bundle| {
        let gates = |source| adapters.start(format!("replay/{source}"), &AdapterLimits::replay());
        replay::sources(bundle, Arc::new(StoredJournal(store.clone())), &gates)
    });
    Runtime::start(store, sources, adapters, policy, limits)
}

/// Keeps what the replayed cluster has been told in the store, where it survives a restart.
struct StoredJournal(Store);

#[async_trait]
impl Journal for StoredJournal {
    async fn read(&self, key: &str) -> Result<Option<String>, Failure> {
        self.0.read_note(key).await.map_err(unavailable)
    }

    async fn write_once(&self, key: &str, value: &str) -> Result<bool, Failure> {
        self.0.write_note_once(key, value).await.map_err(unavailable)
    }
}

fn unavailable(error: StoreError) -> Failure {
    Failure::new(FailureKind::Retryable, error.to_string())
}
