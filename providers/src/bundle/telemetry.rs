//! Metrics, logs and spans in a fixed order, indexed so that a question about one service reads only its rows.

use std::{collections::HashMap, sync::Arc};

use sentinel_domain::{
    ServiceName, Time,
    observation::{LogLine, Series, Span},
};

/// A part is `None` when its file is absent.
pub struct Telemetry {
    pub metrics: Option<MetricIndex>,
    pub logs: Option<LogIndex>,
    pub spans: Option<SpanIndex>,
}

impl Telemetry {
    pub fn has_files(&self) -> bool {
        self.metrics.is_some() || self.logs.is_some() || self.spans.is_some()
    }

    /// In no order, and with repeats.
    pub fn services(&self) -> impl Iterator<Item = &ServiceName> {
        let metrics = self.metrics.iter().flat_map(|index| index.series.services());
        let logs = self.logs.iter().flat_map(|index| index.lines.services());
        metrics.chain(logs).chain(self.spans.iter().flat_map(|index| index.by_service.keys()))
    }

    /// The times of the metrics, of the spans and of the logs, for those that are there.
    fn timelines(&self) -> impl Iterator<Item = &Timeline> {
        let metrics = self.metrics.as_ref().map(|index| &index.timeline);
        let spans = self.spans.as_ref().map(|index| &index.timeline);
        [metrics, spans, self.logs.as_ref().map(|index| &index.timeline)].into_iter().flatten()
    }

    pub fn earliest(&self) -> Option<Time> {
        self.timelines().filter_map(|timeline| timeline.0.first()).min().copied()
    }

    /// Of the first kind of telemetry that has a time.
    pub fn newest(&self) -> Option<Time> {
        self.timelines().find_map(|timeline| timeline.0.last()).copied()
    }
}

/// The instants at which a source has records.
#[derive(Default)]
pub struct Timeline(Vec<Time>);

impl Timeline {
    pub fn newest_until(&self, end: Time) -> Option<Time> {
        self.0.get(self.0.partition_point(|time| *time <= end).checked_sub(1)?).copied()
    }
}

impl FromIterator<Time> for Timeline {
    fn from_iter<I: IntoIterator<Item = Time>>(times: I) -> Self {
        let mut times = Vec::from_iter(times);
        times.sort();
        times.dedup();
        times.shrink_to_fit();
        Self(times)
    }
}

/// Rows, and each service's share of them in the same order.
pub struct ByService<T> {
    all: Vec<Arc<T>>,
    shares: HashMap<ServiceName, Vec<Arc<T>>>,
}

impl<T> ByService<T> {
    /// A row belongs to every service that `services` gives for it.
    pub fn new<const N: usize>(all: Vec<Arc<T>>, services: fn(&T) -> [&ServiceName; N]) -> Self {
        let mut shares: HashMap<_, Vec<_>> = HashMap::new();
        for row in &all {
            for service in services(row) {
                let share = shares.entry(service.clone()).or_default();
                if share.last().is_none_or(|last| !Arc::ptr_eq(last, row)) {
                    share.push(row.clone());
                }
            }
        }
        Self { all, shares }
    }

    pub fn services(&self) -> impl Iterator<Item = &ServiceName> {
        self.shares.keys()
    }

    /// `None` gives every row.
    pub fn of(&self, service: Option<&ServiceName>) -> &[Arc<T>] {
        service.map_or(&self.all, |service| self.shares.get(service).map_or(&[], Vec::as_slice))
    }
}

pub struct MetricIndex {
    /// By service, instance and metric.
    pub series: ByService<Series>,
    pub timeline: Timeline,
}

impl MetricIndex {
    pub fn new(mut series: Vec<Series>) -> Self {
        series.sort_by(|a, b| (&a.service, &a.instance, &a.metric).cmp(&(&b.service, &b.instance, &b.metric)));
        let timeline = series.iter().flat_map(|series| &series.samples).map(|sample| sample.time).collect();
        Self { series: ByService::new(series.into_iter().map(Arc::new).collect(), |one| [&one.service]), timeline }
    }
}

pub struct LogIndex {
    /// The lines that have no time, then the others in time order.
    pub lines: ByService<LogLine>,
    pub timeline: Timeline,
}

impl LogIndex {
    /// Lines of the same time keep their order.
    pub fn new(mut lines: Vec<Arc<LogLine>>) -> Self {
        lines.sort_by_key(|line| line.time);
        let timeline = lines.iter().filter_map(|line| line.time).collect();
        Self { lines: ByService::new(lines, |line| [&line.service]), timeline }
    }
}

/// Spans, which refer to each other by their position in `spans`.
pub struct SpanIndex {
    /// In order of their start.
    pub spans: Vec<Arc<Span>>,
    pub timeline: Timeline,
    by_service: HashMap<ServiceName, Vec<usize>>,
    parents: Vec<Option<usize>>,
    /// Pairs of parent and child, sorted.
    children: Vec<(usize, usize)>,
}

impl SpanIndex {
    pub fn new(mut spans: Vec<Span>) -> Self {
        spans.sort_unstable_by(|a, b| a.order().cmp(&b.order()));
        // Allocated in the order in which analysis walks them, or a large bundle would miss the cache at every span.
        let spans: Vec<_> = spans.into_iter().map(Arc::new).collect();
        let mut by_service: HashMap<_, Vec<_>> = HashMap::new();
        for (position, span) in spans.iter().enumerate() {
            by_service.entry(span.service.clone()).or_default().push(position);
        }
        let parents = Span::parents(&spans);
        let mut children: Vec<_> =
            parents.iter().enumerate().filter_map(|(child, parent)| Some(((*parent)?, child))).collect();
        children.sort_unstable();
        let timeline = spans.iter().map(|span| span.start).collect();
        Self { spans, timeline, by_service, parents, children }
    }

    /// The positions of a service's spans, in order.
    pub fn of(&self, service: &ServiceName) -> &[usize] {
        self.by_service.get(service).map_or(&[], Vec::as_slice)
    }

    /// The positions of a span's parent and children.
    pub fn relatives(&self, position: usize) -> impl Iterator<Item = usize> {
        let from = self.children.partition_point(|(parent, _)| *parent < position);
        let children = self.children[from..].iter().take_while(move |(parent, _)| *parent == position);
        self.parents.get(position).copied().flatten().into_iter().chain(children.map(|(_, child)| *child))
    }
}
