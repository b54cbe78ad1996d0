//! `sentinel post-mortem`

use sentinel_domain::{InvestigationId, Name, Redacted};
use serde_json::json;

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
    /// Accept a proposed action item, by the id that the draft gives it
    #[arg(long, value_name = "ITEM", requires = "owner", value_parser = client::id::<Name>)]
    accept: Option<Name>,
    /// Who takes the action item on
    #[arg(long, value_name = "NAME", requires = "accept", value_parser = owner)]
    owner: Option<Redacted>,
    /// Mark an action item as done
    #[arg(long, value_name = "ITEM", conflicts_with = "accept", value_parser = client::id::<Name>)]
    done: Option<Name>,
    #[command(flatten)]
    options: Options,
}

fn owner(text: &str) -> Result<Redacted, &'static str> {
    Some(Redacted::new(text)).filter(|owner| !owner.is_empty()).ok_or("an action item needs an owner")
}

pub async fn run(Arguments { id, accept, owner, done, options }: Arguments) -> Result<(), Fault> {
    let client = Client::new(&options)?;
    if let Some((item, owner)) = accept.zip(owner) {
        let accepted =
            client.command(&id, &["action-items", item.as_str(), "accept"], &json!({"owner": owner})).await?;
        return if options.json {
            terminal::print_json(&accepted)
        } else {
            terminal::print(format_args!("Accepted action item {item}. Its owner is {owner}."))
        };
    }
    if let Some(item) = done {
        let accepted = client.command(&id, &["action-items", item.as_str(), "done"], &json!({})).await?;
        return if options.json {
            terminal::print_json(&accepted)
        } else {
            terminal::print(format_args!("Action item {item} is done."))
        };
    }
    // The Markdown is made here from the typed draft, so that no raw text of the service's reaches the terminal.
    let draft = client.post_mortem(&id).await?;
    if options.json { terminal::print_json(&draft) } else { terminal::print(draft.to_markdown().trim_end()) }
}
