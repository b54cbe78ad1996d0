//! Who is calling, as proved by a bearer token.

use actix_web::{
    FromRequest, HttpRequest,
    dev::Payload,
    http::{StatusCode, header},
    web::Json,
};
use futures_util::future::LocalBoxFuture;
use secrecy::{ExposeSecret, SecretString};
use sentinel_domain::{Digest, approval::Principal};
use subtle::ConstantTimeEq;

use super::{Problem, Shared};
use crate::credential;

pub struct Caller(pub Principal);

impl FromRequest for Caller {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let (service, digest) = (request.app_data::<Shared>().cloned(), bearer(request).map(credential::digest));
        Box::pin(async move {
            let refused = |why| Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", why);
            let (service, digest) = service.zip(digest).ok_or_else(|| refused("this route needs a bearer token"))?;
            if is_digest_of(service.environment.operator_token.as_ref(), &digest) {
                return Ok(Self(Principal::Operator));
            }
            let person = service.runtime.store().principal(&digest).await?;
            person.map(Self).ok_or_else(|| refused("the token is unknown, or was revoked"))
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
        let holds_it = bearer(request).is_some_and(|given| is_digest_of(token, &credential::digest(given)));
        let caller = Caller::from_request(request, payload);
        Box::pin(async move { if holds_it { Ok(Self) } else { caller.await.map(|_| Self) } })
    }
}

fn is_digest_of(token: Option<&SecretString>, digest: &Digest) -> bool {
    let expected = token.map(|token| credential::digest(token.expose_secret()));
    expected.is_some_and(|expected| expected.as_str().as_bytes().ct_eq(digest.as_str().as_bytes()).into())
}

pub async fn me(Caller(principal): Caller) -> Json<Principal> {
    Json(principal)
}

fn bearer(request: &HttpRequest) -> Option<&str> {
    let (scheme, token) = request.headers().get(header::AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
