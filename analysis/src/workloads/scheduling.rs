//! Pods that no node takes. The scheduler's one message covers several causes, so the nodes are narrowed down anew.

use sentinel_domain::{
    Name, Time,
    conclusion::{CauseKind, Subject},
    figure::listed,
    finding::Proof,
    observation::KubeObject,
    shell::quoted,
};
use serde_json::Value;

use super::{
    Fault, STARTING_SECONDS,
    cluster::Cluster,
    evictions,
    fields::{condition, entries, items, labels_text, meets, text},
    nodes, room, storage,
};
use crate::stats::elapsed;

const AFFINITY: &str = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";
const HOSTNAME: &str = "kubernetes.io/hostname";
/// A node that went down longer than this before a pod came is no longer missed.
const MISSED_SECONDS: f64 = 3600.0;

pub fn fault<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject, alert_at: Time) -> Fault {
    let scheduled = condition(pod, "PodScheduled");
    let stated = scheduled.and_then(|scheduled| scheduled["message"].as_str());
    let verdict = stated.or_else(|| cluster.messages(pod, &["FailedScheduling"]).first().copied());
    let gates = pod.list("/spec/schedulingGates");
    let fault = if !gates.is_empty() {
        let gates = listed(gates.iter().map(|it| text(&it["name"])));
        Fault::new(Proof::Indicated, CauseKind::Unschedulable, format!("it waits at scheduling gate {gates}"))
    } else if verdict.is_some() || scheduled.is_some_and(|it| it["status"] == "False") {
        let verdict = verdict.unwrap_or("no node takes it").split(" preemption:").next().unwrap_or_default().trim();
        refused(cluster, pod, verdict, alert_at)
            .unwrap_or_else(|| Fault::new(Proof::Indicated, CauseKind::Unschedulable, verdict))
    } else {
        return unanswered(cluster, pod, alert_at);
    };
    Fault { detail: format!("pod {} cannot be scheduled: {}", pod.name(), fault.detail), ..fault }
}

/// A scheduler that runs answers within a second, if only to refuse.
fn unanswered<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject, alert_at: Time) -> Fault {
    let detail = format!("pod {} is pending, and the scheduler has said nothing about it", pod.name());
    let is_late = pod.created().is_some_and(|it| elapsed(it, alert_at) > STARTING_SECONDS);
    if let Some(name) = pod.text("/spec/schedulerName").filter(|it| !["", "default-scheduler"].contains(it)) {
        let fix = format!("Remove schedulerName {name} from {}, or start that scheduler.", cluster.workload_text(pod));
        let proof = if is_late { Proof::Indicated } else { Proof::Hinted };
        return Fault::new(proof, CauseKind::SchedulerNameMismatch, format!("{detail}; it asks for {name}"))
            .mended_by(fix);
    }
    let hosts: Vec<_> = cluster.all("Node").filter(|node| is_control_plane(node)).collect();
    match hosts[..] {
        [host] if is_late && cluster.has_every("Event") && !is_scheduling(cluster, pod) => {
            Fault::new(Proof::Indicated, CauseKind::KubeSchedulerUnavailable, detail)
                .of(Subject::Node(Name::new(host.name())))
        }
        _ => Fault::new(Proof::Hinted, CauseKind::Unschedulable, detail),
    }
}

/// Whether a pod that is younger than this one has been given a node.
fn is_scheduling(cluster: &Cluster<'_>, pod: &KubeObject) -> bool {
    cluster.pods().any(|other| other.text("/spec/nodeName").is_some() && other.created() > pod.created())
}

