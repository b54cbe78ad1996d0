//! Tools that read the record of changes.

use sentinel_analysis::rollout;
use sentinel_domain::{
    evidence::{GapReason, Shortfall},
    finding::{ChangeMade, NoChanges},
    lifecycle::Phase,
    observation::{Change, ChangeKind},
    tool::{inputs::*, outputs::*},
};

use crate::{
    Reach,
    observe::question,
    tool::{Halt, SCANNING, Tool, analyse, configured},
};

/// The newest are kept.
const MOST_CHANGES: usize = 200;
const MOST_INSTANCES: usize = 50;

impl Tool for GetDeployHistory {
    const PHASES: &'static [Phase] = SCANNING;

    async fn run(self, reach: &Reach) -> Result<ChangeScan, Halt> {
        list(reach, self.focus, &[ChangeKind::Deploy, ChangeKind::Config]).await
    }
}

impl Tool for GetFeatureFlags {
    const PHASES: &'static [Phase] = SCANNING;

    async fn run(self, reach: &Reach) -> Result<ChangeScan, Halt> {
        list(reach, self.focus, &[ChangeKind::Flag]).await
    }
}

/// Leaves out our own rollbacks, which are never suspects.
async fn list(reach: &Reach, focus: Focus, kinds: &'static [ChangeKind]) -> Result<ChangeScan, Halt> {
    let (source, question) = (configured(&reach.sources.changes)?, question(&focus));
    let read = if kinds.contains(&ChangeKind::Deploy) { source.changes(&question) } else { source.settings(&question) };
    let mut log = read.await?;
    // Posted changes are a source only once there are some.
    if log.gaps.iter().any(|gap| gap.reason == GapReason::NotConfigured) {
        return Err(Halt::NotConfigured);
    }
    let is_kept = log.newest.is_some() || !log.items.is_empty();
    let is_a_namesakes = |change: &Change| focus.namespace.as_ref().is_some_and(|it| change.namesakes_in.contains(it));
    log.items.retain(|change| kinds.contains(&change.kind) && !change.by_sentinel && !is_a_namesakes(change));
    log.truncated |= log.items.drain(..log.items.len().saturating_sub(MOST_CHANGES)).count() > 0;
    analyse(log, move |log| {
        let mut scan = ChangeScan { changes: log.iter().map(change_made).collect(), ..ChangeScan::default() };
        if !is_kept {
            scan.shortfalls.push(Shortfall::new(GapReason::Empty, "the record of changes is empty"));
        } else if scan.changes.is_empty() && log.gaps.is_empty() {
            scan.none = Some(NoChanges { service: focus.service, kinds: kinds.to_vec(), since: focus.window.start });
        }
        scan
    })
    .await
}

fn change_made(change: &Change) -> ChangeMade {
    ChangeMade {
        service: change.service.clone(),
        kind: change.kind,
        time: change.time,
        version: change.version.clone(),
        previous_version: change.previous_version.clone(),
        instances: change.instances.iter().take(MOST_INSTANCES).cloned().collect(),
        setting: change.setting.clone(),
    }
}

impl Tool for GetRollbackTargets {
    const PHASES: &'static [Phase] = &[Phase::ServiceInvestigation, Phase::ResponseProposal];

    async fn run(self, reach: &Reach) -> Result<TargetScan, Halt> {
        let history = configured(&reach.sources.cluster)?.rollout(&self.service, self.namespace.as_ref()).await?;
        Ok(rollout::target(history.as_ref(), &self))
    }
}
