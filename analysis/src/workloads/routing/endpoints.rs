//! A name with nothing behind it: no Service, no endpoint, or none on the caller's node.

use std::collections::{BTreeMap, BTreeSet};

use sentinel_domain::{
    Name,
    conclusion::CauseKind,
    figure::listed,
    finding::{BrokenCalls, CallStage, Proof},
    observation::KubeObject,
};

use super::{
    Found,
    address::Address,
    calls::{Calls, broken},
    names::{Slip, Target, resolve},
    settings::own_containers,
    site::{Key, Site, Workload, is_headless, key},
};
use crate::{
    stats::elapsed,
    workloads::{
        Fault,
        controllers::used_up,
        fields::{condition, entries, is_ready, items, labels_text, namespace, time},
    },
};

/// Endpoints follow their pods within this time, and the two are not read at one moment.
const SETTLING_SECONDS: f64 = 300.0;
/// With this many workloads that have a Service of their own name, and four for each that has not, it is the custom.
const CUSTOM_FROM: usize = 5;

/// Workloads that are called by name, or listen as their neighbours do, and have no Service.
pub fn missing_services<'a>(site: &'a Site<'a>, calls: &Calls<'a>) -> Vec<Found<'a>> {
    let mut callers: BTreeMap<Key<'a>, Vec<&Workload<'a>>> = BTreeMap::new();
    for call in calls.all.iter().filter(|it| it.is_certain || it.address.port.is_some()) {
        if let Target::Unexposed(callee) = call.target
            && callee.service != call.from.service
        {
            callers.entry(key(callee.object)).or_default().push(call.from);
        }
    }
    let mut found = Vec::new();
    for home in site.namespaces().filter(|it| site.has_services_of(it)) {
        let listens = |it: &Workload<'a>| own_containers(it.spec()).any(|it| !items(&it["ports"]).is_empty());
        let servers = site.workloads_in(home).filter(|it| listens(it) || callers.contains_key(&key(it.object)));
        let (exposed, unexposed): (Vec<_>, Vec<_>) =
            servers.partition(|it| site.cluster.get("Service", home, it.object.name()).is_some());
        let bare = unexposed.iter().filter(|it| it.fronts.is_empty()).count();
        let is_custom = exposed.len() >= CUSTOM_FROM.max(4 * bare);
        let mut quotas = site.cluster.within("ResourceQuota", home).flat_map(used_up);
        let quota = quotas.find(|it| it.kind == CauseKind::NamespaceServiceQuotaExceeded);
        for workload in unexposed.into_iter().filter(|it| it.is_wanted()) {
            let (name, callers) = (workload.object.name(), callers.get(&key(workload.object)));
            let calls = broken(CallStage::Lookup, callers.into_iter().flatten().copied(), vec![Name::new(name)]);
            let is_deployment = workload.object.kind() == "Deployment";
            let fault = match (&quota, callers) {
                // A quota refuses a Service without leaving any other trace.
                (Some(quota), _)
                    if callers.is_some() || (is_deployment && (is_custom || workload.fronts.is_empty())) =>
                {
                    let detail = format!("there is no Service {name}, and {}", quota.detail);
                    // Deleting it would have left room in the quota, so one that is needed was refused.
                    let proof = if callers.is_some() { Proof::Shown } else { Proof::Indicated };
                    Fault { proof, detail, ..quota.clone() }
                }
                _ if !workload.fronts.is_empty() => continue,
                (_, Some(_)) => {
                    missing(workload, Proof::Indicated, format!("it is called by {}", listed(&calls.callers)))
                }
                _ if is_custom && is_deployment => {
                    missing(workload, Proof::Hinted, "its neighbours have theirs".into())
                }
                _ => continue,
            };
            found.push((workload.object, fault.breaking(calls)));
        }
    }
    found
}

pub fn missing(workload: &Workload<'_>, proof: Proof, though: String) -> Fault {
    let (name, labels) = (workload.object.name(), labels_text(workload.object.at("/spec/selector/matchLabels")));
    Fault::new(proof, CauseKind::MissingService, format!("there is no Service {name}, though {though}"))
        .mended_by(format!("Create Service {name} in namespace {}, with the selector {labels}.", workload.namespace()))
}

