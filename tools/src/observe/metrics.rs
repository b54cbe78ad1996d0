//! Tools that read metrics.

use sentinel_analysis::metrics;
use sentinel_domain::{
    lifecycle::Phase,
    metric::Meaning,
    tool::{inputs::*, outputs::*},
};
use sentinel_providers::source::{Freshness, Metrics, Question};

use super::question;
use crate::{
    Reach,
    tool::{COLLECTING, Halt, SCANNING, Tool, analyse, configured},
};

macro_rules! scans {
    ($($tool:ident in $phases:expr => $what:literal, $metrics:expr;)*) => {$(
        impl Tool for $tool {
            const PHASES: &'static [Phase] = $phases;

            async fn run(self, reach: &Reach) -> Result<MetricScan, Halt> {
                scan(reach, self.focus, $what, $metrics).await
            }
        }
    )*};
}

scans! {
    QueryMetricsRange in SCANNING => "series", Metrics::All;
    FetchApmData in COLLECTING => "latency or traffic series", Metrics::Meaning(&[Meaning::Latency, Meaning::Traffic]);
    GetErrorRateTimeseries in COLLECTING => "error series", Metrics::Meaning(&[Meaning::Errors]);
    GetMemoryCpuUsage in COLLECTING => "CPU or memory series",
        Metrics::Meaning(&[Meaning::Cpu, Meaning::Throttling, Meaning::Memory]);
    GetNetworkLatency in COLLECTING => "network or client latency series",
        Metrics::Meaning(&[Meaning::ClientLatency, Meaning::Network]);
}

async fn scan(reach: &Reach, focus: Focus, what: &'static str, which: Metrics) -> Result<MetricScan, Halt> {
    let series = configured(&reach.sources.metrics)?.series(&question(&focus), &which, Freshness::Shared).await?;
    analyse(series, move |series| metrics::scan_of(what, series, &focus)).await
}

impl Tool for MeasureTraffic {
    const PHASES: &'static [Phase] = &[Phase::Triage];

    async fn run(self, reach: &Reach) -> Result<TrafficScan, Halt> {
        let question = Question { service: Some(self.service.clone()), window: self.window };
        let which = Metrics::Meaning(&[Meaning::Traffic, Meaning::Errors]);
        let series = configured(&reach.sources.metrics)?.series(&question, &which, Freshness::Shared).await?;
        analyse(series, move |series| metrics::traffic(series, &self)).await
    }
}

impl Tool for CompareVersions {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<VersionScan, Halt> {
        let question = Question { service: Some(self.deploy.service.clone()), window: self.window };
        let series = configured(&reach.sources.metrics)?.series(&question, &Metrics::All, Freshness::Shared).await?;
        analyse(series, move |series| metrics::compare_versions(series, &self)).await
    }
}

impl Tool for VerifyRecovery {
    const PHASES: &'static [Phase] = &[Phase::Remediation, Phase::PostMortem];

    async fn run(self, reach: &Reach) -> Result<RecoveryScan, Halt> {
        let question = Question { service: Some(self.service.clone()), window: self.window };
        let which = Metrics::Named(self.metric.clone());
        let series = configured(&reach.sources.metrics)?.series(&question, &which, Freshness::Fresh).await?;
        analyse(series, move |series| metrics::recovery(series, &self)).await
    }
}
