//! The kinds of source. A question is typed and may cover many services; no vendor's query language appears here.

use std::{collections::BTreeSet, sync::Arc};

use async_trait::async_trait;
use sentinel_domain::{
    ExternalId, Failure, Metric, Name, Redacted, ServiceName, Time, UserId, Window,
    catalogue::Catalogue,
    evidence::Source,
    memory::Memory,
    message::{Message, Place},
    metric::Meaning,
    name::ChatUser,
    observation::*,
    remediation::Workload,
};

use crate::{
    catalog::{Catalog, PipelineSource},
    issues::Issues,
    model::Models,
    runbooks::Runbooks,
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
    pub monitors: Option<Arc<dyn MonitorSource>>,
    pub repository: Option<Arc<dyn RepositorySource>>,
    pub profiles: Option<Arc<dyn ProfileSource>>,
    pub catalogue: Option<Arc<Catalogue>>,
    pub memory: Option<Arc<dyn MemorySource>>,
    pub runbooks: Option<Arc<Runbooks>>,
    pub issues: Option<Issues>,
    pub catalog: Option<Catalog>,
    pub pipelines: Option<Arc<dyn PipelineSource>>,
    /// They give no Evidence, and no tool reaches them.
    pub models: Option<Arc<Models>>,
}

impl Sources {
    /// The outside system behind a source, if there is one.
    pub fn provider(&self, source: Source) -> Option<&dyn Provider> {
        Some(match source {
            Source::Metrics => self.metrics.as_deref()?,
            Source::Logs => self.logs.as_deref()?,
            Source::Traces => self.traces.as_deref()?,
            Source::Topology => self.topology.as_deref()?,
            Source::Changes => self.changes.as_deref()?,
            Source::Code => self.code.as_deref()?,
            Source::Database => self.database.as_deref()?,
            Source::Cluster => self.cluster.as_deref()?,
            Source::Paging => self.paging.as_deref()?,
            Source::Chat => self.chat.as_deref()?,
            Source::Monitors => self.monitors.as_deref()?,
            Source::Repository => self.repository.as_deref()?,
            Source::Profiles => self.profiles.as_deref()?,
            Source::Memory => self.memory.as_deref()?,
            Source::Runbooks => self.runbooks.as_deref()?,
            Source::Issues => &*self.issues.as_ref()?.tracker,
            Source::Catalog => &*self.catalog.as_ref()?.source,
            Source::Pipelines => self.pipelines.as_deref()?,
            Source::Investigator | Source::Catalogue => return None,
        })
    }

    /// The sources that only add background, and whose absence is therefore no Evidence Gap worth listing.
    pub fn background(&self) -> BTreeSet<Source> {
        let present = [
            (Source::Monitors, self.monitors.is_some()),
            (Source::Repository, self.repository.is_some()),
            (Source::Profiles, self.profiles.is_some()),
            (Source::Catalogue, self.catalogue.is_some()),
            (Source::Memory, self.memory.is_some()),
            (Source::Runbooks, self.runbooks.is_some()),
        ];
        present.into_iter().filter_map(|(source, is_there)| is_there.then_some(source)).collect()
    }
}

pub trait Provider: Send + Sync {
    /// The outside system's name, for provenance.
    fn name(&self) -> &'static str;

    /// Whether a real outside system answers. Only then does a call earn a `live::` receipt.
    fn is_live(&self) -> bool {
        true
    }

    /// False for one that stands by, and has had nothing to read from so far.
    fn is_in_use(&self) -> bool {
        true
    }

    /// The page on which a person can see what this source says of a service.
    fn link(&self, _source: Source, _service: &ServiceName, _window: Window) -> Option<String> {
        None
    }
}

