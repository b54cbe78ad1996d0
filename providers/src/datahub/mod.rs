//! DataHub, over GraphQL. Each request is a file in `operations/`, and outside text goes only into its variables.

mod dialect;
pub mod events;
mod labels;
mod reads;
mod writes;

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use sentinel_domain::{FailureKind, Name, Redacted, UserId, name::Urn, text};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    catalog::usual_pii_words,
    failures::malformed,
    http::{Api, BaseUrl, Call, Credential, Gates, Link, Network, NetworkError},
    source::{Answer, Preflight, Provider, Unready},
    timestamp,
};

/// `[datahub]` in the configuration file.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub url: Option<BaseUrl>,
    /// Whether its events are polled for signals.
    pub poll: bool,
    /// The one on GitHub that holds the pipelines' code.
    pub repository: Option<Name>,
    /// The folder there under which each table has a file `TABLE.sql`.
    pub models: Name,
    pub pii_words: Vec<Name>,
    /// For each owner, whose tokens decide for it. A user who is not listed has a token bound to their URN.
    pub approvers: BTreeMap<Urn, Vec<UserId>>,
}

impl Default for Settings {
    fn default() -> Self {
        let (url, repository, approvers) = Default::default();
        Self { url, poll: true, repository, models: "models".into(), pii_words: usual_pii_words(), approvers }
    }
}

pub struct DataHub {
    graphql: Api,
    /// A poll waits, and so has a gate of its own.
    events: Api,
    approvers: BTreeMap<Urn, Vec<UserId>>,
}

/// The request for the operation of that name.
macro_rules! operation {
    ($name:literal, $($variables:tt)+) => {
        $crate::datahub::request(include_str!(concat!("operations/", $name, ".graphql")), serde_json::json!($($variables)+))
    };
}
use operation;

fn request(query: &str, variables: Value) -> Call {
    Call::post(["api", "graphql"]).json(&json!({"query": query, "variables": variables}))
}

impl DataHub {
    pub fn connect(
        url: BaseUrl,
        settings: &Settings,
        credential: Arc<dyn Credential>,
        network: &Network,
        gates: Gates<'_>,
    ) -> Result<Self, NetworkError> {
        let link = Link::new(network, url, credential)?;
        Ok(Self {
            graphql: Api::new(&link, gates("graphql"), dialect::GraphQl),
            events: Api::new(&link, gates("events"), dialect::Events),
            approvers: settings.approvers.clone(),
        })
    }

    /// The reply's one field, which must be there.
    async fn field(&self, name: &str, call: Call) -> Answer<Value> {
        let found = Some(self.graphql.json::<Value>(call).await?.body["data"][name].clone());
        found.filter(|it| !it.is_null()).ok_or_else(|| malformed(format!("its reply has no {name}")))
    }
}

impl Provider for DataHub {
    fn name(&self) -> &'static str {
        "datahub"
    }
}

#[async_trait]
impl Preflight for DataHub {
    async fn prove(&self) -> Result<Redacted, Unready> {
        let me = self.field("me", operation!("whoami", {}).fresh()).await.map_err(|failure| {
            let fix = match failure.kind {
                FailureKind::Authorization => "Check DATAHUB_GMS_TOKEN.",
                _ => "Check DATAHUB_GMS_URL. It is the metadata service, usually on port 8080.",
            };
            Unready { failure, fix: fix.into() }
        })?;
        Ok(text!("signed in as {}", words(&me["corpUser"]["urn"])))
    }
}

fn words(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn time(milliseconds: &Value) -> Option<sentinel_domain::Time> {
    sentinel_domain::Time::from_timestamp_millis(milliseconds.as_i64().filter(|it| *it > 0)?)
        .filter(timestamp::is_in_range)
}
