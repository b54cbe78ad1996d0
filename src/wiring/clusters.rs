//! The clusters: their credentials are loaded here, and each gets an Adapter.

use std::{collections::BTreeSet, sync::Arc};

use sentinel_actors::Adapters;
use sentinel_domain::{Name, catalogue::Catalogue, figure::listed};
use sentinel_providers::kubernetes::{Cluster, Connection, Credentials, Kubernetes};

use super::limits;
use crate::{
    config::{self, ClusterEntry},
    fault::Fault,
};

/// Which clusters and namespaces are read.
pub struct Scope {
    /// What the environment offers to a cluster that has no kubeconfig of its own.
    pub ambient: Option<Credentials>,
    /// The only configured cluster to read, or else the context of the ambient kubeconfig.
    pub context: Option<String>,
    pub namespace: Option<Name>,
}

impl Scope {
    pub fn whole() -> Result<Self, Fault> {
        Ok(Self { ambient: config::ambient_credentials()?, context: None, namespace: None })
    }

    /// Those whose telemetry counts. None stands for all.
    pub(super) fn namespaces(&self, entries: &[ClusterEntry]) -> Vec<Name> {
        let chosen = || entries.iter().filter(|entry| self.is_chosen(entry));
        match &self.namespace {
            Some(namespace) => vec![namespace.clone()],
            None if chosen().any(|entry| entry.namespaces.is_empty()) => Vec::new(),
            None => Vec::from_iter(chosen().flat_map(|entry| entry.namespaces.clone()).collect::<BTreeSet<_>>()),
        }
    }

    fn is_chosen(&self, entry: &ClusterEntry) -> bool {
        self.context.as_ref().is_none_or(|context| entry.answers_to(context))
    }

    /// It only ever narrows what the configuration allows.
    fn select<'a>(&self, entries: &'a [ClusterEntry]) -> Result<Vec<&'a ClusterEntry>, Fault> {
        let mut chosen: Vec<_> = entries.iter().filter(|entry| self.is_chosen(entry)).collect();
        if let Some(context) = self.context.as_ref().filter(|_| chosen.is_empty() && !entries.is_empty()) {
            let known = listed(entries.iter().map(|entry| &entry.name));
            return Err(Fault::unusable(format!("the configuration has no cluster {context:?}; it has {known}")));
        }
        let Some(namespace) = self.namespace.as_ref().filter(|_| !entries.is_empty()) else { return Ok(chosen) };
        let allowed = listed(chosen.iter().flat_map(|entry| &entry.namespaces).collect::<BTreeSet<_>>());
        chosen.retain(|entry| entry.namespaces.is_empty() || entry.namespaces.contains(namespace));
        if chosen.is_empty() {
            return Err(Fault::unusable(format!(
                "the configuration's `namespaces` leave out {namespace}; they are {allowed}"
            )));
        }
        Ok(chosen)
    }

    fn ambient(&self) -> Result<Option<Credentials>, Fault> {
        match (self.ambient.clone(), self.context.clone()) {
            (Some(Credentials::Kubeconfig { files, .. }), context) => {
                Ok(Some(Credentials::Kubeconfig { files, context }))
            }
            (_, Some(_)) => Err(Fault::unusable("--context needs a kubeconfig, in ~/.kube/config or KUBECONFIG")),
            (other, None) => Ok(other),
        }
    }
}

/// The configured clusters, or else the ambient one.
pub async fn connect(
    entries: &[ClusterEntry],
    scope: &Scope,
    catalogue: &Arc<Catalogue>,
    adapters: &Adapters,
) -> Result<Option<Arc<Kubernetes>>, Fault> {
    let limits = limits::cluster();
    let open = async |credentials| Connection::open(&credentials, limits.deadline).await.map_err(Fault::unusable);
    let gate = |name: &Name| adapters.start(format!("kubernetes/{name}"), &limits);
    let mut clusters = Vec::new();
    let only = scope.namespace.clone().map(|namespace| vec![namespace]);
    for entry in scope.select(entries)? {
        clusters.push(Cluster {
            name: entry.name.clone(),
            connection: open(entry.credentials(scope.ambient.as_ref())?).await?,
            gate: gate(&entry.name),
            namespaces: only.clone().unwrap_or_else(|| entry.namespaces.iter().cloned().collect()),
            services: entry.services.iter().cloned().collect(),
        });
    }
    if entries.is_empty()
        && let Some(credentials) = scope.ambient()?
    {
        let connection = open(credentials).await?;
        let name = connection.context().clone();
        clusters.push(Cluster {
            gate: gate(&name),
            name,
            connection,
            namespaces: only.unwrap_or_default(),
            services: Vec::new(),
        });
    }
    let names = entries.iter().map(|entry| &entry.name).chain(clusters.iter().map(|cluster| &cluster.name));
    check_homes(catalogue, &names.collect())?;
    Ok((!clusters.is_empty()).then(|| Arc::new(Kubernetes::new(clusters).with_catalogue(catalogue.clone()))))
}

fn check_homes(catalogue: &Catalogue, names: &BTreeSet<&Name>) -> Result<(), Fault> {
    for entry in catalogue.entries() {
        let Some(home) = entry.cluster.as_ref().filter(|home| !names.contains(home)) else { continue };
        let known =
            if names.is_empty() { "none is configured".to_owned() } else { format!("known: {}", listed(names)) };
        return Err(Fault::unusable(format!("service {} names the unknown cluster {home:?} ({known})", entry.name)));
    }
    Ok(())
}
