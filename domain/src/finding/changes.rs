//! Findings about changes, and the code that they shipped.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Statement;
use crate::{
    Name, Redacted, ServiceName, Time,
    figure::{count, listed},
    observation::{ChangeKind, Setting, Uptake},
    time::{clock, date_and_clock},
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChangeMade {
    pub service: ServiceName,
    pub kind: ChangeKind,
    pub time: Time,
    pub version: Option<Name>,
    pub previous_version: Option<Name>,
    /// Some of the pods that run the new version.
    pub instances: Vec<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setting: Option<Setting>,
}

impl ChangeMade {
    /// The flag or the configuration that changed. Some records give it as a version of the form `name=value`.
    pub fn setting_name(&self) -> Option<&str> {
        let in_version = || Some(self.version.as_ref()?.split_once('=')?.0.trim()).filter(|it| !it.is_empty());
        self.setting.as_ref().map(|it| it.name.as_str()).or_else(in_version).filter(|_| self.kind != ChangeKind::Deploy)
    }

    pub fn uptake(&self) -> Uptake {
        self.setting.as_ref().map(|it| it.uptake).unwrap_or_default()
    }
}

impl fmt::Display for ChangeMade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} had a {} at {}", self.service, self.kind, clock(self.time))?;
        if let Some(setting) = &self.setting {
            write!(f, " to {}", setting.name)?;
        }
        match self.uptake() {
            Uptake::AtStart { first_start: Some(it) } => write!(f, ", which pods first read at {}", clock(it.time))?,
            Uptake::AtStart { first_start: None } => write!(f, ", which no pod has read yet")?,
            Uptake::Committed => write!(f, ", by a commit")?,
            Uptake::Unstated | Uptake::Mounted { .. } => {}
        }
        match (&self.previous_version, &self.version) {
            (Some(previous), Some(version)) => write!(f, ": {previous} → {version}"),
            (None, Some(version)) => write!(f, ": {version}"),
            (_, None) => Ok(()),
        }
    }
}

/// The change log has entries, but none of these kinds in the time searched.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NoChanges {
    pub service: Option<ServiceName>,
    pub kinds: Vec<ChangeKind>,
    pub since: Time,
}

impl fmt::Display for NoChanges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds: Vec<String> = self.kinds.iter().map(ToString::to_string).collect();
        write!(f, "no {} is recorded since {}", kinds.join(" or "), date_and_clock(self.since))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CommitShipped {
    pub service: ServiceName,
    /// The release that shipped it.
    pub version: Name,
    pub repository: Name,
    pub sha: Name,
    pub author: Redacted,
    pub subject: Redacted,
}

impl fmt::Display for CommitShipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sha = self.sha.get(..10).unwrap_or(&self.sha);
        write!(f, "{} {} shipped commit {sha} by {}: {}", self.service, self.version, self.author, self.subject)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PullRequestMerged {
    pub service: ServiceName,
    /// The release that shipped it.
    pub version: Name,
    pub repository: Name,
    pub number: u64,
    pub title: Redacted,
    pub author: Redacted,
    pub merged_at: Option<Time>,
    pub url: Option<Redacted>,
    /// The commits by which it reached the main branch, newest first.
    pub commits: Vec<Name>,
}

impl fmt::Display for PullRequestMerged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { service, version, number, author, title, .. } = self;
        write!(f, "{service} {version} shipped pull request #{number} by {author}: {title}")
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DiffOrigin {
    PullRequest(u64),
    /// One that no pull request merged.
    Commit(Name),
}

impl fmt::Display for DiffOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PullRequest(number) => write!(f, "pull request #{number}"),
            Self::Commit(sha) => write!(f, "commit {sha:.10}"),
        }
    }
}

/// What a pull request or a commit adds, as far as a symptom could be matched against it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DiffSummary {
    pub service: ServiceName,
    /// The release that shipped it.
    pub version: Name,
    #[serde(flatten)]
    pub origin: DiffOrigin,
    pub files: Vec<Name>,
    pub added_statements: Vec<Statement>,
    /// Added string literals that could be an error or log message.
    pub added_messages: Vec<Redacted>,
    /// Hazardous ones first.
    pub migrations: Vec<Migration>,
}

/// A change to a database's schema or data, which a rollback does not undo.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Migration {
    pub file: Name,
    /// What it does that older code may not survive, such as `drops a column`. `None` if it only adds.
    pub hazard: Option<Redacted>,
}

impl fmt::Display for Migration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "migration {} {}", self.file, self.hazard.as_deref().unwrap_or("only adds"))
    }
}

impl fmt::Display for DiffSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files = if self.files.is_empty() { "no file".to_owned() } else { listed(&self.files) };
        write!(f, "{} changes {files}", self.origin)?;
        // The first is the worst, and comes before the statements so that a cut in a long claim spares it.
        if let Some((worst, others)) = self.migrations.split_first() {
            write!(f, "; {worst}")?;
            if !others.is_empty() {
                write!(f, " (with {})", count(others.len(), "other migration"))?;
            }
        }
        match self.added_statements.as_slice() {
            [] => Ok(()),
            statements if self.migrations.is_empty() => write!(f, ", and adds {}", listed(statements)),
            statements => write!(f, "; it also adds {}", listed(statements)),
        }
    }
}
