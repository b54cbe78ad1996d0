//! The tools that write to a catalog. Each reads afresh what the guardrail needs, and writes what that permits.

use chrono::Utc;
use futures_util::{StreamExt, stream};
use sentinel_domain::{
    Failure, FailureKind,
    data::{
        Asset, Signal,
        guardrail::{self, Permitted, Wanted},
    },
    lifecycle::Phase,
    tool::{inputs::*, outputs::WriteBack},
};
use sentinel_providers::catalog::Catalog;

use super::marks;
use crate::{
    Permission, Reach, Retry,
    comms::ALWAYS,
    tool::{Halt, Tool, configured},
};

/// Where no refusal may be recorded it is a failure, which may pass if the marks could not be read.
async fn write_guarded(
    reach: &Reach,
    wanted: Wanted<'_>,
    signal: &Signal,
    others: &[Asset],
    may_record_refusal: bool,
) -> Result<WriteBack, Halt> {
    let catalog = configured(&reach.sources.catalog)?;
    let assets =
        [Asset::of(&signal.asset)].into_iter().chain(others.iter().filter(|it| it.urn != signal.asset).cloned());
    // In turn, since a source that is recovering is sent one request at a time.
    let (marks, failures): (Vec<_>, Vec<_>) =
        stream::iter(Vec::from_iter(assets)).then(|asset| marks(catalog, asset)).unzip().await;
    if let Some(sensitive) = marks.iter().find(|it| it.is_sensitive() && !may_record_refusal) {
        let kind = failures.iter().flatten().next().map_or(FailureKind::Permanent, |it| it.kind);
        Err(Failure::new(kind, format!("the guardrail refuses it: {sensitive}")))?;
    }
    write(catalog, guardrail::judge(wanted, signal, &marks, Utc::now())).await
}

async fn write(catalog: &Catalog, permitted: Permitted) -> Result<WriteBack, Halt> {
    catalog.source.write(&permitted).await?;
    Ok(WriteBack { written: Some(permitted.into_account()), shortfalls: Vec::new() })
}

impl Tool for WritePostMortem {
    const PHASES: &'static [Phase] = ALWAYS;
    const PERMISSION: Permission = Permission::CatalogWrite;
    const RETRY: Retry = Retry::Idempotent;

    async fn run(self, reach: &Reach) -> Result<WriteBack, Halt> {
        write_guarded(reach, Wanted::PostMortem(&self.post_mortem), &self.signal, &self.assets, !self.is_update).await
    }
}

impl Tool for WriteAssertion {
    const PHASES: &'static [Phase] = ALWAYS;
    const PERMISSION: Permission = Permission::CatalogWrite;
    const RETRY: Retry = Retry::Idempotent;

    async fn run(self, reach: &Reach) -> Result<WriteBack, Halt> {
        write_guarded(
            reach,
            Wanted::Assertion(&self.asset, &self.sla),
            &self.signal,
            std::slice::from_ref(&self.asset),
            false,
        )
        .await
    }
}

impl Tool for ApplyProposal {
    const PHASES: &'static [Phase] = ALWAYS;
    const PERMISSION: Permission = Permission::CatalogWrite;
    const RETRY: Retry = Retry::Idempotent;

    async fn run(self, reach: &Reach) -> Result<WriteBack, Halt> {
        let (Self { proposal, approver, .. }, catalog) = (self, configured(&reach.sources.catalog)?);
        let owners = catalog.source.owners(&proposal.asset.urn).await?;
        let refusal = || {
            Failure::new(
                FailureKind::Permanent,
                format!("{approver} no longer speaks for an owner of {}", proposal.asset),
            )
        };
        write(catalog, guardrail::judge_approved(&proposal, &approver, &owners).ok_or_else(refusal)?).await
    }
}
