//! Series under SENTINEL's own names: the queries that a question needs, and what their results are about.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use sentinel_domain::{
    Metric, Name, ServiceName, Time,
    evidence::{GapReason, Shortfall},
    metric::Meaning,
    observation::{Reading, Sample, Series},
};

use super::{
    Prometheus,
    api::Row,
    grid::{Grid, Size},
    requests::SERVICE,
};
use crate::{
    namespaces,
    source::{Answer, Freshness, Metrics, MetricsSource, Question},
};

/// Prometheus runs twenty queries at once, for everyone.
const AT_ONCE: usize = 6;
/// The most services that get a gap each for one reason.
pub const MOST_NAMED: usize = 5;
/// What a team's own query is taken to read, since that cannot be told.
const ASSUMED_INTERVAL: i64 = 30;

pub struct Wanted<'a> {
    pub question: &'a Question,
    pub metrics: &'a Metrics,
}

pub struct Query {
    pub metric: Metric,
    pub text: String,
    pub grid: Grid,
    pub owner: Owner,
}

/// How a result names its service.
pub enum Owner {
    /// By one of these names. Any other service has a better convention.
    Among(BTreeMap<String, ServiceName>),
    Workload,
    /// In a team's own query.
    Label,
}

#[async_trait]
impl MetricsSource for Prometheus {
    async fn series(&self, question: &Question, metrics: &Metrics, freshness: Freshness) -> Answer<Reading<Series>> {
        let (wanted, survey) = (Wanted { question, metrics }, self.survey(question.window, freshness).await?);
        let (mut queries, mut gaps) = self.request_queries(&survey, &wanted);
        queries.extend(self.pod_queries(&survey, &wanted));
        queries.retain(|query| !self.settings.queries.contains_key(&query.metric));
        queries.extend(self.own_queries(&wanted));
        gaps.extend(survey.gaps.iter().cloned());

        let asked: Vec<_> = queries.iter().map(|query| self.range(&query.text, query.grid, freshness)).collect();
        let replies: Vec<_> = stream::iter(asked).buffered(AT_ONCE).collect().await;
        if let Some(Err(failure)) = replies.first().filter(|_| replies.iter().all(Result::is_err)) {
            return Err(failure.clone());
        }
        let mut found = Found::default();
        for (query, reply) in queries.iter().zip(&replies) {
            match reply {
                Ok(matrix) => {
                    gaps.extend(matrix.gaps().chain(unlabelled(query, matrix.rows())));
                    matrix.rows().iter().for_each(|row| self.keep(question, query, row, &mut found));
                }
                Err(failure) => {
                    gaps.push(Shortfall::new(GapReason::Failed(failure.kind), format!("{}: {failure}", query.metric)));
                }
            }
        }
        gaps.extend(blends(found.namespaces.iter().map(|(service, namespace)| (service, namespace.as_deref()))));
        let reading = Reading::from_iter(found.series.into_iter().map(mean));
        if wanted.metrics.includes(&Metric::new("latency_avg")) {
            gaps.extend(latency_lacking(&reading));
        }
        let mut seen = BTreeSet::new();
        gaps.retain(|gap| seen.insert((gap.service.clone(), gap.detail.clone())));
        let newest = reading.iter().filter_map(|series| Some(series.samples.last()?.time)).max();
        Ok(Reading { newest, gaps, ..reading })
    }
}

type Key = (ServiceName, Option<Name>, Metric);
/// The sum and the number of the values at each instant. Several rows are one series if a name is in two namespaces.
type Sums = BTreeMap<Time, (f64, f64)>;

#[derive(Default)]
struct Found {
    series: BTreeMap<Key, Sums>,
    namespaces: BTreeSet<(ServiceName, Option<String>)>,
}

impl Prometheus {
    pub(super) fn grid(&self, wanted: &Wanted<'_>, interval: i64, size: Size) -> Grid {
        match self.settings.step_seconds {
            Some(step) => Grid::chosen(step.get().into(), wanted.question.window, interval),
            None => Grid::fitting(wanted.question.window, interval, size),
        }
    }

