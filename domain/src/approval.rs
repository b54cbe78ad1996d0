//! Approval: what is asked, who may answer, and when an answer counts.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Digest, EvidenceId, InvestigationId, Name, Redacted, RequestId, ServiceName, Time, UserId,
    figure::listed,
    finding::{Manager, WorkloadState},
    lifecycle::Mode,
    message::{Buttons, ChatApprover, Offer},
    name::ChatUser,
    remediation::{Revision, Workload},
    text,
};

/// A request for one action, bound to the state in which it was proposed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ApprovalRequest {
    pub id: RequestId,
    pub investigation_id: InvestigationId,
    pub action: Action,
    pub cluster: Name,
    pub service: ServiceName,
    pub evidence_summary: Redacted,
    pub citations: Vec<EvidenceId>,
    pub expected_effect: Redacted,
    pub risk: Redacted,
    /// Every release that it undoes, oldest first.
    pub undoes: Vec<Name>,
    pub difference: Vec<Redacted>,
    pub expires_at: Time,
    /// Until it opens, nobody can decide it and its expiry is not fixed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_draft: bool,
    pub authorized_approvers: Vec<UserId>,
    /// Those of them whose button presses count.
    #[serde(default)]
    pub chat_approvers: Vec<ChatApprover>,
    pub snapshot: Snapshot,
    pub idempotency_key: Digest,
}

/// Everything that can be approved.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Rollback,
}

/// The state that an approval is good for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    pub investigation_id: InvestigationId,
    pub mode: Mode,
    /// Changes only with the action, the target or the Diagnosis.
    pub proposal_version: Digest,
    pub workload: Workload,
    pub current: Revision,
    /// Its number is for display, since Kubernetes may renumber it.
    pub target: Revision,
}

impl Snapshot {
    /// Checks the snapshot against a fresh read. The generation is left out, because an autoscaler moves it.
    pub fn check(&self, mode: Mode, now: &WorkloadState) -> Result<(), Refusal> {
        if mode != self.mode {
            return Err(Refusal::ModeChanged);
        }
        if now.workload != self.workload {
            return Err(Refusal::WorkloadReplaced);
        }
        if now.current.number != self.current.number || now.current.template_hash != self.current.template_hash {
            return Err(Refusal::WorkloadChanged);
        }
        if now.paused {
            return Err(Refusal::WorkloadPaused);
        }
        if let Some(manager) = now.manager.filter(|manager| *manager != Manager::Helm) {
            return Err(Refusal::WorkloadManaged { manager });
        }
        Ok(())
    }
}

/// Who made a request, as proved by its credential.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Principal {
    /// The shared operator token, which is no one in particular.
    Operator,
    /// A personal token, and the PagerDuty user that it is bound to, if any.
    Person { name: Name, approver: Option<UserId> },
}

