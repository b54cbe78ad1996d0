//! Healthy pods that requests do not reach: a Service or an address that points past them.

use sentinel_domain::{conclusion::CauseKind, figure::listed, finding::Proof, observation::KubeObject};
use serde_json::Value;

use super::{
    Fault,
    cluster::{Cluster, entries, items, labels_text, namespace, text},
    controllers::used_up,
};

/// The most Services that a name which matches none is compared with.
const MOST_COMPARED: usize = 200;

/// Each fault comes with an object of the workload that suffers from it.
pub fn faults<'a>(cluster: &Cluster<'a>) -> Vec<(&'a KubeObject, Fault)> {
    let mut faults: Vec<_> = cluster.all("Service").filter_map(|service| misdirected(cluster, service)).collect();
    for deployment in cluster.all("Deployment") {
        // Without any Service in the export, a missing one says nothing.
        if cluster.within("Service", namespace(deployment)).next().is_some() {
            let fault = refused_service(cluster, deployment).or_else(|| wrong_address(cluster, deployment));
            faults.extend(fault.map(|fault| (deployment, fault)));
        }
    }
    faults
}

fn misdirected<'a>(cluster: &Cluster<'a>, service: &'a KubeObject) -> Option<(&'a KubeObject, Fault)> {
    let (name, selector) = (service.name(), service.at("/spec/selector"));
    entries(selector).next()?;
    let Some(pod) = cluster.selected(namespace(service), selector).next() else {
        let namesake = cluster.get("Deployment", namespace(service), name).filter(|_| cluster.has_every("Pod"))?;
        let pod = cluster.selected(namespace(service), namesake.at("/spec/selector/matchLabels")).next()?;
        let detail = format!("Service {name} selects {}, which none of its pods has", labels_text(selector));
        return Some((pod, Fault::shown(CauseKind::ServiceSelectorMismatch, detail)));
    };

    let declared: Vec<&Value> = pod.list("/spec/containers").iter().flat_map(|it| items(&it["ports"])).collect();
    let protocol = |port: &'a Value| port["protocol"].as_str().unwrap_or("TCP");
    let target = |port: &'a Value| port.get("targetPort").unwrap_or(&port["port"]);
    let behind = |port: &'a Value| {
        declared.iter().filter(move |it| it["containerPort"] == *target(port) || it["name"] == *target(port))
    };
    // Declaring a port is optional, so a Service is at fault only if none of its ports reaches a declared one.
    let ports = service.list("/spec/ports");
    if declared.is_empty() || ports.iter().any(|port| behind(port).any(|it| protocol(it) == protocol(port))) {
        return None;
    }
    let port = ports.first()?;
    let fault = match behind(port).next() {
        Some(own) => Fault::shown(
            CauseKind::ServiceProtocolMismatch,
            format!("Service {name} forwards {}, but its pods take {} on that port", protocol(port), protocol(own)),
        ),
        None => {
            let own = listed(declared.iter().map(|it| &it["containerPort"]));
            let detail = format!("Service {name} targets port {}, but its pods listen on {own}", target(port));
            let proof = if target(port).is_string() { Proof::Shown } else { Proof::Indicated };
            Fault::new(proof, CauseKind::ServicePortMappingMismatch, detail)
        }
    };
    Some((pod, fault))
}

fn containers(deployment: &KubeObject) -> &[Value] {
    deployment.list("/spec/template/spec/containers")
}

/// A quota refuses a Service without leaving a trace, but for a workload that listens and has none.
fn refused_service<'a>(cluster: &Cluster<'a>, deployment: &'a KubeObject) -> Option<Fault> {
    let (namespace, name) = (namespace(deployment), deployment.name());
    let listens = containers(deployment).iter().any(|it| !items(&it["ports"]).is_empty());
    if !listens || !cluster.has_every("Service") || cluster.get("Service", namespace, name).is_some() {
        return None;
    }
    let mut used_up = cluster.within("ResourceQuota", namespace).flat_map(used_up);
    let quota = used_up.find(|it| it.kind == CauseKind::NamespaceServiceQuotaExceeded)?;
    let detail = format!("there is no Service {name}, and {}", quota.detail);
    Some(Fault { proof: Proof::Indicated, detail, ..quota })
}

/// An address that names no Service is common and harmless, as for a feature that is switched off. One that nearly
/// names a Service, or names one at a port that it lacks, is a mistake.
fn wrong_address<'a>(cluster: &Cluster<'a>, deployment: &'a KubeObject) -> Option<Fault> {
    let namespace = namespace(deployment);
    containers(deployment).iter().flat_map(|it| items(&it["env"])).find_map(|variable| {
        let (host, port) = local_address(text(&variable["value"]))?;
        let why = match cluster.get("Service", namespace, host) {
            Some(service) => {
                let ports = service.list("/spec/ports");
                let is_open = service.text("/spec/clusterIP") == Some("None") || ports.is_empty();
                (!is_open && ports.iter().all(|it| it["port"] != port))
                    .then(|| "which that Service does not serve".into())
            }
            None if !cluster.has_every("Service") => None,
            None if cluster.get("Deployment", namespace, host).is_some() => None,
            None => {
                let mut services = cluster.within("Service", namespace).take(MOST_COMPARED);
                let meant = services.find(|service| nearly(host, service.name()))?;
                Some(format!("but the Service is named {}", meant.name()))
            }
        }?;
        let name = text(&variable["name"]);
        let detail = format!("{name} points at {host} port {port}, {why}");
        let fault = Fault::new(Proof::Indicated, CauseKind::ServiceEnvVarAddressMismatch, detail);
        Some(fault.mended_by(format!("Set {name} to the name and port of the Service.")))
    })
}

/// The host and port of `name:port` or `scheme://name:port/path`, where the name is one within the namespace.
pub fn local_address(value: &str) -> Option<(&str, u16)> {
    let authority = value.split_once("://").map_or(value, |(_, rest)| rest).split('/').next()?;
    let (host, port) = authority.rsplit('@').next()?.split_once(':')?;
    let is_name = host.starts_with(|c: char| c.is_ascii_lowercase())
        && host.len() <= 63
        && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    Some((host, port.parse().ok()?)).filter(|_| is_name && host != "localhost")
}

/// Whether one name is the other with something added in one place, or with at most two characters changed.
pub fn nearly(a: &str, b: &str) -> bool {
    let (short, long) = (a.len().min(b.len()), a.len().max(b.len()));
    let prefix = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    let suffix = a.bytes().rev().zip(b.bytes().rev()).take_while(|(a, b)| a == b).count();
    let shared = (prefix + suffix).min(short);
    shared >= 4 && (long - shared <= 2 || (shared == short && (prefix == short || long - short <= 3)))
}
