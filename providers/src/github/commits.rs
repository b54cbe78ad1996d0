//! Commits, their diffs, and blame.

use std::collections::HashSet;

use chrono::SecondsFormat;
use sentinel_domain::{
    Name, Time,
    evidence::{GapReason, Shortfall},
    figure::count,
    observation::{Commit, FileDiff, Reading},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    GitHub,
    pages::{self, List},
    release::checked_sha,
    repository::{Repository, tidy},
    wire,
};
use crate::{failures::malformed, http::Call, source::Answer};

pub(super) const MOST_FILE_PAGES: usize = 10;
const MOST_COMMIT_PAGES: usize = 5;

const BLAME: &str = "query($owner:String!,$name:String!,$sha:String!,$path:String!){\
    repository(owner:$owner,name:$name){object(expression:$sha){... on Commit{blame(path:$path){\
    ranges{startingLine endingLine commit{oid committedDate message author{name user{login}}}}}}}}}";

#[derive(Deserialize)]
pub(super) struct Comparison {
    total_commits: usize,
    /// Oldest first.
    commits: Vec<wire::Commit>,
    #[serde(default)]
    pub files: Vec<wire::File>,
}

impl GitHub {
    pub(super) async fn commits_between(
        &self,
        repository: &Repository,
        base: &str,
        head: &str,
    ) -> Answer<Reading<Commit>> {
        // Unpaged, it ends with the newest commit and holds up to 250. Pages would begin with the oldest.
        let reply = self.rest.json::<Comparison>(repository.get(&["compare", &format!("{base}...{head}")])).await?;
        let Comparison { total_commits, commits, .. } = &reply.body;
        // The search for each one's pull request needs its parents.
        for commit in commits.iter().filter(|commit| !commit.parents.is_empty()) {
            self.commits.keep((repository.name.clone(), commit.sha.to_string()), commit.clone());
        }
        let mut found = commits.iter().rev().map(|it| it.observed(repository)).collect::<Answer<Reading<_>>>()?;
        found.truncated = *total_commits > commits.len();

        if let (Some(folder), Some(oldest)) = (&repository.folder, found.iter().map(|commit| commit.time).min()) {
            let since = oldest.to_rfc3339_opts(SecondsFormat::Secs, true);
            let call = repository.get(&["commits"]).query("sha", head).query("path", folder).query("since", since);
            let touching = pages::all::<Vec<wire::Commit>>(&self.rest, call, MOST_COMMIT_PAGES).await?;
            let shas: HashSet<_> = touching.items.iter().map(|commit| &commit.sha).collect();
            found.items.retain(|commit| shas.contains(&commit.sha));
            found.truncated |= touching.truncated;
            let outside = commits.len() - found.items.len();
            if outside > 0 {
                let detail = format!(
                    "{outside} of the release's {} lay outside {folder}, the path of {}, and went unread",
                    count(commits.len(), "commit"),
                    repository.service
                );
                found.gaps.push(Shortfall::new(GapReason::Truncated, detail));
            }
        }
        Ok(found)
    }

    pub(super) async fn commit_files(&self, repository: &Repository, sha: &str) -> Answer<Reading<FileDiff>> {
        let call = repository.get(&["commits", checked_sha(sha)?]);
        Ok(diffs(repository, pages::all::<wire::Files>(&self.rest, call, MOST_FILE_PAGES).await?))
    }

    /// A path may start at the service's folder, as those in its stack traces do, or at the repository's root.
    pub(super) async fn last_change(
        &self,
        repository: &Repository,
        sha: &str,
        path: &str,
        line: u32,
    ) -> Answer<Option<Commit>> {
        let path = tidy(path);
        let inside = repository.folder.as_ref().filter(|_| !repository.holds(&path)).map(|it| format!("{it}/{path}"));
        for path in inside.into_iter().chain([path]) {
            let variables =
                json!({"owner": repository.owner(), "name": repository.short_name(), "sha": sha, "path": path});
            let call = Call::post(["graphql"]).json(&json!({"query": BLAME, "variables": variables}));
            let reply = self.graphql.json::<Blamed>(call).await?;
            let object = &reply.body.data.repository.as_ref().ok_or_else(|| repository.unseen())?.object;
            let object = object.as_ref().ok_or_else(|| malformed(format!("GraphQL knows no commit {sha:.10}")))?;
            if let Some(Blame { ranges }) = object.blame.as_ref().filter(|blame| !blame.ranges.is_empty()) {
                let range = ranges.iter().find(|range| (range.starting_line..=range.ending_line).contains(&line));
                return Ok(range.map(|range| range.commit.observed(repository)));
            }
        }
        Ok(None)
    }
}

/// A change that touches the service is kept whole: its migration or its shared code may lie in any folder.
pub(super) fn diffs(repository: &Repository, files: List<wire::File>) -> Reading<FileDiff> {
    let is_ours =
        |file: &wire::File| file.previous_filename.iter().chain([&file.filename]).any(|it| repository.holds(it));
    let is_elsewhere = !files.truncated && !files.items.is_empty() && !files.items.iter().any(is_ours);
    if let Some(folder) = repository.folder.as_ref().filter(|_| is_elsewhere) {
        let (files, service) = (count(files.items.len(), "file"), &repository.service);
        let detail = format!("a change to {files} lay wholly outside {folder}, the path of {service}, and went unread");
        return Reading::lacking(Shortfall::new(GapReason::Truncated, detail));
    }
    let withheld: Vec<_> = files.items.iter().filter(|file| file.patch.is_none() && file.changes > Some(0)).collect();
    let gap = withheld.first().map(|first| {
        let detail =
            format!("GitHub gives no diff for {}, such as {}", count(withheld.len(), "large file"), first.filename);
        Shortfall::new(GapReason::Truncated, detail)
    });
    let diffs =
        files.items.into_iter().map(|file| FileDiff { path: file.filename, patch: file.patch.unwrap_or_default() });
    Reading { truncated: files.truncated, gaps: Vec::from_iter(gap), ..diffs.collect() }
}

#[derive(Deserialize)]
struct Blamed {
    data: Data,
}

#[derive(Deserialize)]
struct Data {
    repository: Option<Holder>,
}

#[derive(Deserialize)]
struct Holder {
    object: Option<Object>,
}

#[derive(Deserialize)]
struct Object {
    blame: Option<Blame>,
}

#[derive(Deserialize)]
struct Blame {
    ranges: Vec<Range>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Range {
    starting_line: u32,
    ending_line: u32,
    commit: Culprit,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Culprit {
    oid: Name,
    committed_date: Time,
    message: Option<String>,
    author: Option<Author>,
}

#[derive(Deserialize)]
struct Author {
    name: Option<String>,
    user: Option<wire::Account>,
}

impl Culprit {
    fn observed(&self, repository: &Repository) -> Commit {
        let name = |author: &Author| author.user.clone().and_then(|user| user.login).or(author.name.clone());
        Commit {
            repository: repository.name.clone(),
            sha: self.oid.clone(),
            time: self.committed_date,
            author: self.author.as_ref().and_then(name).unwrap_or_default(),
            message: self.message.clone().unwrap_or_default(),
        }
    }
}
