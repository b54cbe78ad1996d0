//! An issue tracker, with the repository behind it.

use std::{num::NonZeroU16, sync::Arc};

use async_trait::async_trait;
use sentinel_domain::{
    Digest, Name, ServiceName,
    observation::{Commit, Issue, IssueComment, PathContents, Project, Reading},
};
use serde::Deserialize;

use crate::source::{Answer, Provider};

/// `[issue_triage]` in the configuration file.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Those whose `issues` webhook starts a Triage run.
    pub repositories: Vec<Name>,
    /// For those runs. One by hand has a flag.
    pub allow_ready: bool,
    pub most_runs_an_hour: NonZeroU16,
    pub workflow_labels: Vec<Name>,
    pub notify: bool,
    pub file_action_items: bool,
    /// Where an Investigation files its issues, in place of the service's own repository.
    pub file_in: Option<Name>,
    pub file_as: Name,
    pub comment_on_open_issue: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            repositories: Vec::new(),
            allow_ready: false,
            most_runs_an_hour: const { NonZeroU16::new(30).unwrap() },
            workflow_labels: vec!["in-progress".into()],
            notify: true,
            file_action_items: true,
            file_in: None,
            file_as: "bug".into(),
            comment_on_open_issue: true,
        }
    }
}

impl Settings {
    /// For an installation that has data incidents and no `[issue_triage]`.
    pub fn only_for_data() -> Self {
        Self { file_action_items: false, ..Self::default() }
    }
}

/// A tracker, and how this installation uses it.
#[derive(Clone)]
pub struct Issues {
    pub tracker: Arc<dyn IssueTracker>,
    pub settings: Arc<Settings>,
}

/// A line that shows nothing, by which a write is found again. It comes before any other.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Marker(String);

impl Marker {
    const START: &str = "<!-- sentinel:";

    pub fn of(key: &str) -> Self {
        Self(format!("{}{} -->", Self::START, Digest::of_bytes(key).short(32)))
    }

    pub fn is_on(&self, body: &str) -> bool {
        Self::all_on(body).any(|line| line == self.0)
    }

    pub fn before(&self, text: &str) -> String {
        format!("{}\n{text}", self.0)
    }

    /// Whether SENTINEL wrote it, or someone who wants it left alone.
    pub fn is_any_on(body: &str) -> bool {
        Self::all_on(body).next().is_some()
    }

    pub fn text_of(body: &str) -> &str {
        let markers = body.split_inclusive('\n').take_while(|line| line.starts_with(Self::START));
        &body[markers.map(str::len).sum()..]
    }

    fn all_on(body: &str) -> impl Iterator<Item = &str> {
        body.lines().take_while(|line| line.starts_with(Self::START)).map(str::trim_end)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Which {
    /// The newest few that are open.
    Latest,
    Open,
    All,
}

/// A `repository` is `OWNER/NAME`. A pull request is no issue. Issues and comments are always read afresh, and each
/// write is attempted once.
#[async_trait]
pub trait IssueTracker: Provider {
    fn repository_of(&self, service: &ServiceName) -> Answer<Name>;

    async fn project(&self, repository: &Name) -> Answer<Project>;

    async fn issue(&self, repository: &Name, number: u64) -> Answer<Option<Issue>>;

    /// Newest first. Unlike a search, it has what was written a moment ago.
    async fn issues(&self, repository: &Name, which: Which) -> Answer<Reading<Issue>>;

    /// Those that have all the words, the best first.
    async fn search(&self, repository: &Name, words: &str) -> Answer<Vec<Issue>>;

    /// Oldest first.
    async fn comments(&self, repository: &Name, number: u64) -> Answer<Vec<IssueComment>>;

    async fn contents(&self, repository: &Name, path: &str) -> Answer<Option<PathContents>>;

    /// The latest that touch the path, newest first.
    async fn history(&self, repository: &Name, path: &str) -> Answer<Vec<Commit>>;

    /// The reply says which labels it kept.
    async fn create(&self, repository: &Name, title: &str, body: &str, labels: &[Name]) -> Answer<Issue>;

    async fn add_comment(&self, repository: &Name, number: u64, body: &str) -> Answer<IssueComment>;

    async fn set_body(&self, repository: &Name, number: u64, body: &str) -> Answer<()>;

    /// Gives all that it then has.
    async fn add_labels(&self, repository: &Name, number: u64, labels: &[Name]) -> Answer<Vec<Name>>;

    async fn remove_label(&self, repository: &Name, number: u64, label: &Name) -> Answer<()>;

    async fn close_as_not_planned(&self, repository: &Name, number: u64) -> Answer<()>;
}
