//! Claims that find no volume.

use sentinel_domain::{conclusion::CauseKind, finding::Proof, observation::KubeObject};

use super::{
    Fault,
    cluster::{Cluster, entries, has_labels, meets, namespace, quantity, text},
    namespace_of,
};

type Demand<'a> = &'a dyn Fn(&KubeObject) -> bool;

pub fn fault<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject) -> Option<Fault> {
    let mut claims =
        pod.list("/spec/volumes").iter().filter_map(|it| it["persistentVolumeClaim"]["claimName"].as_str());
    claims.find_map(|name| match cluster.get("PersistentVolumeClaim", namespace(pod), name) {
        Some(claim) if claim.text("/status/phase") == Some("Bound") => None,
        Some(claim) => unbound(cluster, claim),
        None if cluster.has_every("PersistentVolumeClaim") => missing(cluster, pod, name),
        None => None,
    })
}

/// A quota refuses a claim without leaving a trace, so a storage quota beside a missing claim is only a likely cause.
fn missing<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject, claim: &str) -> Option<Fault> {
    // An export may simply leave claims out.
    cluster.messages(pod, &["FailedScheduling"]).iter().find(|message| message.contains(claim))?;
    let limits_storage = |quota: &&KubeObject| {
        entries(quota.at("/status/hard"))
            .any(|(it, _)| it.ends_with("requests.storage") || it.ends_with("volumeclaims"))
    };
    Some(match cluster.within("ResourceQuota", namespace(pod)).find(limits_storage) {
        Some(quota) => {
            let detail = format!("claim {claim} does not exist, and quota {} limits storage", quota.name());
            Fault::new(Proof::Indicated, CauseKind::NamespaceStorageQuotaExceeded, detail).of(namespace_of(pod))
        }
        None => Fault::shown(CauseKind::VolumeUnavailable, format!("claim {claim} does not exist")),
    })
}

/// Narrows the volumes down as the binder does, and blames the demand that leaves none.
fn unbound<'a>(cluster: &Cluster<'a>, claim: &'a KubeObject) -> Option<Fault> {
    let class = text(claim.at("/spec/storageClassName"));
    let provisioner = cluster.get("StorageClass", "", class).and_then(|class| class.text("/provisioner"));
    let is_class_hidden = provisioner.is_none() && !class.is_empty() && !cluster.has_every("StorageClass");
    let may_be_provisioned = is_class_hidden || provisioner.is_some_and(|it| it != "kubernetes.io/no-provisioner");
    if may_be_provisioned || !cluster.has_every("PersistentVolume") {
        let why = *cluster.messages(claim, &["ProvisioningFailed"]).first()?;
        return Some(Fault::shown(CauseKind::VolumeUnavailable, format!("claim {}: {why}", claim.name())));
    }
    let size = claim.at("/spec/resources/requests/storage");
    let has_class = |volume: &KubeObject| text(volume.at("/spec/storageClassName")) == class;
    let is_selected = |volume: &KubeObject| {
        has_labels(volume, claim.at("/spec/selector/matchLabels"))
            && claim.list("/spec/selector/matchExpressions").iter().all(|it| meets(volume, it))
    };
    let has_modes = |volume: &KubeObject| {
        claim.list("/spec/accessModes").iter().all(|it| volume.list("/spec/accessModes").contains(it))
    };
    let is_large = |volume: &KubeObject| quantity(volume.at("/spec/capacity/storage")) >= quantity(size);
    let is_free = |volume: &KubeObject| {
        volume.text("/spec/claimRef/name").is_none_or(|it| it == claim.name())
            && volume.text("/status/phase") != Some("Released")
    };
    let demands: [(Demand<'_>, _, _); 5] = [
        (&has_class, CauseKind::PvcStorageClassMismatch, format!("no volume has its storage class \"{class}\"")),
        (&is_selected, CauseKind::PvcSelectorMismatch, "no volume matches its selector".to_owned()),
        (&has_modes, CauseKind::PvcAccessModeMismatch, "no volume has all its access modes".to_owned()),
        (&is_large, CauseKind::PvcCapacityMismatch, format!("no volume holds the {} that it asks for", text(size))),
        (&is_free, CauseKind::PvBindingOccupied, "every volume that suits it belongs to another claim".to_owned()),
    ];
    let named = claim.text("/spec/volumeName").filter(|name| !name.is_empty());
    let mut volumes: Vec<_> =
        cluster.all("PersistentVolume").filter(|it| named.is_none_or(|name| name == it.name())).collect();
    if volumes.is_empty() {
        let detail = format!("claim {} is not bound, and no volume is listed for it", claim.name());
        return Some(Fault::new(Proof::Indicated, CauseKind::VolumeUnavailable, detail));
    }
    demands.into_iter().find_map(|(is_met, kind, why)| {
        volumes.retain(|volume| is_met(volume));
        volumes.is_empty().then(|| Fault::shown(kind, format!("claim {} is not bound: {why}", claim.name())))
    })
}
