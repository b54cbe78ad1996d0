//! What the cluster's DNS would make of a host.

use sentinel_domain::observation::KubeObject;

use super::{
    address::{is_ip, nearest, nearly},
    site::{MOST_COMPARED, Site, Workload},
};

const USUAL_DOMAIN: &str = "cluster.local";

#[derive(Clone, Copy)]
pub enum Target<'a> {
    Service(&'a KubeObject),
    /// No Service has the name, but this workload does.
    Unexposed(&'a Workload<'a>),
    /// It does not lead to the Service that it seems to mean.
    Astray {
        meant: &'a KubeObject,
        slip: Slip,
    },
    /// No Service has the name, or one like it.
    Nothing,
    Loopback,
    /// Outside the cluster, or in a namespace that was not read.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Slip {
    Name,
    Namespace,
    /// A namespace that was not read, and may have a Service of the same name.
    UnreadNamespace,
    Domain,
}

/// `home` is the namespace from which the host is looked up.
pub fn resolve<'a>(site: &'a Site<'a>, home: &'a str, host: &str) -> Target<'a> {
    if host == "localhost" || host.starts_with("127.") {
        return Target::Loopback;
    }
    if is_ip(host) {
        return site.at_ip(host).map_or(Target::Unknown, Target::Service);
    }
    let labels: Vec<&str> = host.trim_end_matches('.').split('.').collect();
    let service = |namespace: &str, name: &str| site.cluster.get("Service", namespace, name);
    let astray =
        |meant: Option<&'a KubeObject>, slip| meant.map_or(Target::Unknown, |meant| Target::Astray { meant, slip });
    let read = |namespace: &str| site.namespaces().find(|it| *it == namespace);
    let Some(svc) = labels.iter().rposition(|label| *label == "svc") else {
        return match labels[..] {
            [name] => within(site, home, name),
            [name, namespace, "cluster", "local"] => astray(service(namespace, name), Slip::Domain),
            // A pod behind a headless Service.
            [_, name] if service(home, name).is_some() && read(name).is_none() => within(site, home, name),
            [name, namespace] | [_, name, namespace] if read(namespace).is_some() => {
                qualified(site, home, namespace, name)
            }
            [name, namespace] if nearly(namespace, home) => astray(service(home, name), Slip::Namespace),
            [name, "default"] => astray(service(home, name), Slip::UnreadNamespace),
            _ => Target::Unknown,
        };
    };
    let domain = labels[svc + 1..].join(".");
    match labels[..svc] {
        // Another domain may be this cluster's own, or another cluster's.
        [.., name, namespace] if !domain.is_empty() && domain != USUAL_DOMAIN => {
            let is_slip = nearly(&domain, USUAL_DOMAIN) && domain != "clusterset.local";
            let is_slip = is_slip && !domain.contains(|c: char| c.is_ascii_digit());
            astray(service(namespace, name).filter(|_| is_slip), Slip::Domain)
        }
        [.., name, namespace] => qualified(site, home, namespace, name),
        [name] => astray(service(home, name), Slip::Namespace),
        _ => Target::Unknown,
    }
}

fn qualified<'a>(site: &'a Site<'a>, home: &'a str, namespace: &str, name: &str) -> Target<'a> {
    let at_home = site.cluster.get("Service", home, name);
    match (site.namespaces().find(|it| *it == namespace).map(|it| within(site, it, name)), at_home) {
        (Some(Target::Nothing), Some(meant)) => Target::Astray { meant, slip: Slip::Namespace },
        (Some(target), _) => target,
        (None, Some(meant)) if nearly(namespace, home) => Target::Astray { meant, slip: Slip::Namespace },
        (None, Some(meant)) => Target::Astray { meant, slip: Slip::UnreadNamespace },
        (None, None) => Target::Unknown,
    }
}

/// What a Service's name stands for in a namespace.
pub fn within<'a>(site: &'a Site<'a>, namespace: &'a str, name: &str) -> Target<'a> {
    let cluster = site.cluster;
    if let Some(service) = cluster.get("Service", namespace, name) {
        return Target::Service(service);
    }
    if !site.has_services_of(namespace) {
        return Target::Unknown;
    }
    let namesake = ["Deployment", "StatefulSet", "DaemonSet"].iter().find_map(|it| cluster.get(it, namespace, name));
    if let Some(workload) = namesake.and_then(|it| site.workload(namespace, it.name())) {
        return Target::Unexposed(workload);
    }
    let names = cluster.within("Service", namespace).take(MOST_COMPARED).map(KubeObject::name);
    match nearest(name, names).and_then(|it| cluster.get("Service", namespace, it)) {
        Some(meant) => Target::Astray { meant, slip: Slip::Name },
        None => Target::Nothing,
    }
}
