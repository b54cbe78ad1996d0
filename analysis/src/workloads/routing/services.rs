//! A Service that does not lead to the pods that it is for.

use std::collections::BTreeSet;

use sentinel_domain::{conclusion::CauseKind, figure::listed, finding::Proof, observation::KubeObject};
use serde_json::Value;

use super::{
    Found,
    address::nearly,
    calls::Calls,
    settings::own_containers,
    site::{MOST_COMPARED, MOST_PODS, Site, Workload, is_headless, number, protocol, target},
};
use crate::workloads::{
    Fault,
    containers::declared,
    fields::{entries, is_ready, items, labels_text, namespace, text},
    ports::listening_variables,
};

pub fn fault<'a>(site: &'a Site<'a>, calls: &Calls<'a>, service: &'a KubeObject) -> Option<Found<'a>> {
    entries(service.at("/spec/selector")).next()?;
    let (object, fault) =
        selector(site, service).or_else(|| Some((site.behind(service), port(site, calls, service)?)))?;
    let since = site.recently([service].into_iter().chain(site.owner(object).map(Workload::release)));
    Some((object, fault.since(since).breaking(calls.broken_at(site, service))))
}

fn selector<'a>(site: &'a Site<'a>, service: &'a KubeObject) -> Option<Found<'a>> {
    let (name, selector) = (service.name(), service.at("/spec/selector"));
    let namesake = site.workload(namespace(service), name);
    let (meant, proof, selects) = match (site.backends(service).first(), namesake) {
        _ if !site.cluster.has_every("Pod") => return None,
        (None, Some(meant)) => (meant, Proof::Shown, "which none of its pods has".to_owned()),
        (None, None) => {
            let meant = nearly_selected(site, service)?;
            (meant, Proof::Indicated, format!("which no pod has, though those of {} nearly do", meant.object.name()))
        }
        // A canary or a proxy may stand in for the namesake, but would not have a Service of its own name as well.
        (Some(pod), Some(meant)) if meant.fronts.is_empty() => {
            let other = site.owner(pod).filter(|it| it.fronts.iter().any(|front| front.name() == it.object.name()))?;
            let proof = if other.object.name().starts_with(name) { Proof::Hinted } else { Proof::Indicated };
            (meant, proof, format!("which the pods of {} have, and its own do not", other.object.name()))
        }
        (Some(_), _) => return None,
    };
    // The pods that it is waiting for may not have been created yet.
    let pod =
        *meant.pods.first().filter(|_| !meant.template_has(selector) || meant.pods.iter().all(|it| is_ready(it)))?;
    // An operator gives a role's label only to a pod that is well, so that pod's fault comes first.
    if meant.object.kind() == "StatefulSet" && !meant.pods.iter().all(|it| is_ready(it)) {
        return None;
    }
    let labels = Some(meant.object.at("/spec/selector/matchLabels")).filter(|it| it.is_object());
    let right = labels_text(labels.unwrap_or(pod.at("/metadata/labels")));
    let detail = format!("Service {name} selects {}, {selects}", labels_text(selector));
    let fault = Fault::new(proof, CauseKind::ServiceSelectorMismatch, detail);
    Some((pod, fault.mended_by(format!("Set spec.selector of Service {name} to {right}."))))
}

/// The workload whose pods miss the selector by one misspelt label. Another word, as for a role or a colour that no
/// pod has just now, is no misspelling.
fn nearly_selected<'a>(site: &'a Site<'a>, service: &'a KubeObject) -> Option<&'a Workload<'a>> {
    let selector = service.at("/spec/selector");
    let workloads = || site.workloads_in(namespace(service)).take(MOST_COMPARED);
    if workloads().any(|it| it.template_has(selector)) {
        return None;
    }
    workloads().find(|workload| {
        let Some(pod) = workload.pods.first() else { return false };
        let missed: Vec<_> = entries(selector).filter(|(label, value)| pod.label(label) != value.as_str()).collect();
        let [(label, value)] = missed[..] else { return false };
        let is_misspelt = match pod.label(label) {
            Some(own) => nearly(own, text(value)),
            None => entries(pod.at("/metadata/labels")).any(|(own, its)| its == value && nearly(own, label)),
        };
        // What is left of a retired sibling, such as `orders2` beside `orders`, is named for that sibling.
        is_misspelt && (workload.fronts.is_empty() || !service.name().contains(text(value)))
    })
}

