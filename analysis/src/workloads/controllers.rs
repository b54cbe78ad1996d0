//! Workloads whose pods the API server refuses to create, and the quotas behind that.

use sentinel_domain::{Name, conclusion::CauseKind, finding::Proof, observation::KubeObject};

use super::{
    Fault,
    cluster::{Cluster, condition, entries, namespace, quantity, text, time},
    namespace_of,
};

pub fn faults<'a>(cluster: &Cluster<'a>) -> Vec<(&'a KubeObject, Fault)> {
    let replicas = |object: &KubeObject, field| object.at(field).as_u64();
    let controllers = cluster.all("ReplicaSet").chain(cluster.all("StatefulSet"));
    controllers
        .filter(|it| replicas(it, "/status/replicas").unwrap_or(0) < replicas(it, "/spec/replicas").unwrap_or(1))
        .filter_map(|controller| Some((controller, refusal(cluster, controller)?)))
        .collect()
}

fn refusal<'a>(cluster: &Cluster<'a>, controller: &'a KubeObject) -> Option<Fault> {
    let failure = condition(controller, "ReplicaFailure");
    let account = text(controller.at("/spec/template/spec/serviceAccountName"));
    let has_account = cluster.get("ServiceAccount", namespace(controller), account).is_some();
    let is_about_account = |message: &str| message.contains("error looking up service account");

    let stated = failure.and_then(|failure| failure["message"].as_str());
    // An event may be older than the account. The condition is present state, and needs no such check.
    let events = cluster.messages(controller, &["FailedCreate"]).into_iter();
    let events = events.filter(|message| cluster.has_every("ServiceAccount") || !is_about_account(message));
    let mut messages = stated.into_iter().chain(events);
    let message = messages.find(|message| !(has_account && is_about_account(message)))?;
    let why = message.split_once("forbidden: ").map_or(message, |(_, why)| why);
    let detail = format!("pods of {} cannot be created: {why}", cluster.service_of(controller));
    let fault = if why.contains("exceeded quota") {
        let resource = why.split_once("requested: ").and_then(|(_, requested)| requested.split('=').next());
        Fault::shown(quota_kind(resource.unwrap_or_default()), detail).of(namespace_of(controller))
    } else if is_about_account(why) {
        Fault::shown(CauseKind::MissingServiceAccount, detail)
    } else {
        Fault::new(Proof::Indicated, CauseKind::Unexplained, detail)
    };
    Some(fault.since(failure.and_then(|failure| time(&failure["lastTransitionTime"]))))
}

fn quota_kind(resource: &str) -> CauseKind {
    match resource.rsplit(['.', '/']).next().unwrap_or_default() {
        "cpu" => CauseKind::NamespaceCpuQuotaExceeded,
        "memory" => CauseKind::NamespaceMemoryQuotaExceeded,
        "pods" => CauseKind::NamespacePodQuotaExceeded,
        "services" | "loadbalancers" | "nodeports" => CauseKind::NamespaceServiceQuotaExceeded,
        "storage" | "persistentvolumeclaims" => CauseKind::NamespaceStorageQuotaExceeded,
        _ => CauseKind::NamespaceQuotaExceeded,
    }
}

/// A hint for each resource that a quota has no more of.
pub fn used_up(quota: &KubeObject) -> impl Iterator<Item = Fault> {
    entries(quota.at("/status/hard")).filter_map(|(resource, hard)| {
        let detail = format!("quota {} allows no more than the {} {resource} in use", quota.name(), text(hard));
        (quantity(&quota.at("/status/used")[resource])? >= quantity(hard).filter(|hard| *hard > 0.0)?)
            .then(|| Fault::new(Proof::Hinted, quota_kind(resource), detail).of(namespace_of(quota)))
    })
}

pub fn full_quotas(cluster: &Cluster<'_>, only: Option<&Name>) -> impl Iterator<Item = Fault> {
    cluster.all("ResourceQuota").filter(move |it| only.is_none_or(|only| **only == *namespace(it))).flat_map(used_up)
}
