//! Commits, pull requests and diffs.

use crate::{Name, Time};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    pub repository: Name,
    pub sha: Name,
    pub time: Time,
    pub author: String,
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PullRequest {
    pub repository: Name,
    pub number: u64,
    pub title: String,
    pub author: String,
    pub merged_at: Option<Time>,
    pub url: Option<String>,
    /// The commits by which it reached the main branch, newest first.
    pub commits: Vec<Name>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileDiff {
    pub path: String,
    /// Unified-diff hunks.
    pub patch: String,
}
