//! The `[[clusters]]` entries, and the cluster that the environment names.

use std::{collections::BTreeSet, env, path::PathBuf};

use sentinel_domain::{Name, ServiceName};
use sentinel_providers::kubernetes::Credentials;
use serde::Deserialize;

use super::variable;
use crate::fault::Fault;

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
        (ambient, _) => ambient,
    })
}

pub(super) fn check(clusters: &[ClusterEntry]) -> Result<(), String> {
    let mut names = BTreeSet::new();
    for ClusterEntry { name, namespaces, .. } in clusters {
        if name.is_empty() {
            return Err("a cluster's name is empty".to_owned());
        }
        if !names.insert(name) {
            return Err(format!("two clusters are named {name}"));
        }
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        if let Some(wrong) = namespaces.iter().find(|it| it.is_empty() || !it.chars().all(is_allowed)) {
            return Err(format!("cluster {name} lists {wrong:?}, which is not the name of a namespace"));
        }
    }
    Ok(())
}
