//! An Approval Request from the workload's lock to its decision.

use sentinel_domain::{
    approval::{ApprovalCommand, ApprovalRequest, Closure, Decision, Principal, Refusal},
    command::Release,
    event::Event,
    lifecycle::Phase,
    remediation::RemediationResult,
    trigger::Kind,
};

use super::{Stage, Turn};

impl Turn<'_> {
    pub(super) fn request_in(&self, stage: &Stage) -> Option<ApprovalRequest> {
        self.state.response.as_ref().filter(|it| it.stage == *stage).map(|response| response.request.clone())
    }

    pub(super) fn open_request(&mut self) {
        if let Some(request) = self.request_in(&Stage::Drafted) {
            self.emit(Event::ApprovalRequested { request_id: request.id });
            self.post_lookout(request.service, request.snapshot.workload, request.snapshot.current.template_hash);
        }
    }

    pub(super) fn await_request(&mut self, request: Box<ApprovalRequest>) {
        if self.state.stage() == Some(&Stage::Drafted) {
            self.emit(Event::ApprovalAwaited { request });
        }
    }

    pub(super) fn keep_open(&mut self, request: &ApprovalRequest) {
        if self.state.resolved {
            self.close_request(request, Closure::Revoked { reason: "the Incident was resolved".into() }, None);
        } else if !self.state.may_respond(self.policy) {
            self.close_request(request, Closure::Revoked { reason: "the mode changed".into() }, None);
        } else if self.now >= request.expires_at {
            self.close_request(request, Closure::Expired, None);
        } else {
            self.post_request(request);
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
        let answered =
            release.result.is_some() || matches!(release.closure, Some(Closure::Rejected { .. } | Closure::Expired));
        // The holder's citations are to Evidence that only the holder has.
        let result = release.result.map(|result| RemediationResult { citations: Vec::new(), ..result });
        self.emit(Event::AwaitEnded(Release { result, ..release }));
        if !answered {
            self.start_collection("the Investigation that held the workload let go of it");
        }
    }

    pub(super) fn take_decision(&mut self, command: &ApprovalCommand, by: &Principal) -> Result<(), Refusal> {
        if self.state.kind == Kind::Watch {
            return Err(Refusal::Watch);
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
    pub(super) fn renew(&mut self, by: &Principal) -> Result<(), Refusal> {
        let Principal::Person { approver: Some(approver), .. } = by else { return Err(Refusal::NoApproverCredential) };
        let detail = "only a request that expired, was revoked or could not be carried out can be renewed".into();
        let lapsed = self.state.response.as_ref().filter(|it| it.has_lapsed()).ok_or(Refusal::WrongState { detail })?;
        if !lapsed.request.authorized_approvers.contains(approver) {
            return Err(Refusal::NotOnCall);
        }
        if self.state.resolved {
            return Err(Refusal::WrongState { detail: "the Incident is resolved".into() });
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
