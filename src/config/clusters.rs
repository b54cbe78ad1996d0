//! The `[[clusters]]` entries, and the cluster that the environment names.

use std::{collections::BTreeSet, env, path::PathBuf};

use sentinel_domain::{Name, ServiceName, catalogue::Entry, figure::listed};
use sentinel_providers::kubernetes::Credentials;
use serde::Deserialize;

use super::{mistake::Mistake, variable};
use crate::{fault::Fault, spelling::did_you_mean};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClusterEntry {
    pub name: Name,
    pub(super) kubeconfig: Option<PathBuf>,
    context: Option<String>,
    #[serde(default)]
    pub namespaces: BTreeSet<Name>,
    #[serde(default)]
    pub services: BTreeSet<ServiceName>,
}

impl ClusterEntry {
    pub fn answers_to(&self, context: &str) -> bool {
        self.name.as_str() == context || self.context.as_deref() == Some(context)
    }

    pub fn credentials(&self, ambient: Option<&Credentials>) -> Result<Credentials, Fault> {
        let context = self.context.clone();
        if let Some(file) = &self.kubeconfig {
            return Ok(Credentials::Kubeconfig { files: vec![file.clone()], context });
        }
        match ambient.cloned() {
            Some(Credentials::Kubeconfig { files, .. }) => Ok(Credentials::Kubeconfig { files, context }),
            Some(Credentials::InCluster) if context.is_none() => Ok(Credentials::InCluster),
            _ => Err(Fault::unusable(format!("cluster {} needs a `kubeconfig`, or KUBECONFIG set", self.name))),
        }
    }
}

/// The cluster that the environment names. `~/.kube/config` is never taken unasked: it may point anywhere.
pub fn ambient_credentials() -> Result<Option<Credentials>, Fault> {
    let list = variable("KUBECONFIG")?.unwrap_or_default();
    let files: Vec<_> = env::split_paths(&list).filter(|file| !file.as_os_str().is_empty()).collect();
    if files.is_empty() {
        return Ok(variable("KUBERNETES_SERVICE_HOST")?.map(|_| Credentials::InCluster));
    }
    Ok(Some(Credentials::Kubeconfig { files, context: None }))
}

/// The cluster that `kubectl` would reach. Only for a command that a person types, and that writes nothing.
pub fn personal_credentials() -> Result<Option<Credentials>, Fault> {
    let ambient = ambient_credentials()?;
    let usual = env::home_dir().map(|home| home.join(".kube").join("config")).filter(|file| file.exists());
    Ok(match (ambient, usual) {
        (None | Some(Credentials::InCluster), Some(file)) => {
            Some(Credentials::Kubeconfig { files: vec![file], context: None })
        }
        // A list may name files that are not there yet.
        (Some(Credentials::Kubeconfig { mut files, context }), _) if files.iter().any(|file| file.exists()) => {
            files.retain(|file| file.exists());
            Some(Credentials::Kubeconfig { files, context })
        }
        (ambient, _) => ambient,
    })
}

pub(super) fn check(text: &str, clusters: &[ClusterEntry], services: &[Entry]) -> Result<(), Mistake> {
    let mut names = BTreeSet::new();
    for (index, ClusterEntry { name, namespaces, .. }) in clusters.iter().enumerate() {
        let wrong = |key: &str, why: String| Err(Mistake::at(text, &format!("clusters.{index}.{key}"), why));
        if name.is_empty() {
            return wrong("name", "a cluster's name is empty".to_owned());
        }
        if !names.insert(name) {
            return wrong("name", format!("two clusters are named {name}"));
        }
        if let Some(it) = namespaces.iter().find(|it| !is_namespace(it)) {
            return wrong("namespaces", format!("cluster {name} lists {it:?}, which is not the name of a namespace"));
        }
    }
    // With no entry, the cluster is named after a context, which only the kubeconfig knows.
    for (index, Entry { name, cluster, .. }) in services.iter().enumerate().filter(|_| !names.is_empty()) {
        let Some(home) = cluster.as_ref().filter(|home| !names.contains(home)) else { continue };
        let hint = did_you_mean(home, names.iter().map(|it| it.as_str())).unwrap_or_default();
        let why = format!("service {name} names the unknown cluster {home:?} (known: {}){hint}", listed(&names));
        return Err(Mistake::at(text, &format!("services.{index}.cluster"), why));
    }
    Ok(())
}

pub fn is_namespace(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}
