//! The kinds of source. A question is typed and may cover many services; no vendor's query language appears here.

use std::sync::Arc;

use async_trait::async_trait;
use sentinel_domain::{
    ExternalId, Failure, Metric, Name, Redacted, RequestId, ServiceName, Window,
    metric::Meaning,
    observation::{
        Change, Commit, Dependency, FileDiff, GuardedPatch, KubeObject, LockWait, LogLine, OnCallRoster, PatchReply,
        PullRequest, Reading, Rollout, Series, Span, StatementStats, Table,
    },
    remediation::Workload,
};

pub type Answer<T> = Result<T, Failure>;

/// The sources that an installation has. One that is `None` gives an Evidence Gap.
#[derive(Clone, Default)]
pub struct Sources {
    pub metrics: Option<Arc<dyn MetricsSource>>,
    pub logs: Option<Arc<dyn LogSource>>,
    pub traces: Option<Arc<dyn TraceSource>>,
    pub topology: Option<Arc<dyn TopologySource>>,
    pub changes: Option<Arc<dyn ChangeSource>>,
    pub code: Option<Arc<dyn CodeSource>>,
    pub database: Option<Arc<dyn DatabaseSource>>,
    pub cluster: Option<Arc<dyn ClusterSource>>,
    pub paging: Option<Arc<dyn PagingSource>>,
    pub chat: Option<Arc<dyn Chat>>,
}

pub trait Provider: Send + Sync {
    /// The outside system's name, for provenance.
    fn name(&self) -> &'static str;
}

/// Which services, and when.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Question {
    /// `None` asks about all of them.
    pub service: Option<ServiceName>,
    pub window: Window,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Metrics {
    All,
    Meaning(&'static [Meaning]),
    Named(Metric),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// An identical read that is already in flight will do.
    Shared,
    Fresh,
}

#[async_trait]
pub trait MetricsSource: Provider {
    /// Each series holds only its samples within the window.
    async fn series(&self, question: &Question, metrics: &Metrics, freshness: Freshness) -> Answer<Reading<Series>>;
}

#[async_trait]
pub trait LogSource: Provider {
    /// The lines within the window, and those that have no time.
    async fn lines(&self, question: &Question) -> Answer<Reading<LogLine>>;
}

#[async_trait]
pub trait TraceSource: Provider {
    /// The service's spans that start within the window, with their parents and children in any service.
    async fn spans(&self, question: &Question) -> Answer<Reading<Span>>;
}

#[async_trait]
pub trait TopologySource: Provider {
    /// The dependencies that have the service at either end.
    async fn dependencies(&self, service: Option<&ServiceName>) -> Answer<Reading<Dependency>>;
}

#[async_trait]
pub trait ChangeSource: Provider {
    /// In time order.
    async fn changes(&self, question: &Question) -> Answer<Reading<Change>>;
}

#[async_trait]
pub trait CodeSource: Provider {
    /// The commits that `version` has and `previous` lacks, newest first. Without `previous`, the release's own commit.
    async fn commits(&self, service: &ServiceName, version: &Name, previous: Option<&Name>) -> Answer<Reading<Commit>>;

    /// `None` for a commit that was pushed directly.
    async fn pull_request_of(&self, service: &ServiceName, commit: &Name) -> Answer<Option<PullRequest>>;

    async fn diff(&self, service: &ServiceName, pull_request: u64) -> Answer<Reading<FileDiff>>;
}

#[async_trait]
pub trait DatabaseSource: Provider {
    /// The service's statements, each with only its samples within the window.
    async fn statements(&self, service: &ServiceName, window: Window) -> Answer<Reading<StatementStats>>;

    async fn table(&self, name: &Name, window: Window) -> Answer<Option<Table>>;

    /// The locks that the service's sessions wait for at the window's end.
    async fn lock_waits(&self, service: &ServiceName, window: Window) -> Answer<Reading<LockWait>>;
}

#[async_trait]
pub trait ClusterSource: Provider {
    /// The objects in a namespace, or in all of them, with those that have no namespace.
    async fn objects(&self, namespace: Option<&Name>) -> Answer<Reading<KubeObject>>;

    /// The service's Deployment and history, always on a fresh read. `None` if it has none; several are a failure.
    async fn rollout(&self, service: &ServiceName, namespace: Option<&Name>) -> Answer<Option<Rollout>>;

    /// As [`Self::rollout`], for the Deployment of that cluster, namespace and name, whatever its UID is now.
    async fn workload(&self, workload: &Workload) -> Answer<Option<Rollout>>;

    /// Whether our credentials may patch it.
    async fn may_patch(&self, workload: &Workload) -> Answer<bool>;

    /// Has the cluster judge the patch, admission included, and store nothing.
    async fn dry_run(&self, patch: &GuardedPatch) -> Answer<PatchReply>;

    /// Sends the patch once. After a transient failure it may or may not have applied.
    async fn patch(&self, patch: &GuardedPatch) -> Answer<PatchReply>;
}

#[async_trait]
pub trait PagingSource: Provider {
    /// Always on a fresh read.
    async fn on_call(&self, incident: &ExternalId) -> Answer<OnCallRoster>;
}

/// A message for the team's own incident channel. Its text is plain: a provider must not let it become markup.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    /// The same for every attempt at one message.
    pub marker: Name,
    pub headline: Redacted,
    pub lines: Vec<Redacted>,
    /// The Approval Request that it presents, if it does.
    pub request: Option<RequestId>,
}

#[async_trait]
pub trait Chat: Provider {
    /// Posts the message unless one with its marker is already there, and returns the channel's name.
    async fn post(&self, message: &Message) -> Answer<Name>;
}
