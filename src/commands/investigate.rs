//! `sentinel investigate`

use std::path::PathBuf;

use crate::{
    config::Config,
    dashboard::{self, Dossier},
    fault::Fault,
    live::{self, Live},
    rehearsal::{Rehearsal, Scratch},
    scenario::Scenario,
    terminal,
};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("what").args(["bundle", "service", "namespace"]).multiple(true).required(true)))]
pub struct Arguments {
    /// A folder that holds incident.json, and any metrics, logs, spans, changes and Kubernetes objects
    #[arg(conflicts_with_all = ["service", "namespace", "at", "since", "context"])]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    live: live::Arguments,
    /// Print the status as JSON
    #[arg(long)]
    json: bool,
    /// Also write the Investigation's page to this file, which needs nothing else to be read
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub async fn run(Arguments { bundle, live, json, html }: Arguments) -> Result<(), Fault> {
    let report = if bundle.is_some() { terminal::report } else { terminal::report_by_hand };
    let mut rehearsal = match bundle {
        Some(bundle) => of_bundle(bundle, live.config).await?,
        None => {
            let Live { installation, alert, policy } = live.open().await?;
            Rehearsal::on(installation.sources, installation.adapters, alert, policy).await?
        }
    };
    let status = rehearsal.settle().await?;
    // The report comes first, so that a file which cannot be written does not cost the answer.
    let concluded = super::conclude_with(report, &status, json);
    if let Some(path) = html {
        let dossier =
            Dossier { status, history: rehearsal.history().await?, position: 0, holder: None, scenario: None };
        super::write(&path, dashboard::on_its_own(&dossier).into_string())?;
        terminal::note(format_args!("The page is in {}.", path.display()));
    }
    concluded
}

async fn of_bundle(bundle: PathBuf, config: Option<PathBuf>) -> Result<Rehearsal, Fault> {
    if !bundle.is_dir() {
        let what = if bundle.exists() { "is a file" } else { "does not exist" };
        return Err(Fault::unusable(format!("{bundle:?} {what}; a bundle is a folder that holds incident.json")));
    }
    let config = config.map(|path| Config::load(Some(&path))).transpose()?.unwrap_or_default();
    sentinel_tools::prepare();
    let folder = Scenario::Folder(bundle);
    // The store is set up on its own thread in the meantime.
    let (scratch, bundle) = tokio::join!(biased; Scratch::open(), async { folder.load() });
    let bundle = bundle?;
    // The process is about to end, which is quicker than freeing every row.
    std::mem::forget(bundle.clone());
    Rehearsal::of_bundle(scratch?, &folder.name(), bundle, &config).await
}
