//! Traffic, errors and latency, from the metrics that APM keeps for each operation.
//!
//! An operation's name depends on the framework. One request counts the hits of every likely one, and a second asks
//! about only those that turned out to be in use.

use std::collections::{BTreeMap, BTreeSet};

use sentinel_domain::{
    FailureKind, ServiceName,
    evidence::{GapReason, Shortfall},
    metric::Meaning::{self, ClientLatency, Errors, Latency, Traffic},
    observation::{Reading, Sample, Series},
};

use super::{
    Datadog,
    metrics::{Wanted, series},
    tags::Word,
    timeseries::Line,
};
use crate::{
    errand::Errand,
    failures::gap,
    source::{Answer, Metrics},
};

const SERVED: [&str; 16] = [
    "http.server.request",
    "web.request",
    "servlet.request",
    "netty.request",
    "express.request",
    "fastify.request",
    "next.request",
    "rack.request",
    "django.request",
    "flask.request",
    "fastapi.request",
    "aspnet_core.request",
    "laravel.request",
    "grpc.server",
    "grpc.server.request",
    EITHER,
];
const CALLED: [&str; 6] =
    ["http.client.request", "grpc.client", "grpc.client.request", "requests.request", "okhttp.request", EITHER];
/// Go's tracer calls a request served this, and several others a request sent.
const EITHER: &str = "http.request";

/// If more services than this lack their latency, one gap stands for them all.
const MOST_NAMED: usize = 10;

/// The hits of each operation of one service.
type Hits<'a> = Vec<(&'a Word, &'a Line)>;

impl Datadog {
    pub(super) async fn requests(&self, wanted: &Wanted<'_>) -> Answer<Reading<Series>> {
        if !wanted.any(&[Latency, ClientLatency, Traffic, Errors]) {
            return Ok(Reading::from_iter([]));
        }
        // Triage has asked about all services, so that reply is at hand. An account may be too large for it, though.
        if Errand::is_collecting() && wanted.scope.tag().is_some() && !matches!(wanted.metrics, Metrics::Named(_)) {
            let all = Wanted { scope: self.scope(None)?, metrics: &Metrics::All, ..*wanted };
            let may_pass = |gap: &Shortfall| !matches!(gap.reason, GapReason::Failed(kind) if !kind.is_transient());
            match self.requests_among(&all, wanted).await {
                Ok(reading) if !reading.items.is_empty() && reading.gaps.iter().all(may_pass) => return Ok(reading),
                Err(failure) if failure.kind.is_transient() && failure.kind != FailureKind::Timeout => {
                    return Err(failure);
                }
                _ => {}
            }
        }
        self.requests_among(wanted, wanted).await
    }

    /// Sends the queries for `asked`, and takes what is `wanted` out of their replies.
    async fn requests_among(&self, asked: &Wanted<'_>, wanted: &Wanted<'_>) -> Answer<Reading<Series>> {
        let mut reading = Reading::<Series>::from_iter([]);
        let Wanted { scope, window, freshness, .. } = asked;
        let is_wanted = |tag: &str| scope.tag().is_some() || wanted.scope.tag().is_none_or(|own| own.is(tag));
        let (served, called) = (self.served()?, CALLED.into_iter().filter_map(Word::new).collect::<Vec<_>>());
        let mut stated = BTreeMap::new();
        for entry in self.catalogue.entries() {
            let is_asked = scope.tag().is_none_or(|tag| tag.is(self.catalogue.tag_of(&entry.name)));
            if let Some(operation) = entry.operation.as_ref().filter(|_| is_asked) {
                stated.insert(self.catalogue.tag_of(&entry.name).to_lowercase(), operation_named(operation)?);
            }
        }
        let operations = Vec::from_iter(served.iter().chain(&called).chain(stated.values()).collect::<BTreeSet<_>>());
        let by_service = format!("{{{}}} by {{service}}", scope.filter());
        let rate = |operation: &Word, of: &str| format!("sum:trace.{operation}.{of}{by_service}.as_rate()");
        let queries: Vec<String> = operations.iter().map(|operation| rate(operation, "hits")).collect();
        let lines = self.lines_within(&queries, *window, *freshness).await?;
        let mut hits: BTreeMap<&str, Hits<'_>> = BTreeMap::new();
        for line in &lines {
            if let Some(tag) = line.tags.value("service") {
                hits.entry(tag).or_default().push((operations[line.query], line));
            }
        }

        let mut found = Vec::new();
        let mut follow_ups = Vec::new();
        for (tag, hits) in &hits {
            let service = wanted.scope.named(tag);
            let own =
                busiest(hits, |operation| stated.get(*tag).map_or(served.contains(operation), |it| it == operation));
            let client = busiest(hits, |it| called.contains(it) && own.is_none_or(|(own, _)| own != it));
            let mut follow = |metric: String, query, hits| {
                follow_ups.push(FollowUp { tag, service: service.clone(), metric, query, hits });
            };
            if let Some((operation, line)) = own {
                found.extend(is_wanted(tag).then(|| series(&service, None, "request_rate", line.samples())));
                if asked.any(&[Errors]) {
                    follow("error_ratio".to_owned(), rate(operation, "errors"), Some(line));
                }
            }
            for (meaning, name, chosen) in [(Latency, "latency", own), (ClientLatency, "client_latency", client)] {
                if let Some((operation, _)) = chosen.filter(|_| asked.any(&[meaning])) {
                    let of = statistic(asked.metrics, meaning);
                    follow(format!("{name}_{of}"), format!("{of}:trace.{operation}{by_service}"), None);
                }
            }
        }
        if found.is_empty() && wanted.any(&[Latency, Traffic, Errors]) {
            reading.gaps.push(wanted.scope.nothing("APM metrics", ", or name its span in `operation`"));
        }

        let queries = Vec::from_iter(follow_ups.iter().map(|it| it.query.clone()).collect::<BTreeSet<_>>());
        match self.lines_within(&queries, *window, *freshness).await {
            Ok(lines) => {
                let keyed = lines.iter().filter_map(|it| Some(((&*queries[it.query], it.tags.value("service")?), it)));
                let lines: BTreeMap<_, _> = keyed.collect();
                let own = follow_ups.iter().filter(|it| is_wanted(it.tag));
                found.extend(own.map(|it| it.series(lines.get(&(&*it.query, it.tag)).copied())));
                reading.gaps.extend(without_latency(&found).into_iter().filter(|_| wanted.any(&[Latency])));
            }
            Err(failure) if !wanted.any(&[Traffic]) => return Err(failure),
            Err(failure) => reading.gaps.push(gap("latency and errors", &failure)),
        }
        Ok(Reading { gaps: reading.gaps, ..Reading::from_iter(found) })
    }

