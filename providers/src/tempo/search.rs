//! A search in TraceQL names traces. Each is then fetched by its id.

use std::sync::atomic::Ordering;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use sentinel_domain::{Window, evidence::GapReason};
use serde::Deserialize;
use serde_json::Value;

use super::Tempo;
use crate::{
    failures::{permanent, reported},
    fields::nullable,
    labels::quoted,
    source::{Answer, Freshness},
    traces::{Contents, Haul, Page, Store, TRACE_ID_BYTES, complaint, required_id},
};

/// For each search. The slices of a window are fetched side by side, so none is starved by the others.
const FETCHES_AT_ONCE: usize = 2;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Matches {
    #[serde(deserialize_with = "nullable")]
    traces: Vec<Match>,
    metrics: Value,
    error: Value,
    status: Value,
    message: Value,
}

#[derive(Deserialize)]
struct Match {
    #[serde(rename = "traceID", default, deserialize_with = "nullable")]
    id: String,
}

impl Tempo {
    fn query(&self, label: Option<&str>) -> String {
        let service = label.map(|label| format!("resource.service.name = {}", quoted(label)));
        let labels = self.settings.labels.iter().map(|(name, value)| format!("resource.{name} = {}", quoted(value)));
        format!("{{{}}}", Vec::from_iter(service.into_iter().chain(labels)).join(" && "))
    }

    pub(super) async fn find(
        &self,
        label: Option<&str>,
        window: Window,
        most: usize,
        freshness: Freshness,
    ) -> Answer<Page> {
        // Tempo takes whole seconds, and refuses an end that is not after the start.
        let start = window.start.timestamp().max(1);
        let end = (window.end.timestamp() + i64::from(window.end.timestamp_subsec_nanos() > 0)).max(start + 1);
        let call = self.get(&["api", "search"]).query("q", self.query(label)).query("start", start).query("end", end);
        let reply =
            self.searches.json::<Matches>(call.query("limit", most).query("spss", 1).freshness(freshness)).await?;
        let Matches { traces, metrics, error, status, message } = &reply.body;
        if let Some(error) = complaint(error) {
            return Err(reported(&error));
        }

        let mut page = Page { is_full: traces.len() >= most, ..Page::default() };
        for found in traces.iter().take(most) {
            match required_id(&found.id, TRACE_ID_BYTES, "traceID") {
                Ok(id) => page.unfetched.push(id),
                Err(flaw) => page.haul.note(GapReason::Unreadable, "traces that cannot be read were left out", &flaw),
            }
        }
        // A search that has found enough stops early, and that is no fault.
        let jobs = |key: &str| metrics[key].as_u64().unwrap_or_default();
        let (done, all) = (jobs("completedJobs"), jobs("totalJobs"));
        if status == "PARTIAL" || (done < all && !page.is_full) {
            let why = message.as_str().map_or_else(|| format!("{done} of its {all} jobs were done"), str::to_owned);
            page.haul.note(GapReason::Truncated, "a search did not finish", &why);
        }
        Ok(page)
    }

    /// Only `/api/v2` says when a trace is cut short. It never answers 404 for a trace, so one means that it is not there.
    pub(super) async fn fetch(&self, id: &str, freshness: Freshness) -> Answer<Haul> {
        let get = async |path: &[&str]| {
            self.traces.json_unless::<Contents>(&[404], self.get(path).freshness(freshness)).await
        };
        let mut reply = None;
        if !self.lacks_v2.load(Ordering::Relaxed) {
            reply = get(&["api", "v2", "traces", id]).await?;
        }
        if reply.is_none() {
            reply = get(&["api", "traces", id]).await?;
            self.lacks_v2.fetch_or(reply.is_some(), Ordering::Relaxed);
        }
        let haul = reply.map(|reply| Haul::of(&reply.body)).transpose()?;
        let haul = haul.filter(|haul| !haul.traces.is_empty() || !haul.gaps.is_empty());
        haul.ok_or_else(|| permanent("a trace that a search found could not be fetched"))
    }
}

#[async_trait]
impl Store for Tempo {
    const NAME: &'static str = "Tempo";
    const PER_WINDOW: usize = 40;
    const PER_SLICE: usize = 8;
    const IS_NEWEST_FIRST: bool = false;

    async fn labels(&self) -> Answer<Option<Vec<String>>> {
        Ok(None)
    }

    async fn search(&self, label: Option<&str>, window: Window, most: usize) -> Answer<Page> {
        self.find(label, window, most, Freshness::Shared).await
    }

    async fn complete(&self, page: Page) -> Answer<Haul> {
        let fetches: Vec<_> = page.unfetched.iter().map(|id| self.fetch(id, Freshness::Shared)).collect();
        let fetched: Vec<_> = stream::iter(fetches).buffered(FETCHES_AT_ONCE).collect().await;
        Haul::gathered(fetched.into_iter().chain([Ok(page.haul)]))
    }
}
