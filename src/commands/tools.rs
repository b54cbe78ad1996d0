//! `sentinel tools`

use console::style;
use sentinel_domain::digest::word;
use sentinel_tools::Contract;

use crate::{fault::Fault, terminal};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the full contracts, with their schemas, as JSON
    #[arg(long)]
    json: bool,
    /// Print the reference, as Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

pub fn run(arguments: &Arguments) -> Result<(), Fault> {
    let contracts = sentinel_tools::contracts();
    if arguments.json {
        return terminal::print_json(&contracts);
    }
    if arguments.markdown {
        return terminal::print(reference(contracts).trim_end());
    }
    contracts.iter().try_for_each(|contract| {
        let terms = format!("{}; {}", word(contract.permission), phases(contract));
        terminal::print(format_args!(
            "{}  {}\n    {}",
            style(contract.name).bold(),
            style(terms).dim(),
            contract.description
        ))
    })
}

fn reference(mut contracts: Vec<Contract>) -> String {
    contracts.sort_by_key(|it| it.name);
    let mut page = format!(
        "# Tool reference\n\n`sentinel tools --markdown` prints this page, and `sentinel tools --json` adds each tool's \
         schemas and failure modes.\nThere are {} tools. [Tools](tools.md) says who may call which.\n",
        contracts.len()
    );
    for namespace in contracts.chunk_by(|a, b| a.namespace == b.namespace) {
        page += &format!("\n## {}\n\n", namespace[0].namespace);
        page += "| tool | does | source | permission | phases | retry |\n|---|---|---|---|---|---|\n";
        for tool in namespace {
            let does = tool.description.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|");
            let terms = [word(tool.source), word(tool.permission), phases(tool), word(tool.retry)];
            page += &format!("| `{}` | {does} | {} |\n", tool.name, terms.join(" | "));
        }
    }
    page
}

fn phases(contract: &Contract) -> String {
    contract.phases.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
