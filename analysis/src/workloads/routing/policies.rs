//! NetworkPolicies, held against the calls that addresses show.
//!
//! Whatever cannot be told, such as the labels of a namespace that was not read, is taken to allow a call. Nothing
//! says whether the network enforces policies at all, so no fault here is shown until a call is seen to fail.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
};

use sentinel_domain::{
    Name,
    conclusion::{CauseKind, Subject},
    figure::listed,
    finding::{CallStage, Proof},
    observation::KubeObject,
};
use serde_json::{Value, json};

use super::{
    Found,
    calls::{Calls, broken},
    dns,
    site::{Key, MOST_COMPARED, Site, Workload, is_headless, key, number, protocol, target},
};
use crate::workloads::{
    Fault,
    containers::declared,
    fields::{entries, is_ready, items, meets, namespace, selects, text},
};

/// A namespace with more is not judged, since any one of them might allow a call.
const MOST_POLICIES: usize = 500;
/// A policy for all of a namespace that cuts off this many workloads is none of theirs in particular.
const SHARED_BY: usize = 3;
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Way {
    Ingress,
    Egress,
}

impl Way {
    /// The policy type, the field of its rules, and the field of a rule's peers.
    fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Ingress => ("Ingress", "ingress", "from"),
            Self::Egress => ("Egress", "egress", "to"),
        }
    }
}

/// A port on a pod.
#[derive(Clone, Copy)]
struct Socket<'p> {
    pod: &'p KubeObject,
    port: u16,
    protocol: &'p str,
}

/// The policies that isolate one workload in one direction.
struct Fence<'a> {
    way: Way,
    policies: Vec<&'a KubeObject>,
}

struct Blocked<'a> {
    at: &'a Workload<'a>,
    way: Way,
    fault: Fault,
}

pub fn faults<'a>(site: &'a Site<'a>, calls: &Calls<'a>) -> Vec<Found<'a>> {
    let fences = fences(site);
    let fence = |workload: &Workload<'a>, way| fences.get(&(key(workload.object), way));
    let mut blocked = Vec::new();
    for workload in site.workloads() {
        if let Some(fence) = fence(workload, Way::Egress) {
            let fault = no_dns(site, calls, workload, fence).or_else(|| no_way_out(site, calls, workload, fence));
            blocked.extend(fault.map(|fault| Blocked { at: workload, way: Way::Egress, fault }));
        }
        if let Some(fence) = fence(workload, Way::Ingress) {
            let fault = workload.fronts.iter().filter_map(|it| no_way_in(site, calls, workload, it, fence));
            let fault = fault.max_by_key(|it| it.proof);
            blocked.extend(fault.map(|fault| Blocked { at: workload, way: Way::Ingress, fault }));
        }
    }
    let policies = |it: &Blocked<'a>| fence(it.at, it.way).into_iter().flat_map(|it| it.policies.iter().copied());
    let is_wide = |it: &Blocked<'a>| policies(it).all(|policy| is_empty(policy.at("/spec/podSelector")));
    let mut wide: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for it in blocked.iter().filter(|it| is_wide(it)) {
        wide.entry(it.at.namespace()).or_default().insert(it.at.object.name());
    }
    let found = blocked.iter().map(|it| {
        let (home, fault) = (it.at.namespace(), it.fault.clone().since(site.recently(policies(it))));
        let is_shared = is_wide(it) && wide.get(home).is_some_and(|it| it.len() >= SHARED_BY);
        (it.at.object, if is_shared { fault.of(Subject::Namespace(Name::new(home))) } else { fault })
    });
    found.collect()
}

fn fences<'a>(site: &'a Site<'a>) -> BTreeMap<(Key<'a>, Way), Fence<'a>> {
    let mut fences = BTreeMap::new();
    for home in site.namespaces().filter(|_| site.cluster.has_every("NetworkPolicy")) {
        let all: Vec<_> = site.cluster.within("NetworkPolicy", home).take(MOST_POLICIES + 1).collect();
        for workload in site.workloads_in(home).filter(|_| all.len() <= MOST_POLICIES) {
            let Some(pod) = pod_of(workload) else { continue };
            for way in [Way::Ingress, Way::Egress] {
                let applies = |it: &&KubeObject| isolates(it, way) && selects(it.at("/spec/podSelector"), pod);
                let policies: Vec<_> = all.iter().copied().filter(applies).collect();
                if !policies.is_empty() {
                    fences.insert((key(workload.object), way), Fence { way, policies });
                }
            }
        }
    }
    fences
}

/// One that stands for all of a workload's. What policies do to a pod on its node's network is undefined.
fn pod_of<'a>(workload: &Workload<'a>) -> Option<&'a KubeObject> {
    let pod = workload.pods.iter().find(|it| is_ready(it)).or(workload.pods.first());
    pod.copied().filter(|it| *it.at("/spec/hostNetwork") != true)
}

