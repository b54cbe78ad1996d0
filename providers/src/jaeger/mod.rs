//! Jaeger: traces, and who calls whom.

mod search;
mod topology;

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use sentinel_domain::{
    Failure, Redacted, ServiceName, Window,
    catalogue::Catalogue,
    evidence::Source,
    figure::count,
    observation::{Reading, Span},
};
use serde::Deserialize;
use serde_json::Value;

use self::search::Generation;
use crate::{
    failures::permanent,
    http::{Api, BaseUrl, Call, Credential, Dialect, Gates, Link, Network, NetworkError, Response},
    source::{Answer, Freshness, Preflight, Provider, Question, TraceSource, Unready},
    traces::{Labels, Sampler, complaint, unready},
};

/// The table `[jaeger]`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub url: Option<BaseUrl>,
    /// Sent as `x-tenant`.
    pub tenant: Option<String>,
    pub labels: Labels,
}

pub struct Jaeger {
    traces: Api,
    /// It has a gate of its own, since some kinds of storage always fail here.
    service_map: Api,
    settings: Settings,
    generation: Mutex<Option<Generation>>,
    sampler: Sampler,
}

impl Jaeger {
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
            traces: Api::new(&link, gates("traces"), Errors),
            service_map: Api::new(&link, gates("dependencies"), Errors),
            settings: settings.clone(),
            generation: Mutex::default(),
            sampler: Sampler::new(catalogue),
        })
    }

    fn get(&self, path: &[&str]) -> Call {
        Call::get(path).tenant("x-tenant", self.settings.tenant.as_deref())
    }

    /// The labels as a search takes them, if there are any.
    fn tags(&self) -> Option<String> {
        serde_json::to_string(&self.settings.labels).ok().filter(|_| !self.settings.labels.is_empty())
    }
}

/// Errors inside a 200 may come with traces, so they are judged with those.
struct Errors;

impl Dialect for Errors {
    fn failure(&self, response: &Response) -> Option<Failure> {
        let said = || {
            let body: Value = response.json().ok()?;
            complaint(&body["errors"]).or_else(|| complaint(&body["error"]))
        };
        (!response.is_success()).then(|| response.failure(said()))
    }
}

impl Provider for Jaeger {
    fn name(&self) -> &'static str {
        "jaeger"
    }

    fn link(&self, source: Source, service: &ServiceName, window: Window) -> Option<String> {
        let base = self.traces.base();
        match source {
            Source::Topology => base.join(&["dependencies"]).ok().map(Into::into),
            // Evidence about every service has a star for one, and no page shows them all.
            Source::Traces if service.as_str() != "*" => {
                let mut url = base.join(&["search"]).ok()?;
                url.query_pairs_mut()
                    .append_pair("service", self.sampler.scope(Some(service)).label()?)
                    .append_pair("start", &window.start.timestamp_micros().to_string())
                    .append_pair("end", &window.end.timestamp_micros().to_string())
                    .append_pair("lookback", "custom")
                    .extend_pairs(self.tags().map(|tags| ("tags", tags)));
                Some(url.into())
            }
            _ => None,
        }
    }
}

#[async_trait]
impl TraceSource for Jaeger {
    async fn spans(&self, question: &Question) -> Answer<Reading<Span>> {
        self.sampler.spans(self, question).await
    }
}

#[async_trait]
impl Preflight for Jaeger {
    async fn prove(&self) -> Result<Redacted, Unready> {
        let listed = self.services(Freshness::Fresh).await;
        let (_, services) = listed.map_err(|failure| unready(failure, "jaeger", self.traces.base(), 16686))?;
        if services.is_empty() {
            return Err(Unready {
                failure: permanent("Jaeger has no service's traces"),
                fix: Redacted::new("Have the services send their spans to it, or check `tenant` under [jaeger]."),
            });
        }
        Ok(Redacted::new(format!("listed {} with traces", count(services.len(), "service"))))
    }
}
