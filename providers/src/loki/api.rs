//! Loki's routes, and the two encodings of its replies.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use chrono::{DateTime, TimeDelta};
use sentinel_domain::{Failure, FailureKind, Time, Window};
use serde::{
    Deserialize,
    de::{Error, IgnoredAny},
};
use serde_json::Value;

use super::Loki;
use crate::{
    failures::{is_oversized, permanent},
    http::{Call, Dialect, Response},
    source::{Answer, Freshness},
};

type Pairs = BTreeMap<String, String>;

/// One log line, as Loki keeps it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub time: Time,
    pub text: Arc<str>,
    stream: Arc<Pairs>,
    /// Empty where the server merges it into the stream's labels.
    metadata: Pairs,
}

impl Entry {
    /// A label of its stream, or its structured metadata.
    pub fn label(&self, name: &str) -> Option<&str> {
        self.stream.get(name).or_else(|| self.metadata.get(name)).map(String::as_str).filter(|it| !it.is_empty())
    }
}

#[derive(Clone, Copy)]
pub enum Direction {
    Forward,
    Backward,
}

pub struct Page {
    /// In time order.
    pub entries: Vec<Entry>,
    /// Loki does not say whether there is more, so a full page is taken to be cut.
    pub is_cut: bool,
    /// Why lines may be missing from anywhere in it.
    pub warning: Option<String>,
}

/// Loki leaves out the end of a range, and a window includes it.
pub fn range(window: Window) -> Range<Time> {
    window.start..just_after(window.end)
}

pub fn just_after(time: Time) -> Time {
    time.checked_add_signed(TimeDelta::nanoseconds(1)).unwrap_or(time)
}

impl Loki {
    fn call(&self, path: &[&str], range: &Range<Time>) -> Call {
        let nanoseconds =
            |time: Time| time.timestamp_nanos_opt().unwrap_or(time.timestamp().signum() * i64::MAX).max(0);
        let call = Call::get(["loki", "api", "v1"].iter().chain(path))
            .query("start", nanoseconds(range.start))
            .query("end", nanoseconds(range.end));
        call.tenant("x-scope-orgid", self.settings.tenant.as_deref())
    }

    pub(super) async fn label_names(&self, window: Window, freshness: Freshness) -> Answer<Vec<String>> {
        self.list(self.call(&["labels"], &range(window)).freshness(freshness)).await
    }

    /// Older servers ignore the selector, and so give more.
    pub(super) async fn label_values(
        &self,
        label: &str,
        selector: &str,
        window: Window,
        freshness: Freshness,
    ) -> Answer<Vec<String>> {
        let call = self.call(&["label", label, "values"], &range(window)).query("query", selector);
        self.list(call.freshness(freshness)).await
    }

    async fn list(&self, call: Call) -> Answer<Vec<String>> {
        Ok(self.api.json::<List>(call).await?.body.data.clone().unwrap_or_default())
    }

    /// Asks for fewer lines if the server allows fewer, or if they are too long for one reply.
    pub(super) async fn page(
        &self,
        query: &str,
        range: &Range<Time>,
        direction: Direction,
        lines: usize,
        freshness: Freshness,
    ) -> Answer<Page> {
        const MOST_RETRIES: usize = 2;
        let direction = match direction {
            Direction::Forward => "forward",
            Direction::Backward => "backward",
        };
        let call = self.call(&["query_range"], range).query("query", query).query("direction", direction);
        // Without this, each trace id makes a stream of its own, which repeats every label.
        let call = call.header("x-loki-response-encoding-flags", "categorize-labels").freshness(freshness);
        let (mut limit, mut retries) = (lines.min(self.most_lines.load(Relaxed)), 0..MOST_RETRIES);
        loop {
            let failure = match self.api.json::<Found>(call.clone().query("limit", limit)).await {
                Ok(reply) => return Ok(reply.body.page(range, limit)),
                Err(failure) => failure,
            };
            let allowed = allowed_lines(&failure.message).inspect(|most| self.most_lines.store(*most, Relaxed));
            let is_too_long = is_oversized(&failure) || failure.message.contains("larger than max");
            let fewer = allowed.or(is_too_long.then_some(limit / 8)).filter(|fewer| (1..limit).contains(fewer));
            limit = fewer.filter(|_| retries.next().is_some()).ok_or(failure)?;
        }
    }
}

/// The last number of `max entries limit per query exceeded, limit > max_entries_limit (2000 > 500)`.
fn allowed_lines(message: &str) -> Option<usize> {
    let (_, numbers) = message.split_once("max entries limit")?.1.split_once('(')?;
    numbers.split_once(')')?.0.split_once('>')?.1.trim().parse().ok().filter(|most| *most > 0)
}

#[derive(Deserialize)]
struct List {
    /// It tells an empty list, which has no `data`, from another server's JSON.
    #[serde(rename = "status")]
    _status: IgnoredAny,
    data: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Found {
    data: Streams,
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Streams {
    result: Option<Vec<Stream>>,
}

#[derive(Deserialize)]
struct Stream {
    stream: Pairs,
    values: Option<Vec<Row>>,
}

#[derive(Deserialize)]
struct Row(#[serde(deserialize_with = "nanoseconds")] Time, String, #[serde(default)] Value);

fn nanoseconds<'de, D: serde::Deserializer<'de>>(value: D) -> Result<Time, D::Error> {
    String::deserialize(value)?.parse().map(DateTime::from_timestamp_nanos).map_err(D::Error::custom)
}

impl Found {
    fn page(&self, range: &Range<Time>, limit: usize) -> Page {
        let mut entries = Vec::new();
        for Stream { stream, values } in self.data.result.iter().flatten() {
            let stream = Arc::new(stream.clone());
            entries.extend(values.iter().flatten().map(|Row(time, text, extra)| {
                let metadata = extra.get("structuredMetadata").unwrap_or(extra).as_object().into_iter().flatten();
                let metadata = metadata.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())));
                Entry { time: *time, text: text.as_str().into(), stream: stream.clone(), metadata: metadata.collect() }
            }));
        }
        let is_cut = entries.len() >= limit;
        entries.retain(|entry| range.contains(&entry.time));
        entries.sort_by_key(|entry| entry.time);
        Page { entries, is_cut, warning: self.warnings.iter().flatten().next().cloned() }
    }
}

/// Loki's own errors are plain text. A gateway before it may answer in JSON.
pub struct PlainErrors;

impl Dialect for PlainErrors {
    fn failure(&self, response: &Response) -> Option<Failure> {
        #[derive(Deserialize)]
        struct Verdict {
            status: Option<String>,
            error: Option<String>,
            message: Option<String>,
        }
        let verdict = response.json::<Verdict>().ok().filter(|it| it.status.as_deref() != Some("success"));
        let complaint = verdict.and_then(|it| it.error.or(it.message).or(it.status));
        match response.status {
            200..300 => Some(permanent(format!("the query failed: {}", complaint?))),
            499 => Some(Failure { kind: FailureKind::Timeout, ..response.failure(complaint) }),
            // Asking again for as much would fail again, and Loki is not down.
            500 if ["max entries limit", "larger than max"].iter().any(|it| response.body.contains(it)) => {
                Some(Failure { kind: FailureKind::Permanent, ..response.failure(complaint) })
            }
            _ => Some(response.failure(complaint)),
        }
    }
}
