//! What the server holds for a window: which conventions, for which services, scraped how often.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures_util::future::join_all;
use sentinel_domain::{
    ServiceName, Window,
    evidence::{GapReason, Shortfall},
};

use super::{
    Prometheus,
    api::Row,
    conventions::{CONVENTIONS, Convention, RELAYED},
    grid::Grid,
    pods,
};
use crate::{
    labels::{any_of, matchers},
    namespaces,
    source::{Answer, Freshness},
};

/// Where no counter rose, so that the interval cannot be told. It is Prometheus's own default.
const USUAL_INTERVAL: i64 = 60;
const LONGEST_INTERVAL: i64 = 300;
const MOST_SURVEYS: usize = 4;

pub struct Survey {
    /// In the order of [`CONVENTIONS`].
    pub requests: Vec<Held>,
    /// The number of series of each metric of containers.
    pub containers: BTreeMap<&'static str, usize>,
    pub container_interval: i64,
    pub gaps: Vec<Shortfall>,
}

/// A convention that the server holds.
pub struct Held {
    pub convention: &'static Convention,
    /// In seconds.
    pub interval: i64,
    pub groups: Vec<Group>,
}

/// Series that agree in every label that could name a service or a namespace.
pub struct Group {
    pub labels: BTreeMap<String, String>,
    /// What they call the service.
    pub name: String,
    /// The label that holds the name, if one of their own does.
    pub named_by: Option<String>,
    pub service: ServiceName,
    /// Whether it is in a namespace that counts.
    pub counts: bool,
    pub namespace: Option<String>,
    pub series: usize,
    /// Whether it is there at the window's end.
    pub is_current: bool,
    /// In proportion to its requests in the window. It is 0 where no choice depends on it.
    pub volume: f64,
}

impl Group {
    pub fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }

    /// The first part of a job that is `NAMESPACE/NAME`, where no label gives a namespace.
    pub fn job_prefix(&self) -> Option<String> {
        let prefix =
            [RELAYED, "job"].into_iter().find_map(|it| self.label(it).strip_suffix(&self.name)?.strip_suffix('/'));
        prefix.filter(|_| self.namespace.is_none()).map(str::to_owned)
    }
}

/// One collection asks about the same window many times.
#[derive(Default)]
pub struct Recent(Mutex<VecDeque<(Window, Arc<Survey>)>>);

impl Recent {
    pub fn latest(&self) -> Option<Arc<Survey>> {
        self.held().front().map(|(_, survey)| survey.clone())
    }

    fn held(&self) -> MutexGuard<'_, VecDeque<(Window, Arc<Survey>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Prometheus {
    /// `metric{...}`, with what every query must match.
    pub(super) fn selector(&self, metric: &str, own: &[&str]) -> String {
        let own = own.iter().filter(|it| !it.is_empty()).map(ToString::to_string);
        format!("{metric}{{{}}}", own.chain(matchers(&self.settings.labels)).collect::<Vec<_>>().join(","))
    }

