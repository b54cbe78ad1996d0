//! The parts of GitHub's replies that several questions share.

use sentinel_domain::{Name, Time, observation};
use serde::{Deserialize, Deserializer};

use super::{pages::Page, repository::Repository};
use crate::{failures::malformed, source::Answer};

/// Commits are cached, so their size is bounded.
const MOST_MESSAGE_CHARS: usize = 4000;

#[derive(Clone, Deserialize)]
pub(super) struct Account {
    pub login: Option<String>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Commit {
    pub sha: Name,
    commit: Details,
    author: Option<Account>,
    #[serde(default)]
    pub parents: Vec<Parent>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Parent {
    pub sha: Name,
}

#[derive(Clone, Deserialize)]
struct Details {
    #[serde(default, deserialize_with = "message")]
    message: String,
    author: Option<Identity>,
    committer: Option<Identity>,
}

#[derive(Clone, Deserialize)]
struct Identity {
    name: Option<Name>,
    date: Option<Time>,
}

fn message<'de, D: Deserializer<'de>>(value: D) -> Result<String, D::Error> {
    Ok(Option::<String>::deserialize(value)?.unwrap_or_default().chars().take(MOST_MESSAGE_CHARS).collect())
}

impl Commit {
    /// When it was committed, which after a rebase is later than when it was written.
    pub fn time(&self) -> Answer<Time> {
        let mut identities = self.commit.committer.iter().chain(&self.commit.author);
        identities.find_map(|it| it.date).ok_or_else(|| malformed(format!("commit {:.10} has no date", self.sha)))
    }

    pub fn observed(&self, repository: &Repository) -> Answer<observation::Commit> {
        let login = self.author.as_ref().and_then(|account| account.login.as_deref());
        let name = self.commit.author.as_ref().and_then(|identity| identity.name.as_deref());
        Ok(observation::Commit {
            repository: repository.name.clone(),
            sha: self.sha.clone(),
            time: self.time()?,
            author: login.or(name).unwrap_or_default().to_owned(),
            message: self.commit.message.clone(),
        })
    }
}

#[derive(Clone, Deserialize)]
pub(super) struct File {
    pub filename: String,
    pub previous_filename: Option<String>,
    /// In lines.
    pub changes: Option<u64>,
    /// A binary file has none, and nor has one whose diff is too large.
    pub patch: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Files {
    pub files: Vec<File>,
}

impl Page for Files {
    type Item = File;

    fn items(&self) -> &[File] {
        &self.files
    }
}

#[derive(Clone, Deserialize)]
pub(super) struct Home {
    pub full_name: Name,
    pub private: Option<bool>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Pull {
    pub number: u64,
    pub title: Option<String>,
    pub user: Option<Account>,
    pub html_url: Option<String>,
    pub merged_at: Option<Time>,
    pub merge_commit_sha: Option<Name>,
    base: Option<Base>,
}

#[derive(Clone, Deserialize)]
struct Base {
    repo: Option<Home>,
}

impl Pull {
    pub fn home(&self) -> Option<&Home> {
        self.base.as_ref()?.repo.as_ref()
    }
}

#[derive(Clone, Deserialize)]
pub(super) struct Deployment {
    pub id: u64,
    pub sha: Name,
    /// A tag, a branch or a sha.
    #[serde(rename = "ref")]
    pub reference: Option<Name>,
    pub environment: Option<String>,
    pub task: Option<String>,
    #[serde(default)]
    pub payload: serde_json::Value,
    pub created_at: Time,
}

impl Deployment {
    /// The name of its tag, if its ref is one.
    pub fn tag(&self) -> &str {
        let reference = self.reference.as_deref().unwrap_or_default();
        reference.strip_prefix("refs/tags/").unwrap_or(reference)
    }

    pub fn is_to(&self, environment: &str) -> bool {
        self.environment.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(environment))
    }
}
