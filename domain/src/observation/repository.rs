//! What a code host keeps beside commits and pull requests.

use crate::{Name, Time};

/// How a version that runs leads to a commit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReleaseCommit {
    pub repository: Name,
    pub sha: Name,
    /// In words, as in `the tag v1.2.0`.
    pub found_by: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReleaseNotes {
    /// The release's title, or the file that they come from.
    pub origin: String,
    /// Markdown, about this one version.
    pub text: String,
}

/// A dependency that was added, removed or given another version.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DependencyChange {
    pub name: String,
    pub manifest: String,
    pub from: Option<String>,
    pub to: Option<String>,
    /// Known advisories against the new version.
    pub vulnerabilities: usize,
}

/// A pipeline, a check or a step that ran on one commit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BuildRun {
    pub name: String,
    pub result: BuildResult,
    pub finished_at: Option<Time>,
    /// The steps that failed, or the check's own summary of its failure.
    pub failures: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BuildResult {
    Passed,
    Failed,
    Running,
    /// Skipped, cancelled or neutral.
    NoVerdict,
}
