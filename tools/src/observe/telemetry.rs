//! Tools that read logs, spans, dependencies and workloads.

use std::collections::BTreeSet;

use futures_util::future::join;
use sentinel_analysis::{
    logs,
    traces::{self, paths},
    workloads,
};
use sentinel_domain::{
    evidence::{GapReason, Shortfall},
    finding::CallGraph,
    lifecycle::Phase,
    observation::Reading,
    tool::{inputs::*, outputs::*},
};

use super::question;
use crate::{
    Reach,
    tool::{Halt, SCANNING, Tool, analyse, configured},
};

const MOST_DEPENDENCIES: usize = 2000;

impl Tool for FetchServiceLogs {
    const PHASES: &'static [Phase] = SCANNING;

    async fn run(self, reach: &Reach) -> Result<LogScan, Halt> {
        let lines = configured(&reach.sources.logs)?.lines(&question(&self.focus)).await?;
        // Where there are spans, their tool follows paths through both.
        let follows_paths = self.focus.service.is_none() && reach.sources.traces.is_none();
        analyse(lines, move |lines| {
            let departures = follows_paths.then(|| paths::scan(&Reading::from_iter([]), lines, &self.focus));
            LogScan { departures: departures.unwrap_or_default(), ..logs::scan(lines, &self.focus) }
        })
        .await
    }
}

impl Tool for GetDistributedTraces {
    const PHASES: &'static [Phase] = SCANNING;

    async fn run(self, reach: &Reach) -> Result<TraceScan, Halt> {
        let (source, question) = (configured(&reach.sources.traces)?, question(&self.focus));
        // Paths need whole traces, which only a look across all services is sure to get. Triage asks for the same lines
        // at the same moment, so that read is shared, and it is the other tool that reports its gaps.
        let follows_paths = self.focus.service.is_none();
        let lines = async { reach.sources.logs.as_ref().filter(|_| follows_paths)?.lines(&question).await.ok() };
        let (spans, lines) = join(source.spans(&question), lines).await;
        let lines = lines.unwrap_or_else(|| Reading::from_iter([]));
        analyse(spans?, move |spans| {
            if follows_paths {
                traces::scan_with_paths(spans, &lines, &self.focus)
            } else {
                traces::scan(spans, &self.focus)
            }
        })
        .await
    }
}

impl Tool for CheckPodHealth {
    const PHASES: &'static [Phase] = SCANNING;

    async fn run(self, reach: &Reach) -> Result<WorkloadScan, Halt> {
        let objects = configured(&reach.sources.cluster)?.objects(self.focus.namespace.as_ref()).await?;
        analyse(objects, move |objects| workloads::scan(objects, &self.focus)).await
    }
}

impl Tool for GetServiceDependencies {
    const PHASES: &'static [Phase] = SCANNING;

    async fn run(self, reach: &Reach) -> Result<DependencyScan, Halt> {
        let service = self.focus.service;
        let mut calls = configured(&reach.sources.topology)?.dependencies(service.as_ref()).await?;
        calls.truncated |= calls.items.len() > MOST_DEPENDENCIES;
        analyse(calls, move |calls| {
            let calls: BTreeSet<_> = calls.iter().collect();
            if calls.is_empty() {
                let shortfalls = vec![Shortfall::new(GapReason::Empty, "no dependency is known")];
                return DependencyScan { graph: None, shortfalls };
            }
            let dependencies = calls.into_iter().take(MOST_DEPENDENCIES).cloned().collect();
            DependencyScan { graph: Some(CallGraph { service, dependencies }), shortfalls: Vec::new() }
        })
        .await
    }
}
