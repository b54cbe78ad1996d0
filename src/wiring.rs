//! Joins providers, Adapters and the store into a running tree.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use async_trait::async_trait;
use sentinel_actors::{AdapterLimits, Adapters, Limits, Runtime};
use sentinel_domain::{Failure, FailureKind, Name, ServiceName};
use sentinel_engine::Policy;
use sentinel_providers::{
    bundle::Bundle,
    kubernetes::{Cluster, Connection, Kubernetes},
    replay::{self, Journal},
    source::Sources,
};
use sentinel_store::{Store, StoreError};

use crate::{
    config::{self, ClusterEntry},
    fault::Fault,
};

/// A cluster whose credentials have been loaded.
pub struct KnownCluster {
    name: Name,
    connection: Connection,
    namespaces: Vec<Name>,
    services: Vec<ServiceName>,
}

/// The configured clusters. Without any, the one that the environment names, unless a scenario brings its own.
pub async fn clusters(entries: &[ClusterEntry], has_scenario: bool) -> Result<Vec<KnownCluster>, Fault> {
    let open =
        async |credentials| Connection::open(&credentials, cluster_limits().deadline).await.map_err(Fault::unusable);
    let mut clusters = Vec::new();
    for entry in entries {
        clusters.push(KnownCluster {
            name: entry.name.clone(),
            connection: open(entry.credentials()?).await?,
            namespaces: entry.namespaces.iter().cloned().collect(),
            services: entry.services.iter().cloned().collect(),
        });
    }
    if entries.is_empty()
        && !has_scenario
        && let Some(credentials) = config::ambient_credentials()?
    {
        let connection = open(credentials).await?;
        let name = connection.context().clone();
        clusters.push(KnownCluster { name, connection, namespaces: Vec::new(), services: Vec::new() });
    }
    Ok(clusters)
}

/// With a bundle, its replay stands in for every provider but the clusters.
pub fn start(
    store: Store,
    bundle: Option<Arc<Bundle>>,
    clusters: Vec<KnownCluster>,
    policy: Policy,
    limits: Limits,
) -> Runtime {
    let adapters = Adapters::default();
    let gates = |source| adapters.start(format!("replay/{source}"), &AdapterLimits::replay());
    let journal = Arc::new(StoredJournal(store.clone()));
    let sources = match (bundle, kubernetes(clusters, &adapters)) {
        (Some(bundle), Some(kubernetes)) => replay::sources_beside(kubernetes, bundle, journal, &gates),
        (Some(bundle), None) => replay::sources(bundle, journal, &gates),
        (None, Some(kubernetes)) => Sources {
            logs: Some(kubernetes.clone()),
            changes: Some(kubernetes.clone()),
            cluster: Some(kubernetes),
            ..Sources::default()
        },
        (None, None) => Sources::default(),
    };
    Runtime::start(store, sources, adapters, policy, limits)
}

fn kubernetes(clusters: Vec<KnownCluster>, adapters: &Adapters) -> Option<Arc<Kubernetes>> {
    let clusters = clusters.into_iter().map(|KnownCluster { name, connection, namespaces, services }| {
        let gate = adapters.start(format!("kubernetes/{name}"), &cluster_limits());
        Cluster { name, connection, gate, namespaces, services }
    });
    let clusters: Vec<_> = clusters.collect();
    (!clusters.is_empty()).then(|| Arc::new(Kubernetes::new(clusters)))
}

/// One look at a namespace takes fifteen requests, and an API server that restarts is back within seconds.
fn cluster_limits() -> AdapterLimits {
    let rate = const { NonZeroU32::new(200).unwrap() };
    AdapterLimits { rate, cool_down: Duration::from_secs(5), ..AdapterLimits::default() }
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
