//! `code.json`: repositories, with their releases, commits and pull requests.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use sentinel_domain::{
    Name, ServiceName,
    observation::{Commit, FileDiff, PullRequest},
};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::bundle::{
    error::{Cause, Flaw, quote},
    read::{
        Lines,
        json::{self, Count, Named, When},
    },
};

/// The repository that builds each service.
pub type Code = HashMap<ServiceName, Arc<Repository>>;

pub struct Repository {
    pub name: Name,
    /// A linear history, oldest first, with the pull request that brought each commit.
    pub history: Vec<(Arc<Commit>, Option<u64>)>,
    /// Where each version and each commit id is in `history`.
    pub positions: HashMap<Name, usize>,
    /// The versions that are older than all of `history`.
    pub earlier: HashSet<Name>,
    pub pull_requests: HashMap<u64, (PullRequest, Vec<Arc<FileDiff>>)>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct CodeFile<T> {
    repositories: Vec<T>,
}

#[derive(Deserialize)]
#[serde(expecting = "a repository")]
struct RepositoryEntry {
    name: Named<Name>,
    services: Vec<Named<ServiceName>>,
    releases: Vec<ReleaseEntry>,
    commits: Vec<CommitEntry>,
    #[serde(default)]
    pull_requests: Vec<PullRequestEntry>,
}

#[derive(Deserialize)]
#[serde(expecting = "a release")]
struct ReleaseEntry {
    version: Named<Name>,
    /// It may be null, but not left out.
    #[serde(deserialize_with = "Option::deserialize")]
    commit: Option<Named<Name>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a commit")]
struct CommitEntry {
    sha: Named<Name>,
    time: When,
    author: String,
    message: String,
    pull_request: Option<Count>,
}

#[derive(Deserialize)]
#[serde(expecting = "a pull request")]
struct PullRequestEntry {
    number: Count,
    title: String,
    author: String,
    merged_at: Option<When>,
    url: Option<String>,
    files: Vec<FileEntry>,
}

#[derive(Deserialize)]
#[serde(expecting = "a file")]
struct FileEntry {
    path: String,
    /// A binary file has none.
    patch: Option<String>,
}

pub(in crate::bundle) fn read(lines: &mut Lines<'_>) -> Result<Code, Flaw> {
    json::single(lines, |line, text| {
        let CodeFile::<RepositoryEntry> { repositories } = json::parse(line, text)?;
        let CodeFile::<&RawValue> { repositories: places } = json::parse(line, text)?;
        let mut code = Code::new();
        for (entry, place) in repositories.into_iter().zip(places) {
            add(&mut code, entry).map_err(|cause| Flaw::at(json::line_of(line, text, place.get()), cause))?;
        }
        Ok(code)
    })
}

fn add(code: &mut Code, mut entry: RepositoryEntry) -> Result<(), Cause> {
    let services = std::mem::take(&mut entry.services);
    let repository = Arc::new(repository(entry)?);
    for Named(service) in services {
        if code.insert(service.clone(), repository.clone()).is_some_and(|other| !Arc::ptr_eq(&other, &repository)) {
            return Err(format!("the service {} is in an earlier repository too", quote(&service)));
        }
    }
    Ok(())
}

fn repository(entry: RepositoryEntry) -> Result<Repository, Cause> {
    let RepositoryEntry { name: Named(name), releases, mut commits, pull_requests: entries, .. } = entry;

    let mut pull_requests = HashMap::new();
    for PullRequestEntry { number: Count(number), title, author, merged_at, url, files } in entries {
        let merged_at = merged_at.map(|at| at.0);
        let pull_request =
            PullRequest { repository: name.clone(), number, title, author, merged_at, url, commits: Vec::new() };
        let diff = |FileEntry { path, patch }| Arc::new(FileDiff { path, patch: patch.unwrap_or_default() });
        if pull_requests.insert(number, (pull_request, files.into_iter().map(diff).collect())).is_some() {
            return Err(format!("this repository lists pull request {number} twice"));
        }
    }

    commits.sort_by_key(|commit| commit.time.0);
    let (mut history, mut positions) = (Vec::new(), HashMap::new());
    for CommitEntry { sha: Named(sha), time: When(time), author, message, pull_request } in commits {
        let pull_request = pull_request.map(|number| number.0);
        if let Some((merged, _)) = pull_request.and_then(|number| pull_requests.get_mut(&number)) {
            merged.commits.push(sha.clone());
        }
        if let Some(number) = pull_request.filter(|number| !pull_requests.contains_key(number)) {
            return Err(format!("commit {} names pull request {number}, which this repository lacks", quote(&sha)));
        }
        if positions.insert(sha.clone(), history.len()).is_some() {
            return Err(format!("this repository lists commit {} twice", quote(&sha)));
        }
        history.push((Arc::new(Commit { repository: name.clone(), sha, time, author, message }), pull_request));
    }
    pull_requests.values_mut().for_each(|(merged, _)| merged.commits.reverse());

    let mut earlier = HashSet::new();
    for ReleaseEntry { version: Named(version), commit } in releases {
        let Some(Named(commit)) = commit else {
            earlier.insert(version);
            continue;
        };
        let Some(position) = positions.get(&commit).copied() else {
            return Err(format!(
                "release {} names commit {}, which this repository lacks",
                quote(&version),
                quote(&commit)
            ));
        };
        if positions.insert(version.clone(), position).is_some_and(|other| other != position) {
            return Err(format!("this repository has two releases named {}", quote(&version)));
        }
    }
    Ok(Repository { name, history, positions, earlier, pull_requests })
}
