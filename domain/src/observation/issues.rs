//! A repository's issues and files, as issue triage reads them.

use crate::{Name, issue_triage::IssueUrl};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Project {
    /// `OWNER/NAME`, as it is called now.
    pub name: Name,
    pub is_private: bool,
    /// False if it is archived, or has its issues turned off.
    pub takes_issues: bool,
    pub labels: Vec<Name>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Issue {
    pub url: IssueUrl,
    pub title: String,
    pub body: String,
    pub is_open: bool,
    pub labels: Vec<Name>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IssueComment {
    pub link: String,
    pub body: String,
}

/// What lies at a path on the default branch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PathContents {
    /// A folder's name ends in a slash.
    Folder(Vec<String>),
    Text(String),
    /// It is binary, too large, or a link.
    Unreadable,
}
