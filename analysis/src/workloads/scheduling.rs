//! Pods that no node takes.

use sentinel_domain::{conclusion::CauseKind, figure::listed, finding::Proof, observation::KubeObject};
use serde_json::Value;

use super::{
    Fault,
    cluster::{Cluster, condition, has_labels, items, labels_text, meets, text},
    nodes, storage,
};

const AFFINITY: &str = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";

pub fn fault<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject) -> Fault {
    let stated = condition(pod, "PodScheduled").and_then(|scheduled| scheduled["message"].as_str());
    let Some(verdict) = stated.or_else(|| cluster.messages(pod, &["FailedScheduling"]).first().copied()) else {
        let detail = format!("pod {} is pending, and the scheduler has said nothing about it", pod.name());
        return Fault::new(Proof::Hinted, CauseKind::Unschedulable, detail);
    };
    let verdict = verdict.split(" preemption:").next().unwrap_or_default().trim();
    let fault = storage::fault(cluster, pod)
        .or_else(|| lack_of_room(verdict))
        .or_else(|| placement(cluster, pod))
        .unwrap_or_else(|| Fault::new(Proof::Indicated, CauseKind::Unschedulable, verdict));
    Fault { detail: format!("pod {} cannot be scheduled: {}", pod.name(), fault.detail), ..fault }
}

/// The scheduler gives each node's first objection, and tries these last. So a node that fails here suits otherwise.
fn lack_of_room(verdict: &str) -> Option<Fault> {
    let kinds = [
        ("anti-affinity", CauseKind::PodAntiAffinityConflict),
        ("Insufficient memory", CauseKind::MemoryCapacityMismatch),
        ("Insufficient cpu", CauseKind::CpuCapacityMismatch),
    ];
    kinds.into_iter().find(|(phrase, _)| verdict.contains(phrase)).map(|(_, kind)| Fault::shown(kind, verdict))
}

/// Narrows the nodes down by the pod's own wishes first. A cordon or a taint is to blame only on a node that is left.
fn placement(cluster: &Cluster<'_>, pod: &KubeObject) -> Option<Fault> {
    let mut nodes: Vec<&KubeObject> = cluster.all("Node").filter(|node| !is_reserved(node, pod)).collect();
    nodes.first().filter(|_| cluster.has_every("Node"))?;
    let selector = pod.at("/spec/nodeSelector");
    nodes.retain(|node| has_labels(node, selector));
    if nodes.is_empty() {
        return Some(Fault::shown(CauseKind::NodeSelectorMismatch, format!("no node has {}", labels_text(selector))));
    }
    let terms = pod.list(AFFINITY);
    let suits = |node, term: &Value| items(&term["matchExpressions"]).iter().all(|it| meets(node, it));
    nodes.retain(|node| terms.is_empty() || terms.iter().any(|term| suits(node, term)));
    if nodes.is_empty() {
        let labels = terms.iter().flat_map(|term| items(&term["matchExpressions"])).map(|it| text(&it["key"]));
        let detail = format!("no node meets its affinity on {}", listed(labels));
        return Some(Fault::shown(CauseKind::NodeAffinityMismatch, detail));
    }
    if let Some(down) =
        nodes.iter().map(|node| nodes::down(node)).collect::<Option<Vec<_>>>().and_then(|mut all| all.pop())
    {
        return Some(Fault { detail: format!("the node that suits it is down, and {}", down.detail), ..down });
    }
    let names = listed(nodes.iter().map(|node| node.name()));
    nodes.retain(|node| node.at("/spec/unschedulable") != true);
    if nodes.is_empty() {
        let detail = format!("every node that suits it is cordoned: {names}");
        return Some(Fault::shown(CauseKind::NodeCordonMismatch, detail));
    }
    let taints: Vec<&Value> = nodes.iter().map(|node| untolerated(node, pod)).collect::<Option<_>>()?;
    let detail = format!("it does not tolerate taint {} on {}", text(&taints.last()?["key"]), nodes.last()?.name());
    Some(Fault::shown(CauseKind::TaintTolerationMismatch, detail))
}

/// A control-plane node that keeps pods off does so on purpose.
fn is_reserved(node: &KubeObject, pod: &KubeObject) -> bool {
    let has_role = |role: &str| {
        node.label(&format!("node-role.kubernetes.io/{role}")).is_some()
            || node.label("kubernetes.io/role") == Some(role)
    };
    (has_role("control-plane") || has_role("master"))
        && (node.at("/spec/unschedulable") == true || untolerated(node, pod).is_some())
}

fn untolerated<'a>(node: &'a KubeObject, pod: &KubeObject) -> Option<&'a Value> {
    let tolerates = |toleration: &Value, taint: &Value| {
        let agrees = |field: &str| text(&toleration[field]).is_empty() || toleration[field] == taint[field];
        let any_value = toleration["operator"] == "Exists";
        agrees("key") && agrees("effect") && (any_value || text(&toleration["value"]) == text(&taint["value"]))
    };
    let mut taints = node.list("/spec/taints").iter().filter(|taint| taint["effect"] != "PreferNoSchedule");
    taints.find(|taint| !pod.list("/spec/tolerations").iter().any(|toleration| tolerates(toleration, taint)))
}