/// How many ready addresses each Service has, for those whose Endpoints or EndpointSlices are here.
pub fn ready_addresses<'a>(site: &Site<'a>) -> BTreeMap<Key<'a>, usize> {
    let mut counts = BTreeMap::new();
    for endpoints in site.cluster.all("Endpoints") {
        let ready = endpoints.list("/subsets").iter().map(|it| items(&it["addresses"]).len());
        counts.insert(key(endpoints), ready.sum());
    }
    for slice in site.cluster.all("EndpointSlice") {
        let Some(service) = slice.label("kubernetes.io/service-name") else { continue };
        let ready = slice.list("/endpoints").iter().filter(|it| it["conditions"]["ready"] != false);
        *counts.entry((namespace(slice), service)).or_default() += ready.count();
    }
    counts
}

pub fn fault<'a>(
    site: &'a Site<'a>,
    calls: &Calls<'a>,
    ready: &BTreeMap<Key<'a>, usize>,
    service: &'a KubeObject,
) -> Option<Found<'a>> {
    let (object, fault) = match service.text("/spec/externalName") {
        Some(alias) => (site.behind(service), external_name(site, calls, service, alias)?),
        None => no_endpoint(site, calls, ready, service).or_else(|| not_local(site, calls, service))?,
    };
    let fault = if fault.calls.is_some() { fault } else { fault.breaking(calls.broken_at(site, service)) };
    Some((object, fault.since(site.recently([service]))))
}

fn external_name<'a>(site: &'a Site<'a>, calls: &Calls<'a>, service: &'a KubeObject, alias: &str) -> Option<Fault> {
    let (name, address) = (service.name(), Address::bare(alias)?);
    // An alias is looked up as it stands, with no search path.
    let why = match resolve(site, namespace(service), &address.host) {
        _ if super::address::is_ip(alias) => "which is an IP address and no name",
        _ if !alias.contains('.') => "which is not a full name",
        Target::Service(other) if key(other) == key(service) => "which is itself",
        Target::Astray { slip: Slip::UnreadNamespace, .. } => return None,
        // Its namesake at home is this very alias.
        Target::Astray { .. } | Target::Nothing | Target::Unexposed(_) => "which names no Service",
        Target::Service(_) | Target::Loopback | Target::Unknown => return None,
    };
    let proof = if calls.to(service).next().is_some() { Proof::Indicated } else { Proof::Hinted };
    let detail = format!("Service {name} is an alias of {}, {why}", address.host);
    let calls = BrokenCalls { stage: CallStage::Lookup, ..calls.broken_at(site, service) };
    let fix = format!("Set spec.externalName of Service {name} to a full name that resolves.");
    Some(Fault::new(proof, CauseKind::ServiceExternalNameUnresolvable, detail).breaking(calls).mended_by(fix))
}

