//! What Triage and Correlation conclude from Evidence.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::cause::CauseKind;
use crate::{ContextId, EvidenceId, Figure, Name, Redacted, ServiceName, Time, Window};

/// Ordered from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    Insufficient,
    Low,
    Medium,
    High,
}

impl fmt::Display for Confidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A sentence with the Evidence that it rests on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cited {
    pub summary: Redacted,
    pub citations: Vec<EvidenceId>,
}

/// Something that can be at fault.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", content = "name", rename_all = "snake_case")]
pub enum Subject {
    Service(ServiceName),
    Node(Name),
    Namespace(Name),
    Dataset(Name),
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Service(name) => name.fmt(f),
            Self::Dataset(name) => name.fmt(f),
            Self::Node(name) => write!(f, "node {name}"),
            Self::Namespace(name) => write!(f, "namespace {name}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Suspect {
    #[serde(flatten)]
    pub subject: Subject,
    pub kind: CauseKind,
    pub citations: Vec<EvidenceId>,
}

/// Evidence that points two ways. While one is open, confidence is not `high`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Conflict {
    pub between: Vec<Subject>,
    pub summary: Redacted,
    pub citations: Vec<EvidenceId>,
}

/// Something that a person would suspect, and why it is not the cause.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RuledOut {
    #[serde(flatten)]
    pub subject: Subject,
    pub reason: Redacted,
    pub citations: Vec<EvidenceId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Diagnosis {
    /// The cause, in one or two sentences that stand alone.
    pub summary: Redacted,
    /// The most telling first.
    pub citations: Vec<EvidenceId>,
    /// What was inferred rather than observed, step by step.
    pub inferences: Vec<Cited>,
    pub contributing_factors: Vec<Cited>,
    /// What a person can do now, when there is no rollback to approve.
    pub immediate_step: Redacted,
    /// What would keep it from coming back. A rollback never is that.
    pub long_term_correction: Redacted,
    /// What a person can look at to confirm the cause.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirmation: Option<Redacted>,
}

/// A deploy of the leading suspect that came before the symptom and is linked to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ImplicatedDeploy {
    pub service: ServiceName,
    pub time: Time,
    pub version: Name,
    pub previous_version: Option<Name>,
    /// What ties it to the symptom, beyond being recent.
    pub link: Cited,
}

/// The outcome of Correlation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Conclusion {
    pub confidence: Confidence,
    /// Best first, also when confidence is insufficient.
    pub suspects: Vec<Suspect>,
    /// `None` exactly when confidence is insufficient.
    pub diagnosis: Option<Diagnosis>,
    /// `None` when confidence is insufficient.
    pub implicated_deploy: Option<ImplicatedDeploy>,
    /// Set when there is no Diagnosis because what was read shows health, rather than because too little was read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub all_clear: Option<Cited>,
    pub conflicts: Vec<Conflict>,
    pub ruled_out: Vec<RuledOut>,
    /// What to collect next. Never empty when confidence is below `high`.
    pub next_evidence: Vec<Redacted>,
}

impl Conclusion {
    /// What the Diagnosis blames, and for what.
    pub fn cause(&self) -> Option<(&Subject, CauseKind)> {
        self.suspects.first().filter(|_| self.diagnosis.is_some()).map(|it| (&it.subject, it.kind))
    }
}

/// What a collection that is still running has found. It is for people, and nothing is decided on it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Interim {
    pub leading: Option<Subject>,
    pub citations: Vec<EvidenceId>,
    /// The sources and contexts that have yet to answer.
    pub pending: Vec<Redacted>,
}

/// A service that Triage found to be suffering.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AffectedService {
    pub service: ServiceName,
    /// How strongly it stands out, for ordering only.
    pub severity: Figure,
    pub citations: Vec<EvidenceId>,
}

/// What Triage fixes for the rest of a collection.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Triage {
    pub window: Window,
    pub onset: Option<Time>,
    /// In priority order.
    pub affected: Vec<AffectedService>,
    /// `None` when its context failed, which counts as unclear.
    pub blast_radius: Option<BlastRadius>,
}

impl Triage {
    /// Service Investigators are spawned only for several affected services or an unclear blast radius.
    pub fn needs_investigators(&self) -> bool {
        self.affected.len() > 1 || !self.blast_radius.as_ref().is_some_and(|radius| radius.clear)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BlastRadius {
    pub context_id: ContextId,
    pub affected: Vec<ServiceName>,
    /// Services that depend on an affected one but show no symptom.
    pub at_risk: Vec<ServiceName>,
    /// Whether every service that might be suffering could be seen.
    pub clear: bool,
    pub summary: Redacted,
    pub citations: Vec<EvidenceId>,
}

/// One Service Investigator's reading of its own service.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ServiceReport {
    pub service: ServiceName,
    pub context_id: ContextId,
    pub role: Role,
    /// In the role, and in the mechanism if there is one.
    pub confidence: Confidence,
    pub kind: Option<CauseKind>,
    pub summary: Redacted,
    pub citations: Vec<EvidenceId>,
    pub conflicts: Vec<Conflict>,
    pub evidence_gaps: Vec<crate::evidence::EvidenceGap>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The fault lies within the service.
    Cause,
    /// It suffers because it waits on another.
    Victim,
    Healthy,
    Unclear,
}
