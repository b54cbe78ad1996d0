//! Sources whose every question goes to one [`Answerer`]. They write nothing, and have no paging and no chat.

use std::sync::Arc;

use async_trait::async_trait;
use sentinel_domain::{Name, ServiceName, Window, evidence::Source, observation::*, remediation::Workload};

use super::asked::{Asked, Said};
use crate::{failures::permanent, source::*};

#[async_trait]
pub trait Answerer: Send + Sync {
    async fn answer(&self, asked: Asked) -> Answer<Said>;
}

/// A source for each that `behind` has, and for each of `more`.
pub fn tapped(behind: &Sources, more: &[Source], answerer: Arc<dyn Answerer>) -> Sources {
    let tap = |source| {
        let is_there = behind.provider(source).is_some() || more.contains(&source);
        is_there.then(|| Arc::new(Tap { source, behind: behind.clone(), answerer: answerer.clone() }))
    };
    Sources {
        metrics: tap(Source::Metrics).map(|it| it as _),
        logs: tap(Source::Logs).map(|it| it as _),
        traces: tap(Source::Traces).map(|it| it as _),
        topology: tap(Source::Topology).map(|it| it as _),
        changes: tap(Source::Changes).map(|it| it as _),
        code: tap(Source::Code).map(|it| it as _),
        database: tap(Source::Database).map(|it| it as _),
        cluster: tap(Source::Cluster).map(|it| it as _),
        monitors: tap(Source::Monitors).map(|it| it as _),
        repository: tap(Source::Repository).map(|it| it as _),
        catalogue: behind.catalogue.clone(),
        profiles: tap(Source::Profiles).map(|it| it as _),
        ..Sources::default()
    }
}

struct Tap {
    source: Source,
    behind: Sources,
    answerer: Arc<dyn Answerer>,
}

impl Tap {
    async fn ask(&self, asked: Asked) -> Answer<Said> {
        self.answerer.answer(asked).await
    }

    async fn read<T: Observed>(&self, asked: Asked) -> Answer<Reading<T>> {
        self.ask(asked).await.map(Said::reading)
    }
}

fn no_writes<T>() -> Answer<T> {
    Err(permanent("a capture only reads"))
}

impl Provider for Tap {
    fn name(&self) -> &'static str {
        self.behind.provider(self.source).map_or(crate::replay::NAME, Provider::name)
    }

    fn is_live(&self) -> bool {
        self.behind.provider(self.source).is_some_and(Provider::is_live)
    }

    fn link(&self, source: Source, service: &ServiceName, window: Window) -> Option<String> {
        self.behind.provider(self.source)?.link(source, service, window)
    }
}

#[async_trait]
impl MetricsSource for Tap {
    async fn series(&self, question: &Question, metrics: &Metrics, _: Freshness) -> Answer<Reading<Series>> {
        self.read(Asked::Series(question.clone(), metrics.clone())).await
    }
}

#[async_trait]
impl LogSource for Tap {
    async fn lines(&self, question: &Question) -> Answer<Reading<LogLine>> {
        self.read(Asked::Lines(question.clone())).await
    }
}

#[async_trait]
impl TraceSource for Tap {
    async fn spans(&self, question: &Question) -> Answer<Reading<Span>> {
        self.read(Asked::Spans(question.clone())).await
    }
}

#[async_trait]
impl ProfileSource for Tap {
    async fn stacks(&self, service: &ServiceName, resource: Resource, window: Window) -> Answer<Reading<Stack>> {
        self.read(Asked::Stacks(service.clone(), resource, window)).await
    }
}

#[async_trait]
impl TopologySource for Tap {
    async fn dependencies(&self, service: Option<&ServiceName>) -> Answer<Reading<Dependency>> {
        self.read(Asked::Dependencies(service.cloned())).await
    }
}

#[async_trait]
impl ChangeSource for Tap {
    async fn changes(&self, question: &Question) -> Answer<Reading<Change>> {
        self.read(Asked::Changes(question.clone())).await
    }

    async fn settings(&self, question: &Question) -> Answer<Reading<Change>> {
        self.read(Asked::Settings(question.clone())).await
    }
}

#[async_trait]
impl CodeSource for Tap {
    async fn commits(&self, service: &ServiceName, version: &Name, previous: Option<&Name>) -> Answer<Reading<Commit>> {
        self.read(Asked::Commits(service.clone(), version.clone(), previous.cloned())).await
    }

    async fn pull_request_of(&self, service: &ServiceName, commit: &Name) -> Answer<Option<PullRequest>> {
        self.ask(Asked::PullRequestOf(service.clone(), commit.clone())).await.map(Said::optional)
    }

    async fn diff(&self, service: &ServiceName, pull_request: u64) -> Answer<Reading<FileDiff>> {
        self.read(Asked::Diff(service.clone(), pull_request)).await
    }
}

#[async_trait]
impl DatabaseSource for Tap {
    async fn statements(&self, service: &ServiceName, window: Window) -> Answer<Reading<StatementStats>> {
        self.read(Asked::Statements(service.clone(), window)).await
    }

