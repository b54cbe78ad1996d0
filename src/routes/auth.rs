//! Who is calling, as proved by a bearer token or by the dashboard's cookie.

use actix_web::{
    FromRequest, HttpRequest,
    dev::Payload,
    http::{StatusCode, header},
    web::Json,
};
use chrono::Utc;
use futures_util::future::LocalBoxFuture;
use secrecy::{ExposeSecret, SecretString};
use sentinel_domain::{Digest, approval::Principal};
use sentinel_store::SignedInWith;
use subtle::ConstantTimeEq;

use super::{Problem, Service, Shared};
use crate::{credential, rehearsal::ON_CALL};

pub const COOKIE: &str = "sentinel";
/// Cookies know no ports, and a demo must not sign anyone out of a service beside it.
const DEMO_COOKIE: &str = "sentinel_demo";

/// Holds a bearer token. A browser never sends one unasked, so the routes that act take nothing else.
pub struct Caller(pub Principal);

impl FromRequest for Caller {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let (service, token) = (request.app_data::<Shared>().cloned(), bearer(request).map(str::to_owned));
        Box::pin(async move {
            let (service, token) = service.zip(token).ok_or_else(|| refused("this route needs a bearer token"))?;
            if service.is_operator_token(&token) {
                return Ok(Self(Principal::Operator));
            }
            let person = service.runtime.store().principal(&credential::digest(&token)).await?;
            person.map(Self).ok_or_else(|| refused("the token is unknown, or was revoked"))
        })
    }
}

/// Is a [`Caller`], or is signed in to the dashboard.
pub struct Viewer {
    pub principal: Principal,
    pub cookie: Option<String>,
    /// Came by the demo's link, and so stands for whoever a scenario has on call.
    pub plays_on_call: bool,
}

impl FromRequest for Viewer {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let request = request.clone();
        Box::pin(async move {
            let service = request.app_data::<Shared>().filter(|_| bearer(&request).is_none());
            let Some((service, cookie)) = service.and_then(|it| Some((it, it.cookie_in(&request)?))) else {
                let Caller(principal) = Caller::extract(&request).await?;
                return Ok(Self { principal, cookie: None, plays_on_call: false });
            };
            let (store, operator_token) = (service.runtime.store(), &service.environment.operator_token);
            let with = store.signed_in_with(&credential::digest(cookie), Utc::now()).await?;
            let plays_on_call = with == Some(SignedInWith::Link) && service.playground.is_some();
            let principal = match with {
                Some(SignedInWith::PersonalToken(digest)) => store.principal(&digest).await?,
                Some(SignedInWith::OperatorToken(given)) => {
                    let is_current =
                        operator_token.as_ref().is_some_and(|it| proof(cookie, it.expose_secret()) == given);
                    is_current.then_some(Principal::Operator)
                }
                Some(SignedInWith::Link) if plays_on_call => {
                    Some(Principal::Person { name: ON_CALL.into(), approver: None })
                }
                Some(SignedInWith::Link) => service.sign_in_link.as_ref().map(|_| Principal::Operator),
                None => None,
            };
            let principal = principal.ok_or_else(|| refused("the sign-in has ended"))?;
            Ok(Self { principal, cookie: Some(cookie.to_owned()), plays_on_call })
        })
    }
}

/// Holds the alert token, which no other route takes, or is a [`Caller`].
pub struct AlertSender;

impl FromRequest for AlertSender {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let token = request.app_data::<Shared>().and_then(|service| service.environment.alert_token.as_ref());
        let holds_it = bearer(request).is_some_and(|given| is_token(token, given));
        let caller = Caller::from_request(request, payload);
        Box::pin(async move { if holds_it { Ok(Self) } else { caller.await.map(|_| Self) } })
    }
}

impl Service {
    pub(super) fn is_operator_token(&self, given: &str) -> bool {
        is_token(self.environment.operator_token.as_ref(), given)
    }

    pub(super) fn cookie_name(&self) -> &'static str {
        if self.playground.is_some() { DEMO_COOKIE } else { COOKIE }
    }

    /// Other sites on the host may have set cookies that are not text.
    pub(super) fn cookie_in<'a>(&self, request: &'a HttpRequest) -> Option<&'a str> {
        let pairs = request.headers().get_all(header::COOKIE).flat_map(|it| it.as_bytes().split(|byte| *byte == b';'));
        let mut pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
        pairs.find(|(name, _)| *name == self.cookie_name()).map(|(_, value)| value)
    }
}

/// That whoever was given this cookie knew the operator token.
pub fn proof(cookie: &str, token: &str) -> Digest {
    Digest::of(&(cookie, token))
}

fn is_token(token: Option<&SecretString>, given: &str) -> bool {
    token.is_some_and(|token| is_same(token.expose_secret(), given))
}

/// Its time tells nothing of the secret, not even the length.
pub fn is_same(secret: &str, given: &str) -> bool {
    let [secret, given] = [secret, given].map(credential::digest);
    secret.as_str().as_bytes().ct_eq(given.as_str().as_bytes()).into()
}

pub async fn me(viewer: Viewer) -> Json<Principal> {
    Json(viewer.principal)
}

fn bearer(request: &HttpRequest) -> Option<&str> {
    let (scheme, token) = request.headers().get(header::AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn refused(why: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", why)
}
