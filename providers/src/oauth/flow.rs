//! One vendor's flow: the page where a person consents, and the exchange of a code or a refresh token.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use secrecy::{ExposeSecret, SecretString};
use sentinel_domain::{Failure, FailureKind};
use sha2::{Digest, Sha256};

use super::{
    Grant, Hosts, Vendor,
    grant::{TokenEndpoint, Tokens},
};
use crate::{
    http::{Api, Call, Gates, Keys, Link, Network, NetworkError},
    source::Answer,
};

/// The app that the operator has registered with the vendor.
#[derive(Debug, Clone)]
pub struct Client {
    pub id: String,
    pub secret: SecretString,
    pub redirect_uri: String,
}

pub struct Flow {
    hosts: Hosts,
    client: Client,
    api: Api,
}

impl Flow {
    pub fn connect(hosts: Hosts, client: Client, network: &Network, gates: Gates<'_>) -> Result<Self, NetworkError> {
        let link = Link::new(network, hosts.tokens.clone(), Arc::new(Keys::default()))?;
        Ok(Self { api: Api::new(&link, gates("oauth"), TokenEndpoint), hosts, client })
    }

    pub fn vendor(&self) -> Vendor {
        self.hosts.vendor
    }

    /// Where to send the person. Only the digest of the PKCE `verifier` is in it.
    pub fn consent_url(&self, state: &str, verifier: Option<&SecretString>) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.append_pair("client_id", &self.client.id).append_pair("redirect_uri", &self.client.redirect_uri);
        let scopes = self.vendor().scopes();
        let (path, (name, value)) = match self.vendor() {
            Vendor::Slack => ("oauth/v2/authorize", ("scope", scopes.join(","))),
            Vendor::GitHub => ("login/oauth/authorize", ("scope", scopes.join(" "))),
            // Its scopes are those of the registered client.
            Vendor::Datadog => ("oauth2/v1/authorize", ("response_type", "code".to_owned())),
        };
        query.append_pair(name, &value).append_pair("state", state);
        if let Some(verifier) = verifier {
            let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier.expose_secret()));
            query.append_pair("code_challenge", &challenge).append_pair("code_challenge_method", "S256");
        }
        format!("{}/{path}?{}", self.hosts.consent, query.finish())
    }

    /// Trades a callback's code for tokens. If its `domain` is not the configured site, nothing is sent and the failure
    /// is [`FailureKind::PermissionDenied`].
    pub async fn exchange(&self, code: &str, domain: Option<&str>, verifier: Option<&SecretString>) -> Answer<Grant> {
        if let Some(site) = &self.hosts.site
            && !domain.is_some_and(|domain| domain.eq_ignore_ascii_case(site))
        {
            let why = format!("the account is not on {site}, which is the configured site");
            return Err(Failure::new(FailureKind::PermissionDenied, why));
        }
        let mut fields = vec![("code", code), ("redirect_uri", self.client.redirect_uri.as_str())];
        fields.extend((self.vendor() == Vendor::Datadog).then_some(("grant_type", "authorization_code")));
        fields.extend(verifier.map(|verifier| ("code_verifier", verifier.expose_secret())));
        self.ask(&fields).await
    }

    /// The vendor may retire `refresh_token` as it answers, so the caller must keep the answer.
    pub async fn refresh(&self, refresh_token: &SecretString) -> Answer<Grant> {
        let fields = [("grant_type", "refresh_token"), ("refresh_token", refresh_token.expose_secret())];
        let grant = self.ask(&fields).await?;
        Ok(Grant { refresh_token: grant.refresh_token.or_else(|| Some(refresh_token.clone())), ..grant })
    }

    /// A code and a refresh token work once, so this is a write.
    async fn ask(&self, fields: &[(&str, &str)]) -> Answer<Grant> {
        let path: &[&str] = match self.vendor() {
            Vendor::Slack => &["oauth.v2.access"],
            Vendor::GitHub => &["login", "oauth", "access_token"],
            Vendor::Datadog => &["oauth2", "v1", "token"],
        };
        let client = [("client_id", self.client.id.as_str()), ("client_secret", self.client.secret.expose_secret())];
        let call = Call::post(path).form(fields.iter().copied().chain(client)).write();
        self.api.json::<Tokens>(call).await?.body.grant(self.vendor())
    }
}
