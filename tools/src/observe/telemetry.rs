//! Tools that read logs, spans, dependencies and workloads.

use std::collections::BTreeSet;

use sentinel_analysis::{logs, traces, workloads};
use sentinel_domain::{
    evidence::{GapReason, Shortfall},
    finding::CallGraph,
    lifecycle::Phase,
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
        analyse(lines, move |lines| logs::scan(lines, &self.focus)).await
    }
}

impl Tool for GetDistributedTraces {
    const PHASES: &'static [Phase] = SCANNING;

    async fn run(self, reach: &Reach) -> Result<TraceScan, Halt> {
        let spans = configured(&reach.sources.traces)?.spans(&question(&self.focus)).await?;
        analyse(spans, move |spans| traces::scan(spans, &self.focus)).await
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
