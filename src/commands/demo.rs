//! `sentinel demo`

use std::path::PathBuf;

use sentinel_domain::{approval::Decision, lifecycle::Status};
use sentinel_engine::StatusView;

use super::serve;
use crate::{
    config::{Config, Environment},
    fault::Fault,
    playground::Playground,
    rehearsal::{Rehearsal, Scratch},
    routes::{Service, SignInLink},
    scenario::Scenario,
    terminal::{self, Page},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A built-in scenario's name, or a scenario folder
    #[arg(default_value = "golden_path")]
    scenario: PathBuf,
    /// Approve the rollback as the scenario's on-call, or each proposal as its owner, without asking
    #[arg(long, short)]
    yes: bool,
    /// Print the final status as JSON
    #[arg(long)]
    json: bool,
    /// Write the Post-Mortem, as Markdown, to this file
    #[arg(long, value_name = "FILE")]
    post_mortem: Option<PathBuf>,
    /// Serve the dashboard, where you start any scenario and approve it
    #[arg(long, conflicts_with_all = ["yes", "json", "post_mortem"])]
    pub serve: bool,
    /// The address to serve it on [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, value_name = "ADDR", requires = "serve")]
    listen: Option<String>,
}

pub async fn serve(arguments: Arguments) -> Result<(), Fault> {
    let scenario = Scenario::find(&arguments.scenario)?;
    let (bundle, playground) = (scenario.load()?, Playground::of(scenario)?);
    let listener = match &arguments.listen {
        Some(address) => serve::bind(address)?,
        None => serve::bind(serve::USUAL_ADDRESS).or_else(|_| serve::bind("127.0.0.1:0"))?,
    };
    let (scratch, link) = (Scratch::open().await?, SignInLink::new(None)?);
    let environment = Environment { is_production: false, ..Environment::read()? };
    let service = serve::assemble(Config::default(), environment, scratch.store.clone(), Some(bundle)).await?;
    let url = serve::url_of(&listener, &link)?;
    terminal::note(format_args!(
        "Open this link to start a scenario. Ctrl-C ends the demo, and nothing is kept.\n\n  {url}\n"
    ));
    serve::listen(Service { playground: Some(playground), sign_in_link: Some(link), ..service }, listener).await
}

pub async fn run(arguments: Arguments) -> Result<(), Fault> {
    let scenario = Scenario::find(&arguments.scenario)?;
    let bundle = scenario.load()?;
    let policy = Rehearsal::whole_loop(&bundle);
    let mut rehearsal = Rehearsal::start(&scenario.name(), bundle, policy, true).await?;

    let mut status = rehearsal.settle().await?;
    if arguments.yes {
        status = rehearsal.approve_all(status).await?;
    } else if status.status == Status::WaitingForApproval
        && let Some(decision) = ask(&status).await
    {
        status = rehearsal.decide(&status, decision).await?;
    }
    super::conclude(&status, arguments.json)?;

    match (&arguments.post_mortem, &status.post_mortem) {
        (Some(path), Some(draft)) => super::write(path, draft.to_markdown())?,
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