    async fn table(
        &self,
        service: &ServiceName,
        schema: Option<&Name>,
        name: &Name,
        window: Window,
    ) -> Answer<Option<Table>> {
        self.ask(Asked::Table(service.clone(), schema.cloned(), name.clone(), window)).await.map(Said::optional)
    }

    async fn connections(&self, service: &ServiceName, window: Window) -> Answer<Reading<ConnectionUse>> {
        self.read(Asked::Connections(service.clone(), window)).await
    }

    async fn lock_waits(&self, service: &ServiceName, window: Window) -> Answer<Reading<LockWait>> {
        self.read(Asked::LockWaits(service.clone(), window)).await
    }
}

#[async_trait]
impl ClusterSource for Tap {
    async fn objects(&self, namespace: Option<&Name>) -> Answer<Reading<KubeObject>> {
        self.read(Asked::Objects(namespace.cloned())).await
    }

    async fn rollout(&self, service: &ServiceName, namespace: Option<&Name>) -> Answer<Option<Rollout>> {
        self.ask(Asked::Rollout(service.clone(), namespace.cloned())).await.map(Said::rollout)
    }

    async fn workload(&self, workload: &Workload) -> Answer<Option<Rollout>> {
        self.ask(Asked::Workload(workload.clone())).await.map(Said::rollout)
    }

    async fn quotas(&self, workload: &Workload) -> Answer<Reading<KubeObject>> {
        self.read(Asked::Quotas(workload.clone())).await
    }

    async fn may_patch(&self, _: &Workload) -> Answer<bool> {
        Ok(false)
    }

    async fn dry_run(&self, _: &GuardedPatch) -> Answer<PatchReply> {
        no_writes()
    }

    async fn patch(&self, _: &GuardedPatch) -> Answer<PatchReply> {
        no_writes()
    }
}

#[async_trait]
impl MonitorSource for Tap {
    async fn alert_rules(&self, service: &ServiceName) -> Answer<Reading<AlertRule>> {
        self.read(Asked::AlertRules(service.clone())).await
    }

    async fn uptime_checks(&self, service: &ServiceName, window: Window) -> Answer<Reading<UptimeCheck>> {
        self.read(Asked::UptimeChecks(service.clone(), window)).await
    }

    async fn objectives(&self, service: &ServiceName, window: Window) -> Answer<Reading<Objective>> {
        self.read(Asked::Objectives(service.clone(), window)).await
    }

    async fn panels(&self, service: &ServiceName, window: Window) -> Answer<Reading<Panel>> {
        self.read(Asked::Panels(service.clone(), window)).await
    }

    async fn edge_requests(&self, service: &ServiceName, window: Window) -> Answer<Reading<EdgeRequests>> {
        self.read(Asked::EdgeRequests(service.clone(), window)).await
    }

    async fn queues(&self, service: &ServiceName, window: Window) -> Answer<Reading<Queue>> {
        self.read(Asked::Queues(service.clone(), window)).await
    }
}

#[async_trait]
impl RepositorySource for Tap {
    async fn repository(&self, service: &ServiceName) -> Answer<Name> {
        self.ask(Asked::Repository(service.clone())).await?.one()
    }

    async fn release_commit(&self, service: &ServiceName, version: &Name) -> Answer<ReleaseCommit> {
        self.ask(Asked::ReleaseCommit(service.clone(), version.clone())).await?.one()
    }

    async fn commit(&self, service: &ServiceName, sha: &Name) -> Answer<Commit> {
        self.ask(Asked::Commit(service.clone(), sha.clone())).await?.one()
    }

    async fn commit_diff(&self, service: &ServiceName, sha: &Name) -> Answer<Reading<FileDiff>> {
        self.read(Asked::CommitDiff(service.clone(), sha.clone())).await
    }

    async fn blame(&self, service: &ServiceName, version: &Name, path: &Name, line: u32) -> Answer<Option<Commit>> {
        self.ask(Asked::Blame(service.clone(), version.clone(), path.clone(), line)).await.map(Said::optional)
    }

    async fn dependency_changes(
        &self,
        service: &ServiceName,
        version: &Name,
        previous: &Name,
    ) -> Answer<Reading<DependencyChange>> {
        self.read(Asked::DependencyChanges(service.clone(), version.clone(), previous.clone())).await
    }

    async fn release_notes(&self, service: &ServiceName, version: &Name) -> Answer<Option<ReleaseNotes>> {
        self.ask(Asked::ReleaseNotes(service.clone(), version.clone())).await.map(Said::optional)
    }

    async fn pipelines(&self, service: &ServiceName, version: &Name) -> Answer<Reading<BuildRun>> {
        self.read(Asked::Pipelines(service.clone(), version.clone())).await
    }

    async fn checks(&self, service: &ServiceName, version: &Name) -> Answer<Reading<BuildRun>> {
        self.read(Asked::Checks(service.clone(), version.clone())).await
    }

    async fn comment(&self, _: &ServiceName, _: u64, _: &Note) -> Answer<Name> {
        no_writes()
    }
}
