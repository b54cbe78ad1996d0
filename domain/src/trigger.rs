//! What starts an Investigation.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, ExternalId, Metric, Name, Redacted, ServiceName, Time, data::Signal};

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

/// What one delivery says of one rule's alerts on one service. One Watch stands for all of them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Episode {
    /// The rule, the service and where it runs. It is the same in next week's episode.
    pub topic: Digest,
    pub alert: Alert,
    pub firings: Vec<Firing>,
}

impl Episode {
    /// Those that have not ended.
    pub fn firing(&self) -> impl Iterator<Item = &Firing> {
        self.firings.iter().filter(|firing| firing.until.is_none())
    }
}

/// One alert, such as one pod's, from its start to its end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Firing {
    /// The same in every repeat, and different the next time that it fires.
    pub key: Digest,
    /// The same the next time that it fires.
    pub member: Digest,
    pub since: Time,
    pub until: Option<Time>,
    /// The sender gives each firing an id, so a member's new key is never a second copy with another start.
    pub is_numbered: bool,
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
    Data(Signal),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Incident,
    Watch,
    Data,
}

impl Trigger {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Incident(_) => Kind::Incident,
            Self::Watch { .. } => Kind::Watch,
            Self::Data(_) => Kind::Data,
        }
    }

    pub fn external_id(&self) -> &ExternalId {
        match self {
            Self::Incident(Incident { id, .. }) | Self::Watch { id } | Self::Data(Signal { id, .. }) => id,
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
