//! Whole traces from across the window, in at most five requests.
//!
//! A span without its children would seem to have spent their time itself. So the first searches only choose traces,
//! and the last ones fetch those traces in every service.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use async_trait::async_trait;
use chrono::TimeDelta;
use futures_util::future::join_all;
use sentinel_domain::{
    ServiceName, Time, Window,
    observation::{Reading, Span},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::join;

use super::{
    Datadog,
    dialect::gap,
    search::{self, Order, Page, moved, note, text_of},
    tags::{Scope, Tags, Word, any_of},
};
use crate::{
    http::{Call, Reply},
    source::{Answer, Question, TraceSource},
};

/// The traces of one request. Two such are made: for the newest traces, and for those before them.
const TRACES: usize = 40;
/// The newest traces of a busy service are still arriving.
const SETTLING: TimeDelta = TimeDelta::seconds(30);
/// How far outside the window a chosen trace may reach.
const OVERHANG: TimeDelta = TimeDelta::minutes(5);

#[derive(Deserialize)]
struct Record {
    #[serde(default)]
    trace_id: Value,
    #[serde(default)]
    span_id: Value,
    #[serde(default)]
    parent_id: Value,
    service: Option<String>,
    resource_name: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    status: Option<String>,
    #[serde(default, deserialize_with = "search::time")]
    start_timestamp: Option<Time>,
    #[serde(default, deserialize_with = "search::time")]
    end_timestamp: Option<Time>,
    #[serde(default)]
    tags: Tags,
    #[serde(default)]
    custom: Value,
}

struct Trace {
    id: Word,
    failed: bool,
}

#[async_trait]
impl TraceSource for Datadog {
    async fn spans(&self, question: &Question) -> Answer<Reading<Span>> {
        let (scope, window) = (self.scope(question.service.as_ref())?, question.window);
        let (query, mut gaps) = (scope.search(), Vec::new());
        let oldest = self.search_spans(&query, window, Order::OldestFirst).await?;
        oldest.body.note_gap(&mut gaps)?;
        let mut truncated = oldest.body.is_cut();
        let mut newest = oldest.body.records().filter_map(|record| record.start_timestamp).max();
        if question.service.is_none() && !truncated {
            let spans = assemble(&scope, oldest.body.records());
            gaps.extend(spans.is_empty().then(|| scope.nothing("indexed spans", "")));
            return Ok(Reading { newest, gaps, ..Reading::from_iter(spans) });
        }

        let (early, late) = if truncated {
            let halfway = Window::new(window.start + window.length() / 2, window.end);
            let settled = Window::new(window.start, window.end - SETTLING.min(window.length() / 2));
            let (middle, latest) = join!(
                self.search_spans(&query, halfway, Order::OldestFirst),
                self.search_spans(&query, settled, Order::NewestFirst)
            );
            let (middle, latest) = (middle?, latest?);
            middle.body.note_gap(&mut gaps)?;
            latest.body.note_gap(&mut gaps)?;
            newest = latest.body.records().filter_map(|record| record.start_timestamp).max();
            let early = [&oldest, &middle].into_iter().flat_map(|page| choose(traces(&page.body), TRACES / 2));
            (early.collect(), choose(traces(&latest.body), TRACES))
        } else {
            let mut early = traces(&oldest.body);
            let late = early.split_off(early.len().saturating_sub(TRACES));
            truncated = early.len() > TRACES;
            (choose(early, TRACES), choose(late, TRACES))
        };
        let early = &early - &late;

        let wide = Window::new(moved(window.start, -OVERHANG), moved(window.end, OVERHANG));
        let chosen = [early, late].into_iter().filter(|ids| !ids.is_empty());
        let queries: Vec<_> =
            chosen.map(|ids| format!("{} {}", scope.search_all(), any_of("trace_id", &ids))).collect();
        let mut spans = Vec::new();
        let mut failure = None;
        for page in join_all(queries.iter().map(|query| self.search_spans(query, wide, Order::OldestFirst))).await {
            match page.and_then(|page| page.body.note_gap(&mut gaps).map(|()| page)) {
                Ok(page) => {
                    truncated |= page.body.is_cut();
                    spans.extend(whole(assemble(&scope, page.body.records()), page.body.is_cut()));
                }
                Err(failed) => failure = Some(failed),
            }
        }
        match failure {
            Some(failure) if spans.is_empty() => return Err(failure),
            Some(failure) => note(&mut gaps, gap("some traces", &failure)),
            None if queries.is_empty() => gaps.push(scope.nothing("indexed spans", "")),
            None => {}
        }
        // One service's silence is no sign that the source is behind.
        let newest = newest.filter(|_| question.service.is_none());
        Ok(Reading { truncated, newest, gaps, ..Reading::from_iter(spans) })
    }
}

impl Datadog {
    async fn search_spans(&self, query: &str, window: Window, order: Order) -> Answer<Arc<Reply<Page<Record>>>> {
        let body = json!({"data": {"type": "search_request", "attributes": search::body(query, window, order)}});
        self.spans.json(Call::post(["api", "v2", "spans", "events", "search"]).json(&body)).await
    }
}

/// In the order of the page.
fn traces(page: &Page<Record>) -> Vec<Trace> {
    let mut traces: Vec<Trace> = Vec::new();
    let mut places = HashMap::new();
    for record in page.records() {
        let Some(id) = text_of(&record.trace_id).as_deref().and_then(Word::new) else { continue };
        let place = *places.entry(id.to_string()).or_insert(traces.len());
        if place == traces.len() {
            traces.push(Trace { id, failed: false });
        }
        traces[place].failed |= record.failed() == Some(true);
    }
    traces
}

/// Failed traces keep their share, rounded up so that a rare one is seen. Any more would look like a rise in errors.
fn choose(traces: Vec<Trace>, most: usize) -> BTreeSet<Word> {
    let all = traces.len().max(1);
    let (failed, passed): (Vec<Trace>, Vec<Trace>) = traces.into_iter().partition(|trace| trace.failed);
    let of_failed = (failed.len() * most).div_ceil(all).min(failed.len());
    let spread = |traces: Vec<Trace>, count: usize| {
        let count = count.min(traces.len());
        (0..count).map(move |at| traces[at * traces.len() / count].id.clone())
    };
    spread(failed, of_failed).chain(spread(passed, most - of_failed)).collect()
}

/// Spans come in the order in which they ended, so on a page that was cut a trace is whole if its root is there.
fn whole(mut spans: Vec<Span>, is_cut: bool) -> Vec<Span> {
    if is_cut {
        let rooted: BTreeSet<_> =
            spans.iter().filter(|it| it.parent_id.is_none()).map(|it| it.trace_id.clone()).collect();
        spans.retain(|span| rooted.contains(&span.trace_id));
    }
    spans
}

/// Tracers give a database call a service of its own, such as `postgres`. It is the caller that runs the statement.
fn assemble<'a>(scope: &Scope<'_>, records: impl Iterator<Item = &'a Record>) -> Vec<Span> {
    let read: Vec<(Span, bool)> =
        records.filter_map(|record| Some((record.span(scope)?, record.kind.as_deref() == Some("sql")))).collect();
    let callers = read.iter().filter(|(_, is_sql)| !is_sql);
    let services: HashMap<_, ServiceName> =
        callers.map(|(span, _)| ((span.trace_id.clone(), span.span_id.clone()), span.service.clone())).collect();
    let owned = read.into_iter().map(|(span, is_sql)| {
        let parent = span.parent_id.clone().filter(|_| is_sql);
        let caller = parent.and_then(|parent| services.get(&(span.trace_id.clone(), parent)));
        Span { service: caller.unwrap_or(&span.service).clone(), ..span }
    });
    owned.collect()
}

impl Record {
    fn span(&self, scope: &Scope<'_>) -> Option<Span> {
        let start = self.start_timestamp?;
        let by_clock = || u64::try_from((self.end_timestamp? - start).num_microseconds()?).ok();
        let nanoseconds = self.custom["duration"].as_f64().filter(|duration| *duration >= 0.0);
        Some(Span {
            trace_id: text_of(&self.trace_id)?.into(),
            span_id: text_of(&self.span_id)?.into(),
            parent_id: text_of(&self.parent_id).filter(|id| id != "0").map(Into::into),
            service: scope.named(self.custom["base_service"].as_str().or(self.service.as_deref())?),
            instance: self.tags.pod(),
            operation: self.resource_name.as_deref().unwrap_or_default().into(),
            start,
            duration_us: nanoseconds.map(|duration| (duration / 1e3).round() as u64).or_else(by_clock)?,
            error: self.failed(),
        })
    }

    fn failed(&self) -> Option<bool> {
        let described = self.custom["error"].as_object().is_some_and(|error| !error.is_empty());
        self.status.as_deref().map(|status| status == "error").or(described.then_some(true))
    }
}
