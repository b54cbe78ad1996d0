//! Nodes that cannot run their pods.

use sentinel_domain::{
    Name,
    conclusion::{CauseKind, Subject},
    finding::Proof,
    observation::KubeObject,
};

use super::{
    Fault,
    cluster::Cluster,
    fields::{condition, text, time},
};

/// Why a node is not ready, if it is not.
pub fn down(node: &KubeObject) -> Option<Fault> {
    let ready = condition(node, "Ready").filter(|ready| ready["status"] != "True")?;
    let message = text(&ready["message"]);
    let detail = format!("it reports: {message}");
    let fault = if ready["status"] == "Unknown" {
        Fault::shown(CauseKind::KubeletUnavailable, detail)
    } else if message.contains("container runtime is down") || message.contains("container runtime status check") {
        Fault::shown(CauseKind::ContainerdUnavailable, detail)
    } else if message.contains("NetworkPluginNotReady") || message.contains("network not ready") {
        Fault::shown(CauseKind::NodeCniFailure, detail)
    } else {
        Fault::new(Proof::Indicated, CauseKind::Unexplained, detail)
    };
    Some(fault.of(Subject::Node(Name::new(node.name()))).since(time(&ready["lastTransitionTime"])))
}

/// Nodes that are down or short of something. Until a pod suffers for it, that is only a hint.
pub fn unwell(cluster: &Cluster<'_>) -> impl Iterator<Item = Fault> {
    cluster.all("Node").filter_map(|node| Some(Fault { proof: Proof::Hinted, ..down(node).or_else(|| pressed(node))? }))
}

pub fn pressed(node: &KubeObject) -> Option<Fault> {
    let mut conditions = node.list("/status/conditions").iter();
    let pressure = conditions.find(|it| text(&it["type"]).ends_with("Pressure") && it["status"] == "True")?;
    let fault = Fault::new(Proof::Hinted, CauseKind::NodePressure, format!("it reports {}", text(&pressure["type"])));
    Some(fault.of(Subject::Node(Name::new(node.name()))).since(time(&pressure["lastTransitionTime"])))
}
