//! Who is calling, as proved by a bearer token.

use actix_web::{
    FromRequest, HttpRequest,
    dev::Payload,
    http::{StatusCode, header},
    web::Json,
};
use futures_util::future::LocalBoxFuture;
use secrecy::ExposeSecret;
use sentinel_domain::approval::Principal;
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
            let operator = service.environment.operator_token.as_ref().map(|it| credential::digest(it.expose_secret()));
            if operator.is_some_and(|operator| operator.as_str().as_bytes().ct_eq(digest.as_str().as_bytes()).into()) {
                return Ok(Self(Principal::Operator));
            }
            let person = service.runtime.store().principal(&digest).await?;
            person.map(Self).ok_or_else(|| refused("the token is unknown, or was revoked"))
        })
    }
}

pub async fn me(Caller(principal): Caller) -> Json<Principal> {
    Json(principal)
}

fn bearer(request: &HttpRequest) -> Option<&str> {
    let (scheme, token) = request.headers().get(header::AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
