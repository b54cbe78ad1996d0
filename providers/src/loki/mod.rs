//! Loki: log lines, found by the labels that collectors usually give them.

mod api;
mod line;
mod preflight;
mod sampling;
mod scope;
mod selector;
mod shape;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, atomic::AtomicUsize},
};

use async_trait::async_trait;
use sentinel_domain::{
    ServiceName,
    catalogue::Catalogue,
    evidence::{GapReason, Shortfall},
    observation::{LogLine, Reading},
};
use serde::Deserialize;

pub use self::selector::Selector;
use crate::{
    http::{Api, BaseUrl, Credential, Gates, Link, Network, NetworkError},
    labels::{Label, Labels},
    namespaces,
    source::{Answer, Freshness, LogSource, Provider, Question},
};

const MOST_BLENDS_NAMED: usize = 5;

/// The `[loki]` table of the configuration file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub url: Option<BaseUrl>,
    /// Sent as `X-Scope-OrgID`.
    pub tenant: Option<String>,
    /// What every query must match.
    pub labels: Labels,
    /// Each of these three takes the place of the usual labels.
    pub service_label: Option<Label>,
    pub namespace_label: Option<Label>,
    pub pod_label: Option<Label>,
    /// The streams of the services that no one label names.
    pub selectors: BTreeMap<ServiceName, Selector>,
}

pub struct Loki {
    api: Api,
    settings: Settings,
    catalogue: Arc<Catalogue>,
    /// The most lines that the server gives at once, as far as it has said.
    most_lines: AtomicUsize,
}

impl Loki {
    pub fn connect(
        url: BaseUrl,
        settings: &Settings,
        credential: Arc<dyn Credential>,
        network: &Network,
        catalogue: Arc<Catalogue>,
        gates: Gates<'_>,
    ) -> Result<Self, NetworkError> {
        let link = Link::new(network, url, credential)?;
        let api = Api::new(&link, gates("logs"), api::PlainErrors);
        Ok(Self { api, settings: settings.clone(), catalogue, most_lines: AtomicUsize::new(usize::MAX) })
    }
}

impl Provider for Loki {
    fn name(&self) -> &'static str {
        "loki"
    }
}

#[async_trait]
impl LogSource for Loki {
    async fn lines(&self, question: &Question) -> Answer<Reading<LogLine>> {
        let scope = match self.scope(question, Freshness::Shared).await? {
            Ok(scope) => scope,
            Err(unfound) => return Ok(Reading::lacking(Shortfall::new(GapReason::Empty, unfound))),
        };
        let sample = sampling::read(self, &scope.selector, question.window).await?;

        let mut namespaces: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        let mut lines = Vec::new();
        for (entry, unread_since) in &sample.entries {
            let Some((service, namespace)) = scope.owner(entry) else { continue };
            namespaces.entry(service.clone()).or_default().extend(namespace);
            lines.extend(line::read(entry, service, scope.pod(entry), *unread_since));
        }
        lines.sort_by_key(|line| line.time);

        // One service's silence is no sign that the source is behind, and nor is a part that could not be read.
        let tells_lag = question.service.is_none() && sample.gaps.is_empty();
        let newest = sample.entries.iter().map(|(entry, _)| entry.time).max().filter(|_| tells_lag);
        let blended = namespaces.into_iter().filter(|(_, namespaces)| namespaces.len() > 1).take(MOST_BLENDS_NAMED);
        let gaps = sample.gaps.iter().cloned().chain(blended.map(|(service, namespaces)| {
            let gap = namespaces::blend("logs", &service, namespaces);
            Shortfall { service: Some(service), ..gap }
        }));
        Ok(Reading { truncated: sample.truncated, newest, gaps: gaps.collect(), ..Reading::from_iter(lines) })
    }
}
