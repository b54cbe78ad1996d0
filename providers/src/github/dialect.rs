//! How GitHub states its quota and its failures.

use std::time::Duration;

use chrono::{DateTime, Utc};
use sentinel_domain::{Failure, FailureKind, Time};
use serde_json::Value;

use crate::http::{Allowance, Dialect, Response};

/// What GitHub asks for after a rate limit that names no time.
const LEAST_PAUSE: Duration = Duration::from_secs(60);

pub(super) struct Rest;

impl Dialect for Rest {
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("accept", "application/vnd.github+json"), ("x-github-api-version", "2022-11-28")]
    }

    fn allowance(&self, response: &Response) -> Option<Allowance> {
        let reset = DateTime::from_timestamp(response.number("x-ratelimit-reset")?.try_into().ok()?, 0)?;
        Some(Allowance {
            limit: response.number("x-ratelimit-limit")?,
            remaining: response.number("x-ratelimit-remaining")?,
            resets_in: until(reset, response.header("date")),
        })
    }

    fn failure(&self, response: &Response) -> Option<Failure> {
        if response.is_success() {
            return None;
        }
        let words = response.json().ok().as_ref().and_then(explanation);
        // A secondary limit may leave requests to spare and name no time. Then only its words tell.
        let is_limited = response.retry_after().is_some()
            || response.number("x-ratelimit-remaining") == Some(0)
            || words.as_ref().is_some_and(|words| words.to_lowercase().contains("rate limit"));
        Some(match (response.status, response.header("x-accepted-github-permissions"), words) {
            (status @ (403 | 429), _, words) if is_limited || status == 429 => {
                limited(response, response.failure(words))
            }
            (403, Some(needed), Some(words)) if !needed.is_empty() => {
                response.failure(Some(format!("{words} (it needs the permission {needed})")))
            }
            (404, ..) => response.failure(Some("it is not there, or our credentials may not see it".to_owned())),
            (.., words) => response.failure(words),
        })
    }
}

pub(super) struct GraphQl;

impl Dialect for GraphQl {
    fn allowance(&self, response: &Response) -> Option<Allowance> {
        Rest.allowance(response)
    }

    fn failure(&self, response: &Response) -> Option<Failure> {
        if !response.is_success() {
            return Rest.failure(response);
        }
        let body: Value = response.json().ok()?;
        // That a file is missing is an answer to a question about its blame.
        let is_answer = |error: &Value| error["type"] == "NOT_FOUND" && error["path"][2] == "blame";
        let error = body["errors"].as_array()?.iter().find(|error| !is_answer(error))?;
        let failure = |kind| Failure::new(kind, error["message"].as_str().unwrap_or("GraphQL reports an error"));
        Some(match error["type"].as_str() {
            Some("RATE_LIMITED" | "RATE_LIMIT") => limited(response, failure(FailureKind::RateLimit)),
            Some("FORBIDDEN" | "INSUFFICIENT_SCOPES") => failure(FailureKind::Authorization),
            Some("INTERNAL" | "SERVICE_UNAVAILABLE") => failure(FailureKind::Retryable),
            _ => failure(FailureKind::Permanent),
        })
    }
}

/// How long it is until a time that GitHub named, by GitHub's clock if the reply has a `date`.
pub(super) fn until(time: Time, date: Option<&str>) -> Duration {
    let now = date.and_then(|date| DateTime::parse_from_rfc2822(date).ok()).map_or_else(Utc::now, |it| it.to_utc());
    (time - now).to_std().unwrap_or_default()
}

fn limited(response: &Response, failure: Failure) -> Failure {
    let reset = Rest.allowance(response).filter(|it| it.remaining == 0 && !it.resets_in.is_zero());
    let pause = response.retry_after().or(reset.map(|it| it.resets_in)).unwrap_or(LEAST_PAUSE);
    Failure { kind: FailureKind::RateLimit, retry_after: Some(pause), ..failure }
}

/// The message, and the first of `errors`, which is an object on some routes and a string on others.
fn explanation(body: &Value) -> Option<String> {
    let (message, first) = (body["message"].as_str()?, &body["errors"][0]);
    let field = || Some(format!("{} is {}", first["field"].as_str()?, first["code"].as_str()?));
    let detail = first.as_str().or(first["message"].as_str()).map(str::to_owned).or_else(field);
    Some(detail.map_or_else(|| message.to_owned(), |detail| format!("{message}: {detail}")))
}