/// One real, fresh read, through the gates that Investigations use.
#[async_trait]
pub trait Preflight: Provider {
    /// Says what was read.
    async fn prove(&self) -> Result<Redacted, Unready>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unready {
    pub failure: Failure,
    /// What the operator should do about it.
    pub fix: Redacted,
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

impl Metrics {
    pub fn includes(&self, metric: &Metric) -> bool {
        match self {
            Self::All => true,
            Self::Meaning(meanings) => meanings.contains(&metric.meaning()),
            Self::Named(named) => named == metric,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// An identical read that is already in flight will do, and so will a reply that the errand allows.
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
pub trait ProfileSource: Provider {
    /// The profiles of all the service's instances within the window, merged.
    async fn stacks(&self, service: &ServiceName, resource: Resource, window: Window) -> Answer<Reading<Stack>>;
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

    /// As [`Self::changes`], for a caller who wants no deploys. They may be left out.
    async fn settings(&self, question: &Question) -> Answer<Reading<Change>> {
        self.changes(question).await
    }

    /// As [`Self::changes`], for a caller who has the deploys of some services already. Those may be left out.
    async fn history(&self, question: &Question, _covered: &BTreeSet<ServiceName>) -> Answer<History> {
        self.changes(question).await.map(History::from)
    }
}

pub struct History {
    pub changes: Reading<Change>,
    /// The services whose deploys the source knows, even if the window holds none.
    pub covers: BTreeSet<ServiceName>,
}

impl From<Reading<Change>> for History {
    fn from(changes: Reading<Change>) -> Self {
        let deploys = changes.iter().filter(|change| change.kind == ChangeKind::Deploy);
        Self { covers: deploys.map(|deploy| deploy.service.clone()).collect(), changes }
    }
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

    /// The table that the service's statements mean by a name.
    async fn table(
        &self,
        service: &ServiceName,
        schema: Option<&Name>,
        name: &Name,
        window: Window,
    ) -> Answer<Option<Table>>;

    /// The locks that the service's sessions wait for at the window's end.
    async fn lock_waits(&self, service: &ServiceName, window: Window) -> Answer<Reading<LockWait>>;

    /// The limits on the service's connections at the window's end, where the source knows them.
    async fn connections(&self, _service: &ServiceName, _window: Window) -> Answer<Reading<ConnectionUse>> {
        Ok(Reading::from_iter([]))
    }
}

#[async_trait]
pub trait ClusterSource: Provider {
    /// The objects in a namespace, or in all of them, with those that have no namespace.
    async fn objects(&self, namespace: Option<&Name>) -> Answer<Reading<KubeObject>>;

    /// The service's Deployment and history, always on a fresh read. `None` if it has none; several are a failure.
    async fn rollout(&self, service: &ServiceName, namespace: Option<&Name>) -> Answer<Option<Rollout>>;

    /// As [`Self::rollout`], for the Deployment of that cluster, namespace and name, whatever its UID is now.
    async fn workload(&self, workload: &Workload) -> Answer<Option<Rollout>>;

    /// The ResourceQuotas of its namespace.
    async fn quotas(&self, workload: &Workload) -> Answer<Reading<KubeObject>>;

    /// Whether our credentials may patch it.
    async fn may_patch(&self, workload: &Workload) -> Answer<bool>;

    /// Has the cluster judge the patch, admission included, and store nothing.
    async fn dry_run(&self, patch: &GuardedPatch) -> Answer<PatchReply>;

    /// Sends the patch once. After a transient failure it may or may not have applied.
    async fn patch(&self, patch: &GuardedPatch) -> Answer<PatchReply>;
}

/// Each answer is about one service, in the catalogue's environment.
#[async_trait]
pub trait MonitorSource: Provider {
    async fn alert_rules(&self, service: &ServiceName) -> Answer<Reading<AlertRule>>;

    async fn uptime_checks(&self, service: &ServiceName, window: Window) -> Answer<Reading<UptimeCheck>>;

    async fn objectives(&self, service: &ServiceName, window: Window) -> Answer<Reading<Objective>>;

    /// What the graphs of the service's dashboard show.
    async fn panels(&self, service: &ServiceName, window: Window) -> Answer<Reading<Panel>>;

    async fn edge_requests(&self, service: &ServiceName, window: Window) -> Answer<Reading<EdgeRequests>>;

    async fn queues(&self, service: &ServiceName, window: Window) -> Answer<Reading<Queue>>;
}

/// A `version` is a release as the cluster names it. One that leads to no commit is a failure that says what to add.
#[async_trait]
pub trait RepositorySource: Provider {
    /// `OWNER/NAME`, once a read has shown that it exists.
    async fn repository(&self, service: &ServiceName) -> Answer<Name>;

    async fn release_commit(&self, service: &ServiceName, version: &Name) -> Answer<ReleaseCommit>;

    async fn commit(&self, service: &ServiceName, sha: &Name) -> Answer<Commit>;

    async fn commit_diff(&self, service: &ServiceName, sha: &Name) -> Answer<Reading<FileDiff>>;

    /// The commit that last changed a line, counted from 1. `None` if the release has no such file or line.
    async fn blame(&self, service: &ServiceName, version: &Name, path: &Name, line: u32) -> Answer<Option<Commit>>;

    async fn dependency_changes(
        &self,
        service: &ServiceName,
        version: &Name,
        previous: &Name,
    ) -> Answer<Reading<DependencyChange>>;

    async fn release_notes(&self, service: &ServiceName, version: &Name) -> Answer<Option<ReleaseNotes>>;

    /// The latest run of each pipeline on the release's commit.
    async fn pipelines(&self, service: &ServiceName, version: &Name) -> Answer<Reading<BuildRun>>;

    /// The checks and statuses of the release's commit, which is where test suites report.
    async fn checks(&self, service: &ServiceName, version: &Name) -> Answer<Reading<BuildRun>>;

    /// Comments on a pull request unless a comment of ours has the marker. A public repository is refused, since
    /// anyone could read it. The text is plain. Gives where it went, as in `OWNER/NAME#7`.
    async fn comment(&self, service: &ServiceName, pull_request: u64, note: &Note) -> Answer<Name>;
}

#[async_trait]
pub trait MemorySource: Provider {
    /// The latest of those that are filed under these services, or under none, and could be recalled before then.
    async fn memories(&self, services: &[ServiceName], before: Time) -> Answer<Vec<Memory>>;
}

/// Plain text for an Incident or a pull request. A provider must not let it become markup or a mention.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Note {
    /// The same for every attempt at one note.
    pub marker: Name,
    pub lines: Vec<Redacted>,
}

#[async_trait]
pub trait PagingSource: Provider {
    /// Always on a fresh read.
    async fn on_call(&self, incident: &ExternalId) -> Answer<OnCallRoster>;

    /// Who would approve for an Incident that this service had now. `None` if the paging system has no such service.
    async fn on_call_for(&self, service: &ServiceName) -> Answer<Option<OnCallRoster>>;

    async fn services(&self) -> Answer<Reading<PagedService>>;

    /// The service that an Incident is about, on a fresh read. `None` if the paging system does not say.
    async fn service_of(&self, _incident: &ExternalId) -> Answer<Option<PagedService>> {
        Ok(None)
    }

    /// In time order, on a fresh read, and without SENTINEL's own notes.
    async fn log(&self, incident: &ExternalId) -> Answer<Reading<IncidentLogEntry>>;

    /// Earlier Incidents of the same service that resemble it, the closest first.
    async fn past_incidents(&self, incident: &ExternalId) -> Answer<Reading<OtherIncident>>;

    /// Adds the note unless one with its marker is already there.
    async fn add_note(&self, incident: &ExternalId, note: &Note) -> Answer<()>;
}

/// Success means that the chat system has confirmed the message. Each write returns the channel's name.
#[async_trait]
pub trait Chat: Provider {
    /// Posts the message unless one with its marker is already there.
    async fn post(&self, message: &Message) -> Answer<Name>;

    /// Posts an Approval Request, ahead of every other message. `card` starts its thread, if that is not there yet.
    async fn ask(&self, request: &Message, _card: Option<&Message>) -> Answer<Name> {
        self.post(request).await
    }

    /// Does now what [`Self::ask`] would have to do first. Whatever fails here is met again there.
    async fn prepare_to_ask(&self, _place: &Place) {}

    /// Has the message with this marker say this: it is updated in place, or posted if there is none.
    async fn show(&self, message: &Message) -> Answer<Name>;

    /// The active, full member of the workspace who is this PagerDuty user.
    async fn user(&self, approver: &UserId, email: Option<&str>) -> Answer<Option<ChatUser>>;
}
