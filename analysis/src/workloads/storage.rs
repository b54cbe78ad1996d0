//! Claims that find no volume.

use sentinel_domain::{conclusion::CauseKind, figure::listed, finding::Proof, observation::KubeObject};

use super::{
    Fault,
    cluster::Cluster,
    fields::{entries, namespace, quantity, selects, text},
    namespace_of,
};

type Demand<'a> = &'a dyn Fn(&KubeObject) -> bool;

pub fn fault<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject, verdict: &str) -> Option<Fault> {
    claims(pod).find_map(|name| match cluster.get("PersistentVolumeClaim", namespace(pod), name) {
        Some(claim) if claim.text("/status/phase") == Some("Bound") => None,
        Some(claim) => unbound(cluster, claim, verdict),
        // An export may simply leave claims out, so the scheduler must miss it too.
        None if cluster.has_every("PersistentVolumeClaim") && verdict.contains(name) => missing(cluster, pod, name),
        None => None,
    })
}

fn claims(pod: &KubeObject) -> impl Iterator<Item = &str> {
    pod.list("/spec/volumes").iter().filter_map(|it| it["persistentVolumeClaim"]["claimName"].as_str())
}

pub fn bound_volumes<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject) -> impl Iterator<Item = &'a KubeObject> {
    let claims = claims(pod).filter_map(|name| cluster.get("PersistentVolumeClaim", namespace(pod), name));
    claims.filter_map(|claim| cluster.get("PersistentVolume", "", claim.text("/spec/volumeName")?))
}

/// A quota refuses a claim without leaving a trace, so a storage quota beside a missing claim is only a likely cause.
fn missing<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject, claim: &str) -> Option<Fault> {
    let limits_storage = |quota: &&KubeObject| {
        entries(quota.at("/status/hard"))
            .any(|(it, _)| it.ends_with("requests.storage") || it.ends_with("volumeclaims"))
    };
    Some(match cluster.within("ResourceQuota", namespace(pod)).find(limits_storage) {
        Some(quota) => {
            let detail = format!("claim {claim} does not exist, and quota {} limits storage", quota.name());
            Fault::new(Proof::Indicated, CauseKind::NamespaceStorageQuotaExceeded, detail).of(namespace_of(pod))
        }
        None => Fault::shown(CauseKind::VolumeUnavailable, format!("claim {claim} does not exist"))
            .mended_by(format!("Create claim {claim}, or correct claimName in {}.", cluster.workload_text(pod))),
    })
}

/// A claim that is left to a provisioner, going by what that says.
fn unprovisioned<'a>(cluster: &Cluster<'a>, claim: &'a KubeObject, verdict: &str) -> Option<Fault> {
    let Some(why) = cluster.messages(claim, &["ProvisioningFailed"]).first().copied() else {
        let detail = format!("claim {} is not bound, and its provisioner has not answered", claim.name());
        return verdict.contains("unbound").then(|| Fault::new(Proof::Indicated, CauseKind::VolumeUnavailable, detail));
    };
    let lower = why.to_lowercase().replace(' ', "");
    let kind = match () {
        () if lacks_class(why) => CauseKind::PvcStorageClassMismatch,
        () if lower.contains("accessmode") => CauseKind::PvcAccessModeMismatch,
        () if lower.contains("selector") && lower.contains("notsupported") => CauseKind::PvcSelectorMismatch,
        () => CauseKind::VolumeUnavailable,
    };
    Some(Fault::shown(kind, format!("claim {}: {why}", claim.name())))
}

fn lacks_class(message: &str) -> bool {
    message.starts_with("storageclass.storage.k8s.io") && message.ends_with("not found")
}

/// Narrows the volumes down as the binder does, and blames the demand that leaves none.
fn unbound<'a>(cluster: &Cluster<'a>, claim: &'a KubeObject, verdict: &str) -> Option<Fault> {
    let class = text(claim.at("/spec/storageClassName"));
    let provisioner = cluster.get("StorageClass", "", class).and_then(|class| class.text("/provisioner"));
    let is_class_hidden = provisioner.is_none() && !class.is_empty() && !cluster.has_every("StorageClass");
    let may_be_provisioned = is_class_hidden || provisioner.is_some_and(|it| it != "kubernetes.io/no-provisioner");
    let named = claim.text("/spec/volumeName").filter(|name| !name.is_empty());
    let is_particular = named.is_some() || claim.at("/spec/selector").is_object();
    if (may_be_provisioned && !is_particular) || is_class_hidden || !cluster.has_every("PersistentVolume") {
        return unprovisioned(cluster, claim, verdict);
    }
    let size = claim.at("/spec/resources/requests/storage");
    let has_class = |volume: &KubeObject| text(volume.at("/spec/storageClassName")) == class;
    let is_selected = |volume: &KubeObject| selects(claim.at("/spec/selector"), volume);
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
    let mut volumes: Vec<_> =
        cluster.all("PersistentVolume").filter(|it| named.is_none_or(|name| name == it.name())).collect();
    if volumes.is_empty() {
        let detail = format!("claim {} is not bound, and no volume is listed for it", claim.name());
        let stated = unprovisioned(cluster, claim, "");
        return stated.or(Some(Fault::new(Proof::Indicated, CauseKind::VolumeUnavailable, detail)));
    }
    // The volume that was meant for it is a free one, if there is any. Those of other claims only happen to suit.
    if !is_particular && volumes.iter().any(|it| has_class(it) && is_free(it)) {
        volumes.retain(|it| is_free(it));
    }
    demands.into_iter().find_map(|(is_met, kind, why)| {
        let nearest = volumes.iter().copied().max_by_key(|it| is_free(it))?;
        volumes.retain(|volume| is_met(volume));
        let detail = format!("claim {} is not bound: {why}", claim.name());
        volumes.is_empty().then(|| Fault::shown(kind, detail).mended_by(correction(kind, claim, nearest)))
    })
}

/// `volume` meets every demand before the one that failed.
fn correction(kind: CauseKind, claim: &KubeObject, volume: &KubeObject) -> String {
    let (claim, name) = (claim.name(), volume.name());
    let change = match kind {
        CauseKind::PvcStorageClassMismatch => {
            format!("storageClassName \"{}\"", text(volume.at("/spec/storageClassName")))
        }
        CauseKind::PvcSelectorMismatch => "a selector that fits".to_owned(),
        CauseKind::PvcAccessModeMismatch => {
            format!("accessModes {}", listed(volume.list("/spec/accessModes").iter().map(text)))
        }
        CauseKind::PvcCapacityMismatch => format!("a request of at most {}", text(volume.at("/spec/capacity/storage"))),
        _ => {
            let holder = volume.text("/spec/claimRef/name").unwrap_or("an earlier claim");
            return format!(
                "Add a volume for claim {claim}, or release volume {name} from {holder} if its data may go."
            );
        }
    };
    format!("Recreate claim {claim} with {change} for volume {name}, or add a volume that meets it.")
}
