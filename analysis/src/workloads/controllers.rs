//! Quotas that keep controllers from creating what they should.

use sentinel_domain::{Name, conclusion::CauseKind, finding::Proof, observation::KubeObject};

use super::{
    Fault,
    cluster::Cluster,
    fields::{entries, namespace, quantity, text},
    namespace_of,
};

pub fn quota_kind(resource: &str) -> CauseKind {
    match resource.rsplit(['.', '/']).next().unwrap_or_default() {
        "cpu" => CauseKind::NamespaceCpuQuotaExceeded,
        "memory" => CauseKind::NamespaceMemoryQuotaExceeded,
        "pods" => CauseKind::NamespacePodQuotaExceeded,
        "services" | "loadbalancers" | "nodeports" => CauseKind::NamespaceServiceQuotaExceeded,
        "storage" | "ephemeral-storage" | "persistentvolumeclaims" => CauseKind::NamespaceStorageQuotaExceeded,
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
