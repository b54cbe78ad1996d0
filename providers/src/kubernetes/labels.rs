//! What an object's names and labels say of its service and its environment.

use sentinel_domain::observation::KubeObject;
use serde_json::Value;

pub const DATADOG_SERVICE: &str = "tags.datadoghq.com/service";

/// The labels that may name a workload's service, best first.
pub const SERVICE_LABELS: [&str; 3] = ["app.kubernetes.io/name", "app", DATADOG_SERVICE];

/// The first of these that is set names the environment.
const ENVIRONMENT_LABELS: [&str; 3] = ["tags.datadoghq.com/env", "environment", "env"];

/// The environment that the labels name, if it is not `ours`. Case does not matter, and `prod` is `production`.
pub fn other_environment<'a>(labels: &'a Value, ours: &str) -> Option<&'a str> {
    let is_production = |name: &str| ["prod", "production"].iter().any(|it| it.eq_ignore_ascii_case(name));
    let named = ENVIRONMENT_LABELS.into_iter().find_map(|label| labels[label].as_str().filter(|it| !it.is_empty()))?;
    let is_ours = named.eq_ignore_ascii_case(ours) || (is_production(named) && is_production(ours));
    (!is_ours).then_some(named)
}

pub fn is_workload(object: &KubeObject) -> bool {
    matches!(object.kind(), "Deployment" | "StatefulSet" | "DaemonSet")
}

/// A workload's own name, or that of the one that a pod or a ReplicaSet belongs to.
pub fn workload_name(object: &KubeObject) -> &str {
    let owner = object.at("/metadata/ownerReferences/0");
    match (object.kind(), owner["kind"].as_str(), owner["name"].as_str()) {
        ("Pod", Some("ReplicaSet"), Some(name)) => name.rsplit_once('-').map_or(name, |(deployment, _)| deployment),
        ("Pod", Some("StatefulSet" | "DaemonSet" | "Job"), Some(name))
        | ("ReplicaSet", Some("Deployment"), Some(name)) => name,
        ("Pod", ..) => SERVICE_LABELS.into_iter().find_map(|label| object.label(label)).unwrap_or(object.name()),
        _ => object.name(),
    }
}
