//! The tools on the code behind a catalog's datasets.

use sentinel_analysis::data::{readings, rename};
use sentinel_domain::{
    Digest,
    lifecycle::Phase,
    markdown::{defused, plain, without_mentions},
    observation::SourceFile,
    tool::{inputs::*, outputs::*},
};
use sentinel_providers::catalog::{Draft, DraftBranch};

use super::READING;
use crate::{
    Permission, Reach, Retry,
    comms::{ALWAYS, delivered},
    cores,
    tool::{Halt, Tool, configured},
};

impl Tool for FindColumnCommits {
    const PHASES: &'static [Phase] = READING;

    async fn run(self, reach: &Reach) -> Result<ColumnCommitScan, Halt> {
        let Self { asset, columns, window, is_sensitive } = self;
        let all = configured(&reach.sources.pipelines)?.commits(window).await?;
        Ok(cores::compute(false, move || readings::commits(asset, &columns, is_sensitive, &all)).await)
    }
}

impl Tool for OpenDraftPullRequest {
    const PHASES: &'static [Phase] = ALWAYS;
    const PERMISSION: Permission = Permission::Communication;
    const RETRY: Retry = Retry::ReadBeforeResend;

    /// Where no model can be fixed without judgement, nothing is opened.
    async fn run(self, reach: &Reach) -> Result<Delivery, Halt> {
        let (Self { marker, asset, readers, from, to, headline, lines }, code) =
            (self, configured(&reach.sources.pipelines)?);
        let models = code.models(&Vec::from_iter(readers.iter().map(|it| it.table()))).await?;
        let fix = |file: SourceFile| rename::follow(&file.text, asset.table(), &from, &to).map(|fixed| (file, fixed));
        let files: Vec<_> = models.into_iter().filter_map(fix).collect();
        if files.is_empty() {
            return Ok(Delivery::default());
        }
        let draft = Draft {
            branch: DraftBranch::of(&Digest::of(&(&asset.urn, from, to))),
            title: without_mentions(&format!("{headline:.200}")),
            body: defused(&lines.iter().map(plain).collect::<Vec<_>>().join("\n\n")),
            files,
        };
        Ok(delivered(code.propose(&draft).await?.into(), marker, headline))
    }
}
