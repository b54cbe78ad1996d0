//! What the Deployment controller does after a patch, finished at once.

use std::sync::Arc;

use chrono::SecondsFormat;
use sentinel_domain::{
    Digest, Name,
    observation::{Change, ChangeKind, IDEMPOTENCY_ANNOTATION, KubeObject, Versioning},
};
use serde_json::{Value, json};

use super::world::AppliedPatch;
use crate::bundle::Bundle;

const REVISION: &str = "deployment.kubernetes.io/revision";

/// The most pods that are made for one Deployment, whatever number of replicas the bundle claims.
const MAX_PODS: u64 = 1000;

pub fn replica_sets<'a>(
    objects: &'a [Arc<KubeObject>],
    deployment: &KubeObject,
) -> impl Iterator<Item = &'a Arc<KubeObject>> {
    objects.iter().filter(|object| object.kind() == "ReplicaSet" && object.is_owned_by(deployment))
}

/// Returns the deploy that the patch amounts to, or `None` if `objects` lack its Deployment or its template.
pub fn apply(bundle: &Bundle, objects: &mut Vec<Arc<KubeObject>>, patch: &AppliedPatch) -> Option<Change> {
    let is_patched = |object: &&Arc<KubeObject>| {
        object.kind() == "Deployment" && object.uid().is_some_and(|uid| Digest::of_bytes(uid) == patch.deployment)
    };
    let deployment = objects.iter().find(is_patched)?.clone();
    let sets: Vec<_> = replica_sets(objects, &deployment).cloned().collect();
    let target = sets.iter().find(|set| set.template_hash() == patch.target_template)?;
    let newest_other = sets.iter().filter(|set| !Arc::ptr_eq(set, target)).filter_map(|set| set.revision()).max();
    let rollout = Rollout {
        patch,
        target,
        replicas: deployment.at("/spec/replicas").as_u64().unwrap_or(1),
        revision: newest_other.unwrap_or(0).saturating_add(1).max(target.revision().unwrap_or(0)),
        time: patch.at.to_rfc3339_opts(SecondsFormat::Secs, true),
    };

    // The controller leaves a paused Deployment's pods as they are.
    let paused = *deployment.at("/spec/paused") == true;
    let is_old_pod = |object: &mut Arc<KubeObject>| {
        !paused && object.kind() == "Pod" && sets.iter().any(|set| object.is_owned_by(set))
    };
    let old_pods: Vec<_> = objects.extract_if(.., is_old_pod).collect();
    for object in objects.iter_mut() {
        if Arc::ptr_eq(object, &deployment) {
            *object = Arc::new(rollout.deployment(object, paused));
        } else if !paused && object.kind() == "ReplicaSet" && object.is_owned_by(&deployment) {
            *object = Arc::new(rollout.replica_set(object));
        }
    }
    let nodes: Vec<_> = old_pods.iter().filter_map(|pod| pod.text("/spec/nodeName")).collect();
    let mut nodes = nodes.into_iter().cycle();
    let count = if paused { 0 } else { rollout.replicas.min(MAX_PODS) };
    let pods: Vec<_> = (0..count).map(|number| Arc::new(rollout.pod(number, nodes.next()))).collect();
    let instances = pods.iter().map(|pod| Name::new(pod.name())).collect();
    objects.extend(pods);

    let versioning = Versioning::of(sets.iter().map(AsRef::as_ref));
    Some(Change {
        time: patch.at,
        service: bundle.service_of(&deployment),
        kind: ChangeKind::Deploy,
        version: versioning.version(target),
        previous_version: versioning.version(&deployment),
        instances,
        by_sentinel: true,
        namesakes_in: Vec::new(),
        setting: None,
    })
}

struct Rollout<'a> {
    patch: &'a AppliedPatch,
    target: &'a Arc<KubeObject>,
    replicas: u64,
    /// The number that the target takes.
    revision: u64,
    time: String,
}

impl Rollout<'_> {
    fn deployment(&self, old: &KubeObject, paused: bool) -> KubeObject {
        let (mut new, generation, replicas) = (old.clone(), old.generation().saturating_add(1), self.replicas);
        set(&mut new, &["metadata", "generation"], generation);
        set(&mut new, &["metadata", "annotations", IDEMPOTENCY_ANNOTATION], self.patch.idempotency_key.as_str());
        set(&mut new, &["spec", "template"], self.target.template());
        if !paused {
            set(&mut new, &["metadata", "annotations", REVISION], self.revision.to_string());
            let conditions = [("Available", "MinimumReplicasAvailable"), ("Progressing", "NewReplicaSetAvailable")].map(
                |(kind, reason)| json!({"type": kind, "status": "True", "reason": reason, "lastUpdateTime": self.time}),
            );
            let status = json!({
                "replicas": replicas, "updatedReplicas": replicas, "readyReplicas": replicas,
                "availableReplicas": replicas, "conditions": conditions,
            });
            set(&mut new, &["status"], status);
        }
        set(&mut new, &["status", "observedGeneration"], generation);
        new
    }

    fn replica_set(&self, old: &Arc<KubeObject>) -> KubeObject {
        let mut new = KubeObject::clone(old);
        let is_target = Arc::ptr_eq(old, self.target);
        if is_target {
            set(&mut new, &["metadata", "annotations", REVISION], self.revision.to_string());
            set(&mut new, &["metadata", "annotations", IDEMPOTENCY_ANNOTATION], self.patch.idempotency_key.as_str());
        }
        let replicas = if is_target { self.replicas } else { 0 };
        let generation = old.generation().saturating_add((*old.at("/spec/replicas") != replicas).into());
        set(&mut new, &["metadata", "generation"], generation);
        set(&mut new, &["spec", "replicas"], replicas);
        let status = json!({
            "observedGeneration": generation, "replicas": replicas, "readyReplicas": replicas,
            "availableReplicas": replicas,
        });
        set(&mut new, &["status"], status);
        new
    }

    fn pod(&self, number: u64, node: Option<&str>) -> KubeObject {
        let (target, time) = (self.target, &self.time);
        let id = Digest::of(&(&self.patch.deployment, self.revision, number));
        let containers = target.list("/spec/template/spec/containers").iter().map(|container| {
            json!({
                "name": container["name"], "image": container["image"], "ready": true, "started": true,
                "restartCount": 0, "state": {"running": {"startedAt": time}},
            })
        });
        let conditions = ["PodScheduled", "Initialized", "ContainersReady", "Ready"]
            .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": time}));
        let owner = json!({
            "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": target.name(), "uid": target.uid(), "controller": true,
        });
        let mut pod = KubeObject(json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "name": format!("{}-{}", target.name(), id.short(8)), "namespace": target.namespace(), "uid": id.short(32),
                "creationTimestamp": time, "labels": target.at("/spec/template/metadata/labels"),
                "ownerReferences": [owner],
            },
            "spec": target.at("/spec/template/spec"),
            "status": {
                "phase": "Running", "startTime": time, "conditions": conditions,
                "containerStatuses": containers.collect::<Vec<_>>(),
            },
        }));
        if let Some(node) = node {
            set(&mut pod, &["spec", "nodeName"], node);
        }
        pod
    }
}

/// Makes an object of anything on the path that is not one.
fn set(object: &mut KubeObject, path: &[&str], value: impl Into<Value>) {
    let mut place = &mut object.0;
    for key in path {
        if !place.is_object() {
            *place = json!({});
        }
        place = &mut place[*key];
    }
    *place = value.into();
}
