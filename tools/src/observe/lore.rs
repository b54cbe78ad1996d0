//! The tools that read what the team already knows.

use sentinel_analysis::{matching, memory};
use sentinel_domain::{
    lifecycle::Phase,
    tool::{
        inputs::{MatchRunbook, RecallIncidents},
        outputs::{Recollection, RunbookScan},
    },
};

use crate::{
    Reach, cores,
    tool::{Halt, Tool, configured},
};

impl Tool for RecallIncidents {
    const PHASES: &'static [Phase] = &[Phase::Triage, Phase::EvidenceCollection];

    async fn run(self, reach: &Reach) -> Result<Recollection, Halt> {
        let memories = configured(&reach.sources.memory)?.memories(&self.services, self.before).await?;
        Ok(Recollection { incidents: memory::similar(&self.signature, memories), shortfalls: Vec::new() })
    }
}

impl Tool for MatchRunbook {
    const PHASES: &'static [Phase] = &[Phase::ResponseProposal];

    async fn run(self, reach: &Reach) -> Result<RunbookScan, Halt> {
        let runbooks = configured(&reach.sources.runbooks)?.clone();
        let find = move || matching::sections_for(&self.service, &self.fault, runbooks.of(&self.service));
        Ok(RunbookScan { sections: cores::compute(true, find).await, shortfalls: Vec::new() })
    }
}
