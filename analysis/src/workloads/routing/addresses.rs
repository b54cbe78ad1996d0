//! Addresses that lead to no Service, or to a port that it lacks.

use std::collections::{BTreeMap, BTreeSet};

use sentinel_domain::{
    Name,
    conclusion::{CauseKind, Subject},
    figure::listed,
    finding::{BrokenCalls, CallStage, Proof},
    observation::KubeObject,
};

use super::{
    Found,
    calls::{Call, Calls, Place, broken},
    databases::is_database,
    names::{Slip, Target},
    site::{Key, Site, is_headless, key, number, ports, target},
};
use crate::workloads::{Fault, REPLICA_ROLES, containers::declared, fields::namespace};

/// A ConfigMap that misleads this many workloads is none of theirs in particular.
const SHARED_BY: usize = 3;

pub fn faults<'a>(site: &'a Site<'a>, calls: &Calls<'a>) -> Vec<Found<'a>> {
    let mut found = Vec::new();
    let mut moved = BTreeSet::new();
    for service in site.cluster.all("Service") {
        if let Some(fault) = moved_port(site, calls, service) {
            moved.insert(key(service));
            found.push((site.behind(service), fault));
        }
    }
    let judged = calls.all.iter().filter(|call| call.service().is_none_or(|it| !moved.contains(&key(it))));
    let wrong: Vec<_> = judged.filter_map(|call| Some((call, judge(site, calls, call)?))).collect();
    let mut misled: BTreeMap<_, BTreeSet<Key<'a>>> = BTreeMap::new();
    let source = |call: &Call<'a>| Some((call.from.namespace(), call.place.config_map()?, call.address.to_string()));
    for (call, _) in &wrong {
        misled.entry(source(call)).or_default().insert(key(call.from.object));
    }
    for (call, fault) in wrong {
        let is_shared = source(call).is_some() && misled.get(&source(call)).is_some_and(|it| it.len() >= SHARED_BY);
        let fault = if is_shared { fault.of(Subject::Namespace(Name::new(call.from.namespace()))) } else { fault };
        found.push((call.from.object, fault.since(call.recently(site))));
    }
    found
}

fn serves<'a>(site: &Site<'a>, service: &'a KubeObject, port: u16) -> bool {
    let on_a_pod = || {
        let declared = || site.backends(service).first().into_iter().flat_map(|pod| declared(pod));
        declared().next().is_none() || declared().any(|it| it["containerPort"] == port)
    };
    ports(service).any(|it| it == port)
        || ports(service).next().is_none()
        || service.text("/spec/type") == Some("ExternalName")
        || (is_headless(service) && on_a_pod())
}

/// When its callers agree with each other and with its pods, it is the Service that has the wrong port.
fn moved_port<'a>(site: &'a Site<'a>, calls: &Calls<'a>, service: &'a KubeObject) -> Option<Fault> {
    let dialled: BTreeSet<u16> = calls.to(service).filter_map(|it| it.address.port).collect();
    let port = *dialled.first().filter(|port| dialled.len() == 1 && !serves(site, service, **port))?;
    let calls_broken = calls.broken_at(site, service);
    let since = site.recently([service]).filter(|it| calls.to(service).all(|call| call.recently(site) < Some(*it)));
    let is_pods_own = service.list("/spec/ports").iter().any(|it| number(target(it)) == Some(port));
    // Callers that read one ConfigMap agree for that reason alone.
    let sources: BTreeSet<_> = calls.to(service).map(|it| it.place.holder(it.from)).collect();
    if since.is_none() && !(is_pods_own && sources.len() > 1) {
        return None;
    }
    let (name, own) = (service.name(), listed(ports(service)));
    let detail = format!("Service {name} serves port {own}, but {} dial {port}", listed(&calls_broken.callers));
    let fault = Fault::new(Proof::Indicated, CauseKind::ServicePortMappingMismatch, detail);
    Some(fault.since(since).breaking(calls_broken).mended_by(format!("Set the port of Service {name} to {port}.")))
}

