//! Pyroscope: a service's CPU and memory profiles, merged over a window.

mod flame_graph;
mod preflight;
mod profiles;

use std::sync::Arc;

use sentinel_domain::{Failure, Window, catalogue::Catalogue};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    failures::permanent,
    http::{Api, BaseUrl, Call, Credential, Dialect, Gates, Link, Network, NetworkError, Response},
    labels::{self, Labels},
    source::Provider,
};

const SERVICE: &str = "service_name";

/// The `[pyroscope]` table of the configuration file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub url: Option<BaseUrl>,
    /// Sent as `X-Scope-OrgID`.
    pub tenant: Option<String>,
    /// What every query must match.
    pub labels: Labels,
}

pub struct Pyroscope {
    api: Api,
    settings: Settings,
    catalogue: Arc<Catalogue>,
}

impl Pyroscope {
    pub fn connect(
        url: BaseUrl,
        settings: &Settings,
        credential: Arc<dyn Credential>,
        network: &Network,
        catalogue: Arc<Catalogue>,
        gates: Gates<'_>,
    ) -> Result<Self, NetworkError> {
        let link = Link::new(network, url, credential)?;
        Ok(Self { api: Api::new(&link, gates("profiles"), Connect), settings: settings.clone(), catalogue })
    }

    fn call(&self, method: &str, window: Window, mut body: Value) -> Call {
        body["start"] = window.start.timestamp_millis().into();
        body["end"] = window.end.timestamp_millis().into();
        let call = Call::post(["querier.v1.QuerierService", method]).json(&body).header("content-type", JSON);
        call.tenant("x-scope-orgid", self.settings.tenant.as_deref())
    }

    fn selector(&self, matchers: impl IntoIterator<Item = String>) -> String {
        let all: Vec<_> = matchers.into_iter().chain(labels::matchers(&self.settings.labels)).collect();
        format!("{{{}}}", all.join(", "))
    }
}

impl Provider for Pyroscope {
    fn name(&self) -> &'static str {
        "pyroscope"
    }
}

/// Connect chooses its codec by the exact type.
const JSON: &str = "application/json";

/// The Connect protocol, which states a failure as a code and a message.
struct Connect;

impl Dialect for Connect {
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("accept", JSON), ("connect-protocol-version", "1")]
    }

    fn failure(&self, response: &Response) -> Option<Failure> {
        #[derive(Deserialize)]
        struct Complaint {
            code: String,
            message: Option<String>,
        }
        let complaint = response.json().ok().map(|it: Complaint| it.message.unwrap_or(it.code));
        match response.is_success() {
            true => Some(permanent(format!("the query failed: {}", complaint?))),
            false => Some(response.failure(complaint)),
        }
    }
}
