//! Grafana Tempo: traces, and who calls whom in them.

mod search;

use std::sync::{Arc, atomic::AtomicBool};

use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use sentinel_domain::{
    Failure, Redacted, ServiceName, Window,
    catalogue::Catalogue,
    observation::{Dependency, Reading, Span},
};
use serde::Deserialize;

use crate::{
    failures::permanent,
    http::{Api, BaseUrl, Call, Credential, Dialect, Gates, Link, Network, NetworkError, Response},
    source::{Answer, Freshness, Preflight, Provider, Question, TopologySource, TraceSource, Unready},
    traces::{Labels, Sampler, unready},
};

/// The table `[tempo]`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub url: Option<BaseUrl>,
    /// Sent as `X-Scope-OrgID`.
    pub tenant: Option<String>,
    pub labels: Labels,
}

/// Searches have a gate of their own, so that they do not queue behind the many requests for single traces.
pub struct Tempo {
    searches: Api,
    traces: Api,
    settings: Settings,
    lacks_v2: AtomicBool,
    sampler: Sampler,
}

impl Tempo {
    pub fn connect(
        url: BaseUrl,
        settings: &Settings,
        credential: Arc<dyn Credential>,
        network: &Network,
        catalogue: Arc<Catalogue>,
        gates: Gates<'_>,
    ) -> Result<Self, NetworkError> {
        let link = Link::new(network, url, credential)?;
        Ok(Self {
            searches: Api::new(&link, gates("search"), PlainErrors),
            traces: Api::new(&link, gates("traces"), PlainErrors),
            settings: settings.clone(),
            lacks_v2: AtomicBool::new(false),
            sampler: Sampler::new(catalogue),
        })
    }

    fn get(&self, path: &[&str]) -> Call {
        Call::get(path).tenant("x-scope-orgid", self.settings.tenant.as_deref())
    }
}

struct PlainErrors;

impl Dialect for PlainErrors {
    fn failure(&self, response: &Response) -> Option<Failure> {
        (!response.is_success()).then(|| response.failure(None))
    }
}

impl Provider for Tempo {
    fn name(&self) -> &'static str {
        "tempo"
    }
}

#[async_trait]
impl TraceSource for Tempo {
    async fn spans(&self, question: &Question) -> Answer<Reading<Span>> {
        self.sampler.spans(self, question).await
    }
}

#[async_trait]
impl TopologySource for Tempo {
    async fn dependencies(&self, service: Option<&ServiceName>) -> Answer<Reading<Dependency>> {
        self.sampler.dependencies(self, service).await
    }
}

#[async_trait]
impl Preflight for Tempo {
    /// A gateway may allow searches and not fetches, so both are tried.
    async fn prove(&self) -> Result<Redacted, Unready> {
        let unready = |failure| unready(failure, "tempo", self.searches.base(), 3200);
        let now = Utc::now();
        let page = self.find(None, Window::new(now - TimeDelta::hours(1), now), 1, Freshness::Fresh).await;
        let Some(id) = page.map_err(unready)?.unfetched.pop() else {
            return Err(Unready {
                failure: permanent("Tempo has no traces from the last hour"),
                fix: Redacted::new("Check `tenant` and `labels` under [tempo], and that services send it their spans."),
            });
        };
        self.fetch(&id, Freshness::Fresh).await.map_err(unready)?;
        Ok(Redacted::new("found and fetched a trace from the last hour"))
    }
}
