//! The one way to an issue tracker: what issue triage reads, the preflight, and publication. It takes every rule from
//! the [`Recommendation`](sentinel_domain::issue_triage::Recommendation) that it is given.

mod looks;
mod preflight;
mod publication;

use std::sync::atomic::{AtomicBool, Ordering};

use sentinel_domain::{
    Failure, FailureKind, Name,
    issue_triage::{Context, IssueUrl},
    observation::{Issue, IssueComment, Project},
};
use sentinel_providers::{
    issues::{IssueTracker, Issues, Marker},
    source::Answer,
};

pub use self::publication::Cleared;

/// One repository, with its labels as they were when it was opened.
pub struct Desk {
    issues: Issues,
    project: Project,
    /// What it was asked for by, which differs once it has been renamed.
    known_as: Name,
    has_written: AtomicBool,
}

impl Desk {
    pub async fn open(issues: &Issues, repository: &Name) -> Answer<Self> {
        let project = issues.tracker.project(repository).await?;
        if !project.takes_issues {
            return Err(refusal(format!("{} is archived, or has its issues turned off", project.name)));
        }
        Ok(Self { issues: issues.clone(), project, known_as: repository.clone(), has_written: false.into() })
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    pub fn context(&self, target: Option<IssueUrl>, allow_ready: bool) -> Context {
        let (labels, workflow_labels) = (self.project.labels.clone(), self.issues.settings.workflow_labels.clone());
        Context { labels, workflow_labels, target, allow_ready }
    }

    /// One that was moved to another repository is refused, though GitHub leads to it.
    pub async fn issue(&self, number: u64) -> Answer<Issue> {
        let name = &self.project.name;
        match self.tracker().issue(name, number).await? {
            Some(issue) if issue.url.is_in(name) && issue.url.number() == number => Ok(issue),
            Some(_) => Err(refusal(format!("{name}#{number} was moved to another repository"))),
            None => Err(refusal(format!("{name} has no issue #{number}; a pull request is none"))),
        }
    }

    pub async fn comments(&self, number: u64) -> Answer<Vec<IssueComment>> {
        self.tracker().comments(&self.project.name, number).await
    }

    pub fn has_written(&self) -> bool {
        self.has_written.load(Ordering::Relaxed)
    }

    fn writer(&self) -> &dyn IssueTracker {
        self.has_written.store(true, Ordering::Relaxed);
        self.tracker()
    }

    fn tracker(&self) -> &dyn IssueTracker {
        &*self.issues.tracker
    }

    async fn comment_with(&self, marker: &Marker, number: u64) -> Answer<Option<IssueComment>> {
        Ok(self.comments(number).await?.into_iter().find(|comment| marker.is_on(&comment.body)))
    }
}

pub(crate) fn refusal(why: String) -> Failure {
    Failure::new(FailureKind::Permanent, why)
}

/// `run` is the same for every attempt at one publication.
fn marker(run: &str, kind: &str, key: impl std::fmt::Display) -> Marker {
    Marker::of(&format!("{run} {kind} {key}"))
}
