//! Which service a logged failure is about.

use std::net::IpAddr;

use sentinel_domain::{
    EvidenceId, ServiceName,
    evidence::Source,
    finding::{CallGraph, DependencyFailure, Peer, UnhealthyWorkload, WorkloadsHealthy},
};

use crate::{facts::Facts, graph::Services, workloads::REPLICA_ROLES};

/// Endings by which a chart names the Services of one workload.
const ROLES: [&str; 8] = ["headless", "hl", "svc", "service", "primary", "master", "leader", "rw"];
const PUBLIC_ENDINGS: [&str; 10] = ["com", "net", "org", "io", "co", "ai", "cloud", "internal", "example", "local"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Server<'a> {
    pub name: &'a ServiceName,
    pub by: Match,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Match {
    /// The host is its very name.
    Name,
    /// The host is one of its pods, or its name with a role.
    Alias,
    /// No name was logged, and it is the only one of the right sort that the client may call.
    Sort,
}

/// The services that something besides a log shows to exist.
pub struct Servers<'f, 'a> {
    facts: &'f Facts<'a>,
    known: Services<'a>,
}

impl<'f, 'a> Servers<'f, 'a> {
    pub fn new(facts: &'f Facts<'a>) -> Self {
        let calls = facts.all::<CallGraph>().flat_map(|it| &it.finding.dependencies);
        let mut known: Services<'a> = calls.flat_map(|it| [&it.caller, &it.callee]).collect();
        known.extend(facts.all::<WorkloadsHealthy>().flat_map(|it| &it.finding.workloads));
        let observed = facts.profiles().filter(|it| it.evidence.iter().any(|it| it.source != Source::Logs));
        known.extend(observed.map(|it| it.service));
        Self { facts, known }
    }

    /// A node's units log too. Where there are only logs, nothing tells them from an application.
    pub fn is_application(&self, service: &ServiceName) -> bool {
        self.known.is_empty() || self.known.contains(service) || self.facts.alert.service.as_ref() == Some(service)
    }

    pub fn resolve(&self, client: &ServiceName, failure: &DependencyFailure) -> Option<Server<'a>> {
        match failure.host.as_deref() {
            Some(host) if is_loopback(host) => None,
            Some(host) if !is_numeric(host) => self.by_name(host),
            _ => self.by_sort(client, failure.peer?),
        }
        .filter(|server| server.name != client)
    }

    /// The Evidence that a service is ready or answers as usual, unless anything says otherwise.
    pub fn health(&self, service: &ServiceName) -> Option<&'a EvidenceId> {
        let profile = self.facts.profile(service);
        let ready = || self.facts.all::<WorkloadsHealthy>().find(|it| it.workloads.contains(service)).map(|it| it.id);
        profile.and_then(|it| it.health()).or_else(ready).filter(|_| profile.is_none_or(|it| it.suffering().is_empty()))
    }

    /// What the call graph, or the settings of its failing pods, say that a client calls.
    pub fn callees(&self, client: &ServiceName) -> Services<'a> {
        let faults = self.facts.profile(client).into_iter().flat_map(|it| it.all::<UnhealthyWorkload>());
        faults.flat_map(|it| &it.finding.needs).chain(self.facts.graph.callees(client)).collect()
    }

    fn by_name(&self, host: &str) -> Option<Server<'a>> {
        let (name, namespace) = local_name(host)?;
        if namespace.zip(self.facts.alert.namespace.as_deref()).is_some_and(|(its, ours)| its != ours) {
            return None;
        }
        let all = || self.known.iter().copied().chain(self.facts.profiles().map(|it| it.service));
        let find = |name: &str, by| Some(Server { name: all().find(|it| it.eq_ignore_ascii_case(name))?, by });
        let first = host.split('.').next()?;
        let aliases =
            [Some(name), without_ordinal(first), without_role(name, &ROLES), without_role(name, &REPLICA_ROLES)];
        find(first, Match::Name).or_else(|| aliases.into_iter().flatten().find_map(|it| find(it, Match::Alias)))
    }

    fn by_sort(&self, client: &ServiceName, peer: Peer) -> Option<Server<'a>> {
        let callees = self.callees(client);
        let mut fitting: Vec<_> = callees.iter().copied().filter(|it| is_of_sort(it, peer)).collect();
        if matches!(peer, Peer::Http | Peer::Grpc) {
            let stores = [Peer::Database, Peer::Cache, Peer::Broker];
            fitting.extend(callees.iter().filter(|it| !stores.iter().any(|store| is_of_sort(it, *store))));
        } else if fitting.is_empty() {
            // Spans seldom put a store in the call graph.
            fitting.extend(self.known.iter().filter(|it| is_of_sort(it, peer)));
        }
        match fitting[..] {
            [name] => Some(Server { name, by: Match::Sort }),
            _ => None,
        }
    }
}

