//! The workload as it is, and the one write.

use sentinel_analysis::rollout::{self, NextStep};
use sentinel_domain::{
    Failure, FailureKind,
    evidence::{GapReason, Shortfall},
    finding::{PatchStatus, RollbackReceipt},
    lifecycle::Phase,
    observation::PatchReply,
    remediation::Intent,
    tool::{inputs::*, outputs::*},
};
use sentinel_providers::source::ClusterSource;

use crate::{
    Permission, Reach, Retry,
    tool::{Halt, Tool, configured},
};

impl Tool for InspectWorkload {
    const PHASES: &'static [Phase] = &[Phase::ResponseProposal, Phase::Remediation, Phase::PostMortem];

    async fn run(self, reach: &Reach) -> Result<WorkloadInspection, Halt> {
        let cluster = configured(&reach.sources.cluster)?;
        let found = match &self.workload {
            Some(workload) => cluster.workload(workload).await?,
            None => cluster.rollout(&self.service, self.namespace.as_ref()).await?,
        };
        let missing = found.is_none().then(|| Shortfall::new(GapReason::Empty, "no Deployment runs it"));
        let state = found.map(|found| rollout::state(&found, &self.service));
        Ok(WorkloadInspection { state, shortfalls: missing.into_iter().collect() })
    }
}

impl Tool for RollbackDeployment {
    const PHASES: &'static [Phase] = &[Phase::Remediation];
    const PERMISSION: Permission = Permission::ApprovedRemediation;
    const RETRY: Retry = Retry::ReadBeforeResend;

    async fn run(self, reach: &Reach) -> Result<RollbackOutcome, Halt> {
        let status = carry_out(configured(&reach.sources.cluster)?.as_ref(), &self.intent).await?;
        let Intent { service, workload, idempotency_key, .. } = self.intent;
        let receipt = RollbackReceipt { service, workload, idempotency_key, status };
        Ok(RollbackOutcome { receipt: Some(receipt), shortfalls: Vec::new() })
    }
}

/// Reads first, and sends at most one patch.
async fn carry_out(cluster: &dyn ClusterSource, intent: &Intent) -> Result<PatchStatus, Failure> {
    let read = async || {
        let found = cluster.workload(&intent.workload).await?;
        Ok::<_, Failure>(rollout::next_step(found.as_ref(), intent))
    };
    let patch = match read().await? {
        NextStep::Settled(status) => return Ok(status),
        NextStep::Send(patch) => patch,
    };
    match cluster.patch(&patch).await? {
        PatchReply::Applied => Ok(PatchStatus::Applied),
        // What moved the workload may have been an earlier copy of this very patch.
        PatchReply::GuardFailed => match read().await? {
            NextStep::Settled(status) => Ok(status),
            NextStep::Send(_) => {
                Err(Failure::new(FailureKind::Permanent, "the patch was refused although its guards hold"))
            }
        },
    }
}
