//! The runs that people start in `sentinel demo --serve`.
//!
//! Each has a store and a tree of its own, since a replayed cluster remembers its rollback and Incidents with one cause
//! are linked. That is what lets a scenario be run again.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use sentinel_actors::Runtime;
use sentinel_domain::{InvestigationId, Name, Redacted, mode::Switch};
use sentinel_store::StoreError;

use crate::{fault::Fault, rehearsal::Rehearsal, scenario::Scenario};

/// One more ends the oldest.
pub const MOST_RUNS: usize = 20;
/// Added to each replayed request, so that a person can watch.
pub const PAUSE: Duration = Duration::from_millis(250);

pub struct Playground {
    offers: Vec<Offer>,
    /// Newest first, each with its scenario's name.
    runs: Mutex<VecDeque<(Name, Rehearsal)>>,
}

pub struct Offer {
    scenario: Scenario,
    pub name: Name,
    /// Its alert's.
    pub title: Redacted,
    pub lesson: &'static str,
}

impl Playground {
    /// Offers `first`, and then the other built-in scenarios.
    pub fn of(first: Scenario) -> Result<Self, Fault> {
        let name = first.name();
        let others = Scenario::built_in().into_iter().filter(|other| other.name() != name);
        let offer = |scenario: Scenario| {
            let title = scenario.load()?.alert.title.clone();
            Ok(Offer { name: scenario.name().into(), title, lesson: scenario.lesson(), scenario })
        };
        let offers = [first].into_iter().chain(others).map(offer).collect::<Result<_, Fault>>()?;
        Ok(Self { offers, runs: Mutex::default() })
    }

    pub fn offers(&self) -> &[Offer] {
        &self.offers
    }

    /// `switches` are the modes that it starts with, oldest first.
    pub async fn start(&self, offer: &Offer, switches: Vec<Switch>) -> Result<InvestigationId, Fault> {
        let run = Rehearsal::watched(&offer.name, offer.scenario.load()?, switches, PAUSE).await?;
        let (id, mut runs) = (run.id().clone(), self.runs());
        runs.push_front((offer.name.clone(), run));
        runs.truncate(MOST_RUNS);
        Ok(id)
    }

    /// The run's scenario and tree.
    pub fn find(&self, id: &InvestigationId) -> Option<(Name, Runtime)> {
        self.runs().iter().find(|(_, run)| run.id() == id).map(|(name, run)| (name.clone(), run.runtime().clone()))
    }

    /// Newest first.
    pub fn runtimes(&self) -> Vec<Runtime> {
        self.runs().iter().map(|(_, run)| run.runtime().clone()).collect()
    }

    pub async fn switch_mode(&self, switch: &Switch) -> Result<(), StoreError> {
        for runtime in self.runtimes() {
            runtime.store().switch_mode(switch.clone()).await?;
        }
        Ok(())
    }

    fn runs(&self) -> MutexGuard<'_, VecDeque<(Name, Rehearsal)>> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
