//! Issue triage, for a command and for the service.

use std::sync::Arc;

use sentinel_actors::{Adapters, issue_triage::Triager};
use sentinel_providers::{
    github::GitHub,
    issues::{Issues, Settings},
    journal::MemoryJournal,
};

use super::{Database, helpers::models, vendors::Vendors};
use crate::{config::Config, fault::Fault};

const NEEDS_GITHUB: &str = "issue triage needs GitHub; set GITHUB_TOKEN, or GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY";

/// Only GitHub and Slack are connected, and no store is made: one that is there gives past incidents and installs.
pub async fn triager(config: &Config, needs_model: bool) -> Result<Triager, Fault> {
    let (adapters, catalogue, database) = (Adapters::default(), Arc::new(config.catalogue()?), Database::named()?);
    let models = needs_model.then(|| models(config, &adapters)).transpose()?;
    if models.as_ref().is_some_and(|it| it.0.is_empty()) {
        return Err(Fault::unusable("no model is configured; add [[models]], or give --recommendation FILE"));
    }
    let store = if database.missing_file()?.is_none() { Some(database.open().await?) } else { None };
    let mut vendors = Vendors::new(config, &catalogue, &adapters, store.as_ref())?;
    let tracker = vendors.github()?.ok_or_else(|| Fault::unusable(NEEDS_GITHUB))?;
    let policy = models.as_ref().map(|models| config.reasoning.policy(models.dearest()));
    Ok(Triager {
        issues: Issues { tracker, settings: Arc::new(config.issue_triage.clone().unwrap_or_default()) },
        model: models.map(Arc::new).zip(policy),
        chat: vendors.slack(Arc::new(MemoryJournal::default()))?.map(|it| it as _),
        store,
    })
}

/// An Investigation and the service reach issues only if the configuration has the table, or a repository
/// for data incidents.
pub(super) fn issues(config: &Config, github: Option<&Arc<GitHub>>) -> Result<Option<Issues>, Fault> {
    let for_data = || config.datahub.as_ref()?.repository.as_ref().map(|_| Settings::only_for_data());
    let Some(settings) = config.issue_triage.clone().or_else(for_data) else { return Ok(None) };
    if !settings.repositories.is_empty() && config.models.is_empty() {
        return Err(Fault::unusable("[issue_triage] lists repositories, which needs a model; add [[models]]"));
    }
    Ok(github.map(|github| Issues { tracker: github.clone(), settings: Arc::new(settings) }))
}
