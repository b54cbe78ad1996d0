//! Prometheus, and the servers that share its API: metrics and dependencies, by whichever conventions it holds.

mod api;
mod conventions;
mod discovery;
mod grid;
mod metrics;
mod naming;
mod overrides;
mod pods;
mod preflight;
mod protocols;
mod requests;
mod topology;

use std::{collections::BTreeMap, num::NonZeroU16, sync::Arc};

use sentinel_domain::{Metric, ServiceName, Window, catalogue::Catalogue, evidence::Source};
use serde::Deserialize;

pub use self::{api::TenantHeader, overrides::Override};
use crate::{
    http::{Api, BaseUrl, Credential, Gates, Link, Network, NetworkError},
    labels::{Label, Labels},
    source::Provider,
};

/// The `[prometheus]` table of the configuration file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub url: Option<BaseUrl>,
    pub tenant: Option<String>,
    pub tenant_header: TenantHeader,
    /// What every built-in query must match.
    pub labels: Labels,
    /// Names the service of a request, before the usual labels do.
    pub service_label: Option<Label>,
    /// Takes the place of the step that follows from the scrape interval.
    pub step_seconds: Option<NonZeroU16>,
    pub queries: BTreeMap<Metric, Override>,
}

pub struct Prometheus {
    api: Api,
    settings: Settings,
    catalogue: Arc<Catalogue>,
    surveys: discovery::Recent,
}

impl Prometheus {
    pub fn connect(
        url: BaseUrl,
        settings: &Settings,
        credential: Arc<dyn Credential>,
        network: &Network,
        catalogue: Arc<Catalogue>,
        gates: Gates<'_>,
    ) -> Result<Self, NetworkError> {
        let link = Link::new(network, url, credential)?;
        let api = Api::new(&link, gates("metrics"), api::Envelopes);
        Ok(Self { api, settings: settings.clone(), catalogue, surveys: Default::default() })
    }
}

impl Provider for Prometheus {
    fn name(&self) -> &'static str {
        "prometheus"
    }

    /// A graph of the service's latency. A server with tenants has no such page.
    fn link(&self, source: Source, service: &ServiceName, window: Window) -> Option<String> {
        let survey = self.surveys.latest().filter(|_| source == Source::Metrics && self.settings.tenant.is_none())?;
        let mut url = self.api.base().join(&["graph"]).ok()?;
        url.query_pairs_mut()
            .append_pair("g0.expr", &self.latency_graph(&survey, service)?)
            .append_pair("g0.tab", "0")
            .append_pair("g0.range_input", &format!("{}s", window.length().num_seconds()))
            .append_pair("g0.end_input", &window.end.format("%F %T").to_string());
        Some(url.into())
    }
}