    /// The labels that may name a service, the best first.
    pub(super) fn service_labels<'a>(&'a self, convention: &Convention) -> Vec<&'a str> {
        let own = self.settings.service_label.as_ref().map(|label| label.as_str());
        own.into_iter().chain(convention.service.iter().copied().filter(|usual| Some(*usual) != own)).collect()
    }

    /// Those that may name a service or a namespace.
    pub(super) fn naming_labels<'a>(&'a self, convention: &Convention) -> Vec<&'a str> {
        let all = self.service_labels(convention).into_iter().chain(convention.namespace.iter().copied());
        all.collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub(super) async fn survey(&self, window: Window, freshness: Freshness) -> Answer<Arc<Survey>> {
        let known = self.surveys.held().iter().find(|(of, _)| *of == window).map(|(_, survey)| survey.clone());
        if let Some(survey) = known.filter(|it| freshness == Freshness::Shared && it.gaps.is_empty()) {
            return Ok(survey);
        }
        let survey = Arc::new(self.look(Grid::sparse(window), freshness).await?);
        let mut held = self.surveys.held();
        held.push_front((window, survey.clone()));
        held.truncate(MOST_SURVEYS);
        Ok(survey)
    }

    async fn look(&self, grid: Grid, freshness: Freshness) -> Answer<Survey> {
        let count = |convention: &Convention| {
            let series = |only: &str| self.selector(&convention.counter(), &[only]);
            let by = self.naming_labels(convention).join(",");
            format!("count by (__name__,{by}) ({})", convention.each_once(series, series))
        };
        let containers = self.selector("", &[&format!("__name__=~{}", any_of(pods::METRICS))]);
        let counts = CONVENTIONS.iter().map(count).chain([format!("count by (__name__) ({containers})")]);
        // `or` ignores a series' name, so that each count needs it as a label of another name.
        let named = counts.map(|count| format!(r#"label_replace({count},"metric","$1","__name__","(.+)")"#));
        let found = self.range(&named.collect::<Vec<_>>().join(" or "), grid, freshness).await?;
        let rows_of = |metric: String| found.rows().iter().filter(move |row| row.label("metric") == Some(&metric));

        let held = CONVENTIONS.iter().filter_map(|convention| {
            let rows: Vec<_> = rows_of(convention.counter()).collect();
            let groups = Some(self.groups(convention, &rows, grid)).filter(|groups| !groups.is_empty())?;
            Some(async move {
                let counter = self.selector(&convention.counter(), &[convention.only]);
                (convention, groups, self.interval(&counter, grid, freshness).await)
            })
        });
        let held = join_all(held).await;
        let series_of = |metric: &'static str| Some((metric, most_series(rows_of(metric.to_owned()).next()?)));
        let containers: BTreeMap<_, _> = pods::METRICS.into_iter().filter_map(series_of).collect();
        let container_interval = match containers.contains_key(pods::CPU) {
            true => self.interval(&self.selector(pods::CPU, &[]), grid, freshness).await,
            false => Ok(USUAL_INTERVAL),
        };

        let mut gaps: Vec<_> = found.gaps().collect();
        let mut or_usual = |interval: Answer<i64>| {
            interval.unwrap_or_else(|failure| {
                gaps.push(Shortfall::new(GapReason::Failed(failure.kind), format!("the scrape interval: {failure}")));
                USUAL_INTERVAL
            })
        };
        let container_interval = or_usual(container_interval);
        let held = held.into_iter();
        let mut requests: Vec<_> = held
            .map(|(convention, groups, interval)| Held { convention, groups, interval: or_usual(interval) })
            .collect();
        if let Err(failure) = self.weigh(&mut requests, grid, freshness).await {
            let detail = format!("whether HTTP or RPC is the busier: {failure}");
            gaps.push(Shortfall::new(GapReason::Failed(failure.kind), detail));
        }
        Ok(Survey { requests, containers, container_interval, gaps })
    }

    pub(super) fn counts(&self, service: &ServiceName, namespace: Option<&str>) -> bool {
        namespaces::counts(&self.catalogue, Some(service), namespace)
    }

    /// That of the slowest job. A counter's last rise over its last rate is the time between its last two samples.
    async fn interval(&self, counter: &str, grid: Grid, freshness: Freshness) -> Answer<i64> {
        let query = format!("max(quantile by (job) (0.5, idelta({counter}[10m]) / irate({counter}[10m]) > 0))");
        let found = self.range(&query, grid, freshness).await?;
        let mut seconds: Vec<_> =
            found.rows().iter().flat_map(|row| &row.samples).map(|it| it.value.round() as i64).collect();
        seconds.sort_unstable();
        Ok(seconds.get(seconds.len() / 2).map_or(USUAL_INTERVAL, |it| (*it).clamp(1, LONGEST_INTERVAL)))
    }
}

pub fn most_series(row: &Row) -> usize {
    row.samples.iter().map(|sample| sample.value as u32 as usize).max().unwrap_or_default()
}
