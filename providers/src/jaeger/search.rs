//! Lists services and searches for traces, through whichever API the server has.

use std::sync::{MutexGuard, PoisonError};

use async_trait::async_trait;
use chrono::SecondsFormat;
use sentinel_domain::{Failure, FailureKind, Time, Window};
use serde::Deserialize;
use serde_json::Value;

use super::Jaeger;
use crate::{
    failures::{is_oversized, malformed, permanent, reported},
    fields::nullable,
    source::{Answer, Freshness},
    traces::{Contents, Haul, Page, Store, complaint},
};

/// The names under which Jaeger traces itself, and so our own searches.
const ITSELF: [&str; 3] = ["jaeger", "jaeger-query", "jaeger-all-in-one"];
/// A search whose reply is too large is made once more, for this many traces.
const FEW: usize = 5;

/// The older API is used wherever it exists, because `/api/v3` changed its shape and its names while both did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Generation {
    Legacy,
    V3,
}

#[derive(Deserialize)]
struct LegacyServices {
    #[serde(deserialize_with = "nullable")]
    data: Vec<String>,
    #[serde(default)]
    errors: Value,
}

#[derive(Deserialize)]
struct Services {
    #[serde(default, deserialize_with = "nullable")]
    services: Vec<String>,
    #[serde(default)]
    error: Value,
    #[serde(default)]
    errors: Value,
}

impl Jaeger {
    fn generation(&self) -> MutexGuard<'_, Option<Generation>> {
        self.generation.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// It is also how the generation is found out.
    pub(super) async fn services(&self, freshness: Freshness) -> Answer<(Generation, Vec<String>)> {
        let known = *self.generation();
        let legacy = match known {
            Some(Generation::V3) => Ok(None),
            _ => {
                self.traces
                    .json_unless::<LegacyServices>(&[404], self.get(&["api", "services"]).freshness(freshness))
                    .await
            }
        };
        let (generation, mut services, error) = match legacy {
            Ok(Some(reply)) => (Generation::Legacy, reply.body.data.clone(), complaint(&reply.body.errors)),
            // A server may answer with its front page for a route that it lacks.
            Ok(None) | Err(Failure { kind: FailureKind::MalformedOutput, .. }) => {
                let call = self.get(&["api", "v3", "services"]).freshness(freshness);
                let reply = self.traces.json::<Services>(call).await.inspect_err(|_| *self.generation() = None)?;
                let Services { services, error, errors } = &reply.body;
                (Generation::V3, services.clone(), complaint(error).or_else(|| complaint(errors)))
            }
            Err(failure) => return Err(failure),
        };
        if let Some(error) = error {
            return Err(reported(&error));
        }
        *self.generation() = Some(generation);
        services.retain(|service| !service.is_empty() && !ITSELF.contains(&service.as_str()));
        Ok((generation, services))
    }

    /// Asks again which API there is if the one that was remembered has gone, as it does in an upgrade.
    async fn find(&self, label: &str, window: Window, most: usize) -> Answer<Page> {
        let known = *self.generation();
        if let Some(generation) = known {
            match self.find_in(generation, label, window, most).await {
                Err(failure) if generation == Generation::Legacy && may_be_gone(&failure) => {
                    if self.services(Freshness::Shared).await?.0 == generation {
                        return Err(failure);
                    }
                    return self.find_in(Generation::V3, label, window, most).await;
                }
                outcome => return outcome,
            }
        }
        self.find_in(self.services(Freshness::Shared).await?.0, label, window, most).await
    }

    async fn find_in(&self, generation: Generation, label: &str, window: Window, most: usize) -> Answer<Page> {
        let written = |time: Time| time.to_rfc3339_opts(SecondsFormat::Micros, true);
        let (call, tags, no_match): (_, _, &[u16]) = match generation {
            Generation::Legacy => {
                let call = self.get(&["api", "traces"]).query("service", label).query("limit", most);
                let (start, end) = (window.start.timestamp_micros(), window.end.timestamp_micros());
                (call.query("start", start.max(0)).query("end", end.max(0)), "tags", &[])
            }
            Generation::V3 => {
                let call = self.get(&["api", "v3", "traces"]).query("query.serviceName", label);
                let call = call.query("query.searchDepth", most).query("query.startTimeMin", written(window.start));
                (call.query("query.startTimeMax", written(window.end)), "query.attributes", &[404])
            }
        };
        let call = self.tags().iter().fold(call, |call, wanted| call.query(tags, wanted));
        let Some(reply) = self.traces.json_unless::<Contents>(no_match, call).await? else {
            return Ok(Page::default());
        };
        let haul = Haul::of(&reply.body)?;
        if !reply.body.is_known {
            return Err(malformed("the reply is not a list of traces"));
        }
        Ok(Page { haul, unfetched: Vec::new(), is_full: reply.body.traces.by_id.len() >= most })
    }
}

fn may_be_gone(failure: &Failure) -> bool {
    matches!(failure.kind, FailureKind::Permanent | FailureKind::MalformedOutput) && !is_oversized(failure)
}

#[async_trait]
impl Store for Jaeger {
    const NAME: &'static str = "Jaeger";
    const PER_WINDOW: usize = 50;
    const PER_SLICE: usize = 25;
    const IS_NEWEST_FIRST: bool = true;

    async fn labels(&self) -> Answer<Option<Vec<String>>> {
        Ok(Some(self.services(Freshness::Shared).await?.1))
    }

    async fn search(&self, label: Option<&str>, window: Window, most: usize) -> Answer<Page> {
        let label = label.filter(|label| !label.is_empty());
        let label = label.ok_or_else(|| permanent("a search needs a service's name"))?;
        match self.find(label, window, most).await {
            Err(failure) if is_oversized(&failure) => self.find(label, window, FEW).await,
            outcome => outcome,
        }
    }
}
