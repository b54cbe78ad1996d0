//! Incidents with one cause. Each keeps its own Investigation, and one of those, the lead, speaks for them all.

use chrono::TimeDelta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ExternalId, InvestigationId, Name, Redacted, approval::ApprovalRequest, command::Release};

/// An Incident that comes sooner than this after another may be part of a storm, and gets no card before its cause.
pub const QUIET_FOR: TimeDelta = TimeDelta::minutes(10);

/// How long a cause takes in Incidents after the last one, and how long a verdict on its rollback stands.
pub const LINKED_WITHIN: TimeDelta = TimeDelta::hours(2);

/// How many of the linked Incidents are named.
pub const MOST_NAMED: u64 = 5;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    /// The same for all who are linked.
    pub cause: Name,
    pub lead: InvestigationId,
    /// The marker of the card that they share.
    pub thread: Name,
    /// With the lead's.
    pub incidents: u64,
    /// The first few, apart from the lead's.
    pub others: Vec<LinkedIncident>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LinkedIncident {
    pub investigation_id: InvestigationId,
    pub external_id: ExternalId,
    pub title: Redacted,
    pub url: Option<Redacted>,
}

/// What an Investigation can learn only where all Investigations meet. Asking twice does no harm.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum LinkQuery {
    /// Whether it is the first after a quiet time, and so may post its card before it knows its cause.
    Opening,
    Join(Box<Joining>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Joining {
    pub cause: Name,
    pub incident: LinkedIncident,
    /// The marker of the card that it has, or would post as the first with this cause.
    pub card: Name,
    pub has_card: bool,
    /// A lead that cannot lead any more is replaced by the next to join that can.
    pub can_lead: bool,
    /// It has just locked the workload, and the card belongs with the request.
    pub takes_lead: bool,
    /// It would ask for a rollback, so it awaits the lead's request if there is one.
    pub would_ask: bool,
    /// It can be told to come back.
    pub may_wait: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum LinkReply {
    Opening {
        granted: bool,
    },
    /// The one with the opening card has yet to name its cause, or the lead is about to ask for approval.
    NotYet,
    Joined {
        link: Link,
        /// The lead's, which this Investigation now awaits.
        awaited: Option<Box<ApprovalRequest>>,
        settled: Option<Box<SettledRequest>>,
    },
}

/// The latest request for this cause that was rejected or carried out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SettledRequest {
    pub request: ApprovalRequest,
    pub release: Release,
}
