//! Pods that were put off their nodes: by the kubelet for what they or the node used, or by the scheduler for another.

use sentinel_domain::{
    Name, Time,
    conclusion::{CauseKind, Subject},
    finding::Proof,
    observation::KubeObject,
};

use super::{
    Fault, RECENT_SECONDS,
    cluster::Cluster,
    fields::{is_ready, last_seen, message, text, time},
    nodes,
};
use crate::stats::elapsed;

/// Evicted pods stay listed for days, so only recent ones count.
pub fn faults<'a>(cluster: &Cluster<'a>, alert_at: Time) -> Vec<(&'a KubeObject, Fault)> {
    let recent = |pod: &'a KubeObject| {
        Some((pod, evicted_at(cluster, pod).filter(|it| elapsed(*it, alert_at) < RECENT_SECONDS)?))
    };
    let evicted = cluster.all("Pod").filter(|pod| pod.text("/status/reason") == Some("Evicted")).filter_map(recent);
    let evicted = evicted.take(super::MOST_PODS);
    evicted.filter_map(|(pod, at)| Some((pod, evicted_for(cluster, pod)?.since(Some(at))))).collect()
}

fn evicted_at<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject) -> Option<Time> {
    let conditions = pod.list("/status/conditions").iter().map(|it| time(&it["lastTransitionTime"]));
    let ends = pod.list("/status/containerStatuses").iter().map(|it| time(&it["state"]["terminated"]["finishedAt"]));
    conditions
        .chain(ends)
        .chain(cluster.events(pod, &["Evicted"]).into_iter().map(last_seen))
        .chain([pod.created()])
        .max()?
}

fn evicted_for<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject) -> Option<Fault> {
    let why = pod.text("/status/message").or_else(|| cluster.messages(pod, &["Evicted"]).first().copied())?;
    let detail = format!("pod {} was evicted: {}", pod.name(), why.trim());
    let is_replaced = cluster.siblings(pod).any(is_ready);
    if ["ephemeral local storage usage", "local ephemeral storage limit", "Usage of EmptyDir"]
        .iter()
        .any(|it| why.contains(it))
    {
        let is_repeated =
            cluster.siblings(pod).any(|it| it.name() != pod.name() && text(it.at("/status/message")) == why);
        let proof = if is_repeated || !is_replaced { Proof::Shown } else { Proof::Indicated };
        return Some(Fault::new(proof, CauseKind::EphemeralStorageExceeded, detail));
    }
    let node = pod.text("/spec/nodeName")?;
    let proof = match (cluster.get("Node", "", node).and_then(nodes::pressed).is_some(), is_replaced) {
        (true, false) => Proof::Shown,
        (false, true) => Proof::Hinted,
        _ => Proof::Indicated,
    };
    Some(Fault::new(proof, CauseKind::NodePressure, detail).of(Subject::Node(Name::new(node))))
}

/// For a pod that finds no room: whether it replaces one that had to give way. That one is gone, but not its events.
pub fn preempted<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject, alert_at: Time) -> Option<Fault> {
    let is_recent = |event: &&KubeObject| last_seen(event).is_none_or(|it| elapsed(it, alert_at) < RECENT_SECONDS);
    let mut events = cluster.events_of_siblings(pod).filter(|event| event.text("/reason") == Some("Preempted"));
    let detail = format!("there is no room since an earlier pod gave way: {}", message(events.find(is_recent)?));
    Some(Fault::shown(CauseKind::PodPreempted, detail))
}
