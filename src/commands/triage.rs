//! `sentinel triage`

use std::{
    io,
    path::{Path, PathBuf},
};

use sentinel_actors::issue_triage::{Case, Subject, Triager};
use sentinel_domain::{
    issue_triage::{MAX_RECOMMENDATION_BYTES, Recommendation},
    model::Spend,
};

use crate::{
    config::Config,
    fault::Fault,
    terminal,
    text_file::{read_file, read_text},
    unpublished::Unpublished,
    wiring,
};

const MAX_REPORT_BYTES: usize = 256 << 10;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("subject").args(["report", "issue"]).required(true)))]
pub struct Arguments {
    /// The repository on GitHub
    #[arg(long, value_name = "OWNER/NAME")]
    repo: String,
    /// A report in free text, or - for standard input
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The number of an existing issue
    #[arg(long, value_name = "N", value_parser = number)]
    issue: Option<u64>,
    /// Take this recommendation, in JSON, and ask no model
    #[arg(long, value_name = "FILE")]
    recommendation: Option<PathBuf>,
    /// Check the targets and print the recommendation, but write nothing
    #[arg(long)]
    recommend_only: bool,
    /// Let ready-for-agent be applied, which may start a coding agent
    #[arg(long)]
    allow_ready: bool,
    /// Print the recommendation as JSON
    #[arg(long)]
    json: bool,
    /// The configuration file [default: SENTINEL_CONFIG]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

fn number(text: &str) -> Result<u64, &'static str> {
    text.trim().trim_start_matches('#').parse().ok().filter(|number| *number > 0).ok_or("it is not an issue's number")
}

pub async fn run(arguments: Arguments) -> Result<(), Fault> {
    let config = Config::load(arguments.config.as_deref())?;
    let repository = config.repository(&arguments.repo)?;
    let subject = match &arguments.report {
        Some(path) => Subject::Report(read(path, MAX_REPORT_BYTES)?),
        None => Subject::Issue(arguments.issue.unwrap_or_default()),
    };
    let given =
        arguments.recommendation.as_deref().map(|path| Ok::<_, Fault>((path, read(path, MAX_RECOMMENDATION_BYTES)?)));
    let given = given.transpose()?;
    let triager = wiring::triager(&config, given.is_none()).await?;

    let case = triager.open(&repository, &subject, arguments.allow_ready).await.map_err(Fault::failed)?;
    let unpublished = Unpublished::of(&case).filter(|_| given.is_none() && !arguments.recommend_only);
    let kept = unpublished.as_ref().and_then(|file| Some((file.read()?, file.way_out())));
    let mut recommendation = match (&given, &kept) {
        (Some((path, text)), _) => {
            case.interpret(text).map_err(|it| Fault::unusable(format!("{}: {it}", path.display())))?
        }
        // A model words things anew each time, so a publication that broke off goes on with what it began with.
        (None, Some((text, way_out))) => {
            terminal::note("Finishing what an earlier run began to publish.");
            case.interpret(text).map_err(|it| Fault::failed(format!("{it}\n{way_out}")))?
        }
        (None, None) => advice(&triager, &case).await?,
    };
    if let Err(error) = case.preflight(&mut recommendation).await {
        if given.is_none() {
            print(&recommendation, arguments.json)?;
        }
        let way_out = kept.map(|(_, way_out)| format!("\n{way_out}")).unwrap_or_default();
        return Err(Fault::failed(format!("{error}; nothing was written{way_out}")));
    }
    if arguments.recommend_only {
        return print(&recommendation, arguments.json);
    }

    unpublished.iter().for_each(|file| file.keep(&recommendation));
    let outcome = case.publish(&mut recommendation).await;
    print(&recommendation, arguments.json)?;
    unpublished.iter().filter(|_| outcome.is_ok()).for_each(Unpublished::forget);
    if (outcome.is_err() || case.has_written())
        && let Err(failure) = triager.notify(&case, Some(&recommendation), outcome.as_ref().err()).await
    {
        terminal::note(format_args!("warning: the notification did not get through: {failure}"));
    }
    outcome.map_err(|error| {
        let landed: String = recommendation.links().iter().map(|link| format!("\n  {link}")).collect();
        let landed =
            if landed.is_empty() { "Nothing has landed.".to_owned() } else { format!("This has landed:{landed}") };
        Fault::failed(format!("{error}\n{landed}\nRun the same command again to finish."))
    })
}

async fn advice(triager: &Triager, case: &Case) -> Result<Recommendation, Fault> {
    let mut spend = Spend::default();
    let outcome = triager.advise(case, &mut spend).await;
    if spend != Spend::default() {
        terminal::note(format_args!("The model took {spend}."));
    }
    outcome.map_err(Fault::failed)
}

fn read(path: &Path, most_bytes: usize) -> Result<String, Fault> {
    let text = match path.to_str() {
        Some("-") => read_text(io::stdin(), most_bytes as u64),
        _ => read_file(path, most_bytes as u64),
    };
    let text = text.and_then(|text| match text.trim() {
        "" => Err("it is empty".to_owned()),
        _ if text.contains('\0') => Err("it is not text".to_owned()),
        _ => Ok(text),
    });
    text.map_err(|why| Fault::unusable(format!("{}: {why}", path.display())))
}

fn print(recommendation: &Recommendation, json: bool) -> Result<(), Fault> {
    if json { terminal::print_json(recommendation) } else { terminal::print(recommendation.in_full()) }
}
