//! Data incidents: a catalog's assets, the signals about them, and what may be written back.

pub mod guardrail;
mod proposal;
mod streak;

use std::fmt;

pub use proposal::{CatalogChange, Proposal, ProposalView};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use streak::Streak;

use crate::{Digest, ExternalId, Name, Redacted, ServiceName, UserId, name::Urn};

/// How the ids of our own documents and assertions begin.
const OWN_PREFIX: &str = "sentinel-";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Asset {
    pub urn: Urn,
    pub name: Name,
    pub kind: AssetKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AssetKind {
    Dataset,
    Dashboard,
    Chart,
    Job,
    Other,
}

impl Asset {
    /// As far as its URN tells. A dataset's is `urn:li:dataset:(PLATFORM,NAME,ENVIRONMENT)`.
    pub fn of(urn: &Urn) -> Self {
        let (kind, key) = urn.strip_prefix("urn:li:").and_then(|it| it.split_once(':')).unwrap_or(("", urn));
        let kind = match kind {
            "dataset" => AssetKind::Dataset,
            "dashboard" => AssetKind::Dashboard,
            "chart" => AssetKind::Chart,
            "dataJob" => AssetKind::Job,
            _ => AssetKind::Other,
        };
        let parts: Vec<_> = key.trim_matches(['(', ')']).split(',').collect();
        let name = if let (AssetKind::Dataset, [_, name, _]) = (kind, &parts[..]) { Some(name) } else { parts.last() };
        Self { urn: urn.clone(), name: Name::new(name.unwrap_or(&key)), kind }
    }

    /// A table's name without its database and schema.
    pub fn table(&self) -> &str {
        self.name.rsplit(['.', '/']).next().unwrap_or_default()
    }

    /// What its Evidence is filed under.
    pub fn about(&self) -> ServiceName {
        self.name.as_str().into()
    }
}

impl fmt::Display for Asset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Owner {
    pub urn: Urn,
    pub name: Redacted,
    /// Those whose tokens decide for it. A group has none unless it is given some.
    pub approvers: Vec<UserId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Upstream,
    Downstream,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    Freshness,
    Schema,
    Quality,
}

impl fmt::Display for CheckKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum ColumnChange {
    Dropped,
    Renamed {
        to: Name,
    },
    /// The catalog may not say from what, or to what.
    Retyped {
        from: Option<Name>,
        to: Option<Name>,
    },
}

impl ColumnChange {
    pub fn new_name(&self) -> Option<&Name> {
        if let Self::Renamed { to } = self { Some(to) } else { None }
    }
}

impl fmt::Display for ColumnChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dropped => f.write_str("dropped"),
            Self::Renamed { to } => write!(f, "renamed to {to}"),
            Self::Retyped { from: Some(from), to: Some(to) } => write!(f, "retyped from {from} to {to}"),
            Self::Retyped { .. } => f.write_str("altered"),
        }
    }
}

/// One failure of a dataset.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Signal {
    /// The same for every event that tells of this failure.
    pub id: ExternalId,
    pub asset: Urn,
    /// The one that failed, if that is the news.
    pub assertion: Option<Urn>,
}

impl Signal {
    /// The id of one of its documents in the catalog. It owes nothing to the store, which may be lost.
    pub fn document_id(&self, kind: WriteKind) -> Name {
        format!("{OWN_PREFIX}{}", Digest::of(&(&self.id, &self.asset, kind)).short(24)).into()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WriteKind {
    PostMortem,
    RedactedPostMortem,
    Refusal,
    Assertion,
    Owner,
    Term,
}

impl fmt::Display for WriteKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::PostMortem => "Post-Mortem",
            Self::RedactedPostMortem => "Redacted Post-Mortem",
            Self::Refusal => "Refusal record",
            Self::Assertion => "SLA assertion",
            Self::Owner => "Ownership",
            Self::Term => "Glossary term",
        })
    }
}

/// What a dataset should do from now on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Sla {
    UpdatedWithin { seconds: u32 },
    KeepsColumn { column: Name },
    PassesChecks { column: Option<Name> },
}