/// Whether a service's name says that it is a store of that sort.
pub fn is_of_sort(service: &str, peer: Peer) -> bool {
    let words: &[&str] = match peer {
        Peer::Database => &["db", "database", "mysql", "mariadb", "postgres", "postgresql", "pg", "mongo", "mongodb"],
        Peer::Cache => &["redis", "valkey", "memcached", "cache"],
        Peer::Broker => &["kafka", "rabbitmq", "rabbit", "nats", "broker", "mq"],
        Peer::Http | Peer::Grpc => &[],
    };
    let has = |words: &[&str]| {
        service.split(['-', '_', '.']).any(|part| words.iter().any(|it| it.eq_ignore_ascii_case(part)))
    };
    has(words) && !has(&["exporter", "operator", "backup", "ui", "admin"])
}

/// The Service and the namespace in a cluster's own name: `db`, `db.shop.svc.cluster.local` or `db-0.db-headless.shop`.
pub fn local_name(host: &str) -> Option<(&str, Option<&str>)> {
    let (own, is_qualified) = match host.split_once(".svc.").map(|it| it.0).or(host.strip_suffix(".svc")) {
        Some(own) => (own, true),
        None => (host, false),
    };
    let labels: Vec<&str> = own.split('.').collect();
    let is_public = !is_qualified && labels.len() > 1 && labels.last().is_some_and(|it| PUBLIC_ENDINGS.contains(it));
    match labels[..] {
        _ if is_public || is_numeric(host) => None,
        [name] => Some((name, None)),
        [pod, name] if !is_qualified && without_ordinal(pod).is_some() => Some((name, None)),
        [name, namespace] => Some((name, Some(namespace))),
        [pod, name, namespace] if is_qualified || without_ordinal(pod).is_some() => Some((name, Some(namespace))),
        _ => None,
    }
}

/// Whether the name is that of a store's read replicas.
pub fn is_replica(host: &str) -> bool {
    local_name(host).is_some_and(|(name, _)| without_role(name, &REPLICA_ROLES).is_some())
}

/// Whether the host is a workload's name, that name with a role, or one of its pods.
pub fn is_host_of(host: &str, service: &str) -> bool {
    let first = host.split('.').next().unwrap_or(host);
    !is_outside(host) && [Some(first), without_ordinal(first), without_role(first, &ROLES)].contains(&Some(service))
}

/// Whether the host is a name that is not the cluster's own.
pub fn is_outside(host: &str) -> bool {
    !is_numeric(host) && local_name(host).is_none()
}

pub fn is_numeric(host: &str) -> bool {
    host.parse::<IpAddr>().is_ok()
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
}

fn without_ordinal(pod: &str) -> Option<&str> {
    pod.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u16>().is_ok()).map(|(set, _)| set)
}

fn without_role<'n>(name: &'n str, roles: &[&str]) -> Option<&'n str> {
    name.rsplit_once('-').filter(|(_, role)| roles.contains(role)).map(|(workload, _)| workload)
}
