//! Whole traces from across the window, in as many of six requests as the quota allows.
//!
//! A span without its children would seem to have spent their time itself. So the first searches only choose traces,
//! and the last ones fetch those traces in every service.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use async_trait::async_trait;
use chrono::TimeDelta;
use futures_util::future::join_all;
use sentinel_domain::{
    FailureKind, ServiceName, Time, Window,
    evidence::{GapReason, Shortfall},
    observation::{Reading, Span},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{join, time::Instant};

use super::{
    Datadog, PATIENCE,
    search::{self, Order, Page, moved, no_room, note, text_of},
    tags::{Scope, Tags, Word, any_of},
};
use crate::{
    errand::Errand,
    failures::gap,
    http::{Call, Reply},
    source::{Answer, Question, TraceSource},
};

/// The traces of one request. Two such are made if there is room: for the newest traces, and for those before them.
const TRACES: usize = 40;
/// The newest traces of a busy service are still arriving.
const SETTLING: TimeDelta = TimeDelta::seconds(30);
/// How far outside the window a chosen trace may reach.
const OVERHANG: TimeDelta = TimeDelta::minutes(5);
/// Fewer searches than this cannot compare a busy service's traces: one for each end of the window, and one to fetch.
const FEWEST_SEARCHES: u64 = 3;

type Found = Arc<Reply<Page<Record>>>;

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
        let by = Instant::now() + PATIENCE;
        let Some(tag) = scope.tag() else {
            // Which searches are made depends on the quota that is left, so a second sample might share none of them.
            let is_sound = |it: &Reading<Span>| !it.gaps.iter().any(|gap| matches!(gap.reason, GapReason::Failed(_)));
            if let Some(same) = self.recent_spans.get(&window).filter(|it| Errand::is_collecting() && is_sound(it)) {
                return Ok(same);
            }
            let reading = self.sample_spans(&scope, window, by).await?;
            self.recent_spans.keep(window, reading.clone());
            return Ok(reading);
        };
        let Some(all) = self.recent_spans.get(&window) else { return self.sample_spans(&scope, window, by).await };
        let is_whole = !all.truncated && all.gaps.iter().all(|gap| gap.reason == GapReason::Empty);
        if !is_whole && self.spans.room(by) >= FEWEST_SEARCHES {
            match self.sample_spans(&scope, window, by).await {
                Err(failure) if failure.kind == FailureKind::RateLimit => {}
                own => return own,
            }
        }
        Ok(narrowed(all, &scope, tag, is_whole))
    }
}

impl Datadog {
    async fn sample_spans(&self, scope: &Scope<'_>, window: Window, by: Instant) -> Answer<Reading<Span>> {
        let (query, is_of_all, mut gaps) = (scope.search(), scope.tag().is_none(), Vec::new());
        let latest = self.search_spans(&query, window, Order::NewestFirst).await?;
        latest.body.note_gap(&mut gaps)?;
        let is_cut = latest.body.is_cut();
        if latest.body.records().next().is_none() || (is_of_all && !is_cut) {
            let spans = assemble(scope, latest.body.records());
            let newest = spans.iter().map(|span| span.start).max().filter(|_| gaps.is_empty());
            gaps.extend(spans.is_empty().then(|| scope.nothing("indexed spans", "")));
            return Ok(Reading { newest, gaps, ..Reading::from_iter(spans) });
        }

        // In order of worth: a fetch, the window's start, a second fetch, its middle, and traces that have settled. A
        // page of all services has children in it, so there the window's start comes before a fetch.
        let room = self.spans.room(by);
        let each = if room >= 3 || (!is_cut && room >= 2) { TRACES } else { TRACES / 2 };
        let settled = Window::new(window.start, window.end - SETTLING.min(window.length() / 2));
        let halfway = Window::new(window.start + window.length() / 2, window.end);
        let mut recent = traces(&latest.body, if is_cut { settled.end } else { window.end });
        let search_if = async |is_wanted: bool, window, order| match is_wanted && is_cut {
            true => Some(self.search_spans(&query, window, order).await),
            false => None,
        };
        let pages = join!(
            search_if(room >= if is_of_all { 1 } else { 2 }, window, Order::OldestFirst),
            search_if(room >= 4, halfway, Order::OldestFirst),
            search_if(room >= 5 && recent.len() < TRACES, settled, Order::NewestFirst)
        );
        let [oldest, middle, later] = <[_; 3]>::from(pages).map(|page| kept(page?, &mut gaps));
        if is_cut && room < 2 {
            note(&mut gaps, gap("some traces", &no_room()));
        }

        recent = later.map_or(recent, |page| traces(&page.body, window.end));
        let is_settled = !recent.is_empty();
        if !is_settled {
            recent = traces(&latest.body, window.end);
        }
        recent.reverse();
        let (early, truncated) = if is_cut {
            let pages = Vec::from_iter(oldest.iter().chain(&middle));
            (pages.iter().flat_map(|it| choose(traces(&it.body, window.end), each / pages.len())).collect(), true)
        } else {
            let early = Vec::from_iter(recent.drain(..recent.len().saturating_sub(each)));
            let truncated = early.len() > each;
            (choose(early, each), truncated)
        };
        let late = choose(recent, each);
        let chosen = if each == TRACES { vec![&early - &late, late] } else { vec![&early | &late] };

        let fetched = match is_of_all && room < 2 {
            true => Err(no_room()),
            false => self.fetch_traces(scope, &chosen, window, is_settled, &mut gaps).await,
        };
        let spans = match fetched {
            Ok(spans) => spans,
            Err(failure) if is_of_all => {
                note(&mut gaps, gap("some traces", &failure));
                salvaged(scope, window, &latest, oldest.as_ref())
            }
            Err(failure) => return Err(failure),
        };
        let truncated = truncated || spans.is_cut;
        Ok(Reading { truncated, gaps, ..Reading::from_iter(spans.all) })
    }

