//! Signing a browser in and out. Its cookie is a secret of its own, and never the token.

use std::time::{Duration, Instant};

use actix_web::{
    HttpRequest, HttpResponse,
    http::{
        StatusCode,
        header::{self, HeaderValue},
    },
    web::Payload,
};
use chrono::{TimeDelta, Utc};
use sentinel_store::SignedInWith;
use serde::Deserialize;

use super::{
    guard::{Setback, Stamp, fields, form, text_from_this_site},
    respond, see_other,
};
use crate::{
    credential,
    dashboard::{self, Reader, paths},
    fault::Fault,
    routes::{
        Problem, Shared,
        auth::{self, is_same},
    },
};

/// A turn on call.
const LIFETIME: TimeDelta = TimeDelta::days(7);

/// Signs in whoever can read what the process prints.
pub struct SignInLink {
    code: String,
    until: Option<Instant>,
}

impl SignInLink {
    /// With no `lifetime`, it works for as long as the process runs.
    pub fn new(lifetime: Option<Duration>) -> Result<Self, Fault> {
        Ok(Self { code: credential::random()?, until: lifetime.map(|lifetime| Instant::now() + lifetime) })
    }

    pub fn path(&self) -> String {
        paths::with_query(paths::SIGN_IN, &[("code", &self.code)])
    }

    fn admits(&self, code: &str) -> bool {
        is_same(&self.code, code.trim()) && self.until.is_none_or(|until| Instant::now() < until)
    }
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Attempt {
    token: String,
    code: String,
    next: String,
}

pub async fn page(service: Shared, request: HttpRequest) -> Result<HttpResponse, Setback> {
    let Attempt { code, next, .. } = fields(request.query_string())?;
    match &service.sign_in_link {
        _ if code.is_empty() => Ok(ask(&service, &next, None)),
        Some(link) if link.admits(&code) => admit(&service, &request, |_| SignedInWith::Link, &next).await,
        _ => Ok(ask(&service, &next, Some("That link has expired, or is from an earlier start."))),
    }
}

pub async fn with_token(service: Shared, request: HttpRequest, payload: Payload) -> Result<HttpResponse, Setback> {
    let Attempt { token, next, .. } = fields(&text_from_this_site(&request, payload).await?)?;
    let token = token.trim();
    let digest = credential::digest(token);
    if service.is_operator_token(token) {
        let with = |cookie: &str| SignedInWith::OperatorToken(auth::proof(cookie, token));
        admit(&service, &request, with, &next).await
    } else if service.runtime.store().principal(&digest).await?.is_some() {
        admit(&service, &request, |_| SignedInWith::PersonalToken(digest), &next).await
    } else {
        Ok(ask(&service, &next, Some("That token is unknown, or was revoked.")))
    }
}

pub async fn sign_out(
    reader: Reader,
    service: Shared,
    request: HttpRequest,
    payload: Payload,
) -> Result<HttpResponse, Setback> {
    let _: Stamp = form(&reader, &request, payload).await?;
    forget(&service, &request).await?;
    with_cookie(see_other(paths::SIGN_IN), &service, &request, "", TimeDelta::zero())
}

fn ask(service: &Shared, next: &str, refusal: Option<&str>) -> HttpResponse {
    let status = if refusal.is_some() { StatusCode::UNAUTHORIZED } else { StatusCode::OK };
    let (has_link, is_demo) = (service.sign_in_link.is_some(), service.playground.is_some());
    respond(status, dashboard::sign_in(own_page(next), refusal, has_link, is_demo))
}

async fn admit(
    service: &Shared,
    request: &HttpRequest,
    with: impl FnOnce(&str) -> SignedInWith,
    next: &str,
) -> Result<HttpResponse, Setback> {
    let (cookie, now) = (credential::random().map_err(Problem::failed)?, Utc::now());
    forget(service, request).await?;
    service.runtime.store().sign_in(&credential::digest(&cookie), with(&cookie), now, now + LIFETIME).await?;
    with_cookie(see_other(own_page(next)), service, request, &cookie, LIFETIME)
}

async fn forget(service: &Shared, request: &HttpRequest) -> Result<(), Problem> {
    let Some(cookie) = service.cookie_in(request) else { return Ok(()) };
    Ok(service.runtime.store().sign_out(&credential::digest(cookie)).await?)
}

/// `Lax` lets a link from a chat open signed in. No `GET` that takes the cookie changes anything.
fn with_cookie(
    mut response: HttpResponse,
    service: &Shared,
    request: &HttpRequest,
    value: &str,
    lifetime: TimeDelta,
) -> Result<HttpResponse, Setback> {
    let from_https = request.headers().get(header::ORIGIN).is_some_and(|it| it.as_bytes().starts_with(b"https://"));
    let secure = if from_https || request.connection_info().scheme() == "https" { "; Secure" } else { "" };
    let (name, seconds) = (service.cookie_name(), lifetime.num_seconds());
    let cookie = format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    response.headers_mut().insert(header::SET_COOKIE, HeaderValue::try_from(cookie).map_err(Problem::failed)?);
    Ok(response)
}

/// Anyone can write `next` into a link, so it must not lead off the dashboard.
fn own_page(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let is_ours = next.starts_with("/?") || (next.starts_with("/ui/") && !next.contains(['.', '%']));
    if is_plain && is_ours { next } else { "/" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_stops_working_at_the_end_of_its_lifetime() {
        let [lasting, spent] = [Duration::from_secs(3600), Duration::ZERO].map(|it| SignInLink::new(Some(it)).unwrap());
        assert!(lasting.admits(&lasting.code) && !lasting.admits(&spent.code) && !spent.admits(&spent.code));
    }
}
