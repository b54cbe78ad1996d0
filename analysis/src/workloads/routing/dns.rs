//! Pods that cannot look up the cluster's names.

use std::net::Ipv4Addr;

use sentinel_domain::{
    Name,
    conclusion::{CauseKind, Subject},
    finding::{BrokenCalls, CallStage, Proof},
};

use super::{
    Found,
    address::is_ip,
    calls::{Call, Calls, broken},
    names::{Target, resolve},
    site::{Site, Workload, cluster_ip},
};
use crate::workloads::{
    Fault,
    fields::{is_ready, items, text},
};

pub const NAMESPACE: &str = "kube-system";
/// CoreDNS keeps the label of the server that it replaced.
pub const LABEL: (&str, &str) = ("k8s-app", "kube-dns");
/// The most hosts that a Finding names, and the most workloads that are named as suffering from a dead DNS.
const MOST_NAMED: usize = 10;

pub fn faults<'a>(site: &'a Site<'a>, calls: &Calls<'a>) -> Vec<Found<'a>> {
    let of_pods = site.workloads().filter(|it| it.is_wanted()).filter_map(|workload| {
        let fault = resolver(site, calls, workload).or_else(|| alias(site, workload))?;
        Some((workload.object, fault.since(site.recently([workload.release()]))))
    });
    of_pods.chain(server_down(site, calls)).collect()
}

/// The calls that need the cluster's DNS.
pub fn lookups<'c, 'a>(calls: &'c Calls<'a>, workload: &Workload<'a>) -> impl Iterator<Item = &'c Call<'a>> {
    calls.from(workload).iter().filter(|it| it.service().is_some() && !is_ip(&it.address.host))
}

/// With no host named, any lookup that fails bears it out.
pub fn failing_lookups<'a>(workload: &'a Workload<'a>) -> BrokenCalls {
    broken(CallStage::Lookup, [workload], Vec::new())
}

fn resolver<'a>(site: &'a Site<'a>, calls: &Calls<'a>, workload: &'a Workload<'a>) -> Option<Fault> {
    let (spec, needed) = (workload.spec(), lookups(calls, workload).next());
    let is_on_host = spec["hostNetwork"] == true;
    let (is_sure, why) = match text(&spec["dnsPolicy"]) {
        "Default" => (true, "dnsPolicy Default gives it the node's resolver".to_owned()),
        "" | "ClusterFirst" if is_on_host => (true, "hostNetwork gives it the node's resolver".to_owned()),
        "None" => own_resolver(site, calls, workload)?,
        _ => return None,
    };
    // A node's agents are often meant to do without the cluster's names.
    let is_agent = is_on_host || workload.object.kind() == "DaemonSet" || workload.namespace() == NAMESPACE;
    let (proof, what) = match needed {
        Some(call) if is_sure => (Proof::Shown, call.address.host.as_str()),
        None if is_sure && !is_agent => (Proof::Indicated, "a Service"),
        _ if workload.object.kind() == "DaemonSet" || workload.namespace() == NAMESPACE => return None,
        _ => (Proof::Hinted, "a Service"),
    };
    let right = if is_on_host { "ClusterFirstWithHostNet" } else { "ClusterFirst" };
    let fault =
        Fault::new(proof, CauseKind::PodDnsMisconfigured, format!("it may not find {what} by name, since {why}"));
    let fix = format!("Set dnsPolicy of {} to {right}.", workload.title());
    Some(fault.breaking(failing_lookups(workload)).mended_by(fix))
}

