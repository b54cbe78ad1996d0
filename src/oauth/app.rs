//! An install, from its state to its stored tokens.

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use sentinel_domain::{Digest, Failure, FailureKind, Name, Time, approval::Principal, digest::to_json};
use sentinel_providers::oauth::{Flow, Grant, error_code};
use sentinel_store::{MAX_OPEN_STATES, OpenState, Store, StoreError};
use serde::{Deserialize, Serialize};

use super::vault::{Label, Vault};

const STATE_LIFETIME: TimeDelta = TimeDelta::minutes(10);
/// A token is renewed this long before it expires, or halfway through a shorter life.
const RENEW_AHEAD: TimeDelta = TimeDelta::minutes(5);

/// A vendor's app that has all that it needs to be installed.
pub struct App {
    pub(super) flow: Flow,
    pub(super) vault: Arc<Vault>,
    pub(super) store: Store,
}

#[derive(Serialize, JsonSchema)]
pub struct Consent {
    pub url: String,
    expires_at: Time,
}

/// What the person's browser brings back. Until the state is checked, anyone may have written it.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Callback {
    pub(super) state: Option<String>,
    pub(super) code: Option<String>,
    pub(super) error: Option<String>,
    pub(super) domain: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Installed")]
pub struct Receipt {
    installed: &'static str,
    by: Principal,
    at: Time,
    scopes: Option<Vec<Name>>,
}

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("{MAX_OPEN_STATES} installs are under way; finish one, or wait for them to expire")]
    TooMany,
    #[error("the state is unknown, has expired or has been used; start the install again")]
    BadState,
    #[error("the install was not allowed ({0})")]
    Denied(String),
    #[error("the callback has no code")]
    NoCode,
    #[error("{0}")]
    WrongSite(String),
    #[error("these scopes were not granted: {}", .0.join(", "))]
    Lacks(Vec<&'static str>),
    #[error("the code could not be exchanged, so start the install again ({0})")]
    Exchange(Failure),
    #[error("{}", .0.message)]
    Ours(#[from] Failure),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// What is encrypted. It has no `Debug`, and stays within this module's parent.
#[derive(Serialize, Deserialize)]
pub(super) struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    pub renew_at: Option<Time>,
    pub expires_at: Option<Time>,
}

impl App {
    pub async fn begin(&self, by: Principal, now: Time) -> Result<Consent, InstallError> {
        let vendor = self.flow.vendor();
        let (state, verifier) = (random()?, vendor.uses_pkce().then(random).transpose()?);
        let sealed = verifier.as_ref().map(|it| self.vault.seal(Label::Verifier(vendor), it)).transpose()?;
        let expires_at = now + STATE_LIFETIME;
        let open = OpenState { verifier: sealed, by, expires_at };
        if !self.store.open_state(vendor.key(), &Digest::of_bytes(&state), open, now).await? {
            return Err(InstallError::TooMany);
        }
        Ok(Consent { url: self.flow.consent_url(&state, verifier.map(SecretString::from).as_ref()), expires_at })
    }

    /// Spends the state whatever comes of it. An earlier install stays unless this one succeeds.
    pub async fn finish(&self, callback: Callback, now: Time) -> Result<Receipt, InstallError> {
        let (vendor, Callback { state, code, error, domain }) = (self.flow.vendor(), callback);
        let digest = Digest::of_bytes(state.ok_or(InstallError::BadState)?);
        let open = self.store.take_state(vendor.key(), &digest, now).await?.ok_or(InstallError::BadState)?;
        if let Some(error) = error {
            return Err(InstallError::Denied(error_code(&error).unwrap_or("with no error code").to_owned()));
        }
        let code = code.filter(|code| !code.is_empty()).ok_or(InstallError::NoCode)?;
        let verifier = open.verifier.map(|sealed| self.vault.open(Label::Verifier(vendor), &sealed)).transpose()?;
        let exchanged = self.flow.exchange(&code, domain.as_deref(), verifier.map(SecretString::from).as_ref()).await;
        let grant = exchanged.map_err(|failure| match failure.kind {
            FailureKind::PermissionDenied => InstallError::WrongSite(failure.message.to_string()),
            _ => InstallError::Exchange(failure),
        })?;
        let lacking = grant.lacks(vendor);
        if !lacking.is_empty() {
            return Err(InstallError::Lacks(lacking));
        }
        let at = Utc::now();
        self.store.put_install(vendor.key(), self.seal(&grant, now)?, &open.by, at).await?;
        tracing::info!(provider = vendor.key(), by = %open.by, "installed");
        Ok(Receipt { installed: vendor.key(), by: open.by, at, scopes: grant.scopes })
    }

    /// The token's life is counted from `asked_at`, since it may have begun at any time after that.
    pub(super) fn seal(&self, grant: &Grant, asked_at: Time) -> Result<Vec<u8>, Failure> {
        let lifetime = grant.lifetime.and_then(|lifetime| TimeDelta::from_std(lifetime).ok());
        let tokens = Tokens {
            access: grant.access_token.expose_secret().to_owned(),
            refresh: grant.refresh_token.as_ref().map(|token| token.expose_secret().to_owned()),
            renew_at: lifetime.map(|lifetime| asked_at + lifetime - RENEW_AHEAD.min(lifetime / 2)),
            expires_at: lifetime.map(|lifetime| asked_at + lifetime),
        };
        self.vault.seal(Label::Tokens(self.flow.vendor()), &to_json(&tokens).to_string())
    }

    pub(super) fn open(&self, sealed: &[u8]) -> Result<Tokens, Failure> {
        serde_json::from_str(&self.vault.open(Label::Tokens(self.flow.vendor()), sealed)?)
            .map_err(|_| Failure::new(FailureKind::Authorization, "what is stored cannot be read; install again"))
    }
}

/// 256 bits, in characters that suit both a state and a PKCE verifier.
fn random() -> Result<String, Failure> {
    crate::credential::random().map_err(|fault| Failure::new(FailureKind::Retryable, fault.to_string()))
}