    /// Every operation that may stand for a request to some service.
    pub(super) fn any_served(&self) -> Answer<BTreeSet<Word>> {
        let stated = self.catalogue.entries().filter_map(|entry| entry.operation.as_ref());
        stated.map(|operation| operation_named(operation)).chain(self.served()?.into_iter().map(Ok)).collect()
    }

    fn served(&self) -> Answer<Vec<Word>> {
        match self.operations.as_slice() {
            [] => SERVED.into_iter().map(operation_named).collect(),
            listed => listed.iter().map(|operation| operation_named(operation)).collect(),
        }
    }
}

/// A series that the second request gives.
struct FollowUp<'a> {
    tag: &'a str,
    service: ServiceName,
    metric: String,
    query: String,
    /// What the answer is a share of.
    hits: Option<&'a Line>,
}

impl FollowUp<'_> {
    fn series(&self, line: Option<&Line>) -> Series {
        let samples = match self.hits {
            None => line.map(Line::samples).unwrap_or_default(),
            // Errors are counted only when they happen, so a bucket with hits and no count of errors had none.
            Some(hits) => {
                let errors = line.map(Line::by_start).unwrap_or_default();
                let served = hits.points.iter().filter(|hit| hit.value > 0.0);
                let ratio = |start, hits: f64| errors.get(start).map_or(0.0, |errors| (errors / hits).clamp(0.0, 1.0));
                served.map(|hit| Sample { time: hit.end, value: ratio(&hit.start, hit.value) }).collect()
            }
        };
        series(&self.service, None, &self.metric, samples)
    }
}

/// A distribution that is not kept looks like any other empty answer, and must not pass for a steady one.
fn without_latency(found: &[Series]) -> Vec<Shortfall> {
    const WHY: &str = "Datadog has no percentiles of the distribution trace.OPERATION";
    let of = |meaning| found.iter().filter(move |series| series.metric.meaning() == meaning);
    let served = of(Traffic).filter(|it| it.samples.iter().any(|sample| sample.value > 0.0));
    let served: BTreeSet<_> = served.map(|it| &it.service).collect();
    let lacking: Vec<_> = of(Latency).filter(|it| it.samples.is_empty() && served.contains(&it.service)).collect();
    match lacking.len() {
        ..=MOST_NAMED => lacking.iter().map(|it| Shortfall::no_latency(Some(it.service.clone()), WHY)).collect(),
        many => vec![Shortfall::no_latency(None, &format!("{WHY} for {many} services"))],
    }
}

fn busiest<'a>(hits: &Hits<'a>, fits: impl Fn(&Word) -> bool) -> Option<(&'a Word, &'a Line)> {
    let fitting = hits.iter().copied().filter(|(operation, _)| fits(operation));
    fitting.max_by(|a, b| b.0.is(EITHER).cmp(&a.0.is(EITHER)).then(a.1.total().total_cmp(&b.1.total())))
}

/// `p95`, unless a latency was asked for by a name that ends in another.
fn statistic(metrics: &Metrics, meaning: Meaning) -> &str {
    match metrics {
        Metrics::Named(metric) if metric.meaning() == meaning => metric.rsplit('_').next().unwrap_or("p95"),
        _ => "p95",
    }
}

/// A metric's name has an underscore for each sign in the span's name but a full stop.
fn operation_named(name: &str) -> Answer<Word> {
    Word::or_refuse(&name.replace(['-', ':', '/', ' '], "_"), "the operation", "")
}
