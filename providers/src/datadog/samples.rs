//! Database Monitoring's samples of running statements and of their plans.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use sentinel_domain::{Time, Window};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Datadog,
    search::time_of,
    tags::{Word, any_of},
};
use crate::{
    fields::nullable,
    http::{Call, Reply},
    source::Answer,
};

#[derive(Deserialize)]
pub struct Samples {
    result: Found,
}

#[derive(Deserialize)]
struct Found {
    #[serde(default, deserialize_with = "nullable")]
    events: Vec<Sample>,
}

#[derive(Clone, Deserialize)]
pub struct Sample {
    #[serde(default)]
    event: Value,
}

impl Samples {
    pub fn all(&self) -> &[Sample] {
        &self.result.events
    }
}

impl Sample {
    pub fn db(&self) -> &Value {
        &self.event["custom"]["db"]
    }

    pub fn time(&self) -> Option<Time> {
        time_of(&self.event["timestamp"])
    }
}

impl Datadog {
    /// Newest first.
    pub(super) async fn list_samples(&self, query: &str, window: Window, limit: usize) -> Answer<Arc<Reply<Samples>>> {
        let list = json!({
            "indexes": ["databasequery"],
            "limit": limit,
            "search": {"query": query},
            "sorts": [{"time": {"order": "desc"}}],
            "time": {"from": window.start.timestamp_millis(), "to": window.end.timestamp_millis()},
        });
        let call = Call::post(["api", "v1", "logs-analytics", "list"]).query("type", "databasequery");
        self.samples.json(call.json(&json!({"list": list}))).await
    }

    /// The newest sample of each signature that has the field at `needed`. One statement can fill a page, so those that
    /// are still missing are asked for again.
    pub(super) async fn sample_of_each(
        &self,
        query: &str,
        needed: &str,
        mut missing: BTreeSet<Word>,
        window: Window,
    ) -> Answer<BTreeMap<Word, Sample>> {
        const MOST_REQUESTS: usize = 4;
        const LIMIT: usize = 200;
        let mut found = BTreeMap::new();
        for _ in 0..MOST_REQUESTS {
            if missing.is_empty() {
                break;
            }
            let query = format!("{query} {}", any_of("@db.query_signature", &missing));
            let (reply, before) = (self.list_samples(&query, window, LIMIT).await?, missing.len());
            for sample in reply.body.all().iter().filter(|it| it.db().pointer(needed).is_some_and(|it| !it.is_null())) {
                let signature = sample.db()["query_signature"].as_str().and_then(Word::new);
                found.extend(signature.and_then(|it| missing.take(&it)).map(|it| (it, sample.clone())));
            }
            if reply.body.all().len() < LIMIT || missing.len() == before {
                break;
            }
        }
        Ok(found)
    }
}
