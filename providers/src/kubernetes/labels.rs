//! What an object's names and labels say of its service and its release.

use sentinel_domain::{Name, ServiceName, observation::KubeObject};
use serde_json::Value;

/// The labels that may name a workload's service, best first.
pub const SERVICE_LABELS: [&str; 2] = ["app.kubernetes.io/name", "app"];

/// The version that a pod template runs: by its labels, or else its first container's image tag.
pub fn version(template: &Value) -> Option<Name> {
    let labels = &template["metadata"]["labels"];
    let tag = || {
        let image = template["spec"]["containers"][0]["image"].as_str()?.split('@').next()?;
        Some(image.rsplit('/').next()?.split_once(':')?.1)
    };
    labels["app.kubernetes.io/version"].as_str().or(labels["version"].as_str()).or_else(tag).map(Name::new)
}

/// Those of `objects` that belong to the service: by their workload's name, and only then by each label in turn.
/// Without a service it is all of them, each under its workload's name.
pub fn of_service<'a>(objects: &[&'a KubeObject], service: Option<&ServiceName>) -> Vec<(ServiceName, &'a KubeObject)> {
    let Some(service) = service else {
        return objects.iter().map(|object| (ServiceName::new(workload_name(object)), *object)).collect();
    };
    let matching = |label: Option<&str>| -> Vec<_> {
        let belongs = |object: &&&KubeObject| {
            label.map_or(Some(workload_name(object)), |label| object.label(label)) == Some(service.as_str())
        };
        objects.iter().filter(belongs).map(|object| (service.clone(), *object)).collect()
    };
    [None].into_iter().chain(SERVICE_LABELS.map(Some)).map(matching).find(|found| !found.is_empty()).unwrap_or_default()
}

/// A workload's own name, or that of the one that a pod belongs to.
fn workload_name(object: &KubeObject) -> &str {
    let owner = object.at("/metadata/ownerReferences/0");
    match (object.kind(), owner["kind"].as_str(), owner["name"].as_str()) {
        ("Pod", Some("ReplicaSet"), Some(name)) => name.rsplit_once('-').map_or(name, |(deployment, _)| deployment),
        ("Pod", Some("StatefulSet" | "DaemonSet" | "Job"), Some(name)) => name,
        ("Pod", ..) => SERVICE_LABELS.into_iter().find_map(|label| object.label(label)).unwrap_or(object.name()),
        _ => object.name(),
    }
}
