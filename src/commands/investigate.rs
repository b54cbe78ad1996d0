//! `sentinel investigate`

use std::path::PathBuf;

use crate::{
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
    #[arg(conflicts_with = "live")]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    live: live::Arguments,
    /// Print the status as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Arguments { bundle, live, json }: Arguments) -> Result<(), Fault> {
    if let Some(bundle) = bundle {
        return of_bundle(bundle, json).await;
    }
    let Live { installation, alert, policy } = live.open().await?;
    let mut rehearsal = Rehearsal::on(installation.sources, installation.adapters, alert, policy).await?;
    super::conclude_with(terminal::report_by_hand, &rehearsal.settle().await?, json)
}

async fn of_bundle(bundle: PathBuf, json: bool) -> Result<(), Fault> {
    if !bundle.is_dir() {
        let what = if bundle.exists() { "is a file" } else { "does not exist" };
        return Err(Fault::unusable(format!("{bundle:?} {what}; a bundle is a folder that holds incident.json")));
    }
    sentinel_tools::prepare();
    let folder = Scenario::Folder(bundle);
    // The store is set up on its own thread in the meantime.
    let (scratch, bundle) = tokio::join!(biased; Scratch::open(), async { folder.load() });
    let bundle = bundle?;
    // The process is about to end, which is quicker than freeing every row.
    std::mem::forget(bundle.clone());
    let policy = Rehearsal::once(&bundle);
    let status = Rehearsal::start_in(scratch?, &folder.name(), bundle, policy, true).await?.settle().await?;
    super::conclude(&status, json)
}
