//! Datadog: metrics, logs, spans, the service map, change events, Database Monitoring and monitors.

mod apm;
mod changes;
mod dashboards;
mod database;
mod dialect;
mod links;
mod listing;
mod logs;
mod metrics;
mod monitors;
mod plans;
mod pods;
mod preflight;
mod samples;
mod search;
mod settings;
mod site;
mod spans;
mod tags;
mod timeseries;
mod topology;

use std::{sync::Arc, time::Duration};

use secrecy::SecretString;
use sentinel_domain::{
    Name, ServiceName, Window,
    catalogue::Catalogue,
    observation::{Reading, Span},
};

use self::{
    dialect::Needs,
    tags::{Scope, Word},
};
pub use self::{
    settings::Settings,
    site::{Site, SiteError},
};
use crate::{
    http::{Api, BaseUrl, Credential, Gates, Keys, Link, Network, NetworkError},
    recent::Recent,
    source::Answer,
};

/// Some of Datadog's limits reset every ten seconds, and that is worth waiting for.
const PATIENCE: Duration = Duration::from_secs(12);

/// An API key and an application key, as one credential.
pub fn keys(api_key: SecretString, app_key: SecretString) -> Keys {
    Keys::default().with("dd-api-key", "", api_key).with("dd-application-key", "", app_key)
}

/// Each product has its own gate and quota, so one that an account lacks or has exhausted costs the others nothing.
pub struct Datadog {
    catalogue: Arc<Catalogue>,
    operations: Vec<Name>,
    app: BaseUrl,
    validation: Api,
    metrics: Api,
    classic_metrics: Api,
    logs: Api,
    log_counts: Api,
    spans: Api,
    service_map: Api,
    events: Api,
    samples: Api,
    monitors: Api,
    synthetics: Api,
    objectives: Api,
    dashboards: Api,
    recent_logs: logs::Pages,
    recent_spans: Recent<Window, Reading<Span>>,
}

impl Datadog {
    pub fn connect(
        settings: &Settings,
        credential: Arc<dyn Credential>,
        network: &Network,
        catalogue: Arc<Catalogue>,
        gates: Gates<'_>,
    ) -> Result<Self, NetworkError> {
        let link = Link { transport: network.to(settings.api())?, credential, share: settings.quota_percent };
        let app = Link { transport: network.to(settings.app_or(Site::samples))?, ..link.clone() };
        let api = |part, needs| Api::new(&link, gates(part), Needs(needs)).waiting_up_to(PATIENCE);
        Ok(Self {
            catalogue,
            operations: settings.operations.clone(),
            app: settings.app(),
            validation: api("keys", "valid keys"),
            metrics: api("metrics", "the scope timeseries_query"),
            classic_metrics: api("graphs", "the scope timeseries_query"),
            logs: api("logs", "Log Management and the permission logs_read_data"),
            log_counts: api("log-counts", "Log Management and the permission logs_read_data"),
            spans: api("spans", "APM and the scope apm_read").limited_to(300, Duration::from_secs(3600)),
            service_map: api("service-map", "APM and the scope apm_read"),
            events: api("events", "the scope events_read"),
            samples: Api::new(&app, gates("database"), Needs("Database Monitoring and an unscoped application key")),
            monitors: api("monitors", "the scope monitors_read"),
            synthetics: api("synthetics", "the scope synthetics_read"),
            objectives: api("slos", "the scope slos_read"),
            dashboards: api("dashboards", "the scope dashboards_read"),
            recent_logs: Default::default(),
            recent_spans: Default::default(),
        })
    }

    fn scope(&self, service: Option<&ServiceName>) -> Answer<Scope<'_>> {
        Scope::new(&self.catalogue, service)
    }

    /// The scope of one service, and its tag.
    fn one(&self, service: &ServiceName) -> Answer<(Scope<'_>, Word)> {
        Ok((self.scope(Some(service))?, Word::of_service(&self.catalogue, service)?))
    }
}