    fn own_queries(&self, wanted: &Wanted<'_>) -> Vec<Query> {
        let grid = self.grid(wanted, ASSUMED_INTERVAL, Size { read: 0, given: 0 });
        let service = wanted.question.service.as_ref().map(|service| self.catalogue.label_of(service));
        let own = self.settings.queries.iter().filter(|(metric, _)| wanted.metrics.includes(metric));
        own.filter_map(|(metric, query)| {
            Some(Query { metric: metric.clone(), text: query.text(service, grid.range)?, grid, owner: Owner::Label })
        })
        .collect()
    }

    fn keep(&self, question: &Question, query: &Query, row: &Row, found: &mut Found) {
        let service = match &query.owner {
            Owner::Among(names) => row.label(SERVICE).and_then(|name| names.get(name)).cloned(),
            Owner::Workload => row.label(SERVICE).map(|name| self.service_of_workload(name)),
            Owner::Label => row.label("service").map(|name| self.catalogue.labelled(name)),
        };
        let namespace = row.label("namespace");
        let is_asked = |it: &ServiceName| question.service.as_ref().is_none_or(|asked| asked == it);
        let Some(service) = service.filter(|it| is_asked(it) && self.counts(it, namespace)) else { return };
        found.namespaces.insert((service.clone(), namespace.map(str::to_owned)));
        let mut samples = row.samples.iter().filter(|sample| question.window.contains(sample.time)).peekable();
        if samples.peek().is_some() {
            let sums =
                found.series.entry((service, row.label("pod").map(Name::new), query.metric.clone())).or_default();
            for sample in samples {
                let (sum, count) = sums.entry(sample.time).or_default();
                (*sum, *count) = (*sum + sample.value, *count + 1.0);
            }
        }
    }
}

fn mean(((service, instance, metric), sums): (Key, Sums)) -> Series {
    let samples =
        sums.into_iter().map(|(time, (sum, count))| Sample { time, value: (sum / count).clamp(f64::MIN, f64::MAX) });
    Series { service, instance, metric, samples: samples.collect() }
}

fn unlabelled(query: &Query, rows: &[Row]) -> Option<Shortfall> {
    let is_lost = matches!(query.owner, Owner::Label) && rows.iter().any(|row| row.label("service").is_none());
    let detail = || format!("the query for {} gives series that have no `service` label", query.metric);
    is_lost.then(|| Shortfall::new(GapReason::Unreadable, detail()))
}

/// Services that answer requests and have no latency, so that a steady error ratio does not pass for their health.
fn latency_lacking(reading: &Reading<Series>) -> Vec<Shortfall> {
    const WHY: &str = "no query for it gave a sample";
    let with = |meaning| {
        let has = |it: &&Series| it.metric.meaning() == meaning && it.samples.iter().any(|sample| sample.value > 0.0);
        reading.iter().filter(has).map(|it| &it.service).collect::<BTreeSet<_>>()
    };
    let lacking = &with(Meaning::Traffic) - &with(Meaning::Latency);
    match lacking.len() {
        ..=MOST_NAMED => lacking.into_iter().map(|it| Shortfall::no_latency(Some(it.clone()), WHY)).collect(),
        many => vec![Shortfall::no_latency(None, &format!("{WHY}, for {many} services"))],
    }
}

/// A gap for each service whose series come from several namespaces, as staging's and production's would.
pub fn blends<'a>(found: impl Iterator<Item = (&'a ServiceName, Option<&'a str>)>) -> Vec<Shortfall> {
    let mut namespaces: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    found.for_each(|(service, namespace)| namespaces.entry(service).or_default().extend(namespace));
    let blended = namespaces.into_iter().filter(|(_, namespaces)| namespaces.len() > 1).take(MOST_NAMED);
    let gap = |(service, namespaces): (&ServiceName, _)| Shortfall {
        service: Some(service.clone()),
        ..namespaces::blend("metrics", service, namespaces)
    };
    blended.map(gap).collect()
}
