//! The clusters: their credentials are loaded here, and each gets an Adapter.

use std::sync::Arc;

use sentinel_actors::Adapters;
use sentinel_domain::{Name, catalogue::Catalogue, figure::listed};
use sentinel_providers::kubernetes::{Cluster, Connection, Credentials, Kubernetes};

use super::limits;
use crate::{config::ClusterEntry, fault::Fault};

/// The configured clusters, or else the `ambient` one.
pub async fn connect(
    entries: &[ClusterEntry],
    ambient: Option<Credentials>,
    catalogue: &Arc<Catalogue>,
    adapters: &Adapters,
) -> Result<Option<Arc<Kubernetes>>, Fault> {
    let limits = limits::cluster();
    let open = async |credentials| Connection::open(&credentials, limits.deadline).await.map_err(Fault::unusable);
    let gate = |name: &Name| adapters.start(format!("kubernetes/{name}"), &limits);
    let mut clusters = Vec::new();
    for entry in entries {
        clusters.push(Cluster {
            name: entry.name.clone(),
            connection: open(entry.credentials()?).await?,
            gate: gate(&entry.name),
            namespaces: entry.namespaces.iter().cloned().collect(),
            services: entry.services.iter().cloned().collect(),
        });
    }
    if let Some(credentials) = ambient.filter(|_| entries.is_empty()) {
        let connection = open(credentials).await?;
        let name = connection.context().clone();
        clusters.push(Cluster { gate: gate(&name), name, connection, namespaces: Vec::new(), services: Vec::new() });
    }
    check_homes(catalogue, &clusters)?;
    Ok((!clusters.is_empty()).then(|| Arc::new(Kubernetes::new(clusters).with_catalogue(catalogue.clone()))))
}

fn check_homes(catalogue: &Catalogue, clusters: &[Cluster]) -> Result<(), Fault> {
    let names: Vec<_> = clusters.iter().map(|cluster| &cluster.name).collect();
    for entry in catalogue.entries() {
        let Some(home) = entry.cluster.as_ref().filter(|home| !names.contains(home)) else { continue };
        let known =
            if names.is_empty() { "none is configured".to_owned() } else { format!("known: {}", listed(&names)) };
        return Err(Fault::unusable(format!("service {} names the unknown cluster {home:?} ({known})", entry.name)));
    }
    Ok(())
}
