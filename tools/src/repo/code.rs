//! Tools that read commits, pull requests and diffs.

use sentinel_analysis::diff;
use sentinel_domain::{
    Redacted,
    evidence::{GapReason, Shortfall},
    finding::{CommitShipped, DiffOrigin, DirectCommit, PullRequestMerged},
    lifecycle::Phase,
    observation::Commit,
    tool::{inputs::*, outputs::*},
};

use crate::{
    Reach,
    tool::{COLLECTING, Halt, Tool, analyse, configured},
};

/// The newest are kept. Each costs a further call, for its pull request.
const MOST_COMMITS: usize = 20;
const MOST_LINE_CHARS: usize = 200;

impl Tool for GetRecentCommits {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<CommitScan, Halt> {
        let Self { service, version, previous_version } = self;
        let mut commits =
            configured(&reach.sources.code)?.commits(&service, &version, previous_version.as_ref()).await?;
        commits.truncated |= commits.items.len() > MOST_COMMITS;
        analyse(commits, move |commits| {
            let shipped = |commit: &Commit| CommitShipped {
                service: service.clone(),
                version: version.clone(),
                repository: commit.repository.clone(),
                sha: commit.sha.clone(),
                author: line(&commit.author),
                subject: line(&commit.message),
            };
            let none = commits
                .items
                .is_empty()
                .then(|| Shortfall::new(GapReason::Empty, format!("no commit is known for {version}")));
            CommitScan {
                commits: commits.iter().take(MOST_COMMITS).map(shipped).collect(),
                shortfalls: none.into_iter().collect(),
            }
        })
        .await
    }
}

impl Tool for FetchPrMetadata {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<PullRequestScan, Halt> {
        let Self { service, version, commit } = self;
        let Some(merged) = configured(&reach.sources.code)?.pull_request_of(&service, &commit).await? else {
            // With a source for it, the commit's own diff is the next thing to read.
            if reach.sources.repository.is_some() {
                let direct = DirectCommit { service, version, sha: commit };
                return Ok(PullRequestScan { direct: Some(direct), ..PullRequestScan::default() });
            }
            let detail = format!("commit {commit:.10} has no pull request, so its diff was not read");
            return Ok(PullRequestScan {
                shortfalls: vec![Shortfall::new(GapReason::Empty, detail)],
                ..PullRequestScan::default()
            });
        };
        let pull_request = PullRequestMerged {
            service,
            version,
            repository: merged.repository,
            number: merged.number,
            title: line(&merged.title),
            author: line(&merged.author),
            merged_at: merged.merged_at,
            url: merged.url.map(Redacted::new),
            commits: merged.commits.into_iter().take(MOST_COMMITS).collect(),
        };
        Ok(PullRequestScan { pull_request: Some(pull_request), ..PullRequestScan::default() })
    }
}

impl Tool for DiffPullRequest {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<DiffScan, Halt> {
        let files = configured(&reach.sources.code)?.diff(&self.service, self.number).await?;
        analyse(files, move |files| {
            diff::summarize(files, self.service, self.version, DiffOrigin::PullRequest(self.number))
        })
        .await
    }
}

fn line(text: &str) -> Redacted {
    Redacted::at_most(MOST_LINE_CHARS, text.trim_start().lines().next().unwrap_or_default())
}
