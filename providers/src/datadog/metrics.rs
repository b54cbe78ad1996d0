//! Series under SENTINEL's own names, from APM and from the kubelet.

use std::sync::Arc;

use async_trait::async_trait;
use sentinel_domain::{
    Name, ServiceName, Window,
    metric::Meaning,
    observation::{Reading, Sample, Series},
};
use tokio::join;

use super::{Datadog, tags::Scope};
use crate::{
    failures::{gap, permanent},
    source::{Answer, Freshness, Metrics, MetricsSource, Question},
};

pub struct Wanted<'a> {
    pub scope: Scope<'a>,
    pub window: Window,
    pub freshness: Freshness,
    pub metrics: &'a Metrics,
}

impl Wanted<'_> {
    pub fn any(&self, meanings: &[Meaning]) -> bool {
        meanings.iter().any(|meaning| match self.metrics {
            Metrics::All => true,
            Metrics::Meaning(wanted) => wanted.contains(meaning),
            Metrics::Named(metric) => metric.meaning() == *meaning,
        })
    }
}

pub fn series(service: &ServiceName, instance: Option<&Name>, metric: &str, mut samples: Vec<Sample>) -> Series {
    samples.retain(|sample| sample.value.is_finite());
    Series { service: service.clone(), instance: instance.cloned(), metric: metric.into(), samples }
}

#[async_trait]
impl MetricsSource for Datadog {
    async fn series(&self, question: &Question, metrics: &Metrics, freshness: Freshness) -> Answer<Reading<Series>> {
        if let Metrics::Named(metric) = metrics
            && matches!(metric.meaning(), Meaning::Unknown | Meaning::Node)
        {
            return Err(permanent(format!("no Datadog metric is known for {metric}")));
        }
        let scope = self.scope(question.service.as_ref())?;
        let wanted = Wanted { scope, window: question.window, freshness, metrics };
        let mut reading = match join!(self.requests(&wanted), self.pods(&wanted)) {
            (Ok(mut reading), Ok(pods)) => {
                reading.items.extend(pods.into_iter().map(Arc::new));
                reading
            }
            (Ok(mut reading), Err(failure)) if !reading.items.is_empty() => {
                reading.gaps.push(gap("metrics of pods", &failure));
                reading
            }
            (Err(failure), Ok(pods)) if !pods.is_empty() => {
                Reading { gaps: vec![gap("metrics of requests", &failure)], ..Reading::from_iter(pods) }
            }
            (Err(failure), _) | (_, Err(failure)) => return Err(failure),
        };
        reading.newest = reading.iter().filter_map(|series| Some(series.samples.last()?.time)).max();
        reading.items.retain(|series| !series.samples.is_empty() && wanted.metrics.includes(&series.metric));
        Ok(reading)
    }
}
