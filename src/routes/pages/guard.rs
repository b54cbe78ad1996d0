//! Who may see a page and send a form, and what a browser is shown when they may not.

use actix_web::{
    FromRequest, HttpRequest, HttpResponse, ResponseError,
    dev::Payload,
    http::{Method, StatusCode, header},
    web::{self, Query},
};
use chrono::Utc;
use futures_util::future::LocalBoxFuture;
use sentinel_domain::Digest;
use serde::{Deserialize, de::DeserializeOwned};

use super::{respond, see_other};
use crate::{
    dashboard::{self, Reader, paths},
    routes::{
        Problem,
        auth::{Viewer, is_same},
        body,
    },
};

#[derive(Debug, thiserror::Error)]
pub enum Setback {
    /// With the page to come back to.
    #[error("not signed in")]
    SignIn(String),
    /// With the page to go back to.
    #[error("{0}")]
    Problem(Problem, String),
}

impl<E: Into<Problem>> From<E> for Setback {
    fn from(problem: E) -> Self {
        Self::Problem(problem.into(), "/".to_owned())
    }
}

impl ResponseError for Setback {
    fn error_response(&self) -> HttpResponse {
        match self {
            Self::SignIn(next) => see_other(&paths::with_query(paths::SIGN_IN, &[("next", next)])),
            Self::Problem(problem, back) => {
                let status = problem.status_code();
                let heading = match status {
                    StatusCode::NOT_FOUND => "Not found",
                    _ if status.is_server_error() => "That did not go through",
                    _ => "That was refused",
                };
                respond(status, dashboard::setback(heading, &problem.to_string(), back))
            }
        }
    }
}

impl FromRequest for Reader {
    type Error = Setback;
    type Future = LocalBoxFuture<'static, Result<Self, Setback>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let request = request.clone();
        Box::pin(async move {
            let page = request.uri().path_and_query().filter(|_| request.method() == Method::GET);
            let page = page.map(ToString::to_string).unwrap_or_default();
            match Viewer::extract(&request).await {
                Ok(Viewer { principal, cookie, plays_on_call }) => {
                    let csrf = cookie.map(|cookie| Digest::of(&("csrf", cookie)));
                    Ok(Self { principal, csrf, plays_on_call, page, now: Utc::now() })
                }
                // A script that sent a bad token is told so, and not sent to a form.
                Err(problem) if request.headers().contains_key(header::AUTHORIZATION) => Err(problem.into()),
                Err(problem) if problem.status_code() != StatusCode::UNAUTHORIZED => Err(problem.into()),
                Err(_) => Err(Setback::SignIn(if page == "/" { String::new() } else { page })),
            }
        })
    }
}

#[derive(Deserialize)]
pub struct Stamp {
    #[serde(default)]
    csrf: String,
}

/// A form that came from one of this reader's own pages.
pub async fn form<T: DeserializeOwned>(
    reader: &Reader,
    request: &HttpRequest,
    payload: web::Payload,
) -> Result<T, Problem> {
    let text = text_from_this_site(request, payload).await?;
    let Stamp { csrf } = fields(&text)?;
    if !reader.csrf.as_ref().is_some_and(|expected| is_same(expected.as_str(), &csrf)) {
        return Err(forged("the form is not from this sign-in, so nothing was done; open the page again"));
    }
    fields(&text)
}

/// Browsers say where a form was sent from. A client that says nothing is no browser, and has nobody's cookie.
pub async fn text_from_this_site(request: &HttpRequest, payload: web::Payload) -> Result<String, Problem> {
    let said = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let is_ours = match (said("sec-fetch-site"), said("origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").is_some_and(|it| it.1 == request.connection_info().host()),
        (None, None) => true,
    };
    if !is_ours {
        return Err(forged("the form was sent from another site, so nothing was done"));
    }
    Ok(String::from_utf8_lossy(&body::bytes(payload, body::MAX_COMMAND_BYTES).await?).into_owned())
}

/// Of a form or a query.
pub fn fields<T: DeserializeOwned>(text: &str) -> Result<T, Problem> {
    Query::from_query(text).map(Query::into_inner).map_err(Problem::malformed)
}

fn forged(why: &str) -> Problem {
    Problem::new(StatusCode::FORBIDDEN, "forged", why)
}
