//! What the paging system knows of an Incident and the people around it.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ExternalId, Name, Time, UserId};

/// Who is on call now, as the paging system lists them for one Incident.
#[derive(Debug, Clone)]
pub struct OnCallRoster {
    /// The Incident's own escalation policy, if it has one.
    pub escalation_policy: Option<Name>,
    /// May include entries of other policies, which confer no authority.
    pub entries: Vec<OnCallEntry>,
}

impl OnCallRoster {
    /// Who may approve: the users with an id under the Incident's own policy, nearest level first.
    pub fn confirmed_users(&self) -> Vec<UserId> {
        let own = |entry: &&OnCallEntry| Some(&entry.escalation_policy) == self.escalation_policy.as_ref();
        let mut entries: Vec<_> = self.entries.iter().filter(own).collect();
        entries.sort_by_key(|entry| entry.escalation_level);
        let mut seen = HashSet::new();
        let users = entries.into_iter().filter_map(|entry| entry.user.as_ref());
        users.filter(|user| !user.is_empty() && seen.insert(*user)).cloned().collect()
    }

    pub fn email_of(&self, user: &UserId) -> Option<&str> {
        self.entries.iter().filter(|entry| entry.user.as_ref() == Some(user)).find_map(|entry| entry.email.as_deref())
    }

    pub fn name_of(&self, user: &UserId) -> Option<&str> {
        self.entries.iter().filter(|entry| entry.user.as_ref() == Some(user)).find_map(|entry| entry.name.as_deref())
    }
}

#[derive(Debug, Clone)]
pub struct OnCallEntry {
    pub escalation_policy: Name,
    pub escalation_level: u32,
    /// `None` where the paging system gave no user id.
    pub user: Option<UserId>,
    pub name: Option<String>,
    pub email: Option<String>,
}

/// One line of an Incident's history.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IncidentLogEntry {
    pub time: Time,
    pub deed: Deed,
    /// The person or system that did it.
    pub by: Option<String>,
    /// A note's text, or whom it went to.
    pub detail: Option<String>,
}

/// It is only a word, so it may be stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Deed {
    Triggered,
    Acknowledged,
    Escalated,
    Assigned,
    Noted,
    Resolved,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OtherIncident {
    pub id: ExternalId,
    pub title: String,
    pub created_at: Option<Time>,
}

/// A service as the paging system has it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PagedService {
    pub id: Name,
    pub name: Name,
    pub escalation_policy: Option<Name>,
}
