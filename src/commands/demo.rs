//! `sentinel demo`

use std::{fs, path::PathBuf};

use sentinel_domain::{approval::Decision, lifecycle::Status};
use sentinel_engine::StatusView;

use crate::{
    fault::Fault,
    rehearsal::Rehearsal,
    scenario::Scenario,
    terminal::{self, Page},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A built-in scenario's name, or a scenario folder
    #[arg(default_value = "golden_path")]
    scenario: PathBuf,
    /// Approve the rollback as the scenario's on-call, without asking
    #[arg(long, short)]
    yes: bool,
    /// Print the final status as JSON
    #[arg(long)]
    json: bool,
    /// Write the Post-Mortem, as Markdown, to this file
    #[arg(long, value_name = "FILE")]
    post_mortem: Option<PathBuf>,
}

pub async fn run(arguments: Arguments) -> Result<(), Fault> {
    let scenario = Scenario::find(&arguments.scenario)?;
    let bundle = scenario.load()?;
    let policy = Rehearsal::whole_loop(&bundle);
    let mut rehearsal = Rehearsal::start(&scenario.name(), bundle, policy, true).await?;

    let mut status = rehearsal.settle().await?;
    if status.status == Status::WaitingForApproval {
        let decision = if arguments.yes { Some(Decision::Approve) } else { ask(&status).await };
        if let Some(decision) = decision {
            status = rehearsal.decide(&status, decision).await?;
        }
    }
    super::conclude(&status, arguments.json)?;

    match (&arguments.post_mortem, &status.post_mortem) {
        (Some(path), Some(draft)) => fs::write(path, draft.to_markdown())
            .map_err(|error| Fault::failed(format!("cannot write {}: {error}", path.display())))?,
        (Some(_), None) => terminal::note("There is no Post-Mortem to write."),
        (None, Some(_)) if !arguments.json => terminal::note("Add --post-mortem FILE to keep the Post-Mortem."),
        (None, _) => {}
    }
    if status.status == Status::WaitingForApproval {
        terminal::note("Stopped at the Approval Request. Add --yes to approve it as the scenario's on-call.");
    }
    Ok(())
}

/// `None` if there is nobody to ask, or no answer.
async fn ask(status: &StatusView) -> Option<Decision> {
    if !terminal::is_interactive() {
        return None;
    }
    terminal::note(terminal::report(status, &Page::stderr()));
    let question = format!("Approve this rollback as {}?", status.authorized_approvers.first()?);
    Some(if terminal::confirm(&question).await? { Decision::Approve } else { Decision::Reject })
}
