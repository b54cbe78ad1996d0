//! Tools that read what a monitoring system keeps beside telemetry.

use sentinel_analysis::monitors;
use sentinel_domain::{
    lifecycle::Phase,
    tool::{inputs::*, outputs::*},
};

use crate::{
    Reach,
    tool::{COLLECTING, Halt, Tool, analyse, configured},
};

impl Tool for FetchAlertingRules {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<RuleScan, Halt> {
        let rules = configured(&reach.sources.monitors)?.alert_rules(&self.service).await?;
        analyse(rules, move |rules| monitors::rules(rules, &self.service)).await
    }
}

impl Tool for CheckUptimeHistory {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<UptimeScan, Halt> {
        let checks = configured(&reach.sources.monitors)?.uptime_checks(&self.service, self.window).await?;
        analyse(checks, move |checks| monitors::uptime(checks, &self)).await
    }
}

impl Tool for CheckServiceObjectives {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<ObjectiveScan, Halt> {
        let objectives = configured(&reach.sources.monitors)?.objectives(&self.service, self.window).await?;
        analyse(objectives, move |objectives| monitors::objectives(objectives, &self.service)).await
    }
}

impl Tool for ReadDashboardSnapshot {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<DashboardScan, Halt> {
        let panels = configured(&reach.sources.monitors)?.panels(&self.service, self.window).await?;
        analyse(panels, move |panels| monitors::dashboards(panels, &self)).await
    }
}

impl Tool for FetchCdnLogs {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<EdgeScan, Halt> {
        let requests = configured(&reach.sources.monitors)?.edge_requests(&self.service, self.window).await?;
        analyse(requests, move |requests| monitors::edge(requests, &self)).await
    }
}

impl Tool for ReadQueueDepth {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<QueueScan, Halt> {
        let queues = configured(&reach.sources.monitors)?.queues(&self.service, self.window).await?;
        analyse(queues, move |queues| monitors::queues(queues, &self)).await
    }
}
