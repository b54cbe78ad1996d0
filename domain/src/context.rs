//! Isolated, read-only contexts: what one is told, and what it reports.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ContextId, Digest, EvidenceId, Name, Redacted, ServiceName, Time, Window,
    conclusion::{AffectedService, BlastRadius, ImplicatedDeploy, ServiceReport},
    evidence::{Evidence, EvidenceGap},
    finding::RollbackTarget,
    model::{Allowance, Consulted},
    tool::FailedCall,
    trigger::Alert,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Mission {
    /// A Service Investigator.
    Service {
        service: ServiceName,
    },
    BlastRadius {
        affected: Vec<AffectedService>,
    },
    RollbackReadiness {
        deploy: ImplicatedDeploy,
    },
}

impl Mission {
    /// The one service that the context may read, if it is bound to one.
    pub fn service(&self) -> Option<&ServiceName> {
        match self {
            Self::Service { service } | Self::RollbackReadiness { deploy: ImplicatedDeploy { service, .. } } => {
                Some(service)
            }
            Self::BlastRadius { .. } => None,
        }
    }
}

/// All that a context knows when it starts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Brief {
    pub context_id: ContextId,
    pub mission: Mission,
    pub alert: Alert,
    pub window: Window,
    pub onset: Option<Time>,
    /// What the Parent already holds that bears on the mission.
    pub evidence: Vec<Evidence>,
    pub gaps: Vec<EvidenceGap>,
    /// Fingerprints of calls that the Parent has made, so that none is made twice.
    pub calls_made: Vec<Digest>,
    /// Set when the planned collection is over, and a Service Investigator is to follow a model's lead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowance: Option<Allowance>,
}

/// What a context hands back: its assessment, and the Evidence that it added to its brief.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub assessment: Assessment,
    pub evidence: Vec<Evidence>,
    pub gaps: Vec<EvidenceGap>,
    pub failed_calls: Vec<FailedCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consulted: Option<Consulted>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Assessment {
    Service(ServiceReport),
    BlastRadius(BlastRadius),
    RollbackReadiness(Box<RollbackReadiness>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RollbackReadiness {
    pub context_id: ContextId,
    /// The release to be undone.
    pub version: Name,
    #[serde(flatten)]
    pub readiness: Readiness,
    pub citations: Vec<EvidenceId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Readiness {
    Ready {
        plan: Box<RollbackTarget>,
        /// What an approver should know, beyond what every rollback does.
        risks: Vec<Redacted>,
    },
    Blocked {
        reason: Redacted,
        /// How a person can undo the change in Git, if its commits are known.
        revert: Option<Revert>,
        /// Whether a later look may find it ready.
        may_pass: bool,
    },
}

impl Readiness {
    pub fn plan(&self) -> Option<&RollbackTarget> {
        match self {
            Self::Ready { plan, .. } => Some(plan),
            Self::Blocked { .. } => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Revert {
    pub repository: Name,
    /// Newest first, which is the order in which they revert.
    pub commits: Vec<Name>,
}
