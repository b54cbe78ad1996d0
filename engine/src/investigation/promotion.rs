//! A Watch becomes an Incident's Investigation, and keeps its Evidence if that is still good.

use chrono::TimeDelta;
use sentinel_domain::{
    approval::{Principal, Refusal},
    conclusion::Confidence,
    event::Event,
    lifecycle::Phase,
    trigger::{Alert, Incident, Kind},
};

use super::{Turn, commands::wrong_state};

/// How long after a collection began it may still be the ground for waking someone with a request.
const FRESH_FOR: TimeDelta = TimeDelta::minutes(10);

impl Turn<'_> {
    pub(super) fn promote(
        &mut self,
        by: Option<Principal>,
        incident: Option<Incident>,
        alert: Option<Alert>,
    ) -> Result<(), Refusal> {
        let was_watch = self.state.kind == Kind::Watch;
        if self.state.incident.is_some() {
            return Err(wrong_state("this Investigation already has an Incident"));
        }
        if incident.is_none() && !was_watch {
            return Err(wrong_state("this Watch has already been promoted"));
        }
        self.emit(Event::Promoted { by, incident, alert });

        let collection = &self.state.collection;
        let is_stale = self.now - collection.started_at > FRESH_FOR;
        match collection.conclusion.as_ref().map(|conclusion| conclusion.confidence) {
            _ if is_stale => self.start_collection("the Watch was promoted, and its Evidence was old"),
            None => {}
            Some(_) if !was_watch => self.start_collection("the promoted Watch got its Incident"),
            // What is paged for after the alert has cleared may well be something else.
            Some(_) if self.state.alert_cleared => {
                self.start_collection("the Watch was promoted after its alert had stopped firing");
            }
            Some(Confidence::High) => {
                self.emit(Event::EvidenceReused);
                self.enter(Phase::ResponseProposal);
            }
            Some(_) => self.start_collection("the Watch was promoted, and its Evidence left the case open"),
        }
        Ok(())
    }
}
