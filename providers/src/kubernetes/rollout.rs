//! A Deployment and its history, which a rollback is decided on. So they are whole or they fail.

use std::sync::Arc;

use futures_util::future::try_join_all;
use http::StatusCode;
use sentinel_domain::{
    Failure, Name, ServiceName,
    observation::{KubeObject, Rollout},
    remediation::Workload,
};

use super::{
    Cluster,
    directory::{Directory, Search},
    list::{List, object},
    path::{DEPLOYMENT, REPLICA_SET},
};
use crate::{
    failures::permanent,
    source::{
        Answer,
        Freshness::{self, Fresh},
    },
};

const MAX_LABEL_CHARS: usize = 63;

/// Makes each search in turn. A cluster that does not answer may hold a second match.
pub async fn of_service(
    clusters: &[&Cluster],
    directory: &Directory,
    service: &ServiceName,
    namespace: Option<&Name>,
    freshness: Freshness,
) -> Answer<Option<Rollout>> {
    let selectors: Vec<_> = directory.searches(service).into_iter().filter_map(selector).collect();
    if selectors.is_empty() {
        return Ok(None);
    }
    let scopes = try_join_all(clusters.iter().map(|cluster| cluster.scope(namespace, freshness))).await?;
    for (parameter, selector) in &selectors {
        let mut searches = Vec::new();
        for (&cluster, scope) in clusters.iter().zip(&scopes) {
            for namespace in &scope.namespaces {
                let selector = Some((*parameter, selector.as_str()));
                let list = List { kind: DEPLOYMENT, namespace: namespace.as_deref(), selector, freshness };
                searches.push(async move { list.read_whole(cluster).await.map(|found| (cluster, found)) });
            }
        }
        let mut found = Vec::new();
        for (cluster, deployments) in try_join_all(searches).await? {
            let admitted = deployments.into_iter().filter(|it| directory.admits(service, &cluster.name, it));
            found.extend(admitted.map(|deployment| (cluster, deployment)));
        }
        match found.as_slice() {
            [] => {}
            [(cluster, deployment)] => return history(cluster, deployment.clone(), freshness).await.map(Some),
            [first, second, ..] => return Err(ambiguous(service, [first, second])),
        }
    }
    Ok(None)
}

/// `None` if nothing can have such a name or label, which a selector would read as syntax.
fn selector(search: Search<'_>) -> Option<(&'static str, String)> {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    let is_name = |it: &str| {
        it.starts_with(is_plain) && it.ends_with(is_plain) && it.chars().all(|c| is_plain(c) || "-_.".contains(c))
    };
    match search {
        Search::Named(name) => is_name(name).then(|| ("fieldSelector", format!("metadata.name={name}"))),
        Search::Labelled(label, value) => {
            (is_name(value) && value.len() <= MAX_LABEL_CHARS).then(|| ("labelSelector", format!("{label}={value}")))
        }
    }
}

fn ambiguous(service: &ServiceName, found: [&(&Cluster, Arc<KubeObject>); 2]) -> Failure {
    let [(one, first), (other, second)] = found;
    let (or_else, key) = if one.name != other.name {
        ("list it under `services` of one [[clusters]] entry, or ", "cluster")
    } else if first.namespace() != second.namespace() {
        ("narrow the cluster's `namespaces`, or ", "namespace")
    } else {
        ("", "deployment")
    };
    let advice = format!("{or_else}set `{key}` in the [[services]] entry named {service}");
    let [first, second] = found.map(|(cluster, deployment)| {
        format!("{}/{} in {}", deployment.namespace().unwrap_or_default(), deployment.name(), cluster.name)
    });
    let message = format!("several Deployments match {service}, among them {first} and {second}; {advice}");
    permanent(message)
}

/// Every patch follows this read. A Deployment's own labels can change without moving anything that a patch tests.
pub async fn of_workload(cluster: &Cluster, directory: &Directory, workload: &Workload) -> Answer<Option<Rollout>> {
    let Some(deployment) = deployment(cluster, workload).await? else { return Ok(None) };
    if let Some(other) = directory.other_environment(&deployment) {
        let message = format!("Deployment {workload} is labelled as environment {other}, which is not ours");
        return Err(permanent(message));
    }
    history(cluster, deployment, Fresh).await.map(Some)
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

async fn history(cluster: &Cluster, deployment: Arc<KubeObject>, freshness: Freshness) -> Answer<Rollout> {
    // The labels only shorten the list. Ownership decides.
    let labels = deployment.at("/spec/selector/matchLabels").as_object().into_iter().flatten();
    let labels: Vec<_> = labels.filter_map(|(label, value)| Some(format!("{label}={}", value.as_str()?))).collect();
    let labels = labels.join(",");
    let selector = (!labels.is_empty()).then_some(("labelSelector", labels.as_str()));
    let list = List { kind: REPLICA_SET, namespace: deployment.namespace(), selector, freshness };
    let mut replica_sets = list.read_whole(cluster).await?;
    replica_sets.retain(|replica_set| replica_set.is_owned_by(&deployment));
    Ok(Rollout { cluster: cluster.name.clone(), deployment, replica_sets })
}
