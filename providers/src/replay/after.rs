//! The telemetry once a rollback has been applied: the bundle's own up to that time, then that of `after/`.

use std::{collections::BTreeMap, sync::Arc};

use chrono::TimeDelta;
use sentinel_domain::{
    Time,
    observation::{LogLine, Sample, Series, Span},
};

use crate::bundle::telemetry::{LogIndex, MetricIndex, SpanIndex, Telemetry};

/// From the rollback to the earliest row of `after/`.
const ROLLOUT_TIME: TimeDelta = TimeDelta::seconds(30);

pub fn splice(own: &Telemetry, after: &Telemetry, at: Time) -> Telemetry {
    let shift = after.earliest().map_or(TimeDelta::zero(), |earliest| at - earliest + ROLLOUT_TIME);
    let seam = Seam { at, shift };
    Telemetry {
        metrics: own.metrics.as_ref().map(|own| seam.metrics(own, after.metrics.as_ref())),
        logs: own.logs.as_ref().map(|own| seam.logs(own, after.logs.as_ref())),
        spans: own.spans.as_ref().map(|own| seam.spans(own, after.spans.as_ref())),
    }
}

struct Seam {
    at: Time,
    shift: TimeDelta,
}

impl Seam {
    fn shifted(&self, time: Time) -> Time {
        time.checked_add_signed(self.shift).unwrap_or(Time::MAX_UTC)
    }

    fn metrics(&self, own: &MetricIndex, after: Option<&MetricIndex>) -> MetricIndex {
        let key = |series: &Series| (series.service.clone(), series.instance.clone(), series.metric.clone());
        let mut joined: BTreeMap<_, Vec<Sample>> = BTreeMap::new();
        for series in own.series.of(None) {
            joined
                .entry(key(series))
                .or_default()
                .extend(series.samples.iter().filter(|sample| sample.time <= self.at));
        }
        for series in after.into_iter().flat_map(|after| after.series.of(None)) {
            let samples = series.samples.iter().map(|sample| Sample { time: self.shifted(sample.time), ..*sample });
            joined.entry(key(series)).or_default().extend(samples);
        }
        let series = joined.into_iter().filter(|(_, samples)| !samples.is_empty());
        MetricIndex::new(
            series
                .map(|((service, instance, metric), samples)| Series { service, instance, metric, samples })
                .collect(),
        )
    }

    fn logs(&self, own: &LogIndex, after: Option<&LogIndex>) -> LogIndex {
        let own = own.lines.of(None).iter().filter(|line| line.time <= Some(self.at)).cloned();
        let after = after.into_iter().flat_map(|after| after.lines.of(None));
        let after =
            after.map(|line| LogLine { time: line.time.map(|time| self.shifted(time)), ..LogLine::clone(line) });
        LogIndex::new(own.chain(after.map(Arc::new)).collect())
    }

    fn spans(&self, own: &SpanIndex, after: Option<&SpanIndex>) -> SpanIndex {
        let own = own.spans.iter().filter(|span| span.start <= self.at).map(|span| Span::clone(span));
        let after = after.into_iter().flat_map(|after| &after.spans);
        let after = after.map(|span| Span { start: self.shifted(span.start), ..Span::clone(span) });
        SpanIndex::new(own.chain(after).collect())
    }
}
