//! `sentinel capture`

use std::path::PathBuf;

use indicatif::HumanBytes;
use sentinel_domain::{figure::listed, shell::quoted};
use sentinel_engine::StatusView;
use serde::Serialize;

use crate::{
    capture::{Capture, Destination, Verdict},
    fault::Fault,
    live::{self, Live},
    oracle::ORACLE_FILE,
    terminal,
};

const WARNING: &str = "It holds what your sources said: logs, SQL, code and Kubernetes objects among them. Secrets and \
    personal data that SENTINEL can recognise are masked, but it cannot recognise all. Read it before you share it.";

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("what").args(["service", "namespace"]).multiple(true).required(true)))]
pub struct Arguments {
    /// The folder to make. If it exists, it must be empty
    folder: PathBuf,
    #[command(flatten)]
    live: live::Arguments,
    /// Print the folder, its files and both statuses as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    folder: String,
    files: Vec<File>,
    /// Whether the replay came to the same result.
    same: bool,
    differences: Vec<&'static str>,
    live: StatusView,
    replayed: StatusView,
}

#[derive(Serialize)]
struct File {
    name: &'static str,
    bytes: usize,
}

pub async fn run(Arguments { folder, live, json }: Arguments) -> Result<(), Fault> {
    let destination = Destination::claim(&folder)?;
    let Live { installation, alert, policy } = live.open().await?;
    let Capture { files, live, replayed } =
        Capture::take(installation.sources, installation.adapters, alert, &policy).await?;
    destination.fill(&files)?;

    let differences = Verdict(&live).differences(&Verdict(&replayed));
    let files = files.0.iter().map(|(name, text)| File { name, bytes: text.len() }).collect();
    let folder = folder.display().to_string();
    let report = Report { folder, files, same: differences.is_empty(), differences, live, replayed };
    if json {
        terminal::note(format_args!("Saved {}. {WARNING}", report.folder));
        return terminal::print_json(&report);
    }
    super::conclude_with(terminal::report_by_hand, &report.live, false)?;
    terminal::print(describe(&report))
}

fn describe(Report { folder, files, differences, .. }: &Report) -> String {
    let files: String = files.iter().map(|it| format!("  {:<16} {}\n", it.name, HumanBytes(it.bytes as u64))).collect();
    let word = quoted(folder);
    let replay = match differences.as_slice() {
        [] => format!(
            "Its replay gives the same result. Correct {ORACLE_FILE} where that is wrong, and `sentinel eval {word}` \
             is a regression case."
        ),
        parts => format!(
            "Its replay differs in its {}, perhaps because of what was masked. `sentinel investigate {word}` shows it.",
            listed(parts)
        ),
    };
    format!("\nSaved {folder}\n{files}\n{}\n\n{}", textwrap::fill(&replay, 100), textwrap::fill(WARNING, 100))
}
