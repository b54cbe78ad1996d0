//! Raw source material, as providers hand it to tools.
//!
//! None of these types implements `Serialize`, so none can reach the store, a log line or a message.

mod cluster;
mod code;
mod database;
mod telemetry;

use std::{collections::HashSet, sync::Arc};

pub use cluster::{GuardedPatch, IDEMPOTENCY_ANNOTATION, KubeObject, PatchReply, Rollout};
pub use code::{Commit, FileDiff, PullRequest};
pub use database::{Index, LockWait, StatementSample, StatementStats, Table};
pub use telemetry::{Change, ChangeKind, Dependency, LogLine, Sample, Series, Span};

use crate::{Name, Time, UserId, evidence::Shortfall};

/// A source's answer to one question. Items are shared, so a reading is cheap to hand to several callers.
#[derive(Debug, Clone)]
pub struct Reading<T> {
    pub items: Vec<Arc<T>>,
    /// Whether a limit cut the answer short.
    pub truncated: bool,
    /// The time of the newest record that the source holds up to the window's end, for any service, if it can tell.
    pub newest: Option<Time>,
    /// The parts of the answer that could not be had, such as those that our permissions hide.
    pub gaps: Vec<Shortfall>,
}

impl<T> Reading<T> {
    pub fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        self.items.iter().map(Arc::as_ref)
    }
}

impl<T> FromIterator<T> for Reading<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self { items: items.into_iter().map(Arc::new).collect(), truncated: false, newest: None, gaps: Vec::new() }
    }
}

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
}

#[derive(Debug, Clone)]
pub struct OnCallEntry {
    pub escalation_policy: Name,
    pub escalation_level: u32,
    /// `None` where the paging system gave no user id.
    pub user: Option<UserId>,
}
