//! A GitHub App as a credential: its key buys tokens for one installation, each good for an hour.

mod jwt;

use std::{collections::BTreeSet, fmt::Display, sync::Arc, time::Duration};

use async_trait::async_trait;
use secrecy::SecretString;
use sentinel_domain::{Failure, FailureKind, Name, Time, catalogue::Catalogue, figure::listed};
use serde::Deserialize;
use tokio::{sync::Mutex, time::Instant};

use self::jwt::Jwt;
use super::{Settings, dialect, hosts::Hosts, pages, repository::Repository, wire::Account};
use crate::{
    http::{Api, Call, Credential, Gates, Keys, Link, Network, NetworkError},
    source::Answer,
};

const RENEWAL_MARGIN: Duration = Duration::from_secs(300);
const LONGEST_LIFE: Duration = Duration::from_secs(3600);
/// A missing permission is refused whatever the token, and must not buy a new one for each request.
const BETWEEN_REFUSALS: Duration = Duration::from_secs(300);
const MOST_PAGES: usize = 5;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AppError {
    #[error("the GitHub App's id must be its number or its client id")]
    Id,
    #[error("the GitHub App's private key must be an unencrypted RSA key in PEM, of at least 2048 bits")]
    Key,
    #[error(
        "the repositories belong to {0}, but a GitHub App's installation covers one owner: use a token, or choose one \
         with installation_id in [github]"
    )]
    Owners(String),
    #[error(transparent)]
    Network(#[from] NetworkError),
}

pub struct App {
    api: Api,
    installation_id: Option<u64>,
    /// One that the catalogue names outright.
    repository: Option<Repository>,
    owner: Option<String>,
    /// Held throughout a renewal, so that one serves every caller.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    token: Option<Token>,
    dropped_at: Option<Instant>,
    /// When the last renewal ended, and how.
    renewal: Option<(Instant, Answer<Keys>)>,
}

struct Token {
    secret: SecretString,
    expires: Instant,
}

#[derive(Deserialize)]
struct Grant {
    token: SecretString,
    expires_at: Time,
}

#[derive(Clone, Deserialize)]
struct Installation {
    id: u64,
    account: Option<Account>,
}

impl App {
    pub fn connect(
        app_id: impl Display,
        private_key_pem: &SecretString,
        settings: &Settings,
        network: &Network,
        catalogue: Arc<Catalogue>,
        gates: Gates<'_>,
    ) -> Result<Self, AppError> {
        let credential = Arc::new(Jwt::new(&app_id.to_string(), private_key_pem)?);
        let hosts = Hosts::of(settings)?;
        let known = Repository::all(&catalogue, settings.owner.as_ref(), &hosts.web);
        let owners = known.iter().map(Repository::owner).chain(settings.owner.as_ref().map(Name::as_str));
        let mut owners: BTreeSet<_> = owners.map(str::to_lowercase).collect();
        if owners.len() > 1 && settings.installation_id.is_none() {
            return Err(AppError::Owners(listed(owners)));
        }
        let is_named = |it: &Repository| catalogue.entry(&it.service).is_some_and(|entry| entry.repository.is_some());
        let link = Link { transport: network.to(hosts.rest)?, credential, share: settings.quota_percent };
        Ok(Self {
            api: Api::new(&link, gates("app"), dialect::Rest),
            installation_id: settings.installation_id,
            repository: known.into_iter().find(is_named),
            owner: owners.pop_first(),
            state: Mutex::default(),
        })
    }

    /// Looked for at each renewal, since an App that is installed again has a new one.
    async fn installation(&self) -> Answer<u64> {
        if let Some(id) = self.installation_id {
            return Ok(id);
        }
        if let Some(repository) = &self.repository
            && let Some(found) =
                self.api.json_unless::<Installation>(&[404], repository.get(&["installation"]).fresh()).await?
        {
            return Ok(found.body.id);
        }
        let call = Call::get(["app", "installations"]).fresh();
        let mut all = pages::all::<Vec<Installation>>(&self.api, call, MOST_PAGES).await?.items;
        let login = |it: &Installation| Some(it.account.as_ref()?.login.as_ref()?.to_lowercase());
        all.retain(|installation| self.owner.is_none() || login(installation) == self.owner);
        let problem = match (all.as_slice(), &self.owner) {
            ([only], _) => return Ok(only.id),
            ([], Some(owner)) => format!("the App is not installed on {owner}"),
            ([], None) => "the App is not installed anywhere".to_owned(),
            _ => "the App has several installations: set owner or installation_id in [github]".to_owned(),
        };
        Err(Failure::new(FailureKind::Authorization, problem))
    }

    async fn buy(&self) -> Answer<Token> {
        let id = self.installation().await?.to_string();
        // A second token does no harm, so it may be retried like a read.
        let call = Call::post(["app", "installations", &id, "access_tokens"]).header("content-length", "0").fresh();
        let absent = || Failure::new(FailureKind::Authorization, format!("the App has no installation {id}"));
        let reply = self.api.json_unless::<Grant>(&[404], call).await?.ok_or_else(absent)?;
        let life = dialect::until(reply.body.expires_at, reply.header("date")).min(LONGEST_LIFE);
        Ok(Token { secret: reply.body.token.clone(), expires: Instant::now() + life })
    }
}

impl State {
    fn good_for(&self, time: Duration) -> Option<Keys> {
        let token = self.token.as_ref().filter(|token| token.expires > Instant::now() + time)?;
        Some(Keys::bearer(token.secret.clone()))
    }
}

#[async_trait]
impl Credential for App {
    async fn keys(&self) -> Answer<Keys> {
        let asked = Instant::now();
        let mut state = self.state.lock().await;
        if let Some(keys) = state.good_for(RENEWAL_MARGIN) {
            return Ok(keys);
        }
        // Those who waited for a renewal share its outcome, even if it failed.
        if let Some((_, outcome)) = state.renewal.as_ref().filter(|(ended, _)| *ended > asked) {
            return outcome.clone();
        }
        let outcome = match self.buy().await {
            Ok(token) => Ok(Keys::bearer(state.token.insert(token).secret.clone())),
            Err(failure) => state.good_for(Duration::ZERO).ok_or(failure),
        };
        state.renewal = Some((Instant::now(), outcome.clone()));
        outcome
    }

    async fn refused(&self, keys: &Keys) -> bool {
        let mut state = self.state.lock().await;
        if !state.token.as_ref().is_some_and(|token| keys.holds(&token.secret)) {
            return true;
        }
        if state.dropped_at.is_some_and(|time| time.elapsed() < BETWEEN_REFUSALS) {
            return false;
        }
        *state = State { dropped_at: Some(Instant::now()), ..State::default() };
        true
    }
}
