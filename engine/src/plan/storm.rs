//! Tells an alert's own fault from those that merely burn at the same time.

use std::collections::BTreeSet;

use sentinel_domain::{
    ServiceName,
    conclusion::AffectedService,
    finding::{CallGraph, MetricAnomaly, WaitsOnCallee},
};

use crate::ledger::Findings;

/// A scan of all services keeps only so many anomalies. With this many, one of the alerting service may have been cut.
const CROWD_OF_ANOMALIES: usize = 20;

/// Whether the alerting service shows nothing in a scan that is crowded with others.
pub(crate) fn may_be_crowded_out(findings: &Findings, alerting: &ServiceName) -> bool {
    let anomalies = || findings.all::<MetricAnomaly>();
    anomalies().count() >= CROWD_OF_ANOMALIES && anomalies().all(|it| it.service != *alerting)
}

/// Keeps the affected services that the alerting one depends on, and all that depend on those or on it. The others have
/// alerts of their own. A service whose calls are not known stays.
pub(crate) fn keep_related(affected: &mut Vec<AffectedService>, findings: &Findings, alerting: &ServiceName) {
    let mapped = findings.all::<CallGraph>().flat_map(|it| &it.dependencies).map(|it| (&it.caller, &it.callee));
    let down: Vec<_> = mapped.chain(findings.all::<WaitsOnCallee>().map(|it| (&it.service, &it.callee))).collect();
    let known: BTreeSet<_> = down.iter().flat_map(|(caller, callee)| [*caller, *callee]).collect();
    let is_seen_to_suffer = affected.iter().any(|it| it.service == *alerting && !it.citations.is_empty());
    if !is_seen_to_suffer || !known.contains(alerting) {
        return;
    }
    let mut causes = reach(BTreeSet::from([alerting]), &down);
    causes.retain(|service| affected.iter().any(|it| it.service == **service));
    let related = reach(causes, &down.iter().map(|(caller, callee)| (*callee, *caller)).collect::<Vec<_>>());
    affected.retain(|it| related.contains(&it.service) || !known.contains(&it.service));
}

fn reach<'a>(
    mut reached: BTreeSet<&'a ServiceName>,
    steps: &[(&'a ServiceName, &'a ServiceName)],
) -> BTreeSet<&'a ServiceName> {
    let mut pending = Vec::from_iter(reached.iter().copied());
    while let Some(service) = pending.pop() {
        pending.extend(steps.iter().filter(|(from, to)| *from == service && reached.insert(to)).map(|(_, to)| *to));
    }
    reached
}
