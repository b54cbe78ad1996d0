//! A Deployment's history: where it stands, where it could go back to, and whether our rollback has applied.

mod capacity;
mod difference;
mod manager;
mod patch;
mod readiness;
mod setup;
mod target;

use std::sync::Arc;

pub use capacity::capacity;
pub use patch::{NextStep, next_step, trial_patch};
pub use readiness::readiness;
use sentinel_domain::{
    Digest, Name, ServiceName,
    finding::{Progress, WorkloadState},
    observation::{KubeObject, Rollout, VERSION_LABELS, Versioning, image_tag},
    remediation::{Revision, Workload},
};
pub use setup::{config, history, strategy};
pub use target::{same_release, target};

pub fn state(rollout: &Rollout, service: &ServiceName) -> WorkloadState {
    let deployment = &rollout.deployment;
    WorkloadState {
        service: service.clone(),
        workload: workload(rollout),
        generation: deployment.generation(),
        observed_generation: deployment.at("/status/observedGeneration").as_u64().unwrap_or(0),
        manager: manager::manager(deployment),
        current: revision(deployment, rollout.versioning()),
        paused: deployment.at("/spec/paused") == true,
        progress: progress(rollout),
        available_replicas: deployment.at("/status/availableReplicas").as_u64().unwrap_or(0),
    }
}

pub(crate) fn workload(Rollout { cluster, deployment, .. }: &Rollout) -> Workload {
    Workload {
        cluster: cluster.clone(),
        namespace: deployment.namespace().unwrap_or("default").into(),
        name: deployment.name().into(),
        uid: deployment.uid().unwrap_or_default().into(),
    }
}

/// The ReplicaSet that has a pod template, if the history still holds it.
fn with_template<'a>(rollout: &'a Rollout, template: &Digest) -> Option<&'a KubeObject> {
    rollout.replica_sets.iter().find(|replica_set| replica_set.template_hash() == *template).map(Arc::as_ref)
}

fn revision(object: &KubeObject, versioning: Versioning) -> Revision {
    Revision {
        number: object.revision().unwrap_or(0),
        version: version(object, versioning),
        template_hash: object.template_hash(),
    }
}

fn version(object: &KubeObject, versioning: Versioning) -> Option<Name> {
    versioning.version(object).or_else(|| versions(object).next().map(Name::new))
}

/// The names by which a template's release may be known, the most deliberate first.
fn versions(object: &KubeObject) -> impl Iterator<Item = &str> {
    let labels = object.at("/spec/template/metadata/labels");
    let labelled = VERSION_LABELS.into_iter().filter_map(|key| labels[key].as_str());
    labelled.chain(object.list("/spec/template/spec/containers").iter().filter_map(image_tag))
}

/// A status speaks of the template only once the controller has seen its generation. Zero counters are left out.
fn progress(Rollout { deployment, replica_sets, .. }: &Rollout) -> Progress {
    let count = |field: &str| deployment.at("/status")[field].as_u64().unwrap_or(0);
    // For a moment after a patch, the condition still speaks of the ReplicaSet that was replaced.
    let is_stale = |message: &str| {
        let is_named = |set: &&Arc<KubeObject>| message.contains(&format!("\"{}\"", set.name()));
        replica_sets.iter().find(is_named).is_some_and(|named| named.template_hash() != deployment.template_hash())
    };
    let timed_out = |it: &serde_json::Value| {
        it["type"] == "Progressing"
            && it["reason"] == "ProgressDeadlineExceeded"
            && !it["message"].as_str().is_some_and(is_stale)
    };
    let (wanted, updated) = (setup::replicas(deployment), count("updatedReplicas"));
    if count("observedGeneration") < deployment.generation() {
        Progress::Underway
    } else if deployment.list("/status/conditions").iter().any(timed_out) {
        Progress::Stuck
    } else if updated < wanted || count("replicas") > updated || count("availableReplicas") < updated {
        Progress::Underway
    } else {
        Progress::Complete
    }
}

#[cfg(test)]
mod tests;
