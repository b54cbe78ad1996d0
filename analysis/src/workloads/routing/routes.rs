//! Ingresses, HTTPRoutes and Istio's VirtualServices whose backends are not there.

use std::collections::BTreeMap;

use sentinel_domain::{
    Name,
    conclusion::CauseKind,
    figure::listed,
    finding::{CallStage, Proof},
    observation::KubeObject,
};
use serde_json::Value;

use super::{
    Found,
    calls::{Calls, broken},
    endpoints::missing,
    names::{Slip, Target, resolve, within},
    site::{Key, Site, key, ports},
};
use crate::workloads::{
    Fault,
    fields::{has_labels, items, labels_text, namespace, text},
};

/// Of one route.
const MOST_BACKENDS: usize = 200;

struct Backend<'a> {
    name: &'a str,
    target: Target<'a>,
    /// A number, a name, or null.
    port: &'a Value,
    subset: Option<&'a str>,
}

type Rules<'a> = BTreeMap<Key<'a>, Vec<&'a KubeObject>>;

pub fn faults<'a>(site: &'a Site<'a>, calls: &Calls<'a>) -> Vec<Found<'a>> {
    let mut rules = Rules::new();
    for rule in site.cluster.all("DestinationRule") {
        if let Target::Service(service) = mesh_host(site, rule, text(rule.at("/spec/host"))) {
            rules.entry(key(service)).or_default().push(rule);
        }
    }
    let mut found = Vec::new();
    for route in ["Ingress", "HTTPRoute", "VirtualService"].into_iter().flat_map(|kind| site.cluster.all(kind)) {
        let (kind, backends) = match route.kind() {
            "Ingress" => (CauseKind::IngressBackendMismatch, of_ingress(site, route)),
            "HTTPRoute" => (CauseKind::GatewayRouteMismatch, of_http_route(site, route)),
            _ => (CauseKind::MeshRouteMismatch, of_virtual_service(site, route)),
        };
        for backend in &backends {
            let Some((object, mut fault)) = judge(site, &rules, route, kind, backend) else { continue };
            // A mesh applies its routes to calls from within, which do not pass an Ingress or a Gateway.
            let calls = match backend.target {
                Target::Service(service) if kind == CauseKind::MeshRouteMismatch => calls.broken_at(site, service),
                _ => broken(CallStage::Connection, [], vec![Name::new(backend.name)]),
            };
            fault.since = fault.since.max(site.recently([route]));
            found.push((object, fault.breaking(calls)));
        }
    }
    found
}

fn of_ingress<'a>(site: &'a Site<'a>, ingress: &'a KubeObject) -> Vec<Backend<'a>> {
    let paths = ingress.list("/spec/rules").iter().flat_map(|it| items(&it["http"]["paths"]));
    let backends = paths.map(|it| &it["backend"]).chain([ingress.at("/spec/defaultBackend")]);
    let backends = backends.take(MOST_BACKENDS).filter_map(|it| {
        let (name, port) = (it["service"]["name"].as_str()?, &it["service"]["port"]);
        // AWS's controller takes this for an action that an annotation describes.
        let port = Some(port.get("number").unwrap_or(&port["name"])).filter(|port| *port != "use-annotation")?;
        Some(Backend { name, target: within(site, namespace(ingress), name), port, subset: None })
    });
    backends.collect()
}

fn of_http_route<'a>(site: &'a Site<'a>, route: &'a KubeObject) -> Vec<Backend<'a>> {
    let references = route.list("/spec/rules").iter().flat_map(|it| items(&it["backendRefs"]));
    let is_used =
        |it: &&Value| it["weight"] != 0 && matches!(text(&it["kind"]), "" | "Service") && text(&it["group"]).is_empty();
    let backends = references.filter(is_used).take(MOST_BACKENDS).map(|it| {
        let (name, home) = (text(&it["name"]), it["namespace"].as_str().unwrap_or(namespace(route)));
        Backend { name, target: within(site, home, name), port: &it["port"], subset: None }
    });
    backends.collect()
}

fn of_virtual_service<'a>(site: &'a Site<'a>, route: &'a KubeObject) -> Vec<Backend<'a>> {
    let rules = ["/spec/http", "/spec/tcp", "/spec/tls"].into_iter().flat_map(|it| route.list(it));
    // One of several destinations gets nothing unless it has a weight.
    let used = rules.map(|it| items(&it["route"])).flat_map(|all| {
        all.iter().filter(move |it| all.len() == 1 || it["weight"].as_u64().is_some_and(|weight| weight > 0))
    });
    let backends = used.take(MOST_BACKENDS).map(|it| &it["destination"]).map(|it| {
        let name = text(&it["host"]);
        Backend {
            name,
            target: mesh_host(site, route, name),
            port: &it["port"]["number"],
            subset: it["subset"].as_str(),
        }
    });
    backends.collect()
}

