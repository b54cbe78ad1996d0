//! What starts an Investigation.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ExternalId, Metric, Name, Redacted, ServiceName, Time};

/// What fired.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Alert {
    pub title: Redacted,
    /// When it fired, which is some time after the fault began.
    pub at: Time,
    /// Where it fired: often a victim.
    pub service: Option<ServiceName>,
    pub namespace: Option<Name>,
    /// The metric that tripped.
    pub signal: Option<Metric>,
}

/// A PagerDuty incident. PagerDuty owns it: SENTINEL follows its state and never changes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Incident {
    pub id: ExternalId,
    pub url: Option<Redacted>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Trigger {
    Incident(Incident),
    /// An anomaly that no Incident covers yet. It is investigated, with none of an Incident's powers.
    Watch {
        id: ExternalId,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Incident,
    Watch,
}

impl Trigger {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Incident(_) => Kind::Incident,
            Self::Watch { .. } => Kind::Watch,
        }
    }

    pub fn external_id(&self) -> &ExternalId {
        match self {
            Self::Incident(Incident { id, .. }) | Self::Watch { id } => id,
        }
    }
}

/// Something that happened to an Incident in PagerDuty.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IncidentChange {
    Acknowledged,
    Escalated,
    Resolved,
    Reopened,
}