fn port<'a>(site: &'a Site<'a>, calls: &Calls<'a>, service: &'a KubeObject) -> Option<Fault> {
    let (name, ports) = (service.name(), service.list("/spec/ports"));
    let pods = site.backends(service);
    let pods = &pods[..pods.len().min(MOST_PODS)];
    let pod = *pods.first().filter(|_| !is_headless(service))?;
    let (good, bad): (Vec<_>, Vec<_>) = ports.iter().partition(|port| pods.iter().any(|pod| takes(pod, port)));
    // A spare port that leads nowhere is common, and matters only if it is dialled.
    let dialled: BTreeSet<u16> = calls.to(service).filter_map(|it| it.address.dialled_port()).collect();
    let is_dialled = |port: &Value| {
        number(&port["port"]).is_some_and(|it| dialled.contains(&it))
            && good.iter().all(|it| it["port"] != port["port"])
    };
    let port = *bad.iter().find(|port| is_dialled(port)).or(bad.first().filter(|_| good.is_empty()))?;

    let behind = declared(pod).find(|it| is_target(it, port));
    if behind.is_some() || probed(pod).any(|it| it == target(port)) {
        let (ours, theirs) = (protocol(port), behind.map_or("TCP", protocol));
        // A container's protocol is TCP unless it says otherwise, and many that take UDP do not say.
        let is_proved = target(port).is_string() || (theirs == "TCP" && speaks_tcp(pod, port));
        let detail = format!("Service {name} forwards {ours}, but its pods take {theirs} on that port");
        let fix = format!("Set the protocol of port {} of Service {name} to {theirs}.", port["port"]);
        let proof = if is_proved { Proof::Shown } else { Proof::Indicated };
        return Some(Fault::new(proof, CauseKind::ServiceProtocolMismatch, detail).mended_by(fix));
    }
    let own = own_containers(pod.at("/spec")).flat_map(|it| items(&it["ports"])).map(|it| &it["containerPort"]);
    let own: Vec<u16> = Vec::from_iter(own.chain(probed(pod)).filter_map(number).collect::<BTreeSet<_>>());
    let declares = own_containers(pod.at("/spec")).next().is_some_and(|it| !items(&it["ports"]).is_empty());
    let proof = match target(port) {
        Value::String(_) => Proof::Shown,
        _ if own.is_empty() => return None,
        _ if is_spare(site, calls, service, pod) => Proof::Hinted,
        // It is seen to answer on the Service's own number, so there was no reason to lead elsewhere.
        _ if declares && probed(pod).any(|it| *it == port["port"]) => Proof::Shown,
        // Declaring a port is optional, and a probe may use one that is only for probes.
        _ if declares => Proof::Indicated,
        _ => Proof::Hinted,
    };
    let listens = if own.is_empty() { "declare no port".to_owned() } else { format!("listen on {}", listed(&own)) };
    let detail = format!("Service {name} targets port {}, but its pods {listens}", target(port));
    let fault = Fault::new(proof, CauseKind::ServicePortMappingMismatch, detail);
    Some(match own.iter().min_by_key(|it| it.abs_diff(number(&port["port"]).unwrap_or_default())) {
        Some(right) => {
            fault.mended_by(format!("Set targetPort of port {} of Service {name} to {right}.", port["port"]))
        }
        None => fault,
    })
}

/// A workload's extra Service, as for an exporter that is switched off: nobody dials or has edited it, and another works.
fn is_spare<'a>(site: &'a Site<'a>, calls: &Calls<'a>, service: &'a KubeObject, pod: &'a KubeObject) -> bool {
    let works = |other: &&KubeObject| other.list("/spec/ports").iter().any(|port| takes(pod, port));
    calls.to(service).next().is_none()
        && site.recently([service]).is_none()
        && site.owner(pod).is_some_and(|it| it.object.name() != service.name() && it.fronts.iter().any(works))
}

fn is_target(declared: &Value, port: &Value) -> bool {
    declared["containerPort"] == *target(port) || declared["name"] == *target(port)
}

/// Whether anything says that the pod listens where the Service's port leads.
fn takes(pod: &KubeObject, port: &Value) -> bool {
    let mut behind = declared(pod).filter(|it| is_target(it, port)).peekable();
    if behind.peek().is_some() {
        return behind.any(|it| protocol(it) == protocol(port));
    }
    let Some(wanted) = number(target(port)) else { return false };
    if probed(pod).any(|it| *it == wanted) {
        return protocol(port) == "TCP";
    }
    let (whole, end) = (wanted.to_string(), [format!(":{wanted}"), format!("={wanted}")]);
    own_containers(pod.at("/spec")).any(|container| {
        let variables = listening_variables(container);
        let mut words = variables.chain(items(&container["args"])).chain(items(&container["command"])).map(text);
        words.any(|word| word == whole || (!word.contains("://") && end.iter().any(|end| word.ends_with(end))))
    })
}

/// The ports on which a pod is seen to answer, since it is ready.
fn probed(pod: &KubeObject) -> impl Iterator<Item = &Value> {
    let containers = own_containers(pod.at("/spec")).filter(|_| is_ready(pod));
    let probes = containers.flat_map(|it| [&it["readinessProbe"], &it["startupProbe"]]);
    probes.flat_map(|it| ["httpGet", "tcpSocket", "grpc"].map(|way| &it[way]["port"])).filter(|it| it.is_number())
}

fn speaks_tcp(pod: &KubeObject, port: &Value) -> bool {
    let is_named = [&port["name"], &port["appProtocol"]]
        .iter()
        .any(|name| ["http", "grpc", "tcp", "web"].iter().any(|it| text(name).starts_with(it)));
    is_named || probed(pod).any(|it| it == target(port))
}