/// Istio completes a name without dots, and takes any other as it stands, so that it may be a ServiceEntry's.
fn mesh_host<'a>(site: &'a Site<'a>, object: &'a KubeObject, host: &str) -> Target<'a> {
    let is_ours = !host.contains('*') && (!host.contains('.') || host.contains(".svc."));
    if is_ours { resolve(site, namespace(object), host) } else { Target::Unknown }
}

fn judge<'a>(
    site: &'a Site<'a>,
    rules: &Rules<'a>,
    route: &'a KubeObject,
    kind: CauseKind,
    backend: &Backend<'a>,
) -> Option<Found<'a>> {
    let (title, name, port) = (format!("{} {}", route.kind(), route.name()), backend.name, backend.port);
    let fault = |proof, why: String| Fault::new(proof, kind, format!("{title} sends requests to {name}{why}"));
    let rename = |meant: &'a KubeObject| {
        let right = meant.name();
        let fault = fault(Proof::Shown, format!(", but the Service is {right} in namespace {}", namespace(meant)));
        (site.behind(meant), fault.mended_by(format!("In {title}, change the backend {name} to {right}.")))
    };
    match backend.target {
        Target::Service(service) => {
            let own = service.list("/spec/ports");
            let is_served =
                port.is_null() || own.is_empty() || own.iter().any(|it| it["port"] == *port || it["name"] == *port);
            if is_served || service.text("/spec/type") == Some("ExternalName") {
                return Some((site.behind(service), subset(site, rules, &title, service, backend.subset?)?));
            }
            // Some controllers go to the pods, and take their port as well.
            let proof = if own.iter().any(|it| it["targetPort"] == *port) { Proof::Indicated } else { Proof::Shown };
            let fault = fault(proof, format!(" port {port}, but that Service serves port {}", listed(ports(service))));
            let fix = format!("In {title}, change the port of backend {name} to {}.", ports(service).next()?);
            Some((site.behind(service), fault.mended_by(fix)))
        }
        Target::Astray { slip: Slip::UnreadNamespace, .. } | Target::Loopback | Target::Unknown => None,
        Target::Astray { meant, .. } => Some(rename(meant)),
        Target::Unexposed(workload) => Some(match workload.fronts.first() {
            Some(meant) => rename(meant),
            None => (workload.object, missing(workload, Proof::Shown, format!("{title} sends requests to it"))),
        }),
        // It may be left over from something that was retired.
        Target::Nothing => Some((route, fault(Proof::Indicated, ", but no Service has that name".to_owned()))),
    }
}

fn subset<'a>(
    site: &'a Site<'a>,
    rules: &Rules<'a>,
    title: &str,
    service: &'a KubeObject,
    subset: &str,
) -> Option<Fault> {
    let (name, rules) = (service.name(), rules.get(&key(service)).map_or(&[][..], Vec::as_slice));
    let subsets = || rules.iter().flat_map(|rule| rule.list("/spec/subsets").iter().map(move |it| (*rule, it)));
    let (proof, why, fix) = match subsets().find(|(_, it)| it["name"] == subset) {
        Some((rule, it)) => {
            let pods = site.backends(service);
            if pods.is_empty()
                || !site.cluster.has_every("Pod")
                || pods.iter().any(|pod| has_labels(pod, &it["labels"]))
            {
                return None;
            }
            let fix = format!("In DestinationRule {}, give subset {subset} labels that its pods have.", rule.name());
            (Proof::Shown, format!("and none of its pods has {}", labels_text(&it["labels"])), fix)
        }
        None if !site.cluster.has_every("DestinationRule") => return None,
        // With no rule here at all, there may be one in the mesh's root namespace.
        None => {
            let proof = if rules.is_empty() { Proof::Indicated } else { Proof::Shown };
            let fix =
                format!("Define subset {subset} in a DestinationRule for {name}, or route to one that is defined.");
            (proof, "which no DestinationRule defines".to_owned(), fix)
        }
    };
    let detail = format!("{title} sends requests to subset {subset} of {name}, {why}");
    Some(
        Fault::new(proof, CauseKind::MeshRouteMismatch, detail)
            .since(site.recently(rules.iter().copied()))
            .mended_by(fix),
    )
}