fn refused<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject, verdict: &str, alert_at: Time) -> Option<Fault> {
    if let Some(fault) = storage::fault(cluster, pod, verdict) {
        return Some(fault);
    }
    let mut nodes: Vec<_> = cluster.all("Node").filter(|node| !is_reserved(node, pod)).collect();
    if nodes.is_empty() || !cluster.has_every("Node") {
        return room::stated(cluster, pod, verdict, &[]).map(|(fault, _)| fault).or_else(|| by_verdict_alone(verdict));
    }
    let narrowed = narrow(cluster, pod, &mut nodes);
    let open: Vec<_> = nodes.iter().copied().filter(|node| is_open(node, pod)).collect();
    // The scheduler gives each node's first objection, and looks at room last. A node that lacks room suits otherwise.
    let Some((fault, objecting)) = room::stated(cluster, pod, verdict, &open) else {
        return narrowed
            .or_else(|| closed(cluster, pod, &nodes))
            .or_else(|| unlabelled(pod, &nodes))
            .or_else(|| room::computed(cluster, pod, &open));
    };
    let lost = || {
        let is_missed = |it: &Fault| it.since.zip(pod.created()).is_none_or(|(a, b)| elapsed(a, b) < MISSED_SECONDS);
        let roomy = || nodes.iter().filter(|node| room::could_hold(node, pod));
        let down = roomy().filter_map(|node| nodes::down(node).or_else(|| nodes::pressed(node))).find(is_missed);
        let cordoned: Vec<_> = roomy().copied().filter(|node| is_cordoned(node)).collect();
        let cordon = || (cordoned.len() >= objecting).then(|| cordon(&cordoned, "the other nodes that suit it are"));
        let detail = |it: &Fault| format!("the nodes that are left do not take it, and {}", it.detail);
        down.or_else(cordon).map(|it| Fault { proof: Proof::Indicated, detail: detail(&it), ..it })
    };
    evictions::preempted(cluster, pod, alert_at).or_else(lost).or(Some(fault))
}

/// For one who may not list nodes. Control-plane nodes add their taint to every verdict.
fn by_verdict_alone(verdict: &str) -> Option<Fault> {
    let clauses = || verdict.split(", ").filter(|it| !it.contains("node-role.kubernetes.io"));
    let kinds = [
        ("had untolerated taint", CauseKind::TaintTolerationMismatch),
        ("were unschedulable", CauseKind::NodeCordonMismatch),
    ];
    let (_, kind) =
        kinds.into_iter().find(|(phrase, _)| clauses().count() > 0 && clauses().all(|it| it.contains(phrase)))?;
    Some(Fault::new(Proof::Indicated, kind, verdict))
}

/// Keeps the nodes that the pod itself wishes for, and blames the wish that leaves none.
fn narrow<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject, nodes: &mut Vec<&'a KubeObject>) -> Option<Fault> {
    let (selector, workload) = (pod.at("/spec/nodeSelector"), cluster.workload_text(pod));
    nodes.retain(|node| entries(selector).all(|(key, value)| label(node, key) == value.as_str()));
    if nodes.is_empty() {
        let wanted = labels_text(selector);
        let fix = format!("Remove {wanted} from the nodeSelector of {workload}, or label a node so.");
        return Some(Fault::shown(CauseKind::NodeSelectorMismatch, format!("no node has {wanted}")).mended_by(fix));
    }
    let terms = pod.list(AFFINITY);
    nodes.retain(|node| suits(node, terms));
    if nodes.is_empty() {
        let expressions =
            terms.iter().flat_map(|it| items(&it["matchExpressions"]).iter().chain(items(&it["matchFields"])));
        let labels = listed(expressions.map(|it| text(&it["key"])));
        let fix = format!("Relax the required nodeAffinity of {workload} on {labels}, or label a node to meet it.");
        let fault = Fault::shown(CauseKind::NodeAffinityMismatch, format!("no node meets its affinity on {labels}"));
        return Some(fault.mended_by(fix));
    }
    storage::bound_volumes(cluster, pod).find_map(|volume| {
        nodes.retain(|node| suits(node, volume.list("/spec/nodeAffinity/required/nodeSelectorTerms")));
        let detail = format!("volume {} lies on no node that suits it", volume.name());
        nodes.is_empty().then(|| Fault::shown(CauseKind::VolumeNodeAffinityConflict, detail))
    })
}

/// A pod that is pinned by host name means the node of that name, even one that has lost the label.
fn label<'a>(node: &'a KubeObject, key: &str) -> Option<&'a str> {
    node.label(key).or((key == HOSTNAME).then(|| node.name()))
}

fn unlabelled(pod: &KubeObject, nodes: &[&KubeObject]) -> Option<Fault> {
    let name = pod.at("/spec/nodeSelector")[HOSTNAME].as_str()?;
    let fault = Fault::shown(CauseKind::NodeSelectorMismatch, format!("node {name} lacks the label {HOSTNAME}"));
    let fix = format!("Run `kubectl label node {} {}`.", quoted(name), quoted(&format!("{HOSTNAME}={name}")));
    nodes.iter().all(|node| node.label(HOSTNAME).is_none()).then(|| fault.mended_by(fix))
}

