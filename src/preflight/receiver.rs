//! The one check of a deployed receiver. Only a reply that is whole and agrees with itself counts as ready.

use reqwest::StatusCode;
use sentinel_domain::{Redacted, text};
use serde::{Serialize, de::DeserializeOwned};

use super::{Connectivity, Outcome, Readiness, Verdict};
use crate::client::{Client, Lost, Reply};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Unreachable,
    NotReady,
    OperatorAuth,
    MalformedReply,
    /// It did not take a webhook.
    Refused,
    /// Its filters leave the Incident alone.
    Ignored,
}

#[derive(Debug, Clone, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Setback {
    pub kind: Kind,
    pub message: Redacted,
}

impl Setback {
    pub fn new(kind: Kind, message: impl AsRef<str>) -> Self {
        Self { kind, message: Redacted::new(message) }
    }
}

impl From<Lost> for Setback {
    fn from(lost: Lost) -> Self {
        let kind = match lost {
            Lost::Unreachable(_) | Lost::Cut(_) => Kind::Unreachable,
            Lost::Foreign(_) => Kind::MalformedReply,
        };
        Self::new(kind, lost.to_string())
    }
}

#[derive(Serialize)]
pub struct Findings {
    #[serde(flatten)]
    pub connectivity: Connectivity,
    /// There is one unless it is ready.
    pub failure: Option<Setback>,
}

impl From<Setback> for Findings {
    fn from(failure: Setback) -> Self {
        Self { connectivity: Connectivity::of(Vec::new(), Vec::new(), Vec::new()), failure: Some(failure) }
    }
}

/// `/ready`, then `/live/connectivity`. A receiver that is not ready is still asked the second, which says more.
pub async fn check(client: &Client) -> Findings {
    let mut problems = match readiness(client).await {
        Ok(readiness) => readiness.problems,
        Err(setback) => return setback.into(),
    };
    let Connectivity { providers, problems: more, warnings, .. } = match connectivity(client).await {
        Ok(connectivity) => connectivity,
        Err(setback) if problems.is_empty() => return setback.into(),
        Err(_) => Connectivity::of(Vec::new(), Vec::new(), Vec::new()),
    };
    let failed = providers.iter().filter_map(|check| match &check.outcome {
        Outcome::Failed { detail, .. } => Some(text!("{}: {detail}", check.name)),
        _ => None,
    });
    // `/ready` repeats some of the second reply.
    let said: Vec<_> = failed.chain(more.iter().cloned()).collect();
    problems.retain(|problem| !said.contains(problem));
    let connectivity = Connectivity::of(providers, [problems, more].concat(), warnings);
    let failure = (connectivity.status == Verdict::NotReady)
        .then(|| Setback::new(Kind::NotReady, format!("{} is not ready", client.base())));
    Findings { connectivity, failure }
}

async fn readiness(client: &Client) -> Result<Readiness, Setback> {
    let agrees = |it: &Readiness| (it.status, it.problems.is_empty());
    judge("/ready", &client.look(&["ready"]).await?, agrees)
}

async fn connectivity(client: &Client) -> Result<Connectivity, Setback> {
    if !client.has_token() {
        return Err(Setback::new(Kind::OperatorAuth, "set SENTINEL_API_TOKEN, or SENTINEL_TOKEN, to be let in"));
    }
    let agrees = |it: &Connectivity| (it.status, it.shows_ready());
    judge("/live/connectivity", &client.look(&["live", "connectivity"]).await?, agrees)
}

/// `claims` gives what the body says of itself, and whether its details show it to be ready.
fn judge<T: DeserializeOwned>(
    route: &str,
    reply: &Reply,
    claims: impl Fn(&T) -> (Verdict, bool),
) -> Result<T, Setback> {
    let status = reply.status;
    let Some(body) = reply.json::<T>() else { return Err(unexpected(route, reply)) };
    match (status, claims(&body)) {
        (StatusCode::OK, (Verdict::Ready, true)) | (StatusCode::SERVICE_UNAVAILABLE, (Verdict::NotReady, false)) => {
            Ok(body)
        }
        _ => Err(Setback::new(Kind::MalformedReply, format!("the reply to {route} ({status}) contradicts itself"))),
    }
}

/// For a reply that is not the route's document.
pub fn unexpected(route: &str, reply: &Reply) -> Setback {
    let status = reply.status;
    match (status.as_u16(), reply.problem()) {
        (401 | 403, _) => Setback::new(
            Kind::OperatorAuth,
            format!("{route} did not let us in ({status}); check SENTINEL_TOKEN, or else SENTINEL_API_TOKEN"),
        ),
        (500.., Some(problem)) => Setback::new(Kind::NotReady, format!("{route} failed: {problem}")),
        (502..=504, None) => Setback::new(Kind::Unreachable, format!("a proxy answered {route} with {status}")),
        _ => Setback::new(
            Kind::MalformedReply,
            format!("the reply to {route} ({status}) is not one of this version of SENTINEL"),
        ),
    }
}
