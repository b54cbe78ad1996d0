//! What a pod asks for as a whole, as the scheduler and a ResourceQuota count it. Each function takes a pod's spec.

use serde_json::Value;

use super::{
    containers::serving,
    fields::{items, quantity},
};

pub fn request(spec: &Value, resource: &str) -> f64 {
    if resource == "pods" { 1.0 } else { containers_request(spec, resource) + overhead(spec, resource) }
}

/// What the pod counts for under a quota's name for a resource.
pub fn quota_usage(spec: &Value, entry: &str) -> f64 {
    match entry.strip_prefix("limits.") {
        Some(resource) => limit(spec, resource),
        None if entry == "count/pods" => request(spec, "pods"),
        None => request(spec, entry.strip_prefix("requests.").unwrap_or(entry)),
    }
}

/// Overhead has no part in a pod's quality of service.
pub fn is_best_effort(spec: &Value) -> bool {
    ["cpu", "memory"].iter().all(|it| containers_request(spec, it) == 0.0 && limit(spec, it) == 0.0)
}

/// Overhead raises a limit, but does not make one where there is none.
fn limit(spec: &Value, resource: &str) -> f64 {
    let stated = peak(spec, |it| quantity(&it["limits"][resource]));
    if stated > 0.0 { stated + overhead(spec, resource) } else { 0.0 }
}

/// A request that is left out equals its limit.
fn containers_request(spec: &Value, resource: &str) -> f64 {
    peak(spec, |it| quantity(&it["requests"][resource]).or_else(|| quantity(&it["limits"][resource])))
}

fn overhead(spec: &Value, resource: &str) -> f64 {
    quantity(&spec["overhead"][resource]).unwrap_or(0.0)
}

/// The most that the containers take at one time. `of` reads a container's `resources`.
fn peak(spec: &Value, of: impl Fn(&Value) -> Option<f64>) -> f64 {
    let of = |container: &Value| of(&container["resources"]).unwrap_or(0.0);
    // An init container runs alone, beside the sidecars that came before it.
    let (mut sidecars, mut starting) = (0.0, 0.0_f64);
    for init in items(&spec["initContainers"]) {
        let own = of(init);
        starting = starting.max(sidecars + own);
        if init["restartPolicy"] == "Always" {
            sidecars += own;
        }
    }
    starting.max(serving(spec).map(of).sum::<f64>())
}
