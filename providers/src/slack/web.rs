//! The Web API's conventions: a rate limit for each method, and failures inside HTTP 200.

use std::{sync::Arc, time::Duration};

use sentinel_domain::{Failure, FailureKind};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    gate::Gate,
    http::{Api, Call, Dialect, Gates, Link, Reply, Response},
    source::Answer,
};

pub(super) struct Web {
    pub auth_test: Method,
    pub post_message: Method,
    pub update: Method,
    pub channel_info: Method,
    pub channel_list: Method,
    pub history: Method,
    pub replies: Method,
    pub user_info: Method,
    pub user_by_email: Method,
}

impl Web {
    pub fn new(link: &Link, gates: Gates<'_>, channels: usize) -> Self {
        let method = |name, a_minute| {
            let gate = gates(name);
            let api = Api::new(link, Arc::clone(&gate), WebApi).limited_to(a_minute, Duration::from_secs(60));
            Method { name, api, gate }
        };
        Self {
            auth_test: method("auth.test", 100),
            post_message: method("chat.postMessage", 60 * channels as u64),
            update: method("chat.update", 50),
            channel_info: method("conversations.info", 50),
            channel_list: method("conversations.list", 20),
            history: method("conversations.history", 50),
            replies: method("conversations.replies", 50),
            user_info: method("users.info", 100),
            user_by_email: method("users.lookupByEmail", 50),
        }
    }
}

pub(super) struct Method {
    name: &'static str,
    api: Api,
    pub gate: Arc<dyn Gate>,
}

/// A reply. The fields of `T` are absent from a refusal, so each must be optional.
#[derive(Deserialize)]
pub(super) struct Envelope<T> {
    ok: bool,
    error: Option<String>,
    response_metadata: Option<Metadata>,
    #[serde(flatten)]
    pub fields: T,
}

#[derive(Deserialize)]
struct Metadata {
    next_cursor: Option<String>,
}

impl<T> Envelope<T> {
    pub fn next_cursor(&self) -> Option<String> {
        self.response_metadata.as_ref()?.next_cursor.clone()
    }
}

/// Slack is up and knows us, but will not do what was asked. Some callers have a way round.
pub(super) struct Refusal {
    method: &'static str,
    pub code: String,
}

impl From<Refusal> for Failure {
    fn from(Refusal { method, code }: Refusal) -> Self {
        let advice = match code.as_str() {
            "not_in_channel" => "; invite the app to the channel",
            "channel_not_found" => "; check the channel's id, and invite the app if it is private",
            _ => "",
        };
        Self::new(FailureKind::Permanent, format!("Slack refused {method}: {code}{advice}"))
    }
}

impl Method {
    pub fn get(&self) -> Call {
        Call::get([self.name])
    }

    pub fn post(&self) -> Call {
        Call::post([self.name])
    }

    pub fn host(&self) -> &str {
        self.api.base().host()
    }

    pub async fn send<T>(&self, call: Call) -> Answer<Result<Arc<Reply<Envelope<T>>>, Refusal>>
    where
        T: DeserializeOwned + Send + Sync + 'static,
    {
        let reply = self.api.json::<Envelope<T>>(call).await?;
        let refusal = || Refusal { method: self.name, code: code(reply.body.error.as_deref()).to_owned() };
        Ok(if reply.body.ok { Ok(Arc::clone(&reply)) } else { Err(refusal()) })
    }
}

/// Only a code is ever quoted from a reply. Other text could repeat the request, which may hold an e-mail address.
fn code(text: Option<&str>) -> &str {
    let is_code = |text: &&str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_:.,".contains(&byte));
    text.filter(|text| !text.is_empty()).filter(is_code).unwrap_or("no error code")
}

struct WebApi;

impl Dialect for WebApi {
    /// A [`Refusal`] is left to the caller.
    fn failure(&self, response: &Response) -> Option<Failure> {
        #[derive(Default, Deserialize)]
        struct Verdict {
            ok: Option<bool>,
            error: Option<String>,
            needed: Option<String>,
        }
        let verdict = response.json::<Verdict>().unwrap_or_default();
        let error = code(verdict.error.as_deref());
        if !response.is_success() {
            return Some(response.failure(Some(error.to_owned())));
        }
        let kind = match error {
            _ if verdict.ok != Some(false) => return None,
            "not_authed"
            | "invalid_auth"
            | "token_expired"
            | "token_revoked"
            | "account_inactive"
            | "missing_scope"
            | "not_allowed_token_type"
            | "no_permission" => FailureKind::Authorization,
            "ratelimited" | "rate_limited" => FailureKind::RateLimit,
            "service_unavailable" | "internal_error" | "fatal_error" | "request_timeout" => FailureKind::Retryable,
            _ => return None,
        };
        let words = match verdict.needed.filter(|needed| !needed.is_empty()) {
            Some(needed) => format!("Slack answered {error}; it needs {}", code(Some(&needed))),
            None => format!("Slack answered {error}"),
        };
        Some(Failure { retry_after: response.retry_after(), ..Failure::new(kind, words) })
    }
}
