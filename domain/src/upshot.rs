//! What an Investigation has come to, in the few words that head every report.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{conclusion::Confidence, lifecycle::Status, remediation::RemediationOutcome};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Upshot {
    Running,
    Failed,
    NothingWrong,
    NoCause,
    WaitingForApproval,
    /// Its request expired or was revoked, and the Incident is still open.
    ApprovalLapsed,
    Mitigated,
    MitigatedBySomeoneElse,
    RollbackNotMitigated,
    RollbackInconclusive,
    RollbackRefused,
    RollbackFailed,
    CauseFound,
    PossibleCause,
}

/// What an [`Upshot`] follows from.
pub struct Grounds {
    pub status: Status,
    pub confidence: Option<Confidence>,
    pub is_all_clear: bool,
    /// Whether a request of its own could be renewed.
    pub has_lapsed: bool,
    pub rollback: Option<RemediationOutcome>,
    pub outside_change: Option<RemediationOutcome>,
}

impl Upshot {
    pub fn of(Grounds { status, confidence, is_all_clear, has_lapsed, rollback, outside_change }: Grounds) -> Self {
        use RemediationOutcome::{Failed, Inconclusive, Mitigated, NotMitigated, Refused};

        match (status, rollback) {
            (Status::Failed, _) => Self::Failed,
            (Status::Running, _) => Self::Running,
            (Status::WaitingForApproval, _) => Self::WaitingForApproval,
            _ if is_all_clear => Self::NothingWrong,
            _ if confidence <= Some(Confidence::Insufficient) => Self::NoCause,
            (_, Some(Mitigated)) => Self::Mitigated,
            _ if outside_change == Some(Mitigated) => Self::MitigatedBySomeoneElse,
            (_, Some(NotMitigated)) => Self::RollbackNotMitigated,
            (_, Some(Inconclusive)) => Self::RollbackInconclusive,
            (_, Some(Refused)) => Self::RollbackRefused,
            (_, Some(Failed)) => Self::RollbackFailed,
            _ if has_lapsed => Self::ApprovalLapsed,
            _ if confidence == Some(Confidence::High) => Self::CauseFound,
            _ => Self::PossibleCause,
        }
    }
}

impl fmt::Display for Upshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "Running",
            Self::Failed => "Failed",
            Self::NothingWrong => "Nothing wrong",
            Self::NoCause => "No cause found",
            Self::WaitingForApproval => "Waiting for approval",
            Self::ApprovalLapsed => "Approval lapsed",
            Self::Mitigated => "Mitigated",
            Self::MitigatedBySomeoneElse => "Mitigated by someone else",
            Self::RollbackNotMitigated => "Rollback did not help",
            Self::RollbackInconclusive => "Rollback inconclusive",
            Self::RollbackRefused => "Rollback refused",
            Self::RollbackFailed => "Rollback failed",
            Self::CauseFound => "Cause found",
            Self::PossibleCause => "Possible cause",
        })
    }
}
