//! Where an Investigation stands.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::mode::Mode;
use crate::{
    ExternalId, Redacted, ServiceName, Time,
    conclusion::{Confidence, Subject},
    trigger::{Alert, Kind, Trigger},
    upshot::Upshot,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Received,
    Triage,
    EvidenceCollection,
    ServiceInvestigation,
    Correlation,
    ResponseProposal,
    Remediation,
    PostMortem,
}

impl Phase {
    /// Whether an approval or a rollback waits for what is done in it.
    pub fn is_responding(self) -> bool {
        matches!(self, Self::ResponseProposal | Self::Remediation)
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Received => "received",
            Self::Triage => "triage",
            Self::EvidenceCollection => "evidence collection",
            Self::ServiceInvestigation => "service investigation",
            Self::Correlation => "correlation",
            Self::ResponseProposal => "response proposal",
            Self::Remediation => "remediation",
            Self::PostMortem => "post-mortem",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    WaitingForApproval,
    Completed,
    InsufficientConfidence,
    Failed,
}

impl Status {
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Running | Self::WaitingForApproval)
    }
}

/// A moment at which an Investigation must be woken. It has at most one timer of each kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Timer {
    pub kind: TimerKind,
    pub due: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimerKind {
    CollectAgain,
    ApprovalExpiry,
    RetryRollback,
    CheckRollout,
    Verify,
    /// The next look at a blamed workload. It runs beside the others, and after the Investigation has finished.
    Lookout,
    /// The next try at posting an Approval Request.
    RetryRequest,
    /// The next try at other messages. It runs beside the others.
    RetryMessages,
    /// The card is to show what a slow collection has found so far. It runs beside the others.
    Interim,
    /// The next look at the Incidents with the same cause. It runs beside the others.
    Links,
}

impl TimerKind {
    /// Whether an Approval Request may wait for it, though the Investigation holds no workload yet.
    pub fn is_urgent(self) -> bool {
        self == Self::Links
    }
}

/// The indexed projection of an Investigation: enough to list it without reading its events.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    pub kind: Kind,
    pub external_id: ExternalId,
    pub title: Redacted,
    pub service: Option<ServiceName>,
    pub status: Status,
    pub phase: Phase,
    pub confidence: Option<Confidence>,
    /// `None` while it is running.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upshot: Option<Upshot>,
    /// What the Diagnosis blames.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Subject>,
    /// Of the Approval Request that it waits on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
}

impl Summary {
    /// Of an Investigation that has only been opened.
    pub fn opened(trigger: &Trigger, alert: &Alert) -> Self {
        Self {
            kind: trigger.kind(),
            external_id: trigger.external_id().clone(),
            title: alert.title.clone(),
            service: alert.service.clone(),
            status: Status::Running,
            phase: Phase::Received,
            confidence: None,
            upshot: None,
            cause: None,
            expires_at: None,
        }
    }
}
