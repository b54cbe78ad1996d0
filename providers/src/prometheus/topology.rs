//! Who calls whom, from the service graph's metrics or from Istio's.

use std::collections::BTreeSet;

use async_trait::async_trait;
use chrono::{SubsecRound, TimeDelta, Utc};
use sentinel_domain::{
    ServiceName, Window,
    evidence::{GapReason, Shortfall},
    observation::{Dependency, Reading},
};

use super::{Prometheus, api::Row, grid::Grid};
use crate::source::{Answer, Freshness, TopologySource};

const WITHIN: TimeDelta = TimeDelta::hours(1);
/// What each of the two calls a caller from outside.
const NOBODY: [&str; 2] = ["user", "unknown"];

#[async_trait]
impl TopologySource for Prometheus {
    async fn dependencies(&self, service: Option<&ServiceName>) -> Answer<Reading<Dependency>> {
        let selectors = ["traces_service_graph_request_total", "istio_requests_total"].map(|it| self.selector(it, &[]));
        let [graph, istio] = &selectors;
        let query = format!(
            "count by (client,server) ({graph}) or count by (source_workload,destination_workload,destination_workload_namespace) ({istio})"
        );
        let now = Utc::now().trunc_subsecs(0);
        let found = self.range(&query, Grid::sparse(Window::new(now - WITHIN, now)), Freshness::Shared).await?;
        // The question has no time, and the Incident may be long past. A server may refuse so long a range, and has
        // said already that it has no recent graph.
        let older = match found.rows() {
            [] => match self.ever(&selectors, now).await {
                Err(failure) if !failure.kind.is_transient() => Vec::new(),
                older => older?,
            },
            _ => Vec::new(),
        };
        let rows = if older.is_empty() { found.rows() } else { &older };
        let dependency = |row: &Row| {
            let end = |labels: [&str; 2]| {
                let name = labels.into_iter().find_map(|label| row.label(label));
                name.filter(|name| !NOBODY.contains(name)).map(|name| self.service_of_workload(name))
            };
            let (caller, callee) = (end(["client", "source_workload"])?, end(["server", "destination_workload"])?);
            let counts = caller != callee && self.counts(&callee, row.label("destination_workload_namespace"));
            let is_asked = service.is_none_or(|it| [&caller, &callee].contains(&it));
            (counts && is_asked).then_some(Dependency { caller, callee })
        };
        let dependencies: BTreeSet<_> = rows.iter().filter_map(dependency).collect();
        let none = rows.is_empty().then(|| Shortfall::new(GapReason::NotOffered, "it has no service graph"));
        Ok(Reading { gaps: found.gaps().chain(none).collect(), ..Reading::from_iter(dependencies) })
    }
}
