//! What changes when many services fail at once: whose fault is looked into, and which sources are spared.

use std::collections::BTreeSet;

use sentinel_domain::{
    FailureKind, ServiceName,
    conclusion::AffectedService,
    evidence::{EvidenceGap, GapReason, Source},
    finding::{CallGraph, MetricAnomaly, WaitsOnCallee},
};

use crate::ledger::Findings;

/// A scan of all services keeps only so many anomalies. With this many, one of the alerting service may have been cut.
const CROWD_OF_ANOMALIES: usize = 20;
/// In the place of a tool's name.
const SPARED_BY: &str = "storm";

/// The gap for a background source that a collection in a storm does not ask.
pub(crate) fn spared(source: Source) -> EvidenceGap {
    let detail =
        "not asked, because many alerts came at once and its quota is left to telemetry; collect again to read it";
    let reason = GapReason::Failed(FailureKind::RateLimit);
    EvidenceGap { source, service: None, reason, detail: detail.into(), tool: SPARED_BY.into() }
}

pub(crate) fn is_spared(findings: &Findings, source: Source) -> bool {
    findings.gaps.iter().any(|gap| gap.source == source && gap.tool.as_str() == SPARED_BY)
}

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
