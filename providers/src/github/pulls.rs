//! The pull request that brought a commit, and the commits that would have to be reverted to undo it.

use futures_util::future::{OptionFuture, join};
use sentinel_domain::{
    Name,
    observation::{FileDiff, PullRequest, Reading},
};

use super::{
    GitHub,
    commits::{MOST_FILE_PAGES, diffs},
    pages::{self, PER_PAGE},
    release::checked_sha,
    repository::Repository,
    wire,
};
use crate::{errand::Errand, source::Answer};

const MOST_PULL_PAGES: usize = 3;

impl GitHub {
    pub(super) async fn merged_by(&self, repository: &Repository, sha: &Name) -> Answer<Option<PullRequest>> {
        // Whether its parent came with the same pull request is asked next, and that reply is kept.
        let known = self.commits.get(&(repository.name.clone(), sha.to_string())).filter(|_| Errand::is_collecting());
        let parent = known.as_ref().filter(|it| it.parents.len() == 1).map(|it| &it.parents[0].sha);
        let ahead = OptionFuture::from(parent.map(|parent| self.merged_pulls(repository, parent)));
        let mut merged = join(self.merged_pulls(repository, checked_sha(sha)?), ahead).await.0?;
        // A fork lists the pull requests of its parent, whose numbers mean others here.
        let is_in =
            |pull: &wire::Pull, name: &str| pull.home().is_none_or(|it| it.full_name.eq_ignore_ascii_case(name));
        if !merged.iter().all(|pull| is_in(pull, &repository.name)) {
            let name = self.present_name(repository).await?;
            merged.retain(|pull| is_in(pull, &name));
        }
        // Later ones only carried it from branch to branch.
        let Some(pull) = merged.into_iter().min_by_key(|pull| pull.merged_at) else { return Ok(None) };

        let key = (repository.name.clone(), pull.number);
        let commits = match (self.merges.get(&key), &pull.merge_commit_sha) {
            (Some(commits), _) => commits,
            (None, Some(tip)) => self.merges.keep(key, self.landed(repository, pull.number, tip).await?),
            (None, None) => vec![sha.clone()],
        };
        Ok(Some(PullRequest {
            repository: repository.name.clone(),
            number: pull.number,
            title: pull.title.unwrap_or_default(),
            author: pull.user.and_then(|user| user.login).unwrap_or_default(),
            merged_at: pull.merged_at,
            url: pull.html_url,
            commits,
        }))
    }

    async fn merged_pulls(&self, repository: &Repository, sha: &str) -> Answer<Vec<wire::Pull>> {
        let call = repository.get(&["commits", sha, "pulls"]);
        let pulls = pages::all::<Vec<wire::Pull>>(&self.rest, call, MOST_PULL_PAGES).await?;
        Ok(pulls.items.into_iter().filter(|pull| pull.merged_at.is_some()).collect())
    }

    /// A merge or a squash leaves one commit. A rebase leaves a run of up to 100 that ends in `tip`.
    async fn landed(&self, repository: &Repository, number: u64, tip: &Name) -> Answer<Vec<Name>> {
        match self.known_commit(repository, tip).await?.parents.as_slice() {
            [parent] if self.is_part_of(repository, number, &parent.sha).await? => {}
            _ => return Ok(vec![tip.clone()]),
        }
        let call = repository.get(&["commits"]).query("sha", tip).query("per_page", PER_PAGE);
        let history = self.rest.json::<Vec<wire::Commit>>(call).await?;
        let (mut within, mut beyond) = (2, history.body.len());
        while within < beyond {
            let middle = within.midpoint(beyond);
            if self.is_part_of(repository, number, &history.body[middle].sha).await? {
                within = middle + 1;
            } else {
                beyond = middle;
            }
        }
        Ok(history.body.iter().take(within).map(|commit| commit.sha.clone()).collect())
    }

    async fn is_part_of(&self, repository: &Repository, number: u64, sha: &str) -> Answer<bool> {
        Ok(self.merged_pulls(repository, sha).await?.iter().any(|pull| pull.number == number))
    }

    pub(super) async fn pull_files(&self, repository: &Repository, number: u64) -> Answer<Reading<FileDiff>> {
        let call = repository.get(&["pulls", &number.to_string(), "files"]);
        Ok(diffs(repository, pages::all::<Vec<wire::File>>(&self.rest, call, MOST_FILE_PAGES).await?))
    }
}
