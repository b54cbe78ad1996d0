//! The fault of one pod, from the first step of its life that failed.

use sentinel_domain::{Time, conclusion::CauseKind, finding::Proof, observation::KubeObject};

use super::{
    Fault, STARTING_SECONDS,
    cluster::Cluster,
    containers,
    fields::{condition, first_seen, is_ready, owner, text, time},
    is_generic, nodes, scheduling,
};
use crate::stats::elapsed;

pub fn fault<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject, alert_at: Time) -> Option<Fault> {
    let fault = match pod.text("/spec/nodeName") {
        None if pod.text("/status/phase") == Some("Pending") && pod.list("/status/containerStatuses").is_empty() => {
            scheduling::fault(cluster, pod, alert_at)
        }
        node => {
            let of_node = node.and_then(|node| nodes::down(cluster.get("Node", "", node)?));
            of_node.or_else(|| containers::fault(cluster, pod, alert_at)).or_else(|| unready(pod, alert_at))?
        }
    };
    // A Job serves no requests, and retrying is how it works.
    let most = match owner(pod) {
        Some(("Job", _)) if is_generic(fault.kind) => Proof::Hinted,
        Some(("Job", _)) => Proof::Indicated,
        _ => Proof::Shown,
    };
    Some(Fault { proof: fault.proof.min(most), since: fault.since.or_else(|| since(cluster, pod)), ..fault })
}

fn unready(pod: &KubeObject, alert_at: Time) -> Option<Fault> {
    if is_ready(pod) || pod.created().is_some_and(|it| elapsed(it, alert_at) < STARTING_SECONDS) {
        return None;
    }
    let mut gates = pod.list("/spec/readinessGates").iter().map(|it| text(&it["conditionType"]));
    let unmet = gates.find(|gate| condition(pod, gate).is_none_or(|it| it["status"] != "True"));
    let are_containers_ready = condition(pod, "ContainersReady").is_some_and(|it| it["status"] == "True");
    Some(match unmet.filter(|_| are_containers_ready) {
        Some(gate) => {
            Fault::shown(CauseKind::ReadinessGateUnmet, format!("pod {} waits at readiness gate {gate}", pod.name()))
        }
        None => Fault::new(Proof::Hinted, CauseKind::Unexplained, format!("pod {} is not ready", pod.name())),
    })
}

/// An export may lack the time of a condition. A pod that once ran may then be far older than its trouble.
fn since<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject) -> Option<Time> {
    let warned = || cluster.events(pod, &["Unhealthy", "BackOff"]).into_iter().filter_map(first_seen).min();
    let has_run = pod.text("/status/phase") == Some("Running");
    let changed = condition(pod, "Ready").and_then(|ready| time(&ready["lastTransitionTime"]));
    changed.or_else(|| warned().filter(|_| has_run)).or_else(|| pod.created())
}

/// Whether sound pods serve in a failing one's place. The members of a StatefulSet cannot stand in for each other.
pub fn is_covered<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject, alert_at: Time) -> bool {
    let is_settled = |status: &serde_json::Value| {
        let started = time(&status["state"]["running"]["startedAt"]);
        status["restartCount"] == 0 || started.is_some_and(|it| elapsed(it, alert_at) > super::RECENT_SECONDS)
    };
    let is_sound = |it: &KubeObject| is_ready(it) && it.list("/status/containerStatuses").iter().all(is_settled);
    owner(pod).is_some_and(|(kind, _)| kind == "ReplicaSet")
        && cluster.siblings(pod).any(|other| other.name() != pod.name() && is_sound(other))
}
