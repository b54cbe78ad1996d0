//! `sentinel tools`

use console::style;
use sentinel_domain::digest::to_json;

use crate::{fault::Fault, terminal};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the full contracts, with their schemas, as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Result<(), Fault> {
    let contracts = sentinel_tools::contracts();
    if arguments.json {
        return terminal::print_json(&contracts);
    }
    contracts.iter().try_for_each(|contract| {
        let phases: Vec<_> = contract.phases.iter().map(ToString::to_string).collect();
        let terms = format!("{}; {}", to_json(&contract.permission).as_str().unwrap_or_default(), phases.join(", "));
        terminal::print(format_args!(
            "{}  {}\n    {}",
            style(contract.name).bold(),
            style(terms).dim(),
            contract.description
        ))
    })
}
