//! PagerDuty, which owns Incidents and knows who is on call.

mod fields;
mod history;
mod notes;
mod on_call;
mod pruned;
mod rest;
pub mod webhook;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use secrecy::SecretString;
use sentinel_domain::{
    ExternalId, Failure, FailureKind, Redacted, ServiceName,
    catalogue::Catalogue,
    observation::{IncidentLogEntry, OnCallRoster, OtherIncident, PagedService, Reading},
    text,
};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    http::{Api, BaseUrl, Call, Credential, Gates, Keys, Link, Network, NetworkError, Share},
    source::{Answer, Note, PagingSource, Preflight, Provider, Unready},
};

const REQUESTS_A_MINUTE: u64 = 960;

/// The `[pagerduty]` table.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Takes the place of the region's host.
    pub url: Option<BaseUrl>,
    pub region: Region,
    /// The e-mail address of the PagerDuty user in whose name notes are added.
    pub from: Option<String>,
    pub quota_percent: Share,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Region {
    #[default]
    #[serde(alias = "US")]
    Us,
    #[serde(alias = "EU")]
    Eu,
}

impl Settings {
    /// Where requests go.
    pub fn base(&self) -> BaseUrl {
        let regional = match self.region {
            Region::Us => "https://api.pagerduty.com",
            Region::Eu => "https://api.eu.pagerduty.com",
        };
        self.url.clone().unwrap_or_else(|| regional.parse().expect("the regions' URLs are valid"))
    }
}

/// A REST API key, as PagerDuty wants it sent.
pub fn key(api_key: SecretString) -> Keys {
    Keys::default().with("authorization", "Token token=", api_key)
}

pub struct PagerDuty {
    rest: Api,
    /// `/oncalls` has a rate limit of its own, and an approval depends on it.
    on_calls: Api,
    from: Option<String>,
    catalogue: Arc<Catalogue>,
}

impl PagerDuty {
    pub fn connect(
        settings: &Settings,
        credential: Arc<dyn Credential>,
        network: &Network,
        catalogue: Arc<Catalogue>,
        gates: Gates<'_>,
    ) -> Result<Self, NetworkError> {
        let link = Link { transport: network.to(settings.base())?, credential, share: settings.quota_percent };
        let api =
            |part| Api::new(&link, gates(part), rest::Rest).limited_to(REQUESTS_A_MINUTE, Duration::from_secs(60));
        let from = settings.from.as_deref().map(str::trim).filter(|from| !from.is_empty()).map(str::to_owned);
        Ok(Self { rest: api("rest"), on_calls: api("oncalls"), from, catalogue })
    }

    fn unready(&self, failure: Failure) -> Unready {
        let host = self.rest.base().host();
        let fix = match failure.kind {
            FailureKind::Authorization => text!(
                "Set PAGERDUTY_API_KEY to a REST API key (not an integration key) that may read services and on-calls, and check `region` in [pagerduty]: {host} was asked."
            ),
            FailureKind::RateLimit => text!("Wait a minute, and give SENTINEL an API key that nothing else uses."),
            FailureKind::Retryable | FailureKind::Timeout => {
                text!(
                    "Check that this machine can reach {host}, through its proxy if it has one, and that PagerDuty is up."
                )
            }
            _ => text!("Check `url` and `region` in [pagerduty]: {host} does not answer as PagerDuty's REST API does."),
        };
        Unready { failure, fix }
    }
}

impl Provider for PagerDuty {
    fn name(&self) -> &'static str {
        "pagerduty"
    }
}

#[async_trait]
impl Preflight for PagerDuty {
    async fn prove(&self) -> Result<Redacted, Unready> {
        let first = async |api: &Api, key: &'static str| {
            let reply = api.json::<Value>(Call::get([key]).query("limit", 1).fresh()).await?;
            rest::list(&reply.body, key).map(drop)
        };
        let (services, on_calls) = tokio::join!(first(&self.rest, "services"), first(&self.on_calls, "oncalls"));
        services.and(on_calls).map_err(|failure| self.unready(failure))?;
        let read = format!("read services and on-calls at {}", self.rest.base().host());
        Ok(if self.from.is_some() { read.into() } else { text!("{read}; {}", notes::NO_AUTHOR) })
    }
}

#[async_trait]
impl PagingSource for PagerDuty {
    async fn on_call(&self, incident: &ExternalId) -> Answer<OnCallRoster> {
        on_call::of_incident(self, incident).await
    }

    async fn on_call_for(&self, service: &ServiceName) -> Answer<Option<OnCallRoster>> {
        on_call::of_service(self, service).await
    }

    async fn services(&self) -> Answer<Reading<PagedService>> {
        on_call::services(&self.rest).await
    }

    async fn service_of(&self, incident: &ExternalId) -> Answer<Option<PagedService>> {
        on_call::service_of(&self.rest, incident).await
    }

    async fn log(&self, incident: &ExternalId) -> Answer<Reading<IncidentLogEntry>> {
        history::log(&self.rest, incident).await
    }

    async fn past_incidents(&self, incident: &ExternalId) -> Answer<Reading<OtherIncident>> {
        history::past_incidents(&self.rest, incident).await
    }

    async fn add_note(&self, incident: &ExternalId, note: &Note) -> Answer<()> {
        notes::add(&self.rest, self.from.as_deref(), incident, note).await
    }
}
