//! Findings from Kubernetes objects, with a file for each family of faults.
//!
//! Present state decides whether something is wrong, and events only explain why. A cluster is full of warnings about
//! troubles that have passed.

mod admission;
mod cluster;
mod containers;
mod controllers;
mod evictions;
mod fields;
mod images;
mod needs;
mod nodes;
mod placement;
mod pods;
mod ports;
mod probes;
mod references;
mod resources;
mod room;
mod routing;
mod scaling;
mod scheduling;
mod shared;
mod starting;
mod storage;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use cluster::Cluster;
use fields::{app, is_ready, namespace};
pub(crate) use fields::{entries, items, quantity, text};
use needs::Needs;
pub(crate) use resources::{is_best_effort, quota_usage};
pub(crate) use routing::export::Addresses;
use sentinel_domain::{
    Name, Redacted, ServiceName, Time,
    conclusion::{CauseKind, Subject},
    finding::{BrokenCalls, Proof, UnhealthyWorkload, WorkloadsHealthy},
    observation::{KubeObject, Reading},
    tool::{inputs::Focus, outputs::WorkloadScan},
};
use shared::Reasons;

use crate::coverage;

const MOST_UNHEALTHY: usize = 30;
const MOST_HEALTHY: usize = 100;
/// The most failing pods that are diagnosed, of one service and in all.
const MOST_PODS_PER_SERVICE: usize = 5;
const MOST_PODS: usize = 500;
const MOST_DETAIL_CHARS: usize = 400;
/// A restart or an eviction longer than this before the alert is history.
const RECENT_SECONDS: f64 = 1800.0;
/// How long a pod may take to start before its not being ready is worth a mention.
const STARTING_SECONDS: f64 = 120.0;

/// Endings by which a chart names the Service of a store's read replicas.
pub(crate) const REPLICA_ROLES: [&str; 6] = ["ro", "read", "replica", "replicas", "follower", "slave"];

/// Whether a kind only says how a fault ends, and not how it comes about.
pub(crate) fn is_generic(kind: CauseKind) -> bool {
    use CauseKind::*;
    matches!(
        kind,
        CrashLoop
            | ProbeFailure
            | ProbeTimeout
            | InitContainerFailure
            | InitContainerBlocked
            | RolloutStuck
            | Unexplained
    )
}

/// What one rule found wrong.
#[derive(Debug, Clone)]
struct Fault {
    kind: CauseKind,
    proof: Proof,
    detail: String,
    /// Set when the fault is not the workload's own.
    subject: Option<Subject>,
    since: Option<Time>,
    fix: Option<String>,
    calls: Option<BrokenCalls>,
    /// What other workloads with a fault of this kind may have in common with it, such as a registry.
    common: Option<String>,
}

impl Fault {
    fn new(proof: Proof, kind: CauseKind, detail: impl Into<String>) -> Self {
        Self { kind, proof, detail: detail.into(), subject: None, since: None, fix: None, calls: None, common: None }
    }

    fn shown(kind: CauseKind, detail: impl Into<String>) -> Self {
        Self::new(Proof::Shown, kind, detail)
    }

    fn of(self, subject: Subject) -> Self {
        Self { subject: Some(subject), ..self }
    }

    fn since(self, since: Option<Time>) -> Self {
        Self { since, ..self }
    }

