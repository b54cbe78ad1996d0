//! `sentinel investigate`

use std::path::PathBuf;

use chrono::TimeDelta;
use sentinel_domain::lifecycle::Mode;
use sentinel_engine::{Pace, Policy};

use crate::{
    fault::Fault,
    live::{self, Live},
    rehearsal::Rehearsal,
    scenario::Scenario,
};

/// A bundle is often exported some time after its alert. Data later than this is more likely recovery than fault.
const LATEST_AFTER_ALERT: TimeDelta = TimeDelta::minutes(30);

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
    super::conclude(&rehearsal.settle().await?, json)
}

async fn of_bundle(bundle: PathBuf, json: bool) -> Result<(), Fault> {
    if !bundle.is_dir() {
        let what = if bundle.exists() { "is a file" } else { "does not exist" };
        return Err(Fault::unusable(format!("{bundle:?} {what}; a bundle is a folder that holds incident.json")));
    }
    let folder = Scenario::Folder(bundle);
    let bundle = folder.load()?;
    let at = bundle.alert.at;
    let start = bundle.newest_sample().map_or(at, |newest| newest.clamp(at, at + LATEST_AFTER_ALERT));
    let policy = Policy {
        collect_again_after: Vec::new(),
        watch_for: TimeDelta::zero(),
        ..Policy::new(Mode::ReadOnly, Pace::Replay { start })
    };
    let status = Rehearsal::start(&folder.name(), bundle, policy, true).await?.settle().await?;
    super::conclude(&status, json)
}