fn isolates(policy: &KubeObject, way: Way) -> bool {
    match policy.list("/spec/policyTypes") {
        [] => way == Way::Ingress || !policy.list("/spec/egress").is_empty(),
        types => types.iter().any(|it| it == way.words().0),
    }
}

fn is_empty(selector: &Value) -> bool {
    entries(&selector["matchLabels"]).next().is_none() && items(&selector["matchExpressions"]).is_empty()
}

impl<'a> Fence<'a> {
    /// The peers of each rule that opens the socket, with the policy's namespace. No peers stands for any.
    fn open_to(&self, socket: Socket<'_>) -> impl Iterator<Item = (&'a str, &'a [Value])> {
        let (_, rules, peers) = self.way.words();
        let rules =
            self.policies.iter().flat_map(move |it| items(&it.at("/spec")[rules]).iter().map(|rule| (*it, rule)));
        let open = rules.filter(move |(_, rule)| opens(items(&rule["ports"]), socket));
        open.map(move |(policy, rule)| (namespace(policy), items(&rule[peers])))
    }

    /// `other` is the pod at the far end.
    fn allows(&self, site: &Site<'_>, other: &KubeObject, socket: Socket<'_>) -> bool {
        self.open_to(socket)
            .any(|(home, peers)| peers.is_empty() || peers.iter().any(|it| is_peer(site, home, it, other)))
    }

    fn title(&self) -> String {
        format!("NetworkPolicy {}", listed(self.policies.iter().map(|it| it.name())))
    }
}

fn opens(ports: &[Value], socket: Socket<'_>) -> bool {
    let covers = |it: &Value| match &it["port"] {
        Value::Null => true,
        Value::String(name) => declared(socket.pod).any(|it| it["name"] == *name && it["containerPort"] == socket.port),
        first => {
            number(first).is_some_and(|first| (first..=number(&it["endPort"]).unwrap_or(first)).contains(&socket.port))
        }
    };
    ports.is_empty() || ports.iter().any(|it| protocol(it) == socket.protocol && covers(it))
}

fn is_peer(site: &Site<'_>, home: &str, peer: &Value, pod: &KubeObject) -> bool {
    if peer["ipBlock"].is_object() {
        let Some(ip) = pod.text("/status/podIP").and_then(|it| it.parse().ok()) else { return true };
        let block = &peer["ipBlock"];
        return holds(text(&block["cidr"]), ip) && !items(&block["except"]).iter().any(|it| holds(text(it), ip));
    }
    let is_within = match (&peer["namespaceSelector"], site.cluster.get("Namespace", "", namespace(pod))) {
        (Value::Null, _) => namespace(pod) == home,
        (selector, Some(its)) => selects(selector, its),
        (selector, None) => {
            let its = KubeObject(json!({"metadata": {"labels": {NAME_LABEL: namespace(pod)}}}));
            let mut expressions = items(&selector["matchExpressions"]).iter().filter(|it| it["key"] == NAME_LABEL);
            selector["matchLabels"][NAME_LABEL].as_str().is_none_or(|name| name == namespace(pod))
                && expressions.all(|it| meets(&its, it))
        }
    };
    is_within && selects(&peer["podSelector"], pod)
}

fn holds(cidr: &str, ip: Ipv4Addr) -> bool {
    let block = cidr.split_once('/').and_then(|(net, bits)| Some((net.parse::<Ipv4Addr>().ok()?, bits.parse().ok()?)));
    block.is_some_and(|(net, bits): (_, u32)| (net.to_bits() ^ ip.to_bits()).leading_zeros() >= bits)
}

/// Where a connection to a Service ends. Policies see the pod's port, and not the Service's.
fn sockets<'a>(service: &'a KubeObject, dialled: Option<u16>, pod: &'a KubeObject) -> Vec<Socket<'a>> {
    if let Some(port) = dialled.filter(|_| is_headless(service)) {
        return vec![Socket { pod, port, protocol: "TCP" }];
    }
    let ports = service.list("/spec/ports").iter().filter(|it| dialled.is_none_or(|port| it["port"] == port));
    let socket = |port: &'a Value| {
        let named = || number(&declared(pod).find(|it| it["name"] == *target(port))?["containerPort"]);
        Some(Socket { pod, port: number(target(port)).or_else(named)?, protocol: protocol(port) })
    };
    ports.filter_map(socket).collect()
}

/// The first of the sockets, if the fence closes them all.
fn closed<'a>(sockets: &[Socket<'a>], is_open: impl Fn(Socket<'a>) -> bool) -> Option<u16> {
    sockets.first().filter(|_| !sockets.iter().copied().any(is_open)).map(|it| it.port)
}

