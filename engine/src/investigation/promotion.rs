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

/// An alert that began longer than this before an Incident says little of when or how that went wrong.
const RELATED_WITHIN: TimeDelta = TimeDelta::hours(2);

impl Turn<'_> {
    pub(super) fn promote(
        &mut self,
        by: Option<Principal>,
        incident: Option<Incident>,
        alert: Option<Alert>,
    ) -> Result<(), Refusal> {
        let was_watch = self.state.kind == Kind::Watch;
        if self.state.kind == Kind::Data {
            return Err(wrong_state("a data incident is no Watch"));
        }
        if self.state.incident.is_some() {
            return Err(wrong_state("this Investigation already has an Incident"));
        }
        if incident.is_none() && !was_watch {
            return Err(wrong_state("this Watch has already been promoted"));
        }
        // What is paged for after the alert has cleared, or long after it began, may well be something else.
        let is_unrelated = |paged: &Alert| self.state.alert_cleared || paged.at - self.state.alert.at > RELATED_WITHIN;
        let replaces_alert = alert.as_ref().is_some_and(is_unrelated);
        self.emit(Event::Promoted { by, incident, alert, replaces_alert });

        let collection = &self.state.collection;
        let is_stale = self.now - collection.started_at > FRESH_FOR;
        match collection.conclusion.as_ref().map(|conclusion| conclusion.confidence) {
            _ if replaces_alert => {
                self.start_collection("the Watch was promoted, and its alert had cleared or was old")
            }
            _ if is_stale => self.start_collection("the Watch was promoted, and its Evidence was old"),
            None => {}
            Some(_) if !was_watch => self.start_collection("the promoted Watch got its Incident"),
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
