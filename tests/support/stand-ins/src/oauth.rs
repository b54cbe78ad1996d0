//! The consent pages and token endpoints of Slack, GitHub and Datadog. A code and a refresh token work once.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{Request, Response, StandIn};

pub const CLIENT_ID: &str = "client-id";
/// It has characters that a form must encode.
pub const CLIENT_SECRET: &str = "c1ient s&cret+=";
/// Every access token and refresh token has this in it, and no redaction would know it for a secret.
pub const MARK: &str = "granted-by-stand-in";

/// Any other route gives `{"ok": true}` to the latest access token, and 401 to the rest.
pub struct OAuth {
    pub server: StandIn,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    codes: HashMap<String, Request>,
    issued: usize,
    access: Option<String>,
    refresh: Option<String>,
    lifetime: Option<u64>,
    scope: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Vendor {
    Slack,
    GitHub,
    Datadog,
}

impl OAuth {
    /// Its tokens last an hour, and have the scopes that were asked for.
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State { lifetime: Some(3600), ..State::default() }));
        let shared = Arc::clone(&state);
        Self { server: StandIn::start(move |request| shared.lock().unwrap().answer(request)), state }
    }

    /// What a person does who allows the install at `url`. Gives the query of the callback.
    pub fn consent(&self, url: &str) -> String {
        let (path, query) = url.strip_prefix(&self.server.url()).unwrap().split_once('?').unwrap();
        let query = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let asked = Request { method: "GET".into(), path: path.into(), query, headers: vec![], body: String::new() };
        assert_eq!(asked.parameter("client_id").as_deref(), Some(CLIENT_ID));
        let mut state = self.state.lock().unwrap();
        state.issued += 1;
        let code = format!("code-{}", state.issued);
        let mut callback = format!("code={code}&state={}", asked.parameter("state").unwrap());
        if asking(path).unwrap() == Vendor::Datadog {
            assert_eq!(asked.parameter("response_type").as_deref(), Some("code"));
            assert_eq!(asked.parameter("code_challenge_method").as_deref(), Some("S256"));
            callback += "&domain=datadoghq.com";
        }
        state.codes.insert(code, asked);
        callback
    }

    /// For tokens from now on. With `None` they never expire, and come without a refresh token.
    pub fn last_for(&self, seconds: Option<u64>) {
        self.state.lock().unwrap().lifetime = seconds;
    }

    pub fn grant_only(&self, scope: &str) {
        self.state.lock().unwrap().scope = Some(scope.to_owned());
    }

    pub fn access_token(&self) -> Option<String> {
        self.state.lock().unwrap().access.clone()
    }

    pub fn revoke_access_token(&self) {
        self.state.lock().unwrap().access = None;
    }

    pub fn revoke_refresh_token(&self) {
        self.state.lock().unwrap().refresh = None;
    }

    /// How many refreshes were asked for, granted or not.
    pub fn refreshes(&self) -> usize {
        self.server.requests().iter().filter(|request| request.parameter("refresh_token").is_some()).count()
    }
}

fn asking(path: &str) -> Option<Vendor> {
    match path {
        "/oauth/v2/authorize" => Some(Vendor::Slack),
        "/login/oauth/authorize" => Some(Vendor::GitHub),
        "/oauth2/v1/authorize" => Some(Vendor::Datadog),
        _ => None,
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Response {
        let vendor = match (request.method.as_str(), request.path.as_str()) {
            ("POST", "/api/oauth.v2.access") => Vendor::Slack,
            ("POST", "/login/oauth/access_token") => Vendor::GitHub,
            ("POST", "/oauth2/v1/token") => Vendor::Datadog,
            _ => {
                let sent = request.header("authorization").and_then(|it| it.strip_prefix("Bearer "));
                let is_live = sent.is_some() && sent == self.access.as_deref();
                return Response::json(if is_live { 200 } else { 401 }, &json!({"ok": is_live}));
            }
        };
        if vendor == Vendor::GitHub && request.header("accept") != Some("application/json") {
            return Response::text(200, "application/x-www-form-urlencoded", "error=not_json");
        }
        match (self.grant(vendor, &request.form().into_iter().collect()), vendor) {
            (Ok(tokens), _) => Response::json(200, &tokens),
            (Err([error, ..]), Vendor::Slack) => Response::json(200, &json!({"ok": false, "error": error})),
            (Err([_, error, _]), Vendor::GitHub) => Response::json(200, &json!({"error": error})),
            (Err([.., error]), Vendor::Datadog) => Response::json(400, &json!({"error": error})),
        }
    }

    /// An error is in the words of Slack, GitHub and Datadog, in that order.
    fn grant(&mut self, vendor: Vendor, form: &HashMap<String, String>) -> Result<Value, [&'static str; 3]> {
        let field = |name: &str| form.get(name).map(String::as_str);
        if (field("client_id"), field("client_secret")) != (Some(CLIENT_ID), Some(CLIENT_SECRET)) {
            return Err(["bad_client_secret", "incorrect_client_credentials", "invalid_client"]);
        }
        let mut scope = self.scope.clone();
        if field("grant_type") == Some("refresh_token") {
            let known = self.refresh.take_if(|it| Some(it.as_str()) == field("refresh_token"));
            known.ok_or(["invalid_refresh_token", "bad_refresh_token", "invalid_grant"])?;
        } else {
            let bad_code = ["invalid_code", "bad_verification_code", "invalid_grant"];
            let asked = self.codes.remove(field("code").unwrap_or_default()).ok_or(bad_code)?;
            let challenge = field("code_verifier").map(|it| BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(it)));
            let has_type = vendor != Vendor::Datadog || field("grant_type") == Some("authorization_code");
            if asking(&asked.path) != Some(vendor) || asked.parameter("code_challenge") != challenge || !has_type {
                return Err(bad_code);
            }
            if asked.parameter("redirect_uri").as_deref() != field("redirect_uri") {
                return Err(["bad_redirect_uri", "redirect_uri_mismatch", "invalid_grant"]);
            }
            scope = scope.or(asked.parameter("scope"));
        }
        self.issued += 1;
        self.access = Some(format!("access-{}-{MARK}", self.issued));
        self.refresh = self.lifetime.map(|_| format!("refresh-{}-{MARK}", self.issued));
        let mut tokens = json!({
            "ok": (vendor == Vendor::Slack).then_some(true),
            "token_type": if vendor == Vendor::Slack { "bot" } else { "bearer" },
            "access_token": self.access,
            "refresh_token": self.refresh,
            "expires_in": self.lifetime,
            "scope": scope,
        });
        tokens.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        Ok(tokens)
    }
}