fn no_way_in<'a>(
    site: &'a Site<'a>,
    calls: &Calls<'a>,
    callee: &'a Workload<'a>,
    service: &'a KubeObject,
    fence: &Fence<'a>,
) -> Option<Fault> {
    let (pod, policy) = (pod_of(callee)?, fence.title());
    let known: Vec<_> = calls.to(service).filter(|it| it.from.service != callee.service).collect();
    let refused = known.iter().filter_map(|call| {
        let caller = pod_of(call.from)?;
        let port = closed(&sockets(service, call.address.dialled_port(), pod), |it| fence.allows(site, caller, it))?;
        Some((call.from, port))
    });
    let refused: Vec<_> = refused.collect();
    let calls = broken(CallStage::Connection, refused.iter().map(|it| it.0), site.names_of(service));
    let (proof, whom, port) = match refused.first() {
        Some((_, port)) => (Proof::Indicated, listed(&calls.callers), *port),
        None if !known.is_empty() => return None,
        // Its callers are not known, so the question is whether there can be any.
        None => {
            let sockets = sockets(service, None, pod);
            let others = site.workloads_in(callee.namespace()).filter(|it| it.service != callee.service);
            let others = others.take(MOST_COMPARED).filter_map(pod_of);
            let is_from_afar = |it: &Value| it["ipBlock"].is_object() || it["namespaceSelector"].is_object();
            let is_open = |socket| {
                fence.open_to(socket).any(|(_, peers)| peers.is_empty() || peers.iter().any(is_from_afar))
                    || (site.workloads_in(callee.namespace()).nth(MOST_COMPARED).is_some())
            };
            let others: Vec<_> = others.collect();
            let port = closed(&sockets, |it| is_open(it) || others.iter().any(|pod| fence.allows(site, pod, it)))?;
            // Peers use a headless Service among themselves.
            (if is_headless(service) { Proof::Hinted } else { Proof::Indicated }, "any other workload".to_owned(), port)
        }
    };
    let detail = format!("{policy} admits nothing from {whom} to port {port}");
    let fix = format!("Add an ingress rule to {policy} that admits the callers of {} on port {port}.", service.name());
    Some(Fault::new(proof, CauseKind::NetworkPolicyIngressBlocked, detail).breaking(calls).mended_by(fix))
}

fn no_way_out<'a>(site: &'a Site<'a>, calls: &Calls<'a>, caller: &'a Workload<'a>, fence: &Fence<'a>) -> Option<Fault> {
    let (service, port) = calls.from(caller).iter().find_map(|call| {
        let service = call.service()?;
        let callee = site.owner(site.backends(service).first()?).filter(|it| it.service != caller.service)?;
        let sockets = sockets(service, call.address.dialled_port(), pod_of(callee)?);
        Some((service, closed(&sockets, |it| fence.allows(site, it.pod, it))?))
    })?;
    let (policy, name) = (fence.title(), service.name());
    let detail = format!("{policy} lets nothing out to port {port} of {name}, which it calls");
    let fault = Fault::new(Proof::Indicated, CauseKind::NetworkPolicyEgressBlocked, detail);
    let fault = fault.breaking(broken(CallStage::Connection, [caller], site.names_of(service)));
    Some(fault.mended_by(format!("Add an egress rule to {policy} for the pods of {name}, on port {port}.")))
}

fn no_dns<'a>(site: &'a Site<'a>, calls: &Calls<'a>, caller: &'a Workload<'a>, fence: &Fence<'a>) -> Option<Fault> {
    let server = KubeObject(json!({
        "metadata": {"namespace": dns::NAMESPACE, "labels": {dns::LABEL.0: dns::LABEL.1}},
        "spec": {"containers": [{"ports": [{"name": "dns", "containerPort": 53}]}]},
    }));
    // Distributions differ in where their DNS runs, so any rule that names its port is taken to reach it.
    let rules = fence.policies.iter().flat_map(|it| it.list("/spec/egress"));
    let is_named = rules
        .flat_map(|it| items(&it["ports"]))
        .any(|it| protocol(it) == "UDP" && (it["port"] == 53 || it["port"] == 5353 || it["port"] == "dns"));
    if is_named || fence.allows(site, &server, Socket { pod: &server, port: 53, protocol: "UDP" }) {
        return None;
    }
    // A workload that calls nothing is rightly shut in.
    let proof = if dns::lookups(calls, caller).next().is_some() { Proof::Indicated } else { Proof::Hinted };
    let policy = fence.title();
    let detail = format!("{policy} lets nothing out to the cluster's DNS, so no name resolves");
    let fault = Fault::new(proof, CauseKind::NetworkPolicyEgressBlocked, detail).breaking(dns::failing_lookups(caller));
    let fix =
        format!("Add egress rules to {policy} for UDP and TCP port 53 in {}, and for its callees.", dns::NAMESPACE);
    Some(fault.mended_by(fix))
}
