//! Tools that run an isolated, read-only context.

use sentinel_domain::{
    Failure, FailureKind,
    context::{Mission, Report},
    lifecycle::Phase,
    tool::inputs::{AssessBlastRadius, AssessRollbackReadiness, SpawnServiceInvestigator},
};

use crate::{
    Reach, Retry,
    tool::{Halt, Tool, configured},
};

/// Each tool takes only its own mission, so that none gives a way around another's phase.
macro_rules! spawn {
    ($($tool:ident in $phase:ident => $mission:ident;)*) => {$(
        impl Tool for $tool {
            const PHASES: &'static [Phase] = &[Phase::$phase];
            const RETRY: Retry = Retry::Restart;

            async fn run(self, reach: &Reach) -> Result<Report, Halt> {
                if !matches!(self.brief.mission, Mission::$mission { .. }) {
                    return Err(Failure::new(FailureKind::PermissionDenied, "that mission is another tool's").into());
                }
                Ok(configured(&reach.spawner)?.spawn(self.brief).await?)
            }
        }
    )*};
}

spawn! {
    AssessBlastRadius in Triage => BlastRadius;
    SpawnServiceInvestigator in ServiceInvestigation => Service;
    AssessRollbackReadiness in ResponseProposal => RollbackReadiness;
}
