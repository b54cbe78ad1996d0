//! Raw source material, as providers hand it to tools.
//!
//! None of these types implements `Serialize`, so none can reach the store, a log line or a message.

mod any;
mod catalog;
mod cluster;
mod code;
mod database;
mod issues;
mod monitors;
mod paging;
mod profile;
mod repository;
mod runbook;
mod setting;
mod telemetry;
mod versioning;

use std::sync::Arc;

pub use any::{Observation, Observed};
pub use catalog::{
    Assertion, CatalogDocument, CatalogQuery, Field, Label, Neighbour, PipelineCommit, SchemaEdit, SourceFile,
    column_name,
};
pub use cluster::{GuardedPatch, IDEMPOTENCY_ANNOTATION, KubeObject, PatchReply, Rollout, VERSION_LABELS};
pub use code::{Commit, FileDiff, PullRequest};
pub use database::{ConnectionUse, EarlierCalls, Index, Listing, LockWait, StatementSample, StatementStats, Table};
pub use issues::{Issue, IssueComment, PathContents, Project};
pub use monitors::{AlertRule, EdgeRequests, Objective, Panel, Queue, RuleState, UptimeCheck, UptimeRun};
pub use paging::{Deed, IncidentLogEntry, OnCallEntry, OnCallRoster, OtherIncident, PagedService};
pub use profile::{Resource, Stack};
pub use repository::{BuildResult, BuildRun, DependencyChange, ReleaseCommit, ReleaseNotes};
pub use runbook::Passage;
pub use setting::{Setting, Start, Uptake};
pub use telemetry::{Change, ChangeKind, Dependency, LogLine, Sample, Series, Span};
pub use versioning::{Versioning, image_tag};

use crate::{Time, evidence::Shortfall};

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
    /// No items, and why.
    pub fn lacking(gap: Shortfall) -> Self {
        Self { gaps: vec![gap], ..Self::from_iter([]) }
    }

    /// Takes in another part of the same answer.
    pub fn absorb(&mut self, part: Self) {
        self.items.extend(part.items);
        self.gaps.extend(part.gaps);
        self.truncated |= part.truncated;
        self.newest = self.newest.max(part.newest);
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        self.items.iter().map(Arc::as_ref)
    }
}

impl<T> FromIterator<T> for Reading<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self { items: items.into_iter().map(Arc::new).collect(), truncated: false, newest: None, gaps: Vec::new() }
    }
}
