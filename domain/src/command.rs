//! Inputs from outside an Investigation. Each is stored in its inbox before it is acknowledged.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Name, Redacted, RequestId, Time,
    approval::{ApprovalCommand, ApprovalRequest, Closure, Principal, Refusal},
    message::Press,
    name::ChatUser,
    question::Question,
    rating::Rating,
    remediation::{RemediationOutcome, RemediationResult},
    trigger::{Alert, Incident, IncidentChange},
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Command {
    /// PagerDuty reports a change to the Incident.
    IncidentChanged {
        change: IncidentChange,
        at: Time,
    },
    /// PagerDuty raised an Incident on the service that this Watch is about.
    IncidentRaised {
        incident: Incident,
        alert: Alert,
    },
    /// Every alert that this Watch stands for has stopped firing, which does not prove that anything recovered.
    AlertCleared,
    /// A person promotes a Watch, naming its Incident if there is one.
    Promote {
        by: Principal,
        incident: Option<Incident>,
    },
    Decide {
        by: Principal,
        command: ApprovalCommand,
    },
    /// An Approval Command that could not be read. It is delivered so that its refusal is audited.
    MalformedDecision {
        by: Principal,
        detail: Redacted,
    },
    CollectAgain {
        by: Principal,
    },
    /// An approver asks for a fresh Approval Request, after one has come to nothing.
    Renew {
        by: Principal,
    },
    /// As `Renew`, from someone whom PagerDuty has just shown to be on call, whoever was when the request was made.
    RenewOnCall {
        by: Principal,
    },
    AcceptActionItem {
        by: Principal,
        item: Name,
        owner: Redacted,
    },
    CompleteActionItem {
        by: Principal,
        item: Name,
    },
    Ask(Question),
    Rate {
        by: Principal,
        rating: Rating,
        /// Set if it came from the card or its thread, where a refusal is then said.
        #[serde(default)]
        in_chat: Option<ChatUser>,
    },
    /// The Investigation whose request this one awaited has let go of the workload.
    WorkloadReleased(Release),
    /// The request that this one awaits has opened.
    RequestOpened(Box<ApprovalRequest>),
    Pressed(Press),
    /// A mode was switched while this Investigation held a workload. Being unread, it holds back an intent.
    ModeSwitched,
    /// One or more Incidents have joined those that this Investigation leads.
    IncidentLinked,
    /// Another Investigation leads them now.
    LeadTaken,
}

/// What the holder of a workload tells those who awaited it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Release {
    pub request_id: RequestId,
    /// `None` if the holder failed while its request was open.
    pub closure: Option<Closure>,
    pub result: Option<RemediationResult>,
}

impl Release {
    /// Whether a person said no, or the patch may have applied. A later Incident with that cause then asks nobody.
    pub fn settles_the_cause(&self) -> bool {
        use RemediationOutcome::{Inconclusive, Mitigated, NotMitigated};

        matches!(self.closure, Some(Closure::Rejected { .. }))
            || self.result.as_ref().is_some_and(|it| matches!(it.outcome, Mitigated | NotMitigated | Inconclusive))
    }
}

/// An Investigation's answer to a command.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Verdict {
    Accepted,
    Refused { refusal: Refusal },
}
