//! Where a service's pods run, so that Correlation can tell when the pods that suffer share a node.

use std::collections::BTreeMap;

use sentinel_domain::{
    Name, ServiceName,
    finding::{PlacedPod, Placement},
    observation::KubeObject,
};

use super::cluster::Cluster;

const MOST_PODS: usize = 64;

/// `None` where every pod runs on one node, since sharing it then says nothing.
pub fn of(cluster: &Cluster<'_>, service: &ServiceName, is_own: impl Fn(&KubeObject) -> bool) -> Option<Placement> {
    let placed: Vec<_> = cluster.pods().filter_map(|pod| Some((pod, pod.text("/spec/nodeName")?))).collect();
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    placed.iter().for_each(|(_, node)| *counts.entry(node).or_default() += 1);
    let own = placed.iter().filter(|(pod, _)| is_own(pod)).map(|(pod, node)| PlacedPod {
        name: Name::new(pod.name()),
        node: Name::new(*node),
        node_share: (counts[node] as f64 / placed.len() as f64).into(),
    });
    let pods: Vec<_> = own.take(MOST_PODS).collect();
    (counts.len() > 1 && !pods.is_empty()).then(|| Placement { service: service.clone(), pods })
}
