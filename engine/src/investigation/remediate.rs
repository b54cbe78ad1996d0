//! From an approval to a patch that applies at most once.

use chrono::TimeDelta;
use sentinel_domain::{
    Digest, EvidenceId, Failure, FailureKind, Redacted, ServiceName, UserId,
    approval::{ApprovalCommand, Decision, Refusal},
    command::Release,
    event::Event,
    finding::{OnCall, PatchStatus, RollbackReceipt, WorkloadState},
    lifecycle::TimerKind,
    remediation::{Intent, RemediationOutcome, RemediationResult, Workload},
    text,
    tool::{
        Outcome, ToolResult,
        inputs::{GetOnCall, InspectWorkload, RollbackDeployment},
    },
};

use super::{Response, Turn};

/// How often a patch with an unknown outcome is looked for and sent again.
const MOST_RESENDS: u32 = 8;

/// How often a workload may move on between our read and our patch, as an autoscaler makes it do.
const MOST_INTENTS: u32 = 3;

/// 1, 2, 4 and 8 seconds, then 15.
pub(super) fn backoff(waits: u32) -> TimeDelta {
    TimeDelta::seconds((1 << waits.min(4)).min(15))
}

impl Turn<'_> {
    /// Checks everything that the approval rests on again, then records the intent.
    pub(super) fn check_again(&mut self, response: &Response, approver: &UserId) -> Option<()> {
        let request = &response.request;
        match self.confirm(response, approver)? {
            Ok(generation) => {
                self.decided.requires_empty_inbox = true;
                self.emit(Event::IntentRecorded(Intent {
                    request_id: request.id.clone(),
                    approver: approver.clone(),
                    service: request.service.clone(),
                    workload: request.snapshot.workload.clone(),
                    generation,
                    current_template: request.snapshot.current.template_hash.clone(),
                    target_template: request.snapshot.target.template_hash.clone(),
                    idempotency_key: request.idempotency_key.clone(),
                    recorded_at: self.source_time(),
                }));
            }
            Err(refusal) => {
                let summary = text!("Nothing was changed, because the approval no longer held: {refusal}.");
                if let Some(by) = response.decided_by.clone() {
                    let (request_id, approver_id) = (request.id.clone(), approver.clone());
                    let decision = Some(ApprovalCommand { request_id, approver_id, decision: Decision::Approve });
                    self.emit(Event::CommandRefused { by, decision, refusal });
                }
                self.end_remediation(response, RemediationOutcome::Refused, summary, Vec::new());
            }
        }
        Some(())
    }

    /// The workload's generation, if the approval still holds. It is read last, so that it is committed with the intent.
    fn confirm(&mut self, response: &Response, approver: &UserId) -> Option<Result<u64, Refusal>> {
        let request = &response.request;
        let unconfirmed = |what: &str| Some(Err(Refusal::Unconfirmed { what: what.into() }));
        if self.state.resolved {
            return Some(Err(Refusal::Revoked));
        }
        if self.now >= request.expires_at {
            return Some(Err(Refusal::Expired));
        }
        if !self.state.may_roll_back(&request.service, self.policy) {
            return Some(Err(Refusal::ModeChanged));
        }

        let Some(incident) = self.state.incident.clone() else { return unconfirmed("the Incident") };
        let answer =
            self.ask(GetOnCall { incident: incident.id }, format!("confirm that {approver} is still on call"))?;
        if answer.failure.is_some() {
            return unconfirmed("who is on call");
        }
        if !self.findings().of::<OnCall>(&answer).is_some_and(|(_, on_call)| on_call.users.contains(approver)) {
            return Some(Err(Refusal::NotOnCall));
        }

        let answer = self.ask(
            inspection(&request.service, &request.snapshot.workload),
            "confirm that the workload is still as it was approved",
        )?;
        match self.findings().of::<WorkloadState>(&answer) {
            Some((_, state)) => Some(
                request
                    .snapshot
                    .check(self.state.mode_for(&request.service, self.policy), state)
                    .map(|()| state.generation),
            ),
            None => unconfirmed("the workload"),
        }
    }

    pub(super) fn roll_back(&mut self, response: &Response, intent: &Intent) -> Option<()> {
        use RemediationOutcome::{Failed, Inconclusive};

        let reason = format!("{} approved request {}", intent.approver, intent.request_id);
        let answer = self.ask(RollbackDeployment { intent: intent.clone() }, reason)?;
        let status = self.proof::<RollbackReceipt>(&answer).map(|receipt| receipt.status);
        let is_unproved = status.is_none() && !answer.evidence.is_empty();
        // We wait only after a call whose outcome is unknown, so with no wait behind us no copy can be under way.
        let never_sent = response.waits == 0 && !is_unproved;

        let problem = match (status, &answer.failure) {
            (Some(PatchStatus::Applied), _) => {
                self.emit(Event::RollbackApplied { approver: intent.approver.clone() });
                return Some(());
            }
            (Some(PatchStatus::Superseded), _) if never_sent && response.intents < MOST_INTENTS => {
                self.emit(Event::IntentVoided);
                return Some(());
            }
            (None, Some(failure)) if failure.may_pass() && response.waits < MOST_RESENDS => {
                self.wait(TimerKind::RetryRollback, backoff(response.waits));
                return Some(());
            }
            (Some(PatchStatus::Superseded), _) => "the workload has changed, and does not carry our key".to_owned(),
            (Some(PatchStatus::TargetGone), _) => "the approved template has left the workload's history".to_owned(),
            (None, Some(failure)) if failure.kind == FailureKind::PermissionDenied => "the mode changed".to_owned(),
            (None, None) if is_unproved => "the answer has no live receipt".to_owned(),
            (None, Some(failure)) => format!("the cluster's last answer was {failure}"),
            (None, None) => "the cluster is no longer configured".to_owned(),
        };
        let (outcome, summary) = match never_sent {
            true => (Failed, text!("The rollback of {} was not applied: {problem}.", intent.workload)),
            false => (Inconclusive, text!("It is not known whether {} was rolled back: {problem}.", intent.workload)),
        };
        self.end_remediation(response, outcome, summary, answer.evidence.clone());
        Some(())
    }

    /// A rollback call that the last owner left unfinished may have sent its patch. Recording that keeps a later
    /// refusal from being taken as proof that nothing was applied.
    pub(super) fn write_off_rollback_in_flight(&mut self) {
        let Some(call) = self.state.ledger.pending().find(|call| call.request.is::<RollbackDeployment>()) else {
            return;
        };
        let failure = Failure::new(FailureKind::Timeout, "a restart interrupted the call, so its outcome is unknown");
        self.finish_call(ToolResult {
            call_id: call.call_id.clone(),
            tool: call.request.tool.clone(),
            started_at: self.now,
            duration_ms: 0,
            input_hash: Digest::of(&call.request.input),
            output_hash: Digest::of(&failure),
            outcome: Outcome::Failed { failure },
            gaps: Vec::new(),
            curves: Vec::new(),
        });
    }

    /// Records the result, and lets go of the workload.
    pub(super) fn end_remediation(
        &mut self,
        response: &Response,
        outcome: RemediationOutcome,
        summary: Redacted,
        citations: Vec<EvidenceId>,
    ) {
        let request_id = response.request.id.clone();
        let investigation_id = self.state.id.clone();
        let result = RemediationResult {
            outcome,
            summary,
            citations,
            request_id: request_id.clone(),
            investigation_id,
            receipt: response.receipt.clone(),
            undone: false,
        };
        // A refusal is about this Incident's approval, so those who awaited it may still ask for their own.
        let shared = (outcome != RemediationOutcome::Refused).then(|| result.clone());
        self.decided.release = Some(Release { request_id, closure: response.closure.clone(), result: shared });
        self.emit(Event::RemediationEnded { result });
    }
}

pub(super) fn inspection(service: &ServiceName, workload: &Workload) -> InspectWorkload {
    InspectWorkload { service: service.clone(), namespace: None, workload: Some(workload.clone()) }
}
