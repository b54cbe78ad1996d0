//! `sentinel status`

use sentinel_domain::InvestigationId;
use sentinel_engine::{RequestState, StatusView};

use crate::{
    client::{self, Client, Options},
    fault::Fault,
    terminal,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The Investigation, as `sentinel list` names it
    #[arg(value_parser = client::id::<InvestigationId>)]
    id: InvestigationId,
    #[command(flatten)]
    options: Options,
}

pub async fn run(Arguments { id, options }: Arguments) -> Result<(), Fault> {
    show(&Client::new(&options)?.status(&id).await?, &options)
}

/// The report, and the command that approves an open request or renews one that came to nothing.
pub fn show(status: &StatusView, options: &Options) -> Result<(), Fault> {
    super::conclude(status, options.json)?;
    match status.rollback_request() {
        Some(view) if view.state == RequestState::Open && !options.json => {
            let command = command_line(
                &["approve", view.request.investigation_id.as_str(), "--request", view.request.id.as_str()],
                options,
            );
            terminal::print(format_args!("\nTo approve it:\n    {command}"))
        }
        _ if status.renewable && !options.json => terminal::print(format_args!(
            "\nFor a fresh request:\n    {}",
            command_line(&["renew", status.id.as_str()], options)
        )),
        _ => Ok(()),
    }
}

/// A command for the same service that is safe to paste into a shell.
pub fn command_line(words: &[&str], options: &Options) -> String {
    let url = options.url.iter().flat_map(|url| ["--url", url.trim()]);
    ["sentinel"]
        .into_iter()
        .chain(words.iter().copied())
        .chain(url)
        .map(sentinel_domain::shell::quoted)
        .collect::<Vec<_>>()
        .join(" ")
}