    /// `fix` is a whole sentence that names the object, the field and the value.
    fn mended_by(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    fn shared_by(self, common: &str) -> Self {
        Self { common: Some(common.to_owned()), ..self }
    }

    fn finding(self, service: Option<ServiceName>, version: Option<Name>) -> Option<UnhealthyWorkload> {
        Some(UnhealthyWorkload {
            subject: self.subject.or_else(|| service.clone().map(Subject::Service))?,
            service,
            kind: self.kind,
            detail: Redacted::at_most(MOST_DETAIL_CHARS, self.detail),
            since: self.since,
            proof: self.proof,
            version,
            fix: self.fix.map(|fix| Redacted::at_most(MOST_DETAIL_CHARS, fix)),
            needs: Vec::new(),
            calls: self.calls,
            is_covered: false,
        })
    }
}

/// Gives at most 30 Findings, one for each service, subject and kind, and names at most 100 healthy workloads.
pub fn scan(reading: &Reading<KubeObject>, focus: &Focus) -> WorkloadScan {
    let cluster = Cluster::new(reading);
    let is_known = |name: &ServiceName| {
        let mut objects = cluster.all("Deployment").chain(cluster.all("StatefulSet")).chain(cluster.pods());
        objects.any(|object| !object.is_set_aside() && cluster.service_of(object) == *name)
    };
    let by_label = focus.service.as_ref().is_some_and(|service| !is_known(service));
    // The service that an object belongs to, if it is one that was asked about.
    let wanted = |object: &KubeObject| {
        let is_elsewhere = focus.namespace.as_ref().zip(object.namespace()).is_some_and(|(ours, its)| **ours != *its);
        match &focus.service {
            _ if is_elsewhere || object.is_set_aside() => None,
            None => Some(cluster.service_of(object)),
            Some(service) if by_label => {
                (object.assigned_service().or(app(object)) == Some(service)).then(|| service.clone())
            }
            Some(service) => Some(cluster.service_of(object)).filter(|own| own == service),
        }
    };

    let needs = Needs::new(&cluster);
    let mut faults = stopped(&cluster, focus.alert_at, |object| wanted(object).is_some());
    // A look at one service must blame what the look at all of them does.
    let reasons = match focus.service.is_some() && faults.iter().any(|(_, fault)| fault.common.is_some()) {
        true => Reasons::among(&cluster, &stopped(&cluster, focus.alert_at, |object| !object.is_set_aside())),
        false => Reasons::among(&cluster, &faults),
    };
    faults.extend(evictions::faults(&cluster, focus.alert_at));
    faults.extend(scaling::faults(&cluster, &needs, focus.alert_at));
    let finding = |(object, fault): (_, Fault)| {
        let finding = reasons.blame(object, fault).finding(Some(wanted(object)?), None)?;
        if object.kind() != "Pod" {
            return Some(finding);
        }
        let (version, is_covered) = (cluster.version(object), pods::is_covered(&cluster, object, focus.alert_at));
        Some(UnhealthyWorkload { version, is_covered, needs: needs.of(object), ..finding })
    };
    let mut unhealthy: Vec<_> = faults.into_iter().filter_map(finding).collect();
    unhealthy.extend(routing::faults(&cluster, focus.alert_at, |object, it| it.finding(Some(wanted(object)?), None)));
    if focus.service.is_none() {
        let blamed: BTreeSet<Subject> = unhealthy.iter().map(|it| it.subject.clone()).collect();
        let others = nodes::unwell(&cluster).chain(controllers::full_quotas(&cluster, focus.namespace.as_ref()));
        unhealthy.extend(others.filter_map(|it| it.finding(None, None)).filter(|it| !blamed.contains(&it.subject)));
    }

    unhealthy.sort_by_key(|it| {
        (it.service.clone(), it.subject.clone(), it.kind, Reverse(it.proof), it.is_covered, it.since)
    });
    unhealthy.dedup_by_key(|it| (it.service.clone(), it.subject.clone(), it.kind));
    let mut unready: BTreeMap<ServiceName, usize> = BTreeMap::new();
    for (pod, service) in cluster.pods().filter_map(|pod| Some((pod, wanted(pod)?))) {
        *unready.entry(service).or_default() += usize::from(!is_ready(pod));
    }
    let suffering: BTreeSet<_> =
        unhealthy.iter().filter(|it| !it.is_oddity()).filter_map(|it| it.service.clone()).collect();
    let is_empty = unready.is_empty() && unhealthy.is_empty() && cluster.has_every("Pod");
    let ready = unready.into_iter().filter(|(service, unready)| *unready == 0 && !suffering.contains(service));
    let workloads: Vec<ServiceName> = ready.map(|(service, _)| service).take(MOST_HEALTHY).collect();
    // When dozens fail for want of one, that one must not be cut off.
    let needed: BTreeSet<_> = unhealthy.iter().flat_map(|it| it.needs.clone()).collect();
    let is_needed = |it: &UnhealthyWorkload| it.service.as_ref().is_some_and(|service| needed.contains(service));
    unhealthy.sort_by_key(|it| Reverse((it.proof, !is_generic(it.kind), is_needed(it))));
    unhealthy.truncate(MOST_UNHEALTHY);
    WorkloadScan {
        unhealthy,
        healthy: (!workloads.is_empty()).then(|| WorkloadsHealthy { service: focus.service.clone(), workloads }),
        placement: focus.service.as_ref().and_then(|it| placement::of(&cluster, it, |pod| wanted(pod).is_some())),
        shortfalls: Vec::from_iter(is_empty.then(|| coverage::empty("pods"))),
    }
}

/// The faults of pods, and of controllers that get none.
fn stopped<'a>(
    cluster: &Cluster<'a>,
    alert_at: Time,
    is_wanted: impl Fn(&KubeObject) -> bool,
) -> Vec<(&'a KubeObject, Fault)> {
    let mut pods: Vec<_> = cluster.pods().filter(|pod| is_wanted(pod)).collect();
    pods.sort_by_cached_key(|pod| is_ready(pod));
    let mut faults = Vec::new();
    let mut counts: BTreeMap<ServiceName, usize> = BTreeMap::new();
    for pod in pods {
        let count = counts.entry(cluster.service_of(pod)).or_default();
        if *count < MOST_PODS_PER_SERVICE
            && faults.len() < MOST_PODS
            && let Some(fault) = pods::fault(cluster, pod, alert_at)
        {
            *count += 1;
            faults.push((pod, fault));
        }
    }
    faults.extend(admission::faults(cluster).into_iter().filter(|(controller, _)| is_wanted(controller)));
    faults
}

fn namespace_of(object: &KubeObject) -> Subject {
    Subject::Namespace(Name::new(namespace(object)))
}
