//! Several kinds at once, with a gap for each that is hidden or fails.

use futures_util::future::join_all;
use sentinel_domain::{
    FailureKind, Name,
    evidence::{GapReason, Shortfall},
    observation::{KubeObject, Reading},
};

use super::{
    Cluster, Directory, join,
    list::List,
    path::{KINDS, Kind, OPTIONAL_KINDS},
};
use crate::source::{Answer, Freshness};

pub async fn read(cluster: &Cluster, directory: &Directory, namespace: Option<&Name>) -> Answer<Reading<KubeObject>> {
    let objects = of_kinds(cluster, &[&KINDS[..], &OPTIONAL_KINDS].concat(), namespace).await?;
    let census = directory.of(&cluster.name, &objects);
    let items = objects.items.iter().map(|object| census.marked(object)).collect();
    Ok(Reading { items, ..objects })
}

/// A gap begins with its kinds. By that the workload rules tell a hidden object from an absent one.
///
/// An optional kind never weakens what the others show: those that are forbidden make one gap between them, which is
/// no failure, and one whose list is too long does not mark the whole reading as cut.
pub async fn of_kinds(cluster: &Cluster, kinds: &[Kind], namespace: Option<&Name>) -> Answer<Reading<KubeObject>> {
    let scope = cluster.scope(namespace, Freshness::Shared).await?;
    let mut lists = Vec::new();
    for &kind in kinds {
        let namespaces = if kind.is_namespaced { scope.namespaces.as_slice() } else { &[None] };
        for namespace in namespaces {
            let list = List { kind, namespace: namespace.as_deref(), selector: None, freshness: Freshness::Shared };
            let within = namespace.as_ref().map(|namespace| format!("namespace {namespace} of ")).unwrap_or_default();
            let what = format!("{} objects in {within}cluster {} could not be listed", kind.name, cluster.name);
            lists.push(async move { (kind, what, list.read(cluster).await) });
        }
    }
    let (mut parts, mut forbidden) = (Vec::new(), Vec::new());
    let lists = join_all(lists).await;
    let is_answered = lists.iter().any(|(kind, _, list)| !OPTIONAL_KINDS.contains(kind) && list.is_ok());
    for (kind, what, mut list) in lists {
        if OPTIONAL_KINDS.contains(&kind) {
            match &mut list {
                // A server that is no API server finds none of them, which is not an answer.
                _ if !is_answered && kinds.iter().any(|it| !OPTIONAL_KINDS.contains(it)) => continue,
                Err(failure) if failure.kind == FailureKind::Authorization => {
                    forbidden.push(kind.name);
                    continue;
                }
                Ok(list) if list.truncated => {
                    list.truncated = false;
                    list.gaps.push(Shortfall::new(GapReason::Truncated, format!("{what} to the end")));
                }
                _ => {}
            }
        }
        parts.push((what, list));
    }
    let mut objects = join(parts)?;
    forbidden.dedup();
    if !forbidden.is_empty() {
        let (kinds, name) = (forbidden.join(", "), &cluster.name);
        let detail = format!("{kinds} objects of cluster {name} are not read: grant the Role in deploy/rbac.yaml");
        objects.gaps.push(Shortfall::new(GapReason::NotOffered, detail));
    }
    objects.gaps.extend(scope.gap);
    Ok(objects)
}
