//! Replayed metrics, logs, traces, dependencies and changes.

use std::sync::Arc;

use async_trait::async_trait;
use sentinel_domain::{
    ServiceName, Time, Window,
    evidence::{GapReason, Shortfall},
    observation::{Change, Dependency, LogLine, Reading, Series, Span},
};

use super::{
    endpoint::Endpoint,
    reading::{reading, within},
};
use crate::{
    bundle::telemetry::{LogIndex, MetricIndex, SpanIndex},
    gate::Access,
    kubernetes::edits,
    source::{
        Answer, ChangeSource, Freshness, LogSource, Metrics, MetricsSource, Question, TopologySource, TraceSource,
    },
};

#[async_trait]
impl MetricsSource for Endpoint {
    async fn series(&self, question: &Question, metrics: &Metrics, freshness: Freshness) -> Answer<Reading<Series>> {
        let access = match freshness {
            Freshness::Shared => self.shared((question, metrics)),
            Freshness::Fresh => Access::FreshRead,
        };
        let (service, window, metrics) = (question.service.clone(), self.visible(question.window), metrics.clone());
        self.read_window(window, access, service.clone(), move |world| {
            Ok(or_empty(
                world.telemetry.metrics.as_ref().map(|index| series(index, service.as_ref(), window, &metrics)),
            ))
        })
        .await
    }
}

#[async_trait]
impl LogSource for Endpoint {
    async fn lines(&self, question: &Question) -> Answer<Reading<LogLine>> {
        let (service, window) = (question.service.clone(), self.visible(question.window));
        self.read_window(window, self.shared(question), service.clone(), move |world| {
            Ok(or_empty(world.telemetry.logs.as_ref().map(|index| lines(index, service.as_ref(), window))))
        })
        .await
    }
}

#[async_trait]
impl TraceSource for Endpoint {
    async fn spans(&self, question: &Question) -> Answer<Reading<Span>> {
        let (service, window) = (question.service.clone(), self.visible(question.window));
        self.read_window(window, self.shared(question), service.clone(), move |world| {
            Ok(or_empty(world.telemetry.spans.as_ref().map(|index| spans(index, service.as_ref(), window))))
        })
        .await
    }
}

#[async_trait]
impl TopologySource for Endpoint {
    async fn dependencies(&self, service: Option<&ServiceName>) -> Answer<Reading<Dependency>> {
        let service = service.cloned();
        self.read(self.shared(&service), service.clone(), move |world| {
            let known = world.bundle.topology.iter().flat_map(|topology| topology.of(service.as_ref()));
            Ok(reading(known.cloned().collect(), None))
        })
        .await
    }
}

#[async_trait]
impl ChangeSource for Endpoint {
    /// `newest` is unknown: a long time without changes is no sign of lag.
    async fn changes(&self, question: &Question) -> Answer<Reading<Change>> {
        let Question { service, window } = question.clone();
        self.read(self.shared(question), service.clone(), move |world| {
            let own = world.bundle.changes.as_ref().map_or(&[][..], |changes| changes.of(service.as_ref()));
            let others = world.rollbacks.iter().chain(&world.bundle.edits).filter(|change| {
                edits::falls_in(window, change) && service.as_ref().is_none_or(|service| *service == change.service)
            });
            let mut changes: Vec<_> = within(own, window, |change| change.time).iter().chain(others).cloned().collect();
            changes.sort_by_key(|change| change.time);
            let mut changes = reading(changes, None);
            if world.bundle.changes.is_none() {
                let detail = "without changes.jsonl, only edits of ConfigMaps are known";
                changes.gaps.push(Shortfall::new(GapReason::NotOffered, detail));
            }
            Ok(changes)
        })
        .await
    }
}

fn or_empty<T>(answer: Option<Reading<T>>) -> Reading<T> {
    answer.unwrap_or_else(|| reading(Vec::new(), None))
}

fn series(index: &MetricIndex, service: Option<&ServiceName>, window: Window, metrics: &Metrics) -> Reading<Series> {
    let wanted = index.series.of(service).iter().filter(|series| metrics.includes(&series.metric));
    let cut = wanted.filter_map(|series| match within(&series.samples, window, |sample| sample.time) {
        [] => None,
        all if all.len() == series.samples.len() => Some(series.clone()),
        some => Some(Arc::new(Series {
            service: series.service.clone(),
            instance: series.instance.clone(),
            metric: series.metric.clone(),
            samples: some.to_vec(),
        })),
    });
    reading(cut.collect(), index.timeline.newest_until(window.end))
}

fn lines(index: &LogIndex, service: Option<&ServiceName>, window: Window) -> Reading<LogLine> {
    let lines = index.lines.of(service);
    let (untimed, timed) = lines.split_at(lines.partition_point(|line| line.time.is_none()));
    let timed = within(timed, window, |line| line.time.unwrap_or(Time::MIN_UTC));
    reading([untimed, timed].concat(), index.timeline.newest_until(window.end))
}

fn spans(index: &SpanIndex, service: Option<&ServiceName>, window: Window) -> Reading<Span> {
    let all = &index.spans;
    let until = all.partition_point(|span| span.start <= window.end);
    let mut positions: Vec<usize> = match service {
        Some(service) => within(index.of(service), window, |position| all[*position].start).to_vec(),
        None => (all.partition_point(|span| span.start < window.start)..until).collect(),
    };
    let relatives: Vec<_> = positions.iter().flat_map(|position| index.relatives(*position)).collect();
    positions.extend(relatives.into_iter().filter(|position| *position < until));
    positions.sort_unstable();
    positions.dedup();
    reading(
        positions.into_iter().map(|position| all[position].clone()).collect(),
        index.timeline.newest_until(window.end),
    )
}
