//! One reason that stops many workloads is their namespace's fault, and is named once.

use std::collections::{BTreeMap, BTreeSet};

use sentinel_domain::{conclusion::CauseKind, observation::KubeObject};

use super::{Fault, cluster::Cluster, fields::namespace, namespace_of};

/// Two workloads may well have made the same mistake.
const LEAST_SERVICES: usize = 3;

type Reason<'a> = (&'a str, CauseKind, String);

fn reason<'a>(object: &'a KubeObject, fault: &Fault) -> Option<Reason<'a>> {
    Some((namespace(object), fault.kind, fault.common.clone().filter(|_| fault.subject.is_none())?))
}

/// How many services each reason stops.
pub struct Reasons<'a>(BTreeMap<Reason<'a>, usize>);

impl<'a> Reasons<'a> {
    pub fn among(cluster: &Cluster<'a>, faults: &[(&'a KubeObject, Fault)]) -> Self {
        let mut stopped: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (object, fault) in faults {
            if let Some(reason) = reason(object, fault) {
                stopped.entry(reason).or_default().insert(cluster.service_of(object));
            }
        }
        Self(stopped.into_iter().map(|(reason, services)| (reason, services.len())).collect())
    }

    pub fn blame(&self, object: &'a KubeObject, fault: Fault) -> Fault {
        match reason(object, &fault).and_then(|reason| self.0.get(&reason)).filter(|it| **it >= LEAST_SERVICES) {
            Some(services) => Fault { detail: format!("{services} workloads fail alike; {}", fault.detail), ..fault }
                .of(namespace_of(object)),
            None => fault,
        }
    }
}