fn suits(node: &KubeObject, terms: &[Value]) -> bool {
    let has_name = |it: &Value| items(&it["values"]).iter().any(|name| name == node.name()) == (it["operator"] == "In");
    let is_met = |term: &Value| {
        items(&term["matchExpressions"]).iter().all(|it| meets(node, it))
            && items(&term["matchFields"]).iter().all(has_name)
    };
    terms.is_empty() || terms.iter().any(is_met)
}

/// Why none of the nodes that suit a pod is open to it, if none is.
fn closed<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject, nodes: &[&'a KubeObject]) -> Option<Fault> {
    if nodes.iter().any(|node| is_open(node, pod)) {
        return None;
    }
    // A node's own trouble comes with a taint, which is then no one's mistake.
    let trouble =
        |node| nodes::down(node).or_else(|| nodes::pressed(node).filter(|_| untolerated(node, pod).is_some()));
    let well: Vec<_> = nodes.iter().copied().filter(|node| trouble(node).is_none()).collect();
    if well.is_empty() {
        let fault = trouble(nodes.last()?)?;
        let proof = if fault.kind == CauseKind::NodePressure { Proof::Shown } else { fault.proof };
        return Some(Fault { proof, detail: format!("the node that suits it is out, and {}", fault.detail), ..fault });
    }
    // A cordon on a node that would take the pod says more than the standing taint of another pool.
    let cordoned: Vec<_> =
        well.iter().copied().filter(|it| is_cordoned(it) && untolerated(it, pod).is_none()).collect();
    if !cordoned.is_empty() {
        return Some(cordon(&cordoned, "every node that would take it is"));
    }
    let (node, taint) = well.iter().find_map(|node| Some((node, untolerated(node, pod)?)))?;
    let (key, name) = (text(&taint["key"]), node.name());
    let removal = format!("{key}:{}-", text(&taint["effect"]));
    let mut fix = format!(
        "Run `kubectl taint node {} {}`, or let {} tolerate the taint.",
        quoted(name),
        quoted(&removal),
        cluster.workload_text(pod)
    );
    if let Some(Fault { detail, .. }) = unlabelled(pod, nodes) {
        fix = format!("{fix} Also, {detail}.");
    }
    let fault = Fault::shown(CauseKind::TaintTolerationMismatch, format!("it does not tolerate taint {key} on {name}"));
    Some(fault.mended_by(fix).shared_by(key))
}

fn cordon(nodes: &[&KubeObject], which: &str) -> Fault {
    let detail = format!("{which} cordoned: {}", listed(nodes.iter().map(|node| node.name())));
    let fix =
        nodes.first().map(|it| format!("Run `kubectl uncordon {}` if its maintenance is over.", quoted(it.name())));
    Fault { fix, ..Fault::shown(CauseKind::NodeCordonMismatch, detail).shared_by("") }
}

fn is_cordoned(node: &KubeObject) -> bool {
    node.at("/spec/unschedulable") == true
}

fn is_open(node: &KubeObject, pod: &KubeObject) -> bool {
    !is_cordoned(node) && untolerated(node, pod).is_none() && nodes::down(node).is_none()
}

fn is_control_plane(node: &KubeObject) -> bool {
    ["control-plane", "master"].into_iter().any(|role| {
        node.label(&format!("node-role.kubernetes.io/{role}")).is_some()
            || node.label("kubernetes.io/role") == Some(role)
    })
}

/// A control-plane node that keeps pods off does so on purpose, unless the pod is pinned to it.
fn is_reserved(node: &KubeObject, pod: &KubeObject) -> bool {
    is_control_plane(node)
        && (is_cordoned(node) || untolerated(node, pod).is_some())
        && pod.at("/spec/nodeSelector")[HOSTNAME] != node.name()
}

/// Any but the taint that only mirrors a cordon.
fn untolerated<'a>(node: &'a KubeObject, pod: &KubeObject) -> Option<&'a Value> {
    let tolerates = |toleration: &Value, taint: &Value| {
        let agrees = |field: &str| text(&toleration[field]).is_empty() || toleration[field] == taint[field];
        let any_value = toleration["operator"] == "Exists";
        agrees("key") && agrees("effect") && (any_value || text(&toleration["value"]) == text(&taint["value"]))
    };
    let counts =
        |taint: &&Value| taint["effect"] != "PreferNoSchedule" && taint["key"] != "node.kubernetes.io/unschedulable";
    let mut taints = node.list("/spec/taints").iter().filter(counts);
    taints.find(|taint| !pod.list("/spec/tolerations").iter().any(|toleration| tolerates(toleration, taint)))
}
