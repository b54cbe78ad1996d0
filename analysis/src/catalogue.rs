//! Whether the sources know a service by its name, and what to add to the catalogue where they do not.

use sentinel_domain::{
    Failure, ServiceName,
    catalogue::Entry,
    evidence::{GapReason, Shortfall},
    finding::ServiceListing,
    observation::{Reading, Rollout, Series},
    tool::outputs::ServiceLookup,
};

use crate::{coverage, rollout};

/// What a source said. `None` if this installation has no such source.
type Said<T> = Option<Result<T, Failure>>;

/// A source that failed says nothing either way. One that knows the service is enough, since not every service is a
/// Deployment or has metrics, unless its entry says where to look and nothing is there.
pub fn look_up(
    service: &ServiceName,
    entry: Option<&Entry>,
    rollout: Said<Option<Rollout>>,
    series: Said<Reading<Series>>,
) -> ServiceLookup {
    let mut shortfalls = Vec::new();
    let mut note =
        |failure: Failure| shortfalls.push(Shortfall::new(GapReason::Failed(failure.kind), &*failure.message));
    let rollout = rollout.and_then(|answer| answer.map_err(&mut note).ok());
    let series = series.and_then(|answer| answer.map_err(&mut note).ok());
    let has_metrics = series.and_then(|series| {
        let is_there = series.iter().any(|it| it.service == *service);
        (is_there || !coverage::has_failed_part(&series)).then_some(is_there)
    });
    let workload = rollout.as_ref().and_then(Option::as_ref).map(rollout::workload);

    let is_unknown = workload.is_none() && has_metrics != Some(true);
    let is_placed = entry.is_some_and(|it| it.deployment.is_some());
    let is_tagged = entry.is_some_and(|it| it.datadog.is_some());
    let lacks_workload = matches!(rollout, Some(None)) && (is_unknown || is_placed);
    let lacks_metrics = has_metrics == Some(false) && (is_unknown || is_tagged);
    let lacking = [
        (lacks_workload, "Deployment", "`namespace` and `deployment`"),
        (lacks_metrics, "metric", "`telemetry` (its label) or `datadog` (its tag)"),
    ];
    let (things, keys): (Vec<_>, Vec<_>) = lacking.iter().filter(|it| it.0).map(|it| (it.1, it.2)).unzip();
    if !things.is_empty() {
        let (things, keys) = (things.join(" or "), keys.join(", and "));
        let advice = match entry {
            Some(_) => format!("set {keys} in its [[services]] entry"),
            None => format!(
                "add a [[services]] entry with name = \"{service}\", {keys}, or list it under `pagerduty` in the entry of the service that it stands for"
            ),
        };
        shortfalls.push(Shortfall::new(GapReason::Empty, format!("no {things} answers to that name; {advice}")));
    }
    let listing = ServiceListing {
        service: service.clone(),
        is_listed: entry.is_some(),
        priority: entry.and_then(|entry| entry.priority),
        runbook: entry.and_then(|entry| entry.runbook.clone()),
        workload,
        has_metrics,
    };
    ServiceLookup { listing: Some(listing), shortfalls }
}
