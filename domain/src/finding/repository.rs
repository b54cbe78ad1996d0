//! Background on a release, from its code host. None of it bears on the ranking of suspects.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::StackFrame;
use crate::{
    Name, Redacted, ServiceName, Time,
    figure::{count, listed},
    time::date_and_clock,
};

/// A commit that no pull request merged, and whose own diff can be read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DirectCommit {
    pub service: ServiceName,
    /// The release that shipped it.
    pub version: Name,
    pub sha: Name,
}

impl fmt::Display for DirectCommit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "commit {:.10} reached {} {} without a pull request", self.sha, self.service, self.version)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CommitAuthor {
    pub service: ServiceName,
    pub repository: Name,
    pub sha: Name,
    pub author: Redacted,
    pub co_authors: Vec<Redacted>,
    pub time: Time,
}

impl fmt::Display for CommitAuthor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let authors = listed(std::iter::once(&self.author).chain(&self.co_authors));
        write!(f, "{authors} made commit {:.10} in {} on {}", self.sha, self.repository, date_and_clock(self.time))
    }
}

/// The commit that last changed a line, as of one release.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LineBlamed {
    pub service: ServiceName,
    pub version: Name,
    /// Its path is the repository's.
    pub frame: StackFrame,
    pub sha: Name,
    pub author: Redacted,
    pub subject: Redacted,
    pub time: Time,
}

impl fmt::Display for LineBlamed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { service, version, frame, sha, author, subject, time } = self;
        let day = time.date_naive();
        write!(
            f,
            "in {service} {version}, {frame} was last changed on {day} by {author}, in commit {sha:.10}: {subject}"
        )
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DependenciesChanged {
    pub service: ServiceName,
    pub version: Name,
    pub total: u64,
    /// Some of them: first those with advisories, then new major versions.
    pub changes: Vec<ChangedDependency>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedDependency {
    pub name: Redacted,
    pub manifest: Redacted,
    pub from: Option<Redacted>,
    pub to: Option<Redacted>,
    /// Known advisories against the new version.
    pub advisories: u64,
}

impl fmt::Display for DependenciesChanged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.total == 0 {
            return write!(f, "{} {} shipped no dependency change that could be seen", self.service, self.version);
        }
        let changes = count(self.total, "dependency change");
        write!(f, "{} {} shipped {changes}: {}", self.service, self.version, listed(&self.changes))
    }
}

impl fmt::Display for ChangedDependency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.from, &self.to) {
            (Some(from), Some(to)) => write!(f, "{} {from} → {to}", self.name)?,
            (None, Some(to)) => write!(f, "{} {to} added", self.name)?,
            (Some(from), None) => write!(f, "{} {from} removed", self.name)?,
            (None, None) => write!(f, "{}", self.name)?,
        }
        match self.advisories {
            0 => Ok(()),
            1 => f.write_str(" (1 advisory)"),
            several => write!(f, " ({several} advisories)"),
        }
    }
}

/// What a release's authors say of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Changelog {
    pub service: ServiceName,
    pub version: Name,
    pub origin: Redacted,
    /// Entries that speak of a breaking change, a migration or a rollback.
    pub warnings: Vec<Redacted>,
    /// The first of the other entries.
    pub entries: Vec<Redacted>,
}

impl fmt::Display for Changelog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |entries: &[Redacted]| listed(entries.iter().map(|entry| format!("“{entry}”")));
        let parts = [("warn of", &self.warnings), ("list", &self.entries)];
        let parts = parts.iter().filter(|(_, entries)| !entries.is_empty());
        let parts: Vec<_> = parts.map(|(verb, entries)| format!("{verb} {}", quoted(entries))).collect();
        write!(f, "the notes of {} {} ({}) {}", self.service, self.version, self.origin, parts.join(", and "))
    }
}

/// The pipelines that ran on a release's commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PipelineStatus {
    pub service: ServiceName,
    pub version: Name,
    pub runs: Runs,
}

impl fmt::Display for PipelineStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pipelines of {} {}: {}", self.service, self.version, self.runs)
    }
}

/// The test suites and other checks that reported on a release's commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TestResults {
    pub service: ServiceName,
    pub version: Name,
    pub runs: Runs,
}

impl fmt::Display for TestResults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tests and checks of {} {}: {}", self.service, self.version, self.runs)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Runs {
    pub passed: u64,
    pub failed: u64,
    pub running: u64,
    /// Skipped, cancelled or neutral.
    pub without_verdict: u64,
    /// Some of those that failed.
    pub failures: Vec<FailedRun>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FailedRun {
    pub name: Redacted,
    /// Its failed steps, or its own summary.
    pub details: Vec<Redacted>,
}

impl fmt::Display for Runs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [
            (self.failed, "failed"),
            (self.passed, "passed"),
            (self.running, "still running"),
            (self.without_verdict, "without a verdict"),
        ];
        let counts = counts.iter().filter(|(runs, _)| *runs > 0).map(|(runs, words)| format!("{runs} {words}"));
        f.write_str(&listed(counts))?;
        self.failures.iter().try_for_each(|FailedRun { name, details }| match details.as_slice() {
            [] => write!(f, "; “{name}” failed"),
            details => write!(f, "; “{name}” failed ({})", listed(details)),
        })
    }
}
