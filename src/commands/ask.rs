//! `sentinel ask`

use sentinel_domain::InvestigationId;

use crate::{
    client::{self, Client, Options},
    fault::Fault,
    terminal::{self, Page},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The Investigation, as `sentinel list` names it
    #[arg(value_parser = client::id::<InvestigationId>)]
    id: InvestigationId,
    /// The question, with or without quotes
    #[arg(required = true)]
    question: Vec<String>,
    #[command(flatten)]
    options: Options,
}

pub async fn run(Arguments { id, question, options }: Arguments) -> Result<(), Fault> {
    let answer = Client::new(&options)?.ask(&id, &question.join(" ")).await?;
    if options.json {
        return terminal::print_json(&answer);
    }
    let page = Page::stdout();
    let facts = answer
        .evidence
        .iter()
        .map(|it| page.paragraph("  - ", &format!("{} [{}, {}]", it.claim, it.source, it.evidence)));
    terminal::print([page.paragraph("", &answer.in_words())].into_iter().chain(facts).collect::<Vec<_>>().join("\n"))
}