impl Principal {
    pub fn in_chat(user: &ChatUser, approver: Option<UserId>) -> Self {
        Self::Person { name: format!("Slack user {user}").into(), approver }
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operator => f.write_str("the operator token"),
            Self::Person { name, approver: Some(approver) } => write!(f, "{name} ({approver})"),
            Self::Person { name, approver: None } => name.fmt(f),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ApprovalCommand {
    pub request_id: RequestId,
    /// Who the sender says they are. It must agree with the credential, and proves nothing by itself.
    pub approver_id: UserId,
    pub decision: Decision,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Approve,
    Reject,
}

impl ApprovalRequest {
    /// What follows the word "roll".
    pub fn change(&self) -> String {
        let Snapshot { workload, current, target, .. } = &self.snapshot;
        format!("{workload} in cluster {} back from {current} to {target}", self.cluster)
    }

    /// By name too, where that is known: nobody knows a colleague's id.
    pub fn approver_in_words(&self, user: &UserId) -> String {
        match self.chat_approvers.iter().find(|it| it.user == *user).and_then(|it| it.name.as_ref()) {
            Some(name) => format!("{name} ({user})"),
            None => user.to_string(),
        }
    }

    pub fn approvers_in_words(&self) -> String {
        listed(self.authorized_approvers.iter().map(|user| self.approver_in_words(user)))
    }

    pub fn closure_in_words(&self, closure: &Closure) -> String {
        match closure {
            Closure::Approved { approver } => format!("approved by {}", self.approver_in_words(approver)),
            Closure::Rejected { approver } => format!("rejected by {}", self.approver_in_words(approver)),
            Closure::Expired | Closure::Revoked { .. } => closure.to_string(),
        }
    }

    pub fn question(&self) -> Redacted {
        text!("Approve rolling {}?", self.change())
    }

    pub fn buttons(&self, offer: Offer) -> Buttons {
        Buttons { investigation_id: self.investigation_id.clone(), request_id: self.id.clone(), offer }
    }

    /// Whether `command`, sent by `by`, decides this request, given that it is still open.
    pub fn check(&self, command: &ApprovalCommand, by: &Principal, now: Time) -> Result<(), Refusal> {
        command.check_credential(by)?;
        if command.request_id != self.id {
            return Err(Refusal::UnknownRequest);
        }
        if !self.authorized_approvers.contains(&command.approver_id) {
            return Err(Refusal::NotOnCall);
        }
        if now >= self.expires_at {
            return Err(Refusal::Expired);
        }
        Ok(())
    }
}

impl ApprovalCommand {
    /// Whether the credential proves that the sender is the approver named.
    pub fn check_credential(&self, by: &Principal) -> Result<(), Refusal> {
        match by {
            Principal::Person { approver: Some(approver), .. } if *approver == self.approver_id => Ok(()),
            Principal::Person { approver: Some(_), .. } => Err(Refusal::AnotherApprover),
            Principal::Person { approver: None, .. } | Principal::Operator => Err(Refusal::NoApproverCredential),
        }
    }
}

/// How an Approval Request stopped being open.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Closure {
    Approved { approver: UserId },
    Rejected { approver: UserId },
    Expired,
    Revoked { reason: Redacted },
}

impl fmt::Display for Closure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Approved { approver } => write!(f, "approved by {approver}"),
            Self::Rejected { approver } => write!(f, "rejected by {approver}"),
            Self::Expired => f.write_str("left to expire"),
            Self::Revoked { reason } => write!(f, "revoked because {reason}"),
        }
    }
}

/// Why a command, or an approval that was checked again, does not count.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum Refusal {
    #[error("the command is malformed: {detail}")]
    Malformed { detail: Redacted },
    #[error("only a personal token that is bound to a PagerDuty user can approve or reject")]
    NoApproverCredential,
    #[error("the token is bound to another PagerDuty user than the approver named")]
    AnotherApprover,
    #[error("that user is not on call for this Incident")]
    NotOnCall,
    #[error("that user does not speak for an owner of the asset")]
    NotAnOwner,
    #[error("that Slack user is not known as anyone who is on call for this Incident")]
    NotAnApprover,
    #[error("Slack has not confirmed the card for this request, so no decision on it can count yet")]
    NotPresented,
    #[error("this Investigation has no Approval Request with that id")]
    UnknownRequest,
    #[error("that request belongs to Investigation {investigation_id}; send the decision there")]
    AnotherInvestigation { investigation_id: InvestigationId },
    #[error("a Watch cannot be approved until it is promoted")]
    Watch,
    #[error("the request has already been decided")]
    Duplicate,
    #[error("the request has expired")]
    Expired,
    #[error("the request was revoked")]
    Revoked,
    #[error("the mode has changed since the request")]
    ModeChanged,
    #[error("the workload was deleted and made again since the request")]
    WorkloadReplaced,
    #[error("the workload has had another deploy since the request")]
    WorkloadChanged,
    #[error("the workload is paused")]
    WorkloadPaused,
    #[error("{manager} now manages the workload, and would undo a rollback")]
    WorkloadManaged { manager: Manager },
    #[error("{what} could not be checked again")]
    Unconfirmed { what: Redacted },
    #[error("this needs a personal token, so that the audit trail can name a person")]
    NeedsPerson,
    #[error("{detail}")]
    WrongState { detail: Redacted },
}
