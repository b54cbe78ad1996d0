//! What a token endpoint answers.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use sentinel_domain::{Failure, FailureKind, Name};
use serde::Deserialize;
use serde_json::Value;

use super::Vendor;
use crate::{
    failures::malformed,
    http::{Dialect, Response},
    source::Answer,
};

/// A token that claims to last longer is renewed after this all the same.
const LONGEST_LIFE: Duration = Duration::from_secs(366 * 24 * 3600);

#[derive(Debug, Clone)]
pub struct Grant {
    pub access_token: SecretString,
    pub refresh_token: Option<SecretString>,
    /// `None` for a token that does not expire.
    pub lifetime: Option<Duration>,
    /// `None` where the reply does not speak of scopes.
    pub scopes: Option<Vec<Name>>,
}

impl Grant {
    /// The scopes that are needed and were not granted.
    pub fn lacks(&self, vendor: Vendor) -> Vec<&'static str> {
        let Some(granted) = &self.scopes else { return Vec::new() };
        vendor.scopes().iter().copied().filter(|needed| granted.iter().all(|it| it.as_str() != *needed)).collect()
    }
}

/// In Slack's reply these are the bot's. The user's, under `authed_user`, are never read.
#[derive(Deserialize)]
pub(super) struct Tokens {
    access_token: Option<SecretString>,
    refresh_token: Option<SecretString>,
    expires_in: Option<u64>,
    scope: Option<String>,
}

impl Tokens {
    pub fn grant(&self, vendor: Vendor) -> Answer<Grant> {
        let given = |token: &Option<SecretString>| token.clone().filter(|it| !it.expose_secret().is_empty());
        let access_token =
            given(&self.access_token).ok_or_else(|| malformed("the reply grants nothing to the app itself"))?;
        let words = |list: &str| list.split([',', ' ']).filter(|it| !it.is_empty()).map(Name::new).collect::<Vec<_>>();
        // A GitHub App's token has permissions instead of scopes. Only an OAuth app's begins with `gho_`.
        let has_scopes = vendor != Vendor::GitHub || access_token.expose_secret().starts_with("gho_");
        Ok(Grant {
            refresh_token: given(&self.refresh_token),
            lifetime: self.expires_in.map(|seconds| Duration::from_secs(seconds).min(LONGEST_LIFE)),
            scopes: self.scope.as_deref().map(words).filter(|scopes| has_scopes || !scopes.is_empty()),
            access_token,
        })
    }
}

/// The text, if it has the form of an OAuth error code and so is safe to repeat.
pub fn error_code(text: &str) -> Option<&str> {
    let is_code = (1..=64).contains(&text.len()) && text.bytes().all(|it| it.is_ascii_lowercase() || it == b'_');
    is_code.then_some(text)
}

pub(super) struct TokenEndpoint;

impl Dialect for TokenEndpoint {
    /// Only the error's code is quoted. The request's secrets are in its body, which the rest may repeat.
    fn failure(&self, response: &Response) -> Option<Failure> {
        let body: Value = response.json().unwrap_or_default();
        let error = body["error"].as_str().filter(|error| !error.is_empty());
        if response.is_success() && error.is_none() && body["ok"] != false {
            return None;
        }
        let code = error.and_then(error_code);
        let failure = response.failure(Some(code.unwrap_or("it gave no error code").to_owned()));
        let kind = match code {
            _ if failure.kind.is_transient() => failure.kind,
            Some("ratelimited") => FailureKind::RateLimit,
            Some(
                "service_unavailable" | "internal_error" | "fatal_error" | "server_error" | "temporarily_unavailable",
            ) => FailureKind::Retryable,
            _ => FailureKind::Authorization,
        };
        Some(Failure { kind, ..failure })
    }
}
