//! Who calls whom: from Jaeger's own map, or from traces where it has none.

use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use sentinel_domain::{
    ServiceName,
    observation::{Dependency, Reading},
};
use serde::Deserialize;
use serde_json::Value;

use super::Jaeger;
use crate::{
    fields::nullable,
    source::{Answer, TopologySource},
    traces::complaint,
};

/// Most kinds of storage have the map computed by a job that runs once a day.
const LOOKBACK: TimeDelta = TimeDelta::days(2);

#[derive(Deserialize)]
struct Map {
    #[serde(deserialize_with = "nullable")]
    data: Vec<Edge>,
    #[serde(default)]
    errors: Value,
}

#[derive(Deserialize)]
struct Edge {
    parent: String,
    child: String,
}

#[async_trait]
impl TopologySource for Jaeger {
    /// The map knows no labels, so it is not asked where they are set. Traces make up for a map that fails.
    async fn dependencies(&self, service: Option<&ServiceName>) -> Answer<Reading<Dependency>> {
        if self.settings.labels.is_empty() {
            // The end of this minute, so that questions asked at once share one request.
            let end = (Utc::now().timestamp() / 60 + 1) * 60_000;
            let call = self.get(&["api", "dependencies"]).query("endTs", end);
            let map = self.service_map.json::<Map>(call.query("lookback", LOOKBACK.num_milliseconds())).await;
            let scope = self.sampler.scope(service);
            let edges = map.iter().filter(|map| complaint(&map.body.errors).is_none()).flat_map(|map| &map.body.data);
            let calls = scope.dependencies(
                edges.map(|edge| Dependency { caller: scope.named(&edge.parent), callee: scope.named(&edge.child) }),
            );
            if !calls.items.is_empty() {
                return Ok(calls);
            }
        }
        self.sampler.dependencies(self, service).await
    }
}
