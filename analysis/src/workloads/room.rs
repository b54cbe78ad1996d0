//! Nodes that suit a pod but have no room for it: resources, host ports, and the company of other pods.
//!
//! The pods of other namespaces may not have been read, so the scheduler's word comes first. The objects say which of
//! its objections matters, and stand in once its event has expired.

use std::collections::{BTreeMap, BTreeSet};

use sentinel_domain::{
    conclusion::CauseKind::{self, *},
    figure::listed,
    observation::KubeObject,
};
use serde_json::Value;

use super::{
    Fault,
    cluster::Cluster,
    containers,
    fields::{entries, is_over, items, namespace, quantity, selects, text},
    resources::request,
};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// In the order in which the scheduler looks. The first phrase that a clause has decides.
const OBJECTIONS: [(&str, CauseKind); 11] = [
    ("free ports", HostPortConflict),
    ("Too many pods", PodCapacityMismatch),
    ("Insufficient cpu", CpuCapacityMismatch),
    ("Insufficient memory", MemoryCapacityMismatch),
    ("Insufficient ", ResourceCapacityMismatch),
    ("volume node affinity conflict", VolumeNodeAffinityConflict),
    ("PersistentVolume's node affinity", VolumeNodeAffinityConflict),
    ("available persistent volumes to bind", VolumeUnavailable),
    ("topology spread", TopologySpreadConflict),
    ("pod affinity rules", PodAffinityMismatch),
    ("anti-affinity", PodAntiAffinityConflict),
];

/// The objection that the verdict gives for most nodes, and for how many. `open` are the nodes that suit otherwise.
pub fn stated<'a>(
    cluster: &Cluster<'a>,
    pod: &'a KubeObject,
    verdict: &str,
    open: &[&'a KubeObject],
) -> Option<(Fault, usize)> {
    let clauses = verdict.split_once("available: ").map_or(verdict, |(_, clauses)| clauses).split(", ");
    let objections = clauses.filter_map(|clause| {
        let order = OBJECTIONS.iter().position(|(phrase, _)| clause.contains(phrase))?;
        let nodes = clause.split(' ').next().and_then(|it| it.parse().ok()).unwrap_or(1);
        let resource = clause.split_once("Insufficient ").and_then(|(_, it)| it.split(' ').next());
        let resource = resource.map(|it| it.trim_end_matches('.'));
        // A request that no empty node could meet is the pod's own mistake, however full the nodes are.
        let is_hopeless =
            resource.is_some_and(|it| !open.is_empty() && !open.iter().any(|node| holds(node, pod, it, 0.0)));
        Some((is_hopeless, nodes, order, resource))
    });
    let (is_hopeless, nodes, order, resource) = objections.max()?;
    let fault = explained(cluster, pod, OBJECTIONS[order].1, resource, open, verdict);
    Some((if is_hopeless { fault } else { shared(fault) }, nodes))
}

/// Narrows the open nodes down by what the objects show.
pub fn computed<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject, open: &[&'a KubeObject]) -> Option<Fault> {
    let mut nodes = open.to_vec();
    nodes.first()?;
    let mut leaves_none = |kind, resource: Option<&str>, why: &str, takes: &dyn Fn(&'a KubeObject) -> bool| {
        nodes.retain(|node| takes(node));
        nodes.is_empty().then(|| explained(cluster, pod, kind, resource, open, why))
    };
    let ports = host_ports(pod);
    let is_free = |node| ports.is_empty() || cluster.running_on(node).all(|it| host_ports(it).is_disjoint(&ports));
    if let Some(fault) = leaves_none(HostPortConflict, None, "its host port is taken on every node", &is_free) {
        return Some(fault);
    }
    for resource in requested(pod) {
        let kind = match resource {
            "cpu" => CpuCapacityMismatch,
            "memory" => MemoryCapacityMismatch,
            "pods" => PodCapacityMismatch,
            _ => ResourceCapacityMismatch,
        };
        let fits = |node| holds(node, pod, resource, cluster.requested_on(node, resource));
        if let Some(fault) = leaves_none(kind, Some(resource), &format!("no node has the {resource} to spare"), &fits) {
            return Some(fault);
        }
    }
    let spreads = pod.list("/spec/topologySpreadConstraints").iter();
    for key in spreads.filter(|it| it["whenUnsatisfiable"] == "DoNotSchedule").map(|it| text(&it["topologyKey"])) {
        let why = format!("no node has the label {key} that it spreads over");
        if let Some(fault) = leaves_none(TopologySpreadConflict, None, &why, &|node| node.label(key).is_some()) {
            return Some(fault);
        }
    }
    let rules = [
        ("podAffinity", PodAffinityMismatch, "no node runs a pod that it must join"),
        ("podAntiAffinity", PodAntiAffinityConflict, "every node runs a pod that it must avoid"),
    ];
    for (field, kind, why) in rules {
        for term in items(&pod.at("/spec/affinity")[field][REQUIRED]) {
            let (key, must_join) = (text(&term["topologyKey"]), kind == PodAffinityMismatch);
            let node_of = |it: &KubeObject| cluster.get("Node", "", it.text("/spec/nodeName")?);
            let domains: BTreeSet<_> = company(cluster, pod, term).filter_map(|it| node_of(it)?.label(key)).collect();
            // The first of a group may go anywhere, and pods that were not read may be anywhere.
            let is_local = term["namespaces"].is_null() && term["namespaceSelector"].is_null();
            if must_join && (!is_local || !cluster.has_every("Pod") || (domains.is_empty() && term_selects(term, pod)))
            {
                continue;
            }
            let takes = |node: &KubeObject| node.label(key).is_some_and(|it| domains.contains(it)) == must_join;
            if let Some(fault) = leaves_none(kind, None, why, &takes) {
                return Some(fault);
            }
        }
    }
    None
}

