//! From a version that runs to the commit that it was built from.

use std::collections::BTreeSet;

use sentinel_domain::{Name, observation::ReleaseCommit};
use serde::de::IgnoredAny;

use super::{GitHub, claim::Claim, pages::PER_PAGE, repository::Repository, wire};
use crate::{failures::permanent, source::Answer};

/// GitHub answers 422 for a commit that a repository lacks.
const NO_COMMIT: &[u16] = &[404, 422];
const MOST_SHAS: usize = 2;

impl GitHub {
    pub(super) async fn release(&self, repository: &Repository, version: &str) -> Answer<ReleaseCommit> {
        let found = |sha, found_by| Ok(ReleaseCommit { repository: repository.name.clone(), sha, found_by });
        let version = without_digest(version);
        if is_moving(version) {
            return Err(permanent(format!(
                "{version:?} names no one release of {}: tag its image with a version or a commit's sha",
                repository.service
            )));
        }
        for tag in tags_of(repository, version) {
            if let Some(sha) = self.tagged(repository, &tag).await? {
                return found(sha, format!("the tag {tag}"));
            }
        }
        for sha in shas_in(version) {
            if let Some(commit) = self.find_commit(repository, sha).await? {
                return found(commit.sha, format!("the sha {sha} in its version"));
            }
        }
        self.present_name(repository).await?;
        if let Some(sha) = self.deployed(repository, version).await? {
            return found(sha, format!("the deployment of {version}"));
        }
        Err(permanent(format!(
            "{} has no tag, commit or deployment for {version}: tag the release, put the sha in the image's tag, or \
             set tag_prefix in the [[services]] entry of {}",
            repository.name, repository.service
        )))
    }

    /// `tags/` keeps a branch of that name out, and the route follows an annotated tag to its commit.
    pub(super) async fn tagged(&self, repository: &Repository, tag: &str) -> Answer<Option<Name>> {
        let key = (repository.name.clone(), tag.to_owned());
        if let Some(sha) = self.tags.get(&key) {
            return Ok(Some(sha));
        }
        if !is_ref(tag) {
            return Ok(None);
        }
        let commit = self.read_commit(repository, &format!("tags/{tag}")).await?;
        Ok(commit.map(|commit| self.tags.keep(key, commit.sha)))
    }

    pub(super) async fn known_commit(&self, repository: &Repository, sha: &str) -> Answer<wire::Commit> {
        let Some(commit) = self.find_commit(repository, checked_sha(sha)?).await? else {
            return Err(permanent(format!("{} has no commit {sha}", self.present_name(repository).await?)));
        };
        Ok(commit)
    }

    async fn find_commit(&self, repository: &Repository, sha: &str) -> Answer<Option<wire::Commit>> {
        let key = (repository.name.clone(), sha.to_ascii_lowercase());
        if let Some(commit) = self.commits.get(&key) {
            return Ok(Some(commit));
        }
        // A branch may have a name that looks like a sha.
        let commit = self.read_commit(repository, &key.1).await?.filter(|commit| commit.sha.starts_with(&key.1));
        Ok(commit.map(|commit| self.commits.keep(key, commit)))
    }

    async fn read_commit(&self, repository: &Repository, name: &str) -> Answer<Option<wire::Commit>> {
        // The page is one of files, which are not wanted here.
        let call = repository.get(&["commits", name]).query("per_page", 1);
        let reply = self.rest.json_unless::<wire::Commit>(NO_COMMIT, call).await?;
        Ok(reply.map(|it| self.commits.keep((repository.name.clone(), it.body.sha.to_string()), it.body.clone())))
    }

    /// A ref counts only if it is no branch, and has always been deployed for this service as the same commit.
    async fn deployed(&self, repository: &Repository, version: &str) -> Answer<Option<Name>> {
        if !is_ref(version) {
            return Ok(None);
        }
        let environment = self.catalogue.environment();
        let call = repository.get(&["deployments"]).query("environment", environment).query("ref", version);
        // Credentials that may not read deployments are still best served by the advice on tags.
        let reply = self.rest.json_unless::<Vec<wire::Deployment>>(&[403], call.query("per_page", PER_PAGE)).await?;
        let listed = reply.iter().flat_map(|reply| &reply.body);
        let named = listed.filter(|it| it.is_to(environment) && it.reference.as_deref() == Some(version));
        let known = self.repositories();
        let ours = named.filter(|deployment| Claim::of(deployment, repository, &known) == Claim::Ours);
        let mut shas: BTreeSet<_> = ours.map(|deployment| deployment.sha.clone()).collect();
        let Some(sha) = shas.pop_first() else { return Ok(None) };
        let branch = repository.get(&["git/ref/heads", version]);
        if !shas.is_empty() || self.rest.json_unless::<IgnoredAny>(&[404], branch).await?.is_some() {
            return Err(permanent(format!(
                "{version} is a branch of {}, or has moved like one: tag the image with a version or a commit's sha",
                repository.name
            )));
        }
        Ok(Some(sha))
    }
}

/// The names that its tag may have. With a prefix, a tag without one is some other service's.
pub(super) fn tags_of(repository: &Repository, version: &str) -> Vec<String> {
    let version = without_digest(version);
    if is_moving(version) || is_sha(version) && version.len() >= 40 {
        return Vec::new();
    }
    let prefix = repository.tag_prefix.as_deref().unwrap_or_default();
    let version = version.strip_prefix(prefix).unwrap_or(version);
    let other = match version.strip_prefix('v') {
        Some(bare) if starts_with_digit(bare) => Some(bare.to_owned()),
        _ => starts_with_digit(version).then(|| format!("v{version}")),
    };
    [version.to_owned()].into_iter().chain(other).map(|name| format!("{prefix}{name}")).collect()
}

pub(super) fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

/// An image's digest says nothing of its source.
pub(super) fn without_digest(version: &str) -> &str {
    version.split_once("sha256:").map_or(version, |(tag, _)| tag.trim_end_matches('@'))
}

/// As `latest`, `main` and `stable` are, even where a tag has that name.
pub(super) fn is_moving(version: &str) -> bool {
    let is_numbered = version.contains(|c: char| c.is_ascii_digit());
    let is_latest = words(version).any(|word| word.eq_ignore_ascii_case("latest"));
    (!is_numbered || is_latest) && shas_in(version).is_empty()
}

/// The likeliest first: a word of digits alone is more often a date or a build number.
fn shas_in(version: &str) -> Vec<&str> {
    // `git describe` puts a `g` before it.
    let mut shas: Vec<_> =
        words(version).map(|it| it.strip_prefix('g').unwrap_or(it)).filter(|it| is_sha(it)).collect();
    shas.sort_by_key(|sha| sha.bytes().all(|byte| byte.is_ascii_digit()));
    shas.truncate(MOST_SHAS);
    shas
}

fn words(version: &str) -> impl Iterator<Item = &str> {
    version.split(|c: char| !c.is_ascii_alphanumeric())
}

fn is_sha(word: &str) -> bool {
    (7..=40).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Anything else in its place would name a branch or another route.
pub(super) fn checked_sha(sha: &str) -> Answer<&str> {
    if is_sha(sha) { Ok(sha) } else { Err(permanent(format!("{sha:?} is not a commit's sha"))) }
}

/// Whether Git allows the name. One that it does not, such as `v1~2`, could be read as an expression.
fn is_ref(name: &str) -> bool {
    let has_operator =
        name.contains([' ', '~', '^', ':', '?', '*', '[', '\\']) || name.contains("..") || name.contains("@{");
    !has_operator && name.split('/').all(|part| !part.is_empty() && !part.starts_with('.'))
}
