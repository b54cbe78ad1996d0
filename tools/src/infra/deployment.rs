//! Tools that read how a Deployment is set up, and what that means for a rollback.

use futures_util::future::try_join;
use sentinel_analysis::rollout;
use sentinel_domain::{
    evidence::{GapReason, Shortfall},
    lifecycle::Phase,
    tool::{inputs::*, outputs::*},
};

use crate::{
    Reach,
    tool::{Halt, Tool, analyse, configured},
};

const PROPOSING: &[Phase] = &[Phase::ResponseProposal];

fn gap_unless<T>(found: &Option<T>, detail: &str) -> Vec<Shortfall> {
    Vec::from_iter(found.is_none().then(|| Shortfall::new(GapReason::Empty, detail)))
}

impl Tool for ReadDeploymentConfig {
    const PHASES: &'static [Phase] = &[Phase::EvidenceCollection, Phase::ServiceInvestigation, Phase::ResponseProposal];

    async fn run(self, reach: &Reach) -> Result<ConfigLookup, Halt> {
        let found = configured(&reach.sources.cluster)?.rollout(&self.service, self.namespace.as_ref()).await?;
        let config = found.map(|found| rollout::config(&found, &self.service));
        Ok(ConfigLookup { shortfalls: gap_unless(&config, "no Deployment runs it"), config })
    }
}

impl Tool for ReadRolloutHistory {
    const PHASES: &'static [Phase] = PROPOSING;

    async fn run(self, reach: &Reach) -> Result<HistoryLookup, Halt> {
        let found = configured(&reach.sources.cluster)?.workload(&self.workload).await?;
        let history = found.and_then(|found| rollout::history(&found, &self.service));
        Ok(HistoryLookup { shortfalls: gap_unless(&history, "no revision of its Deployment is kept"), history })
    }
}

impl Tool for CheckRolloutStrategy {
    const PHASES: &'static [Phase] = PROPOSING;

    async fn run(self, reach: &Reach) -> Result<StrategyCheck, Halt> {
        let found = configured(&reach.sources.cluster)?.workload(&self.workload).await?;
        let strategy = found.map(|found| rollout::strategy(&found, &self.service));
        Ok(StrategyCheck { shortfalls: gap_unless(&strategy, "its Deployment is gone"), strategy })
    }
}

impl Tool for CheckRolloutCapacity {
    const PHASES: &'static [Phase] = PROPOSING;

    async fn run(self, reach: &Reach) -> Result<CapacityCheck, Halt> {
        let cluster = configured(&reach.sources.cluster)?;
        match try_join(cluster.workload(&self.workload), cluster.quotas(&self.workload)).await? {
            (Some(found), quotas) => analyse(quotas, move |quotas| rollout::capacity(&found, quotas, &self)).await,
            (gone, _) => Ok(CapacityCheck { capacity: None, shortfalls: gap_unless(&gone, "its Deployment is gone") }),
        }
    }
}
