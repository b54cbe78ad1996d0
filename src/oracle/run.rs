//! A scenario, run to its end with every approval given.

use sentinel_domain::event::Record;
use sentinel_engine::StatusView;

use crate::{fault::Fault, rehearsal::Rehearsal, scenario::Scenario};

#[derive(Clone)]
pub struct Run {
    pub status: StatusView,
    pub history: Vec<Record>,
}

impl Run {
    pub async fn of(scenario: &Scenario) -> Result<Self, Fault> {
        let bundle = scenario.load()?;
        let policy = Rehearsal::whole_loop(&bundle);
        let mut rehearsal = Rehearsal::start(&scenario.name(), bundle, policy, false).await?;
        let settled = rehearsal.settle().await?;
        let status = rehearsal.approve_all(settled).await?;
        Ok(Self { status, history: rehearsal.history().await? })
    }
}
