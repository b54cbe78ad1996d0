//! What proves to an API who we are.

use std::collections::BTreeSet;

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::{ExposeSecret, SecretString};
use sentinel_domain::Digest;

use crate::source::Answer;

#[async_trait]
pub trait Credential: Send + Sync {
    /// The keys for the next request. One that expires is renewed here.
    async fn keys(&self) -> Answer<Keys>;

    /// The API has refused these keys. Whether [`Self::keys`] may now give others.
    async fn refused(&self, _keys: &Keys) -> bool {
        false
    }
}

/// Secret headers. They are their own credential, which never changes.
#[derive(Debug, Clone, Default)]
pub struct Keys(pub(super) Vec<Key>);

#[derive(Debug, Clone)]
pub(super) struct Key {
    pub header: &'static str,
    pub prefix: &'static str,
    pub secret: SecretString,
}

impl Keys {
    pub fn bearer(token: SecretString) -> Self {
        Self::default().with("authorization", "Bearer ", token)
    }

    pub fn basic(user: &str, password: &SecretString) -> Self {
        let pair = BASE64_STANDARD.encode(format!("{user}:{}", password.expose_secret()));
        Self::default().with("authorization", "Basic ", pair.into())
    }

    /// Adds the header `header: PREFIXSECRET`.
    pub fn with(mut self, header: &'static str, prefix: &'static str, secret: SecretString) -> Self {
        self.0.push(Key { header, prefix, secret });
        self
    }

    pub fn holds(&self, secret: &SecretString) -> bool {
        self.0.iter().any(|key| key.secret.expose_secret() == secret.expose_secret())
    }

    /// What one caller may see, or is refused, says nothing of a caller with other keys.
    pub(super) fn digest(&self) -> Digest {
        Digest::of(&self.0.iter().map(|key| (key.header, key.secret.expose_secret())).collect::<Vec<_>>())
    }

    /// A server may quote what it was sent, escaped for JSON or a URL, and no pattern recognises every kind of key.
    pub(super) fn scrub(&self, mut text: String) -> String {
        /// Anything shorter would be found in ordinary text.
        const SHORTEST: usize = 8;
        for secret in self.0.iter().map(|key| key.secret.expose_secret()).filter(|it| it.len() >= SHORTEST) {
            let in_a_url = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
            for spelling in BTreeSet::from([secret.to_owned(), secret.replace('/', r"\/"), in_a_url]) {
                if text.contains(&spelling) {
                    text = text.replace(&spelling, "[redacted]");
                }
            }
        }
        text
    }
}

#[async_trait]
impl Credential for Keys {
    async fn keys(&self) -> Answer<Keys> {
        Ok(self.clone())
    }
}
