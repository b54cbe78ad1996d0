//! `sentinel renew`

use sentinel_domain::InvestigationId;
use serde_json::json;

use super::status;
use crate::{
    client::{self, Client, Options},
    fault::Fault,
    terminal,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The Investigation whose Approval Request has expired
    #[arg(value_parser = client::id::<InvestigationId>)]
    id: InvestigationId,
    #[command(flatten)]
    options: Options,
}

pub async fn run(Arguments { id, options }: Arguments) -> Result<(), Fault> {
    let accepted = Client::new(&options)?.command(&id, &["renew"], &json!({})).await?;
    if options.json {
        return terminal::print_json(&accepted);
    }
    let next = status::command_line(&["status", id.as_str()], &options);
    terminal::print(format_args!(
        "Checking everything again. If a rollback still fits, its request will be in:\n    {next}"
    ))
}