/// What is wrong with a `dnsConfig` that stands alone, and whether that is certain.
fn own_resolver<'a>(site: &'a Site<'a>, calls: &Calls<'a>, workload: &'a Workload<'a>) -> Option<(bool, String)> {
    let config = &workload.spec()["dnsConfig"];
    // The first server that answers is believed, even if it says that there is no such name.
    let server: Ipv4Addr = text(items(&config["nameservers"]).first()?).parse().ok()?;
    let ours = site.cluster.get("Service", NAMESPACE, LABEL.1).and_then(cluster_ip);
    let is_ours = ours == Some(&server.to_string());
    // Services take their addresses from one range, which need not be a private one.
    let ranges = site.cluster.within("Service", workload.namespace()).filter_map(cluster_ip);
    let is_near = ranges.filter_map(|it| it.parse::<Ipv4Addr>().ok()).any(|it| it.octets()[0] == server.octets()[0]);
    if !(is_ours || is_near || server.is_private() || server.is_link_local()) {
        return Some((!server.is_loopback(), format!("its name server, {server}, is outside the cluster")));
    }
    let own_domain = format!("{}.svc.", workload.namespace());
    let is_searched = items(&config["searches"]).iter().any(|it| text(it).starts_with(&own_domain));
    if !is_searched {
        let is_short = lookups(calls, workload).any(|it| !it.address.host.contains('.'));
        return Some((is_short, "its dnsConfig does not search its own namespace".to_owned()));
    }
    // A cache on the node has a link-local address.
    let is_other = ours.is_some() || !is_near;
    (!is_ours && is_other && !server.is_link_local())
        .then(|| (false, format!("its name server, {server}, is not the cluster's")))
}

fn alias<'a>(site: &'a Site<'a>, workload: &'a Workload<'a>) -> Option<Fault> {
    let aliases = items(&workload.spec()["hostAliases"]).iter();
    let mut aliases = aliases.flat_map(|it| items(&it["hostnames"]).iter().map(|host| (text(host), text(&it["ip"]))));
    aliases.find_map(|(host, ip)| {
        let Target::Service(service) = resolve(site, workload.namespace(), host) else { return None };
        let pods = site.backends(service);
        let is_right = cluster_ip(service) == Some(ip) || pods.iter().any(|it| it.text("/status/podIP") == Some(ip));
        // A pod may call itself, or a proxy beside it, by a Service's name.
        let is_local = ip.starts_with("127.")
            && (workload.variables.len() > 1 || workload.fronts.iter().any(|it| it.name() == service.name()));
        if is_right || is_local || pods.is_empty() {
            return None;
        }
        let detail = format!("hostAliases sends {host} to {ip}, which is not Service {}", service.name());
        let calls = broken(CallStage::Connection, [workload], vec![Name::new(host), Name::new(ip)]);
        let fix = format!("Remove {host} from hostAliases of {}.", workload.title());
        Some(Fault::new(Proof::Indicated, CauseKind::PodDnsMisconfigured, detail).breaking(calls).mended_by(fix))
    })
}

/// It is told of the workloads that need it, since an alert is about their namespace.
fn server_down<'a>(site: &'a Site<'a>, calls: &Calls<'a>) -> Vec<Found<'a>> {
    let is_server = |it: &&Workload<'a>| it.object.at("/spec/template/metadata/labels")[LABEL.0] == LABEL.1;
    let servers: Vec<_> = site.workloads_in(NAMESPACE).filter(is_server).collect();
    let is_up = servers.iter().flat_map(|it| &it.pods).any(|pod| is_ready(pod))
        || servers.iter().any(|it| it.object.at("/status/readyReplicas").as_u64().is_some_and(|count| count > 0));
    let Some(server) = servers.first().filter(|_| !is_up && site.cluster.has_every("Pod")) else { return Vec::new() };
    let detail = format!("{} in {NAMESPACE} has no ready pod, so no Service's name resolves", server.title());
    let mut fault = Fault::shown(CauseKind::ClusterDnsUnavailable, detail).of(Subject::Service(server.service.clone()));
    if !server.is_wanted() {
        fault = fault.mended_by(format!("Scale {} in {NAMESPACE} to 2 replicas or more.", server.title()));
    }
    let users = site
        .namespaces()
        .flat_map(|home| site.workloads_in(home).filter(|it| lookups(calls, it).next().is_some()).take(MOST_NAMED));
    users.chain([*server]).map(|it| (it.object, fault.clone().breaking(failing_lookups(it)))).collect()
}
