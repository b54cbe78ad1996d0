//! A monitoring system and a code host that answer with what a test gave them.

use std::sync::Arc;

use async_trait::async_trait;
use sentinel_domain::{Failure, FailureKind, Name, ServiceName, Window, observation::*};
use sentinel_providers::source::{Answer, MonitorSource, Note, Provider, RepositorySource, Sources};

#[derive(Clone, Default)]
pub struct Background {
    pub rules: Vec<AlertRule>,
    pub uptime: Vec<UptimeCheck>,
    pub objectives: Vec<Objective>,
    pub panels: Vec<Panel>,
    pub edge: Vec<EdgeRequests>,
    pub queues: Vec<Queue>,
    pub commits: Vec<Commit>,
    /// Each with its commit.
    pub diffs: Vec<(&'static str, FileDiff)>,
    /// A path and a line, with the commit that last changed it.
    pub lines: Vec<(&'static str, u32, Commit)>,
    pub dependencies: Vec<DependencyChange>,
    pub notes: Option<ReleaseNotes>,
    pub pipelines: Vec<BuildRun>,
    pub checks: Vec<BuildRun>,
}

impl Background {
    pub fn beside(self, others: Sources) -> Sources {
        let shared = Arc::new(self);
        Sources { monitors: Some(shared.clone()), repository: Some(shared), ..others }
    }
}

fn all<T: Clone>(items: &[T]) -> Answer<Reading<T>> {
    Ok(items.iter().cloned().collect())
}

fn not_given() -> Failure {
    Failure::new(FailureKind::Permanent, "the test gave no answer to that")
}

impl Provider for Background {
    fn name(&self) -> &'static str {
        "test"
    }
}

#[async_trait]
impl MonitorSource for Background {
    async fn alert_rules(&self, _: &ServiceName) -> Answer<Reading<AlertRule>> {
        all(&self.rules)
    }

    async fn uptime_checks(&self, _: &ServiceName, _: Window) -> Answer<Reading<UptimeCheck>> {
        all(&self.uptime)
    }

    async fn objectives(&self, _: &ServiceName, _: Window) -> Answer<Reading<Objective>> {
        all(&self.objectives)
    }

    async fn panels(&self, _: &ServiceName, _: Window) -> Answer<Reading<Panel>> {
        all(&self.panels)
    }

    async fn edge_requests(&self, _: &ServiceName, _: Window) -> Answer<Reading<EdgeRequests>> {
        all(&self.edge)
    }

    async fn queues(&self, _: &ServiceName, _: Window) -> Answer<Reading<Queue>> {
        all(&self.queues)
    }
}

#[async_trait]
impl RepositorySource for Background {
    async fn repository(&self, _: &ServiceName) -> Answer<Name> {
        Err(not_given())
    }

    async fn release_commit(&self, _: &ServiceName, _: &Name) -> Answer<ReleaseCommit> {
        Err(not_given())
    }

    async fn commit(&self, _: &ServiceName, sha: &Name) -> Answer<Commit> {
        self.commits.iter().find(|commit| commit.sha == *sha).cloned().ok_or_else(not_given)
    }

    async fn commit_diff(&self, _: &ServiceName, sha: &Name) -> Answer<Reading<FileDiff>> {
        if sha.as_str() != "empty" && self.diffs.iter().all(|(own, _)| *own != sha.as_str()) {
            return Err(sentinel_domain::Failure::new(sentinel_domain::FailureKind::Permanent, "no such commit"));
        }
        Ok(self.diffs.iter().filter(|(own, _)| *own == sha.as_str()).map(|(_, file)| file.clone()).collect())
    }

    async fn blame(&self, _: &ServiceName, _: &Name, path: &Name, line: u32) -> Answer<Option<Commit>> {
        Ok(self.lines.iter().find(|it| (it.0, it.1) == (path.as_str(), line)).map(|it| it.2.clone()))
    }

    async fn dependency_changes(&self, _: &ServiceName, _: &Name, _: &Name) -> Answer<Reading<DependencyChange>> {
        all(&self.dependencies)
    }

    async fn release_notes(&self, _: &ServiceName, _: &Name) -> Answer<Option<ReleaseNotes>> {
        Ok(self.notes.clone())
    }

    async fn pipelines(&self, _: &ServiceName, _: &Name) -> Answer<Reading<BuildRun>> {
        all(&self.pipelines)
    }

    async fn checks(&self, _: &ServiceName, _: &Name) -> Answer<Reading<BuildRun>> {
        all(&self.checks)
    }

    async fn comment(&self, _: &ServiceName, pull_request: u64, _: &Note) -> Answer<Name> {
        Ok(format!("acme/web#{pull_request}").into())
    }
}
