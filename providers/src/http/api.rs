//! The path of one request: credential, quota, gate, bounded reply, the vendor's verdict.

use std::{
    any::type_name,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use chrono::TimeDelta;
use reqwest::{Method, Url, header::HeaderMap};
use sentinel_domain::{Digest, Failure, FailureKind, time::span};
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::{
    Allowance, BaseUrl, Call, Credential, Keys, Network, NetworkError, Response, Share, Transport,
    call::Kind,
    quota::{Held, Quota},
    response::LONGEST_PAUSE,
};
use crate::{
    errand::Errand,
    failures::{malformed, permanent},
    gate::{Access, Gate, Measured},
    source::{Answer, Freshness},
};

const MOST_REDIRECTS: usize = 3;
/// A caller waits this long for the quota. After a longer wait its answer would be of no use.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// What differs between vendors.
pub trait Dialect: Send + Sync + 'static {
    /// Sent with every request.
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("accept", "application/json")]
    }

    fn allowance(&self, _response: &Response) -> Option<Allowance> {
        None
    }

    /// Whether a success holds all that was asked for. Only such a reply is kept for later reads.
    fn is_whole(&self, _response: &Response) -> bool {
        true
    }

    /// The failure that a reply stands for, be it in the status or inside a 200. If a rate limit has `retry_after`,
    /// nothing more is sent until then.
    fn failure(&self, response: &Response) -> Option<Failure>;
}

/// Starts the gate for a part of a vendor's API, such as `logs`.
pub type Gates<'a> = &'a dyn Fn(&str) -> Arc<dyn Gate>;

/// All that a provider needs to reach its vendor.
#[derive(Clone)]
pub struct Link {
    pub transport: Transport,
    pub credential: Arc<dyn Credential>,
    pub share: Share,
}

impl Link {
    /// For a vendor whose settings have no `quota_percent`.
    pub fn new(network: &Network, base: BaseUrl, credential: Arc<dyn Credential>) -> Result<Self, NetworkError> {
        Ok(Self { transport: network.to(base)?, credential, share: Share::default() })
    }
}

/// The routes of one vendor that have a quota and a gate in common.
#[derive(Clone)]
pub struct Api {
    link: Link,
    gate: Arc<dyn Gate>,
    dialect: Arc<dyn Dialect>,
    quota: Arc<Mutex<Quota>>,
    patience: Option<Duration>,
}

pub struct Reply<T> {
    pub body: T,
    headers: HeaderMap,
}

impl<T> Reply<T> {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

type Found<T> = Option<Arc<Reply<T>>>;

impl Api {
    pub fn new(link: &Link, gate: Arc<dyn Gate>, dialect: impl Dialect) -> Self {
        let quota = Arc::new(Mutex::new(Quota::new(link.share, None)));
        Self { link: link.clone(), gate, dialect: Arc::new(dialect), quota, patience: None }
    }

    /// Counts against a documented quota, even while no reply states one.
    pub fn limited_to(self, requests: u64, period: Duration) -> Self {
        Self { quota: Arc::new(Mutex::new(Quota::new(self.link.share, Some((requests, period))))), ..self }
    }

    /// For a vendor whose windows are short: an ordinary read waits this long for the next one, even after a 429.
    pub fn waiting_up_to(self, patience: Duration) -> Self {
        Self { patience: Some(patience), ..self }
    }

    /// How many ordinary reads the quota allows now or, if none, in a window that opens by then. Nothing is set aside,
    /// so another caller may get there first.
    pub fn room(&self, by: Instant) -> u64 {
        self.quota().room(by)
    }

    pub fn base(&self) -> &BaseUrl {
        &self.link.transport.base
    }

    pub async fn json<T: DeserializeOwned + Send + Sync + 'static>(&self, call: Call) -> Answer<Arc<Reply<T>>> {
        self.send(call, &[]).await?.ok_or_else(|| permanent("it is not there"))
    }

