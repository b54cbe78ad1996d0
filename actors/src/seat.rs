//! A context's place in the store: where it reads its events, and the only way that it adds to them.

use std::sync::Arc;

use chrono::Utc;
use sentinel_domain::{ContextId, InvestigationId, Time, command::Release, event::Record};
use sentinel_engine::{Decided, Input, Machine, Policy};
use sentinel_store::{Commit, EntryId, Epoch, Standing, StoreError, Urgency};

use crate::{
    runtime::{Committed, Shared},
    tally::Milestone,
};

#[derive(Clone)]
pub(crate) struct Seat {
    pub shared: Arc<Shared>,
    /// With the modes as they were at the latest decision.
    pub policy: Arc<Policy>,
    pub id: InvestigationId,
    pub epoch: Epoch,
    pub context_id: ContextId,
    /// How many of the context's events its owner has seen.
    pub version: u64,
    /// Urgent decisions and commits go ahead of those that only gather Evidence.
    pub urgency: Urgency,
}

impl Seat {
    pub async fn load(&mut self) -> Result<Vec<Record>, StoreError> {
        let records = self.shared.store.load(&self.id, &self.context_id).await?;
        self.version = records.last().map_or(0, |record| record.version);
        Ok(records)
    }

    pub async fn read_modes(&mut self) -> Result<(), StoreError> {
        let switched = self.shared.store.modes().await?;
        if switched != self.policy.switched {
            Arc::make_mut(&mut self.policy).switched = switched;
        }
        Ok(())
    }

    /// Decides away from the actors' thread, since Correlation takes real work. A panic reaches the calling actor.
    pub async fn decide<M: Machine>(&self, machine: M, inputs: Vec<Input>) -> (M, Decided, Time) {
        let (shared, mut policy) = (Arc::clone(&self.shared), Arc::clone(&self.policy));
        let decide = move || {
            let now = Utc::now();
            if policy.is_one_of_many && machine.is_about_to_collect(now) {
                Arc::make_mut(&mut policy).wave = Some(shared.waves.join(now));
            }
            let (machine, decided) = machine.decide(inputs, now, &policy);
            (machine, decided, now)
        };
        sentinel_tools::compute(self.urgency == Urgency::Urgent, decide).await
    }

    /// `entries` are the commands that `decided` gives verdicts on.
    pub async fn commit(
        &mut self,
        decided: Decided,
        at: Time,
        entries: Vec<EntryId>,
        standing: Option<Standing>,
    ) -> Result<(), StoreError> {
        let Decided { events, verdicts, requires_empty_inbox, opened, release, memory } = decided;
        if let Some(Release { request_id, closure: Some(closure), result: None }) = &release {
            tracing::info!(request = %request_id, "the request was {closure}");
        }
        let milestones = Milestone::among(&events);
        let (added, listeners) = (events.len() as u64, &self.shared.committed);
        let announced = if listeners.receiver_count() > 0 { events.clone() } else { Vec::new() };
        let commit = Commit {
            id: self.id.clone(),
            epoch: self.epoch,
            context: self.context_id.clone(),
            expected_version: self.version,
            at,
            events,
            standing,
            settled: entries.into_iter().zip(verdicts).collect(),
            require_empty_inbox: requires_empty_inbox,
            open_request: opened,
            leave_workload: release,
            memory,
            urgency: self.urgency,
        };
        self.shared.store.commit(commit).await?;
        self.version += added;
        self.shared.tally.record(milestones);
        let (id, context_id) = (self.id.clone(), self.context_id.clone());
        // It fails only when nobody is listening.
        let _ = listeners.send(Arc::new(Committed { id, context_id, events: announced }));
        Ok(())
    }
}
