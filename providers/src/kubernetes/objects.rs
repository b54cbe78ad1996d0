//! Several kinds at once, with a gap for each that is hidden or fails.

use futures_util::future::join_all;
use sentinel_domain::{
    Name,
    observation::{KubeObject, Reading},
};

use super::{
    Cluster, Directory, join,
    list::List,
    path::{KINDS, Kind},
};
use crate::source::{Answer, Freshness};

pub async fn read(cluster: &Cluster, directory: &Directory, namespace: Option<&Name>) -> Answer<Reading<KubeObject>> {
    let objects = of_kinds(cluster, &KINDS, namespace).await?;
    let census = directory.of(&cluster.name, &objects);
    let items = objects.items.iter().map(|object| census.marked(object)).collect();
    Ok(Reading { items, ..objects })
}

/// A gap's first word is its kind. By that the workload rules tell a hidden object from an absent one.
pub async fn of_kinds(cluster: &Cluster, kinds: &[Kind], namespace: Option<&Name>) -> Answer<Reading<KubeObject>> {
    let scope = cluster.scope(namespace, Freshness::Shared).await?;
    let mut lists = Vec::new();
    for &kind in kinds {
        let namespaces = if kind.is_namespaced { scope.namespaces.as_slice() } else { &[None] };
        for namespace in namespaces {
            let list = List { kind, namespace: namespace.as_deref(), selector: None, freshness: Freshness::Shared };
            let within = namespace.as_ref().map(|namespace| format!("namespace {namespace} of ")).unwrap_or_default();
            let what = format!("{} objects in {within}cluster {} could not be listed", kind.name, cluster.name);
            lists.push(async move { (what, list.read(cluster).await) });
        }
    }
    let mut objects = join(join_all(lists).await)?;
    objects.gaps.extend(scope.gap);
    Ok(objects)
}
