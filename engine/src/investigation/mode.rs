//! How far an Investigation may go. Modes are switched at run time, so each decision looks them up afresh.

use sentinel_domain::{
    ServiceName, event::Event, evidence::Evidence, finding::FindingType, lifecycle::Mode, receipt::Reached,
    trigger::Kind,
};

use super::{Investigation, Turn};
use crate::{Policy, ledger::Answer};

impl Investigation {
    /// That of the alerting service, which decides whether anything is said.
    pub(super) fn mode(&self, policy: &Policy) -> Mode {
        policy.mode_of(self.alert.service.as_ref())
    }

    /// To act on a service takes its own mode as well as the alerting one's.
    pub(super) fn mode_for(&self, service: &ServiceName, policy: &Policy) -> Mode {
        self.mode(policy).min(policy.mode_of(Some(service)))
    }

    /// Whether it has messages, be they sent or recorded.
    pub(super) fn may_speak(&self, policy: &Policy) -> bool {
        self.kind != Kind::Watch && self.mode(policy) > Mode::ReadOnly
    }

    pub(super) fn may_roll_back(&self, service: &ServiceName, policy: &Policy) -> bool {
        self.kind == Kind::Incident && self.mode_for(service, policy) == Mode::Live
    }
}

impl Turn<'_> {
    pub(super) fn note_mode(&mut self) {
        let mode = self.state.mode(self.policy);
        if self.state.noted_mode != Some(mode) {
            self.emit(Event::ModeSet { mode });
        }
    }

    /// A Finding that may count as a notification, a rollback or a verification. Outside a replay that takes a
    /// `live::` receipt, and what was only recorded never counts.
    pub(super) fn proof<'a, F: FindingType + 'a>(&'a self, answer: &Answer) -> Option<&'a F> {
        let counts = |Evidence { provenance, .. }: &Evidence| match self.state.replay_clock {
            None => provenance.has_receipt(Reached::Live),
            Some(_) => !provenance.has_receipt(Reached::DryRun),
        };
        self.findings().of::<F>(answer).filter(|(evidence, _)| counts(evidence)).map(|(_, finding)| finding)
    }
}
