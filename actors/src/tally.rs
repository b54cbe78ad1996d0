//! The steps of an Investigation that an operator follows. Each is counted and logged once it is committed.

use std::{
    collections::BTreeMap,
    num::NonZeroU32,
    sync::{Mutex, PoisonError},
};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use sentinel_domain::{InvestigationId, event::Event, lifecycle::Status, remediation::RemediationOutcome};

#[derive(Clone, Copy)]
pub(crate) struct Milestone(&'static str);

impl Milestone {
    pub fn among(events: &[Event]) -> Vec<Self> {
        events.iter().filter_map(name).map(Self).collect()
    }
}

fn name(event: &Event) -> Option<&'static str> {
    Some(match event {
        Event::Concluded(_) => "concluded",
        Event::ApprovalRequested { .. } => "approval_requested",
        Event::RollbackApplied { .. } => "rollback_applied",
        Event::RemediationEnded { result } if result.outcome == RemediationOutcome::Mitigated => "mitigated",
        Event::RemediationEnded { .. } => "not_shown_mitigated",
        Event::Finished { status: Status::InsufficientConfidence } => "insufficient_confidence",
        Event::Finished { .. } => "completed",
        Event::Failed { .. } => Tally::FAILED.0,
        _ => return None,
    })
}

/// A storm would flood the log.
const OPENINGS_LOGGED: Quota = Quota::per_second(NonZeroU32::new(100).unwrap());

pub(crate) struct Tally {
    counts: Mutex<BTreeMap<&'static str, u64>>,
    openings: DefaultDirectRateLimiter,
}

impl Default for Tally {
    fn default() -> Self {
        Self { counts: Mutex::default(), openings: RateLimiter::direct(OPENINGS_LOGGED) }
    }
}

impl Tally {
    pub const FAILED: Milestone = Milestone("failed");

    pub fn opened(&self, id: &InvestigationId) {
        if self.openings.check().is_ok() {
            tracing::info!(investigation_id = %id, "an Investigation is opened");
        } else {
            tracing::debug!(investigation_id = %id, "an Investigation is opened");
        }
    }

    pub fn record(&self, milestones: impl IntoIterator<Item = Milestone>) {
        for Milestone(milestone) in milestones {
            tracing::info!(milestone, "the Investigation has moved on");
            *self.counts.lock().unwrap_or_else(PoisonError::into_inner).entry(milestone).or_default() += 1;
        }
    }

    pub fn counts(&self) -> BTreeMap<&'static str, u64> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
