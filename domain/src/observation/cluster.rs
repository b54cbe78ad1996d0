//! Kubernetes objects, and the one write that SENTINEL makes to them.

use std::sync::Arc;

use serde_json::Value;

use crate::{Digest, Name, Time, remediation::Workload};

/// The annotation that carries a rollback's idempotency key. It is set on the Deployment, never on its template.
pub const IDEMPOTENCY_ANNOTATION: &str = "sentinel.dev/rollback-key";

/// The labels that may name a release, best first.
pub const VERSION_LABELS: [&str; 3] = ["app.kubernetes.io/version", "tags.datadoghq.com/version", "version"];

/// The field in which a provider notes what the catalogue says of an object. No API server's object has it.
const PLACEMENT: &str = "sentinel";

/// An API object as raw JSON: typed structs would drop the fields that they do not know, and a rollback must not.
#[derive(Debug, Clone, PartialEq)]
pub struct KubeObject(pub Value);

impl KubeObject {
    /// The value at a JSON pointer, or null.
    pub fn at(&self, pointer: &str) -> &Value {
        self.0.pointer(pointer).unwrap_or(&Value::Null)
    }

    pub fn text(&self, pointer: &str) -> Option<&str> {
        self.at(pointer).as_str()
    }

    /// The array at a JSON pointer, or an empty one.
    pub fn list(&self, pointer: &str) -> &[Value] {
        self.at(pointer).as_array().map_or(&[], Vec::as_slice)
    }

    pub fn created(&self) -> Option<Time> {
        self.text("/metadata/creationTimestamp")?.parse().ok()
    }

    pub fn kind(&self) -> &str {
        self.0["kind"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.0["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.0["metadata"]["namespace"].as_str()
    }

    pub fn uid(&self) -> Option<&str> {
        self.0["metadata"]["uid"].as_str()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.0["metadata"]["labels"][key].as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.0["metadata"]["annotations"][key].as_str()
    }

    /// A copy that counts as this service's, whatever its own name.
    pub fn assigned_to(&self, service: &str) -> Self {
        self.placed(service.into())
    }

    pub fn assigned_service(&self) -> Option<&str> {
        self.0[PLACEMENT].as_str()
    }

    /// A copy that counts as no service's, because it belongs to another environment.
    pub fn set_aside(&self) -> Self {
        self.placed(false.into())
    }

    pub fn is_set_aside(&self) -> bool {
        self.0[PLACEMENT] == false
    }

    fn placed(&self, placement: Value) -> Self {
        let mut fields = self.0.as_object().cloned().unwrap_or_default();
        fields.insert(PLACEMENT.to_owned(), placement);
        Self(fields.into())
    }

    /// Whether `owner` is among this object's owner references.
    pub fn is_owned_by(&self, owner: &Self) -> bool {
        let refers = |reference: &Value| match (reference["uid"].as_str(), owner.uid()) {
            (Some(referred), Some(uid)) => referred == uid,
            _ => reference["kind"] == owner.kind() && reference["name"] == owner.name(),
        };
        self.namespace() == owner.namespace() && self.list("/metadata/ownerReferences").iter().any(refers)
    }

    /// The revision number of a Deployment or a ReplicaSet.
    pub fn revision(&self) -> Option<u64> {
        self.annotation("deployment.kubernetes.io/revision")?.parse().ok()
    }

    /// `metadata.generation`. An export may leave it out; a new object has 1.
    pub fn generation(&self) -> u64 {
        self.at("/metadata/generation").as_u64().unwrap_or(1)
    }

    /// The pod template without the label that the controller adds, so a ReplicaSet's equals its Deployment's.
    pub fn template(&self) -> Value {
        let mut template = self.at("/spec/template").clone();
        if let Some(labels) = template.pointer_mut("/metadata/labels").and_then(Value::as_object_mut) {
            labels.remove("pod-template-hash");
        }
        template
    }

    pub fn template_hash(&self) -> Digest {
        Digest::of(&self.template())
    }
}

/// A Deployment and the ReplicaSets that it owns.
#[derive(Debug, Clone)]
pub struct Rollout {
    pub cluster: Name,
    pub deployment: Arc<KubeObject>,
    pub replica_sets: Vec<Arc<KubeObject>>,
}

/// Replaces a Deployment's pod template and sets [`IDEMPOTENCY_ANNOTATION`], but only if its UID, generation and
/// template are still the ones given. Applying it moves the generation, so a second copy can never apply.
#[derive(Debug, Clone)]
pub struct GuardedPatch {
    pub workload: Workload,
    pub generation: u64,
    /// `spec.template` exactly as it was read.
    pub current_template: Value,
    pub target_template: Value,
    pub idempotency_key: Digest,
    /// When the intent was recorded, by the sources' clock.
    pub at: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PatchReply {
    Applied,
    /// One of the guards did not hold, so this copy changed nothing.
    GuardFailed,
}