fn shared(fault: Fault) -> Fault {
    let is_full = matches!(fault.kind, CpuCapacityMismatch | MemoryCapacityMismatch | PodCapacityMismatch);
    if is_full { fault.shared_by("") } else { fault }
}

fn explained<'a>(
    cluster: &Cluster<'a>,
    pod: &'a KubeObject,
    kind: CauseKind,
    resource: Option<&str>,
    open: &[&'a KubeObject],
    why: &str,
) -> Fault {
    let workload = cluster.workload_text(pod);
    let fix = match (kind, resource) {
        (HostPortConflict, _) => {
            let ports = listed(host_ports(pod).iter().map(|(port, _)| port));
            Some(format!("Remove or change hostPort {ports} of {workload}.")).filter(|_| !ports.is_empty())
        }
        (PodAntiAffinityConflict, _) => {
            let terms = items(&pod.at("/spec/affinity/podAntiAffinity")[REQUIRED]).iter();
            let avoided: BTreeSet<_> =
                terms.flat_map(|it| company(cluster, pod, it)).map(|it| cluster.service_of(it)).collect();
            let fix =
                format!("Make the podAntiAffinity of {workload} preferred, or free a node of {}.", listed(&avoided));
            Some(fix).filter(|_| !avoided.is_empty())
        }
        (PodAffinityMismatch, _) => {
            Some(format!("Make the podAffinity of {workload} preferred, or start what it selects."))
        }
        (TopologySpreadConflict, _) => {
            Some(format!("Set whenUnsatisfiable to ScheduleAnyway in the topologySpreadConstraints of {workload}."))
        }
        (_, Some(resource)) if resource != "pods" && request(pod.at("/spec"), resource) > 0.0 => {
            let free =
                |node: &&'a KubeObject| Some(allocatable(node, resource)? - cluster.requested_on(node, resource));
            open.iter().filter_map(free).max_by(f64::total_cmp).map(|most| {
                let [asked, most] = [request(pod.at("/spec"), resource), most.max(0.0)].map(|it| amount(resource, it));
                format!(
                    "Lower the {resource} request of {workload} from {asked}, or add a node: none has over {most} free."
                )
            })
        }
        _ => None,
    };
    Fault { fix, ..Fault::shown(kind, why) }
}

/// The placed pods that an affinity term selects.
fn company<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject, term: &'a Value) -> impl Iterator<Item = &'a KubeObject> {
    let listed = items(&term["namespaces"]);
    let spaces = listed.iter().map(text).chain(listed.is_empty().then(|| namespace(pod)));
    let pods = spaces.flat_map(|space| cluster.within("Pod", space));
    pods.filter(move |it| term_selects(term, it) && it.text("/spec/nodeName").is_some() && !is_over(it))
}

fn term_selects(term: &Value, pod: &KubeObject) -> bool {
    let selector = &term["labelSelector"];
    selector.is_object() && selects(selector, pod)
}

fn host_ports(pod: &KubeObject) -> BTreeSet<(u64, &str)> {
    containers::declared(pod)
        .filter_map(|it| {
            Some((it["hostPort"].as_u64().filter(|it| *it > 0)?, it["protocol"].as_str().unwrap_or("TCP")))
        })
        .collect()
}

/// Whether the node would hold the pod if it were empty.
pub fn could_hold(node: &KubeObject, pod: &KubeObject) -> bool {
    requested(pod).into_iter().all(|resource| holds(node, pod, resource, 0.0))
}

fn holds(node: &KubeObject, pod: &KubeObject, resource: &str, taken: f64) -> bool {
    let asked = request(pod.at("/spec"), resource);
    // Sums of thousandths are not exact.
    asked == 0.0 || allocatable(node, resource).is_none_or(|all| asked + taken <= all + 1e-6)
}

/// Nothing for a node that does not say. One that does, and does not list a resource, has none of it.
fn allocatable(node: &KubeObject, resource: &str) -> Option<f64> {
    let all = node.at("/status/allocatable");
    quantity(&all[resource]).or((all.is_object() && resource.contains('/')).then_some(0.0))
}

/// What the pods request together, by resource.
pub fn total<'a>(pods: &[&'a KubeObject]) -> BTreeMap<&'a str, f64> {
    let mut sums = BTreeMap::new();
    for pod in pods {
        for resource in requested(pod) {
            *sums.entry(resource).or_default() += request(pod.at("/spec"), resource);
        }
    }
    sums
}

fn requested(pod: &KubeObject) -> BTreeSet<&str> {
    let lists =
        containers::all(pod.at("/spec")).flat_map(|it| [&it["resources"]["requests"], &it["resources"]["limits"]]);
    lists.flat_map(entries).map(|(resource, _)| resource).chain(["pods"]).collect()
}

fn amount(resource: &str, value: f64) -> String {
    match resource {
        "cpu" => format!("{:.0}m", value * 1000.0),
        "memory" | "ephemeral-storage" => format!("{:.0}Mi", value / (1024.0 * 1024.0)),
        _ => format!("{value}"),
    }
}
