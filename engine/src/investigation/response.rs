//! The life of one Approval Request.

use sentinel_domain::{
    Time, UserId,
    approval::{ApprovalRequest, Closure, Principal},
    finding::WorkloadState,
    remediation::{Intent, RemediationOutcome, RemediationResult},
};

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Response {
    pub request: ApprovalRequest,
    pub stage: Stage,
    /// How many intents it has had. Each but the last is known never to have applied.
    pub intents: u32,
    /// How many waits have ended in this stage.
    pub waits: u32,
    /// Whether a message with its buttons is in the channel.
    pub was_posted: bool,
    /// How many tries at posting that have failed, other than for a rate limit.
    pub failures: u32,
    pub closure: Option<Closure>,
    pub decided_by: Option<Principal>,
    /// Whether this Investigation's own patch is known to have applied.
    pub applied: bool,
    pub receipt: Option<Box<WorkloadState>>,
}

/// `Drafted → Locked → Open → Approved → Intended → Applied → RolledOut → Ended`, or `Drafted → Awaiting → Ended`.
/// Any stage after `Drafted` may end early, and only `Intended` may go back, to `Approved`.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Stage {
    /// Waits for the workload's lock.
    Drafted,
    /// Waits for the chat system to confirm its card.
    Locked,
    Open,
    /// The request is another Investigation's.
    Awaiting,
    /// Everything is being checked again.
    Approved(UserId),
    Intended(Intent),
    Applied(Intent),
    RolledOut {
        intent: Intent,
        at: Time,
    },
    /// Without a result, if it was never approved.
    Ended(Option<RemediationResult>),
}

impl Response {
    pub fn new(request: ApprovalRequest, stage: Stage) -> Self {
        Self {
            request,
            stage,
            intents: 0,
            waits: 0,
            was_posted: false,
            failures: 0,
            closure: None,
            decided_by: None,
            applied: false,
            receipt: None,
        }
    }

    pub fn enter(&mut self, stage: Stage) {
        self.stage = stage;
        self.waits = 0;
    }

    /// Whether a person can decide the request now, here or at its holder.
    pub fn is_open(&self) -> bool {
        matches!(self.stage, Stage::Open | Stage::Awaiting) && !self.request.is_draft
    }

    /// Whether the rollback is known to have applied, be it ours or that of the Investigation which we awaited.
    pub fn took_effect(&self) -> bool {
        self.applied || self.result().is_some_and(|result| result.receipt.is_some())
    }

    /// Whether the request came to nothing, although nobody said no to it.
    pub fn has_lapsed(&self) -> bool {
        matches!(self.closure, Some(Closure::Expired | Closure::Revoked { .. }))
            || self
                .result()
                .is_some_and(|it| matches!(it.outcome, RemediationOutcome::Refused | RemediationOutcome::Failed))
    }

    pub fn result(&self) -> Option<&RemediationResult> {
        match &self.stage {
            Stage::Ended(result) => result.as_ref(),
            _ => None,
        }
    }
}
