//! A Deployment and its history, on fresh reads. A rollback is decided on these, so they are whole or they fail.

use std::sync::Arc;

use futures_util::future::try_join_all;
use http::StatusCode;
use sentinel_domain::{
    Failure, FailureKind, Name, ServiceName,
    observation::{KubeObject, Rollout},
    remediation::Workload,
};

use super::{
    Cluster,
    labels::SERVICE_LABELS,
    list::{List, object},
    path::{DEPLOYMENT, REPLICA_SET},
};
use crate::source::{Answer, Freshness::Fresh};

const MAX_LABEL_CHARS: usize = 63;

/// Goes by name, and only then by each label in turn. A cluster that does not answer may hold a second match.
pub async fn of_service(
    clusters: &[&Cluster],
    service: &ServiceName,
    namespace: Option<&Name>,
) -> Answer<Option<Rollout>> {
    // Nothing has such a name or label, and a selector would read it as syntax.
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    let is_name = service.starts_with(is_plain)
        && service.ends_with(is_plain)
        && service.chars().all(|c| is_plain(c) || "-_.".contains(c));
    if !is_name {
        return Ok(None);
    }
    let scopes = try_join_all(clusters.iter().map(|cluster| cluster.scope(namespace, Fresh))).await?;
    let labels = SERVICE_LABELS.into_iter().filter(|_| service.len() <= MAX_LABEL_CHARS);
    let selectors = labels.map(|label| ("labelSelector", format!("{label}={service}")));
    let selectors: Vec<_> =
        [("fieldSelector", format!("metadata.name={service}"))].into_iter().chain(selectors).collect();
    for (parameter, selector) in &selectors {
        let mut searches = Vec::new();
        for (&cluster, scope) in clusters.iter().zip(&scopes) {
            for namespace in &scope.namespaces {
                let selector = Some((*parameter, selector.as_str()));
                let list = List { kind: DEPLOYMENT, namespace: namespace.as_deref(), selector, freshness: Fresh };
                searches.push(async move { list.read_whole(cluster).await.map(|found| (cluster, found)) });
            }
        }
        let mut found = Vec::new();
        for (cluster, deployments) in try_join_all(searches).await? {
            found.extend(deployments.into_iter().map(|deployment| (cluster, deployment)));
        }
        match found.as_slice() {
            [] => {}
            [(cluster, deployment)] => return history(cluster, deployment.clone()).await.map(Some),
            [first, second, ..] => return Err(ambiguous(service, [first, second])),
        }
    }
    Ok(None)
}

fn ambiguous(service: &ServiceName, found: [&(&Cluster, Arc<KubeObject>); 2]) -> Failure {
    let [(one, first), (other, second)] = found;
    let advice = if one.name != other.name {
        "list it under `services` of one [[clusters]] entry"
    } else if first.namespace() != second.namespace() {
        "give the alert a namespace, or narrow the cluster's `namespaces`"
    } else {
        "name the Deployment in the alert"
    };
    let [first, second] = found.map(|(cluster, deployment)| {
        format!("{}/{} in {}", deployment.namespace().unwrap_or_default(), deployment.name(), cluster.name)
    });
    let message = format!("several Deployments match {service}, among them {first} and {second}; {advice}");
    Failure::new(FailureKind::Permanent, message)
}

pub async fn of_workload(cluster: &Cluster, workload: &Workload) -> Answer<Option<Rollout>> {
    match deployment(cluster, workload).await? {
        Some(deployment) => history(cluster, deployment).await.map(Some),
        None => Ok(None),
    }
}

/// Only the API server's own 404 means that it is gone. A proxy's says nothing about it.
pub async fn deployment(cluster: &Cluster, workload: &Workload) -> Answer<Option<Arc<KubeObject>>> {
    let path = DEPLOYMENT.object(&workload.namespace, &workload.name)?;
    let read = cluster.get(path, Fresh, |response| {
        if response.status == StatusCode::NOT_FOUND && response.explanation().is_some() {
            return Ok(None);
        }
        object(DEPLOYMENT, response.json()?).map(Some)
    });
    read.await
}

async fn history(cluster: &Cluster, deployment: Arc<KubeObject>) -> Answer<Rollout> {
    // The labels only shorten the list. Ownership decides.
    let labels = deployment.at("/spec/selector/matchLabels").as_object().into_iter().flatten();
    let labels: Vec<_> = labels.filter_map(|(label, value)| Some(format!("{label}={}", value.as_str()?))).collect();
    let labels = labels.join(",");
    let selector = (!labels.is_empty()).then_some(("labelSelector", labels.as_str()));
    let list = List { kind: REPLICA_SET, namespace: deployment.namespace(), selector, freshness: Fresh };
    let mut replica_sets = list.read_whole(cluster).await?;
    replica_sets.retain(|replica_set| replica_set.is_owned_by(&deployment));
    Ok(Rollout { cluster: cluster.name.clone(), deployment, replica_sets })
}
