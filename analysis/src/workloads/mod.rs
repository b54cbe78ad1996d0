//! Findings from Kubernetes objects, with a file for each family of faults.
//!
//! Present state decides whether something is wrong, and events only explain why. A cluster is full of warnings about
//! troubles that have passed.

mod cluster;
mod containers;
mod controllers;
mod nodes;
mod placement;
mod probes;
mod routing;
mod scheduling;
mod storage;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use cluster::{Cluster, app, condition, is_ready, namespace, time};
pub(crate) use cluster::{entries, items, quantity, text};
pub(crate) use routing::export::Addresses;
use sentinel_domain::{
    Name, Redacted, ServiceName, Time,
    conclusion::{CauseKind, Subject},
    finding::{BrokenCalls, Proof, UnhealthyWorkload, WorkloadsHealthy},
    observation::{KubeObject, Reading},
    tool::{inputs::Focus, outputs::WorkloadScan},
};

use crate::coverage;

const MOST_UNHEALTHY: usize = 30;
const MOST_HEALTHY: usize = 100;
/// The most unready pods that are diagnosed, of one service and in all.
const MOST_PODS_PER_SERVICE: usize = 5;
const MOST_PODS: usize = 500;
const MOST_DETAIL_CHARS: usize = 400;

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
}

impl Fault {
    fn new(proof: Proof, kind: CauseKind, detail: impl Into<String>) -> Self {
        Self { kind, proof, detail: detail.into(), subject: None, since: None, fix: None, calls: None }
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
        cluster
            .all("Deployment")
            .chain(cluster.pods())
            .any(|object| !object.is_set_aside() && cluster.service_of(object) == *name)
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

    let mut unhealthy = Vec::new();
    let mut unready: BTreeMap<ServiceName, usize> = BTreeMap::new();
    let mut diagnosed = 0;
    for pod in cluster.pods() {
        let Some(service) = wanted(pod) else { continue };
        let count = unready.entry(service.clone()).or_default();
        if !is_ready(pod) {
            *count += 1;
            if *count > MOST_PODS_PER_SERVICE || diagnosed >= MOST_PODS {
                continue;
            }
            diagnosed += 1;
        }
        let fault = diagnose(&cluster, pod, focus.alert_at);
        unhealthy.extend(fault.and_then(|fault| fault.finding(Some(service), cluster.version(pod))));
    }
    let faults = controllers::faults(&cluster).into_iter();
    unhealthy.extend(faults.filter_map(|(object, fault)| fault.finding(Some(wanted(object)?), None)));
    unhealthy.extend(routing::faults(&cluster, focus.alert_at, |object, it| it.finding(Some(wanted(object)?), None)));
    if focus.service.is_none() {
        let blamed: BTreeSet<Subject> = unhealthy.iter().map(|it| it.subject.clone()).collect();
        let others = nodes::unwell(&cluster).chain(controllers::full_quotas(&cluster, focus.namespace.as_ref()));
        unhealthy.extend(others.filter_map(|it| it.finding(None, None)).filter(|it| !blamed.contains(&it.subject)));
    }

    unhealthy.sort_by_key(|it| (it.service.clone(), it.subject.clone(), it.kind, Reverse(it.proof), it.since));
    unhealthy.dedup_by_key(|it| (it.service.clone(), it.subject.clone(), it.kind));
    let suffering: BTreeSet<_> =
        unhealthy.iter().filter(|it| !it.is_oddity()).filter_map(|it| it.service.clone()).collect();
    let is_empty = unready.is_empty() && unhealthy.is_empty() && cluster.has_every("Pod");
    let ready = unready.into_iter().filter(|(service, unready)| *unready == 0 && !suffering.contains(service));
    let workloads: Vec<ServiceName> = ready.map(|(service, _)| service).take(MOST_HEALTHY).collect();
    unhealthy.sort_by_key(|it| Reverse(it.proof));
    unhealthy.truncate(MOST_UNHEALTHY);
    WorkloadScan {
        unhealthy,
        healthy: (!workloads.is_empty()).then(|| WorkloadsHealthy { service: focus.service.clone(), workloads }),
        placement: focus.service.as_ref().and_then(|it| placement::of(&cluster, it, |pod| wanted(pod).is_some())),
        shortfalls: Vec::from_iter(is_empty.then(|| coverage::empty("pods"))),
    }
}

fn diagnose<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject, alert_at: Time) -> Option<Fault> {
    let fault = match pod.text("/spec/nodeName") {
        None if pod.text("/status/phase") == Some("Pending") && pod.list("/status/containerStatuses").is_empty() => {
            scheduling::fault(cluster, pod)
        }
        node => {
            let of_node = node.and_then(|node| nodes::down(cluster.get("Node", "", node)?));
            of_node.or_else(|| containers::fault(cluster, pod, alert_at))?
        }
    };
    let unready_since = condition(pod, "Ready").and_then(|ready| time(&ready["lastTransitionTime"]));
    let since = fault.since.or(unready_since).or_else(|| time(pod.at("/metadata/creationTimestamp")));
    Some(fault.since(since))
}

fn namespace_of(object: &KubeObject) -> Subject {
    Subject::Namespace(Name::new(namespace(object)))
}
