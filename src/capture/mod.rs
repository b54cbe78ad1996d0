//! A capture: one read-only Investigation, a bundle of what it read, and that bundle's replay to hold against it.

mod destination;
mod verdict;

use std::sync::Arc;

use chrono::{SubsecRound, TimeDelta};
use sentinel_actors::Adapters;
use sentinel_analysis::export;
use sentinel_domain::trigger::Alert;
use sentinel_engine::{Pace, Policy, StatusView};
use sentinel_providers::{
    bundle::Bundle,
    capture::{Files, Outlook, Recorder},
    source::Sources,
};

pub use self::{destination::Destination, verdict::Verdict};
use crate::{fault::Fault, oracle::ORACLE_FILE, rehearsal::Rehearsal};

pub struct Capture {
    pub files: Files,
    pub live: StatusView,
    pub replayed: StatusView,
}

impl Capture {
    /// The live run goes only by what the bundle can hold of `alert` and `policy`, so both ask the same questions.
    pub async fn take(sources: Sources, adapters: Adapters, alert: Alert, policy: &Policy) -> Result<Self, Fault> {
        let alert = Alert { at: alert.at.trunc_subsecs(6), ..alert };
        let seconds = |span: TimeDelta| u32::try_from(span.num_seconds()).unwrap_or(u32::MAX);
        let outlook = Outlook {
            until: if let Pace::Replay { start } = policy.pace { start.trunc_subsecs(6) } else { alert.at },
            lookback_seconds: policy.lookback.map(seconds),
            change_lookback_seconds: seconds(policy.change_lookback),
            investigators: policy.investigators_in_all,
        };
        let (recorder, sources) = Recorder::before(sources);
        let live =
            Rehearsal::on(sources, adapters, alert.clone(), Rehearsal::policy_of(outlook)).await?.settle().await?;
        if let Some(reason) = &live.failure {
            return Err(Fault::failed(format!("the Investigation failed, so nothing was saved: {reason}")));
        }

        let mut files = recorder.files(&alert, outlook, export::redact).await.map_err(too_much)?;
        files.0.insert(ORACLE_FILE, format!("{:#}\n", Verdict(&live).oracle()));
        let bundle = Arc::new(Bundle::load(&files).map_err(too_much)?);
        let policy = Rehearsal::once(&bundle);
        let replayed = Rehearsal::start("replay", bundle, policy, false).await?.settle().await?;
        Ok(Self { files, live, replayed })
    }
}

fn too_much(error: impl std::fmt::Display) -> Fault {
    Fault::failed(format!("a bundle cannot hold what was read, so nothing was saved: {error}"))
}

#[cfg(test)]
mod tests;