    /// `None` for a reply with one of the `absent` statuses.
    pub async fn json_unless<T: DeserializeOwned + Send + Sync + 'static>(
        &self,
        absent: &'static [u16],
        call: Call,
    ) -> Answer<Found<T>> {
        self.send(call, absent).await
    }

    /// A request that was refused for its keys did nothing, so even a write may be sent again with new ones.
    async fn send<T: DeserializeOwned + Send + Sync + 'static>(
        &self,
        call: Call,
        absent: &'static [u16],
    ) -> Answer<Found<T>> {
        let credential = &self.link.credential;
        let keys = credential.keys().await?;
        match self.send_with(&call, &keys, absent).await {
            Err(failure) if failure.kind == FailureKind::Authorization && credential.refused(&keys).await => {
                self.send_with(&call, &credential.keys().await?, absent).await
            }
            outcome => outcome,
        }
    }

    async fn send_with<T: DeserializeOwned + Send + Sync + 'static>(
        &self,
        call: &Call,
        keys: &Keys,
        absent: &'static [u16],
    ) -> Answer<Found<T>> {
        let url = call.url(self.base())?;
        let access = match call.kind {
            Kind::Write => Access::Write,
            Kind::Read(Freshness::Fresh) => Access::FreshRead,
            Kind::Read(Freshness::Shared) => {
                let question =
                    (call.method.as_str(), url.as_str(), &call.headers, &call.body, absent, type_name::<T>());
                Access::Read { key: Digest::of(&(question, keys.digest())).to_string() }
            }
        };
        if let Some(kept) = self.gate.recalled(&access) {
            return Ok(kept);
        }
        let reserved = access.is_reserved(Errand::current());
        let patience = self.patience.filter(|_| matches!(access, Access::Read { .. }));
        let deadline = Instant::now() + patience.unwrap_or(LONGEST_WAIT);
        let is_in_time = |pause: Duration| pause <= deadline.saturating_duration_since(Instant::now());

        let (api, call, keys) = (self.clone(), call.clone(), keys.clone());
        let attempt = move || {
            let (api, call, keys, url) = (api.clone(), call.clone(), keys.clone(), url.clone());
            async move {
                api.draw(reserved).await.map_err(|held| not_sent(&held))?;
                let response = api.exchange(&call, &keys, url).await?;
                let judged = tokio::task::spawn_blocking(move || {
                    let bytes =
                        (response.is_success() && api.dialect.is_whole(&response)).then_some(response.body.len());
                    api.judge(response, absent).map(|value| Measured { value, bytes })
                });
                judged.await.map_err(|_| malformed("the reply could not be read"))?
            }
        };
        let mut may_return = patience.is_some();
        loop {
            let checked = self.quota().check(reserved);
            match checked {
                Err(held) if !is_in_time(held.pause) => return Err(not_sent(&held)),
                Err(held) => tokio::time::sleep(held.pause).await,
                Ok(()) => {}
            }
            match self.gate.call_measured(access.clone(), attempt.clone()).await {
                Err(Failure { kind: FailureKind::RateLimit, retry_after: Some(pause), .. })
                    if may_return && is_in_time(pause) =>
                {
                    may_return = false;
                }
                outcome => return outcome,
            }
        }
    }

    /// Our share of the quota is for all nodes together.
    async fn draw(&self, reserved: bool) -> Result<(), Held> {
        let Some(budget) = self.quota().take(reserved)? else { return Ok(()) };
        self.gate.draw(budget).await.map_err(|pause| self.quota().spent_elsewhere(reserved, pause))
    }

    fn judge<T: DeserializeOwned>(&self, response: Response, absent: &[u16]) -> Answer<Found<T>> {
        let allowance = self.dialect.allowance(&response);
        if let Some(allowance) = allowance {
            self.quota().learn(allowance);
        }
        match self.dialect.failure(&response).or_else(|| (!response.is_success()).then(|| response.failure(None))) {
            Some(failure) if failure.kind == FailureKind::RateLimit => {
                let spent = allowance.filter(|it| it.remaining == 0).map(|it| it.resets_in.min(LONGEST_PAUSE));
                let retry_after = failure.retry_after.or(spent);
                self.quota().bar(retry_after.unwrap_or_default());
                Err(Failure { retry_after, ..failure })
            }
            _ if absent.contains(&response.status) => Ok(None),
            Some(failure) => Err(failure),
            None => Ok(Some(Arc::new(Reply { body: response.json()?, headers: response.headers }))),
        }
    }

    /// Follows a redirect only within the base URL, and only if the method stays as it is.
    async fn exchange(&self, call: &Call, keys: &Keys, mut url: Url) -> Answer<Response> {
        for _ in 0..=MOST_REDIRECTS {
            let reply = self.link.transport.open_at(url.clone(), call, self.dialect.headers(), keys).await?;
            let status = reply.status();
            if !(matches!(status, 307 | 308) || matches!(status, 301..=303) && call.method == Method::GET) {
                return reply.whole().await;
            }
            let location = reply.header("location").and_then(|value| url.join(value).ok());
            url = location.and_then(|location| self.base().own(location.as_str())).ok_or_else(|| {
                let base = self.base();
                permanent(format!("it redirects away from {base}, which is not followed"))
            })?;
        }
        Err(permanent(format!("it redirects more than {MOST_REDIRECTS} times")))
    }

    fn quota(&self) -> MutexGuard<'_, Quota> {
        self.quota.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// It says when to return, which tells the gate that it is neither an outage nor a sign of life.
fn not_sent(Held { why, pause }: &Held) -> Failure {
    let length = span(TimeDelta::from_std(*pause).unwrap_or_default());
    let message = format!("not asked, because {why} for another {length}");
    Failure { retry_after: Some(*pause), ..Failure::new(FailureKind::RateLimit, message) }
}