    /// One request for each set of traces. It fails only if nothing was had.
    async fn fetch_traces(
        &self,
        scope: &Scope<'_>,
        chosen: &[BTreeSet<Word>],
        window: Window,
        is_settled: bool,
        gaps: &mut Vec<Shortfall>,
    ) -> Answer<Spans> {
        let wide = Window::new(moved(window.start, -OVERHANG), moved(window.end, OVERHANG));
        let chosen = chosen.iter().filter(|ids| !ids.is_empty());
        let queries: Vec<_> = chosen.map(|ids| format!("{} {}", scope.search_all(), any_of("trace_id", ids))).collect();
        let (mut spans, mut failure) = (Spans::default(), None);
        for page in join_all(queries.iter().map(|query| self.search_spans(query, wide, Order::OldestFirst))).await {
            match page.and_then(|page| page.body.note_gap(gaps).map(|()| page)) {
                Ok(page) => {
                    spans.is_cut |= page.body.is_cut();
                    spans.all.extend(whole(assemble(scope, page.body.records()), page.body.is_cut() || !is_settled));
                }
                Err(failed) => failure = Some(failed),
            }
        }
        match failure {
            Some(failure) if spans.all.is_empty() => return Err(failure),
            Some(failure) => note(gaps, gap("some traces", &failure)),
            None => {}
        }
        Ok(spans)
    }

    async fn search_spans(&self, query: &str, window: Window, order: Order) -> Answer<Found> {
        let body = json!({"data": {"type": "search_request", "attributes": search::body(query, window, order)}});
        self.spans.json(Call::post(["api", "v2", "spans", "events", "search"]).json(&body)).await
    }
}

#[derive(Default)]
struct Spans {
    all: Vec<Span>,
    is_cut: bool,
}

fn kept(page: Answer<Found>, gaps: &mut Vec<Shortfall>) -> Option<Found> {
    let page = page.and_then(|page| page.body.note_gap(gaps).map(|()| page));
    page.inspect_err(|failure| note(gaps, gap("some traces", failure))).ok()
}

/// The traces that pass through one service, out of those that were read for all.
fn narrowed(all: Reading<Span>, scope: &Scope<'_>, tag: &Word, is_whole: bool) -> Reading<Span> {
    let (asked, tagged) = (scope.named(&tag.to_string()), scope.tagged(tag));
    let own: HashSet<_> = all.iter().filter(|span| span.service == tagged).map(|span| &span.trace_id).collect();
    let spans = all.iter().filter(|span| own.contains(&span.trace_id)).map(|span| {
        let service = if span.service == tagged { &asked } else { &span.service };
        Span { service: service.clone(), ..span.clone() }
    });
    let gaps = match is_whole {
        true => Vec::from_iter(own.is_empty().then(|| scope.nothing("indexed spans", ""))),
        false => all.gaps.clone(),
    };
    Reading { truncated: all.truncated, gaps, ..spans.collect() }
}

/// Of cut pages of all services, the spans whose children are there too: those that began within the page.
fn salvaged(scope: &Scope<'_>, window: Window, latest: &Found, oldest: Option<&Found>) -> Spans {
    let reached = latest.body.records().filter_map(|record| record.end_timestamp.or(record.start_timestamp)).min();
    let ends = [(Some(latest), reached.unwrap_or(window.start)), (oldest, window.start)];
    let mut seen = HashSet::new();
    let all = ends.into_iter().flat_map(|(page, since)| {
        let spans = assemble(scope, page.into_iter().flat_map(|page| page.body.records()));
        spans.into_iter().filter(move |span| span.start >= since)
    });
    Spans { all: all.filter(|span| seen.insert((span.trace_id.clone(), span.span_id.clone()))).collect(), is_cut: true }
}

/// Those with a span that began by then, in the order of the page.
fn traces(page: &Page<Record>, until: Time) -> Vec<Trace> {
    let mut traces: Vec<Trace> = Vec::new();
    let mut places = HashMap::new();
    for record in page.records().filter(|record| record.start_timestamp.is_none_or(|start| start <= until)) {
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

/// Spans come in the order in which they ended, so a trace that may be unfinished is whole if its root is there.
fn whole(mut spans: Vec<Span>, may_be_unfinished: bool) -> Vec<Span> {
    if may_be_unfinished {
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
