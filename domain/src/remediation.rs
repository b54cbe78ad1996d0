//! The one change that SENTINEL can make, and what came of it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Digest, EvidenceId, InvestigationId, Name, Redacted, RequestId, ServiceName, Time, UserId, finding::WorkloadState,
};

/// The cluster of a bundle or a scenario, whose real name is not known.
pub const REPLAYED_CLUSTER: &str = "replay";

/// One Deployment. A Deployment that is deleted and made again is another workload.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Workload {
    pub cluster: Name,
    pub namespace: Name,
    pub name: Name,
    pub uid: Name,
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// One pod template in a Deployment's history.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Revision {
    /// Kubernetes renumbers a revision when it is used again.
    pub number: u64,
    pub version: Option<Name>,
    pub template_hash: Digest,
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            Some(version) => write!(f, "{version} (revision {})", self.number),
            None => write!(f, "revision {}", self.number),
        }
    }
}

/// What to do about a Diagnosis.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Recommendation {
    pub action: RecommendedAction,
    pub service: Option<ServiceName>,
    /// Whether SENTINEL will do it once it is approved. Only a rollback ever is.
    pub executable: bool,
    pub summary: Redacted,
    /// Why SENTINEL will not carry out a rollback here, when a deploy is to blame.
    pub withheld_because: Option<Redacted>,
    /// The command with which a person could do it.
    pub command: Option<Redacted>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RecommendedAction {
    Rollback,
    /// A step for a person to take.
    Manual,
}

/// The point of no return: once this is committed, exactly this patch may be sent, and no other.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Intent {
    pub request_id: RequestId,
    pub approver: UserId,
    pub service: ServiceName,
    pub workload: Workload,
    /// Read after the approval. The patch applies only at this generation.
    pub generation: u64,
    pub current_template: Digest,
    pub target_template: Digest,
    pub idempotency_key: Digest,
    /// By the sources' clock.
    pub recorded_at: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RemediationOutcome {
    Mitigated,
    NotMitigated,
    /// It is not known whether the rollback applied, or whether it helped.
    Inconclusive,
    /// The approval no longer held when it was checked again, so nothing was sent.
    Refused,
    /// The rollback was definitely not applied.
    Failed,
}

impl fmt::Display for RemediationOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mitigated => "mitigated",
            Self::NotMitigated => "not mitigated",
            Self::Inconclusive => "inconclusive",
            Self::Refused => "refused",
            Self::Failed => "failed",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RemediationResult {
    pub outcome: RemediationOutcome,
    pub summary: Redacted,
    pub citations: Vec<EvidenceId>,
    pub request_id: RequestId,
    /// The Investigation that made the request, which may be one that this one awaited.
    pub investigation_id: InvestigationId,
    /// The workload once its rollout had finished on the target template.
    pub receipt: Option<Box<WorkloadState>>,
    /// Whether the bad release has been put back since.
    pub undone: bool,
}

/// A change that someone else made to the blamed workload, verified as our own would have been.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OutsideMitigation {
    /// `mitigated`, `not_mitigated` or `inconclusive`.
    pub outcome: RemediationOutcome,
    pub summary: Redacted,
    pub citations: Vec<EvidenceId>,
}