fn judge<'a>(site: &'a Site<'a>, calls: &Calls<'a>, call: &Call<'a>) -> Option<Fault> {
    let port = call.address.dialled_port();
    let (proof, why, meant) = match call.target {
        Target::Service(service) => {
            return wrong_port(site, call, service).or_else(|| only_replicas(site, calls, call));
        }
        Target::Astray { meant, slip } => {
            let (name, home) = (meant.name(), namespace(meant));
            let fits = match slip {
                Slip::Name => port.map_or(call.is_certain, |port| serves(site, meant, port)),
                Slip::UnreadNamespace => calls.to(meant).next().is_some(),
                Slip::Namespace | Slip::Domain => true,
            };
            let why = match slip {
                Slip::Name => format!("but the Service is named {name}"),
                Slip::Namespace | Slip::UnreadNamespace => format!("but Service {name} is in namespace {home}"),
                Slip::Domain => format!("but the full name of that Service is {name}.{home}.svc.cluster.local"),
            };
            (if fits { Proof::Indicated } else { Proof::Hinted }, why, Some(meant))
        }
        Target::Unexposed(workload) => {
            // A workload without any Service is that workload's fault, and one's own name is rarely called.
            let meant = *workload.fronts.first().filter(|_| workload.service != call.from.service)?;
            (Proof::Hinted, format!("but the Service of that workload is named {}", meant.name()), Some(meant))
        }
        // That is common and harmless for a feature that is switched off, but few can do without their database.
        Target::Nothing => {
            let is_needed = call.names_a_database || matches!(call.place, Place::File { is_route: true, .. });
            (if is_needed { Proof::Indicated } else { Proof::Hinted }, "but no Service has that name".to_owned(), None)
        }
        Target::Loopback if call.names_a_database && is_alone(call) => {
            (Proof::Hinted, "but no other container runs in its pod".to_owned(), None)
        }
        Target::Loopback | Target::Unknown => return None,
    };
    // Text that only looks like an address may be a secret, unless it is nearly a Service's name and port.
    if !call.is_certain && (proof == Proof::Hinted || meant.is_none()) {
        return None;
    }
    let (place, holder) = (call.place.told(), call.place.holder(call.from));
    let fix = match meant {
        Some(meant) if namespace(meant) == call.from.namespace() => meant.name().to_owned(),
        Some(meant) => format!("{}.{}", meant.name(), namespace(meant)),
        None => "that of a Service which exists".to_owned(),
    };
    let stage = if matches!(call.target, Target::Loopback) { CallStage::Connection } else { CallStage::Lookup };
    let detail = format!("{place} points at {}, {why}", call.address);
    let fault = Fault::new(proof, kind(site, call, meant, CauseKind::DatabaseHostMismatch), detail);
    let fault = fault.breaking(broken(stage, [call.from], vec![Name::new(&call.address.host)]));
    Some(fault.mended_by(format!("In {holder}, change the host of {place} to {fix}.")))
}

/// Right for a client that only reads, so it is a hint until a write is refused.
fn only_replicas<'a>(site: &'a Site<'a>, calls: &Calls<'a>, call: &Call<'a>) -> Option<Fault> {
    let is_replicas =
        |it: &KubeObject| it.name().rsplit_once('-').is_some_and(|(_, role)| REPLICA_ROLES.contains(&role));
    let service = call.service().filter(|it| call.names_a_database && is_replicas(it))?;
    if calls.from(call.from).iter().any(|it| it.names_a_database && !it.service().is_some_and(is_replicas)) {
        return None;
    }
    let (place, holder) = (call.place.told(), call.place.holder(call.from));
    let detail = format!("{place} points at {}, which is the Service of the read replicas", call.address);
    let fault = Fault::new(Proof::Hinted, CauseKind::DatabaseHostMismatch, detail);
    let fault = fault.breaking(broken(CallStage::Login, [call.from], site.names_of(service)));
    Some(fault.mended_by(format!("In {holder}, change the host of {place} to the Service of the primary.")))
}

fn is_alone(call: &Call<'_>) -> bool {
    let spec = call.from.spec();
    call.from.variables.len() == 1
        && spec["initContainers"].is_null()
        && spec["hostNetwork"] != true
        && !is_database(spec)
}

fn wrong_port<'a>(site: &'a Site<'a>, call: &Call<'a>, service: &'a KubeObject) -> Option<Fault> {
    let port = call.address.dialled_port().filter(|port| !serves(site, service, *port))?;
    let kind = kind(site, call, Some(service), CauseKind::DatabasePortMismatch);
    // A program may add a port to a base URL, and a pod may listen on one that it does not declare.
    let is_unsure = (call.address.port.is_none() && kind != CauseKind::ProxyRouteMismatch) || is_headless(service);
    let proof = if is_unsure && kind != CauseKind::DatabasePortMismatch { Proof::Hinted } else { Proof::Indicated };
    let place = call.port_place.as_ref().unwrap_or(&call.place);
    let (told, holder, own) = (place.told(), place.holder(call.from), listed(ports(service)));
    let detail = format!("{told} points at {}, but that Service serves port {own}", call.address);
    let calls = BrokenCalls { port: Some(port), ..broken(CallStage::Connection, [call.from], site.names_of(service)) };
    let right = ports(service).min_by_key(|it| (Some(*it) != call.address.usual_port, it.abs_diff(port)))?;
    let fix = format!("In {holder}, change the port of {told} to {right}.");
    Some(Fault::new(proof, kind, detail).breaking(calls).mended_by(fix))
}

fn kind<'a>(site: &Site<'a>, call: &Call<'a>, service: Option<&'a KubeObject>, of_database: CauseKind) -> CauseKind {
    let server = service.and_then(|service| site.backends(service).first());
    match call.place {
        Place::File { is_route: true, .. } => CauseKind::ProxyRouteMismatch,
        _ if call.names_a_database || server.is_some_and(|pod| is_database(pod.at("/spec"))) => of_database,
        Place::Variable { .. } => CauseKind::ServiceEnvVarAddressMismatch,
        Place::Argument | Place::File { .. } => CauseKind::ConfigAddressMismatch,
    }
}