fn no_endpoint<'a>(
    site: &'a Site<'a>,
    calls: &Calls<'a>,
    ready: &BTreeMap<Key<'a>, usize>,
    service: &'a KubeObject,
) -> Option<Found<'a>> {
    let (name, selector, pods) = (service.name(), service.at("/spec/selector"), site.backends(service));
    let (addresses, is_called) = (ready.get(&key(service)).copied(), calls.to(service).next().is_some());
    let fault = |why: String| {
        Fault::new(Proof::Indicated, CauseKind::ServiceEndpointsMissing, format!("Service {name} has no endpoint{why}"))
    };
    if addresses.is_some_and(|count| count > 0) || !site.cluster.has_every("Pod") {
        return None;
    }
    if entries(selector).next().is_none() {
        let namesake = site.workload(namespace(service), name).filter(|it| !it.pods.is_empty());
        let is_known = !ready.is_empty() && site.cluster.has_every("EndpointSlice");
        let labels = labels_text(namesake.filter(|_| is_known)?.object.at("/spec/selector/matchLabels"));
        let fault = Fault { kind: CauseKind::ServiceSelectorMismatch, ..fault(", since it has no selector".into()) };
        return Some((
            site.behind(service),
            fault.mended_by(format!("Set spec.selector of Service {name} to {labels}.")),
        ));
    }
    if pods.is_empty() {
        let (workload, label) = lacks_role(site, service).filter(|_| is_called)?;
        let why = format!(": no pod of {} has the label {label}", workload.object.name());
        let fix = format!("Have a pod of {} take the role {label}.", workload.title());
        return Some((workload.object, fault(why).mended_by(fix)));
    }
    let is_settled = |pod: &&KubeObject| {
        let since = condition(pod, "Ready").and_then(|it| time(&it["lastTransitionTime"]));
        is_ready(pod)
            && since.or(service.created()).is_some_and(|it| elapsed(it, site.alert_at) > SETTLING_SECONDS)
            && pod.created().is_none_or(|it| elapsed(it, site.alert_at) > SETTLING_SECONDS)
            && (since.is_some() || pod.list("/status/containerStatuses").iter().all(|it| it["restartCount"] == 0))
    };
    let pod = pods.iter().copied().find(is_settled).filter(|_| addresses.is_some())?;
    Some((pod, fault(format!(" that is ready, though pod {} is", pod.name()))))
}

/// The workload whose pods are all well and have all of a selector but one label, which its template leaves to an
/// operator to give.
fn lacks_role<'a>(site: &'a Site<'a>, service: &'a KubeObject) -> Option<(&'a Workload<'a>, String)> {
    let selector = service.at("/spec/selector");
    let sets = site.workloads_in(namespace(service)).filter(|it| it.object.kind() == "StatefulSet");
    sets.take(super::site::MOST_COMPARED).find_map(|workload| {
        let pod = workload.pods.first().filter(|_| workload.pods.iter().all(|it| is_ready(it)))?;
        let (met, missed): (Vec<_>, Vec<_>) =
            entries(selector).partition(|(label, it)| pod.label(label) == it.as_str());
        let [(label, value)] = missed[..] else { return None };
        let is_role = !met.is_empty() && workload.object.at("/spec/selector/matchLabels")[label].is_null();
        is_role.then(|| (workload, format!("{label}={}", value.as_str().unwrap_or_default())))
    })
}

fn not_local<'a>(site: &'a Site<'a>, calls: &Calls<'a>, service: &'a KubeObject) -> Option<Found<'a>> {
    let is_local = |field: &str| service.at("/spec")[field] == "Local" && !is_headless(service);
    let is_internal = is_local("internalTrafficPolicy");
    // A load balancer finds the nodes that have a pod, where a client of a NodePort takes any.
    if !(is_internal || (is_local("externalTrafficPolicy") && service.text("/spec/type") == Some("NodePort"))) {
        return None;
    }
    let node = |pod: &&'a KubeObject| pod.text("/spec/nodeName");
    let served: BTreeSet<&str> = site.backends(service).iter().filter(|it| is_ready(it)).filter_map(node).collect();
    let unserved = |workload: &Workload<'a>| workload.pods.iter().filter_map(node).find(|it| !served.contains(it));
    let known = calls.to(service).filter(|_| is_internal).find_map(|it| Some((it.from, unserved(it.from)?)));
    let (proof, where_) = match known {
        _ if served.is_empty() => return None,
        Some((caller, node)) => (Proof::Indicated, format!("node {node}, where {} runs", caller.service)),
        None if is_internal && calls.to(service).next().is_some() => return None,
        None => {
            let node = site.workloads_in(namespace(service)).take(super::site::MOST_COMPARED).find_map(unserved)?;
            (Proof::Hinted, format!("node {node}"))
        }
    };
    let (name, field) = (service.name(), if is_internal { "internalTrafficPolicy" } else { "externalTrafficPolicy" });
    let detail = format!("Service {name} has {field} Local, and no ready pod on {where_}");
    let fault = Fault::new(proof, CauseKind::ServiceTrafficPolicyMismatch, detail);
    Some((site.behind(service), fault.mended_by(format!("Set spec.{field} of Service {name} to Cluster."))))
}
