//! Findings about the people around an Incident, and receipts for what they were sent.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ExternalId, Name, Redacted, ServiceName, Time, UserId,
    figure::{count, listed},
    message::ChatApprover,
    observation::Deed,
};

/// The confirmed users on call for one Incident's escalation policy, nearest level first.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OnCall {
    pub service: Option<ServiceName>,
    pub incident: ExternalId,
    pub escalation_policy: Name,
    pub users: Vec<UserId>,
}

impl fmt::Display for OnCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "on call for incident {} under policy {}: {}",
            self.incident,
            self.escalation_policy,
            listed(&self.users)
        )
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MessagePosted {
    pub service: Option<ServiceName>,
    pub channel: Name,
    pub marker: Name,
    pub headline: Redacted,
}

impl fmt::Display for MessagePosted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "posted to {}: {}", self.channel, self.headline)
    }
}

/// A message that `dry_run` mode held back. The audit trail has its text, as the call's input.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MessageRecorded {
    pub service: Option<ServiceName>,
    pub tool: Name,
}

impl fmt::Display for MessageRecorded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "what {} would have sent is recorded in the audit trail, and was not sent", self.tool)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ApproversInChat {
    pub service: Option<ServiceName>,
    pub approvers: Vec<ChatApprover>,
}

impl fmt::Display for ApproversInChat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = self.approvers.iter().map(|it| format!("{} is {}", it.user, it.chat_user));
        write!(f, "in Slack, {}", listed(pairs))
    }
}

/// What people did about an Incident, in time order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct IncidentHistory {
    pub service: Option<ServiceName>,
    pub incident: ExternalId,
    pub acts: Vec<Act>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Act {
    pub time: Time,
    pub deed: Deed,
    pub by: Option<Redacted>,
    pub detail: Option<Redacted>,
}

impl fmt::Display for IncidentHistory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let deeds = [(Deed::Acknowledged, "acknowledgement"), (Deed::Escalated, "escalation"), (Deed::Noted, "note")];
        let counts = deeds.map(|(deed, noun)| count(self.acts.iter().filter(|act| act.deed == deed).count(), noun));
        write!(f, "incident {} has {}", self.incident, listed(counts))
    }
}

/// A sentence for a timeline.
impl fmt::Display for Act {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.deed {
            Deed::Triggered => "The Incident was triggered",
            Deed::Acknowledged => "The Incident was acknowledged",
            Deed::Escalated => "The Incident was escalated",
            Deed::Assigned => "The Incident was assigned",
            Deed::Noted => "A note was added",
            Deed::Resolved => "The Incident was resolved",
        })?;
        if let Some(by) = &self.by {
            write!(f, " by {by}")?;
        }
        match &self.detail {
            Some(detail) => write!(f, ": {detail}"),
            None => f.write_str("."),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PastIncident {
    pub service: Option<ServiceName>,
    pub incident: ExternalId,
    pub title: Redacted,
    pub created_at: Option<Time>,
}

impl fmt::Display for PastIncident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let when = self.created_at.map(|time| format!(" of {}", time.date_naive())).unwrap_or_default();
        write!(f, "PagerDuty finds incident {}{when} similar: {}", self.incident, self.title)
    }
}
