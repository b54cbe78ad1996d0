//! Tools that read what a code host keeps beside commits and pull requests.

use sentinel_analysis::{diff, repository};
use sentinel_domain::{
    finding::DiffOrigin,
    lifecycle::Phase,
    tool::{inputs::*, outputs::*},
};

use crate::{
    Reach,
    tool::{COLLECTING, Halt, Tool, analyse, configured},
};

impl Tool for DiffCommit {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<DiffScan, Halt> {
        let Self { service, version, commit } = self;
        let files = configured(&reach.sources.repository)?.commit_diff(&service, &commit).await?;
        analyse(files, move |files| diff::summarize(files, service, version, DiffOrigin::Commit(commit))).await
    }
}

impl Tool for GetCommitAuthor {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<AuthorLookup, Halt> {
        let commit = configured(&reach.sources.repository)?.commit(&self.service, &self.commit).await?;
        Ok(repository::author(&commit, &self.service))
    }
}

impl Tool for BlameFileLine {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<BlameLookup, Halt> {
        let source = configured(&reach.sources.repository)?;
        for path in repository::paths_of(&self.frame) {
            if let Some(commit) = source.blame(&self.service, &self.version, &path, self.frame.line).await? {
                return Ok(repository::blamed(Some((path, commit)), &self));
            }
        }
        Ok(repository::blamed(None, &self))
    }
}

impl Tool for CheckDependencyChanges {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<DependencyChangeScan, Halt> {
        let source = configured(&reach.sources.repository)?;
        let changes = source.dependency_changes(&self.service, &self.version, &self.previous_version).await?;
        analyse(changes, move |changes| repository::dependencies(changes, &self)).await
    }
}

impl Tool for ReadChangelog {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<ChangelogLookup, Halt> {
        let notes = configured(&reach.sources.repository)?.release_notes(&self.service, &self.version).await?;
        analyse(notes.into_iter().collect(), move |notes| repository::changelog(notes.iter().next(), &self)).await
    }
}

impl Tool for ReadCiPipelineStatus {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<PipelineScan, Halt> {
        let runs = configured(&reach.sources.repository)?.pipelines(&self.service, &self.version).await?;
        analyse(runs, move |runs| repository::pipelines(runs, self)).await
    }
}

impl Tool for FetchTestResults {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<TestScan, Halt> {
        let runs = configured(&reach.sources.repository)?.checks(&self.service, &self.version).await?;
        analyse(runs, move |runs| repository::tests(runs, self)).await
    }
}
