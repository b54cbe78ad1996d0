//! Finds out whether a rollback would go through, before anyone is woken to approve it.

use sentinel_analysis::rollout;
use sentinel_domain::{
    ServiceName,
    finding::{RollbackTrial, Trial},
    lifecycle::Phase,
    observation::PatchReply,
    remediation::Workload,
    tool::{
        inputs::{CheckRollbackPermission, DryRunRollback},
        outputs::TrialOutcome,
    },
};

use crate::{
    Reach,
    tool::{Halt, Tool, configured},
};

/// An autoscaler may move the generation between our read and the dry run.
const MOST_DRY_RUNS: usize = 3;

impl Tool for CheckRollbackPermission {
    const PHASES: &'static [Phase] = &[Phase::ResponseProposal];

    async fn run(self, reach: &Reach) -> Result<TrialOutcome, Halt> {
        let passed = configured(&reach.sources.cluster)?.may_patch(&self.workload).await?;
        Ok(outcome(self.service, self.workload, Trial::Permission, passed))
    }
}

impl Tool for DryRunRollback {
    const PHASES: &'static [Phase] = &[Phase::ResponseProposal];

    async fn run(self, reach: &Reach) -> Result<TrialOutcome, Halt> {
        let cluster = configured(&reach.sources.cluster)?;
        for _ in 0..MOST_DRY_RUNS {
            let patch =
                cluster.workload(&self.workload).await?.and_then(|it| rollout::trial_patch(&it, &self.target_template));
            let Some(patch) = patch.filter(|patch| patch.workload == self.workload) else { break };
            if cluster.dry_run(&patch).await? == PatchReply::Applied {
                return Ok(outcome(self.service, self.workload, Trial::DryRun, true));
            }
        }
        Ok(outcome(self.service, self.workload, Trial::DryRun, false))
    }
}

fn outcome(service: ServiceName, workload: Workload, trial: Trial, passed: bool) -> TrialOutcome {
    TrialOutcome { trial: Some(RollbackTrial { service, workload, trial, passed }), shortfalls: Vec::new() }
}
