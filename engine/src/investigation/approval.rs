//! An Approval Request from the workload's lock to its decision.

use std::sync::Arc;

use sentinel_domain::{
    Redacted,
    approval::{ApprovalCommand, ApprovalRequest, Closure, Decision, Principal, Refusal, Snapshot},
    command::Release,
    event::Event,
    evidence::Source,
    finding::MessagePosted,
    lifecycle::{Phase, TimerKind},
    remediation::RemediationResult,
    text,
    tool::inputs::RequestApproval,
    trigger::Kind,
};

use super::{Response, Stage, Turn, commands::wrong_state, remediate::backoff};
use crate::ledger::Answer;

/// With the backoff, Slack has about two minutes to take a card.
const MOST_REPOSTS: u32 = 10;
/// About a quarter of an hour. In a storm the requests for other workloads can use up several minutes of Slack's quota.
const MOST_REPOSTS_RATE_LIMITED: u32 = 64;

/// How the reason begins for which such a request is revoked.
const UNCONFIRMED: &str = "Slack did not confirm its card";

impl Turn<'_> {
    pub(super) fn request_in(&self, stage: &Stage) -> Option<ApprovalRequest> {
        self.state.response.as_ref().filter(|it| it.stage == *stage).map(|response| response.request.clone())
    }

    pub(super) fn take_lock(&mut self) {
        if let Some(request) = self.request_in(&Stage::Drafted) {
            self.emit(Event::WorkloadLocked { request_id: request.id });
        }
    }

    /// Where there is a chat system, the request opens only once that has confirmed its card.
    pub(super) fn present(&mut self, response: &Response) -> Option<()> {
        let request = &response.request;
        self.keep_link()?;
        // Another request may have been settled between this one's checks and its lock.
        if let Some(settled) = self.settled_request(&request.snapshot.workload, &request.snapshot.current) {
            self.take_over(settled);
            return Some(());
        }
        let key = format!("{} {}", request.id, response.waits);
        let hindrance = self.hindrance(request);
        // A card that is on its way is waited for even so, or its buttons could never be taken off.
        let answer = match &hindrance {
            Some(_) if !self.state.ledger.pending().any(|call| call.request.is::<RequestApproval>()) => Arc::default(),
            _ => self.post_request(&key, request)?,
        };
        let is_confirmed = self.proof::<MessagePosted>(&answer).is_some();
        let reason = match (hindrance, &answer.failure) {
            (Some(reason), _) => reason,
            (_, Some(failure))
                if failure.may_pass()
                    && response.failures <= MOST_REPOSTS
                    && response.waits < MOST_REPOSTS_RATE_LIMITED =>
            {
                self.wait(TimerKind::RetryRequest, backoff(response.waits));
                return Some(());
            }
            (_, Some(failure)) => text!("{UNCONFIRMED} ({failure})"),
            _ if !is_confirmed && !self.findings().lacks(Source::Chat) => "its card has no live receipt".into(),
            _ => {
                let expires_at = Some(self.now + self.policy.approval_lifetime);
                self.emit(Event::ApprovalRequested { request_id: request.id.clone(), expires_at });
                self.decided.opened = self.request_in(&Stage::Open).map(Box::new);
                let Snapshot { workload, current, .. } = request.snapshot.clone();
                self.post_lookout(request.service.clone(), workload, current.template_hash);
                return Some(());
            }
        };
        self.close_request(request, Closure::Revoked { reason }, None);
        Some(())
    }

    pub(super) fn post_request(&mut self, key: &str, request: &ApprovalRequest) -> Option<Arc<Answer>> {
        let lifetime_seconds = self.policy.approval_lifetime.num_seconds().try_into().ok();
        let policy = self.policy;
        self.ask_once(key, "nothing changes production without the approval of someone on call", |state| {
            let card = (state.card_marker() == state.thread_marker()).then(|| state.card(policy));
            RequestApproval { request: request.clone(), place: state.thread(), lifetime_seconds, card }
        })
    }

    /// Why the request may no longer stand, if it may not.
    fn hindrance(&self, request: &ApprovalRequest) -> Option<Redacted> {
        if self.state.resolved {
            return Some("the Incident was resolved".into());
        }
        (!self.state.may_roll_back(&request.service, self.policy)).then(|| "the mode changed".into())
    }

    pub(super) fn await_request(&mut self, request: Box<ApprovalRequest>) {
        if self.state.stage() == Some(&Stage::Drafted) {
            self.emit(Event::ApprovalAwaited { request });
        }
    }

    pub(super) fn awaited_request_opened(&mut self, request: Box<ApprovalRequest>) {
        if self.request_in(&Stage::Awaiting).is_some_and(|awaited| awaited.id == request.id) {
            self.emit(Event::ApprovalAwaited { request });
        }
    }

    pub(super) fn keep_open(&mut self, request: &ApprovalRequest) {
        if let Some(reason) = self.hindrance(request) {
            self.close_request(request, Closure::Revoked { reason }, None);
        } else if self.now >= request.expires_at {
            self.close_request(request, Closure::Expired, None);
        }
    }

    pub(super) fn keep_awaiting(&mut self, request: &ApprovalRequest) {
        if self.state.resolved {
            let release = Release { request_id: request.id.clone(), closure: None, result: None };
            self.decided.release = Some(release.clone());
            self.emit(Event::AwaitEnded(release));
        }
    }

    /// Takes over the holder's result. If it left without an answer from a person, this Investigation asks for itself.
    pub(super) fn workload_released(&mut self, release: Release) {
        if self.request_in(&Stage::Awaiting).is_none_or(|request| request.id != release.request_id) {
            return;
        }
        let is_final = match &release.closure {
            Some(Closure::Rejected { .. } | Closure::Expired) => true,
            // Each waiter in turn would fare no better, and the last of a storm would never finish.
            Some(Closure::Revoked { reason }) => reason.starts_with(UNCONFIRMED),
            Some(Closure::Approved { .. }) | None => release.result.is_some(),
        };
        // The holder's citations are to Evidence that only the holder has.
        let result = release.result.map(|result| RemediationResult { citations: Vec::new(), ..result });
        self.emit(Event::AwaitEnded(Release { result, ..release }));
        if !is_final {
            self.start_collection("the Investigation that held the workload let go of it");
        }
    }

    pub(super) fn take_decision(&mut self, command: &ApprovalCommand, by: &Principal) -> Result<(), Refusal> {
        match self.state.kind {
            Kind::Watch => return Err(Refusal::Watch),
            Kind::Data => return self.decide_proposal(command, by),
            Kind::Incident => {}
        }
        command.check_credential(by)?;
        if let Some((_, closure)) = self.state.closed_requests.iter().find(|(id, _)| *id == command.request_id) {
            return Err(match closure {
                Closure::Approved { .. } | Closure::Rejected { .. } => Refusal::Duplicate,
                Closure::Expired => Refusal::Expired,
                Closure::Revoked { .. } => Refusal::Revoked,
            });
        }
        if let Some(awaited) = self.request_in(&Stage::Awaiting).filter(|request| request.id == command.request_id) {
            return Err(Refusal::AnotherInvestigation { investigation_id: awaited.investigation_id });
        }
        if self.request_in(&Stage::Locked).is_some_and(|request| request.id == command.request_id) {
            return Err(Refusal::NotPresented);
        }
        let request = self.request_in(&Stage::Open).ok_or(Refusal::UnknownRequest)?;
        request.check(command, by, self.now)?;

        let approver = command.approver_id.clone();
        match command.decision {
            Decision::Reject => self.close_request(&request, Closure::Rejected { approver }, Some(by.clone())),
            Decision::Approve => {
                self.emit(Event::ApprovalClosed {
                    request_id: request.id,
                    closure: Closure::Approved { approver },
                    by: Some(by.clone()),
                });
                self.enter(Phase::Remediation);
            }
        }
        Ok(())
    }

    /// Everything is collected and checked again, so the fresh request may differ, or not come at all.
    pub(super) fn renew(&mut self, by: &Principal, is_on_call_now: bool) -> Result<(), Refusal> {
        let Principal::Person { approver: Some(approver), .. } = by else { return Err(Refusal::NoApproverCredential) };
        let detail = "only a request that expired, was revoked or could not be carried out can be renewed";
        let lapsed = self.state.response.as_ref().filter(|it| it.has_lapsed()).ok_or_else(|| wrong_state(detail))?;
        if !is_on_call_now && !lapsed.request.authorized_approvers.contains(approver) {
            return Err(Refusal::NotOnCall);
        }
        if self.state.resolved {
            return Err(wrong_state("the Incident is resolved"));
        }
        self.start_collection(format!("{by} asked for a fresh request"));
        Ok(())
    }

    /// Ends a request that was not approved, and lets go of the workload.
    pub(super) fn close_request(&mut self, request: &ApprovalRequest, closure: Closure, by: Option<Principal>) {
        let request_id = request.id.clone();
        self.decided.release =
            Some(Release { request_id: request_id.clone(), closure: Some(closure.clone()), result: None });
        self.emit(Event::ApprovalClosed { request_id, closure, by });
    }
}
