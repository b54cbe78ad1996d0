//! How Datadog states a failure and a rate limit.

use std::time::Duration;

use sentinel_domain::Failure;
use serde::Deserialize;
use serde_json::Value;

use super::search::Meta;
use crate::{
    failures::permanent,
    http::{Allowance, Dialect, Response},
};

/// What a part of the API asks of the account and the credential. A refusal does not say, so we do.
pub struct Needs(pub &'static str);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Verdict {
    status: Value,
    error: Value,
    errors: Value,
}

impl Verdict {
    fn of(response: &Response) -> Self {
        let is_object = response.body.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']).starts_with('{');
        is_object.then(|| response.json().ok()).flatten().unwrap_or_default()
    }

    fn complaint(&self) -> Option<String> {
        let status = self.status.as_str().filter(|status| !matches!(*status, "ok" | "done"));
        words(&self.errors).or_else(|| words(&self.error)).or_else(|| Some(format!("its status is {}", status?)))
    }
}

/// The text of a string, or of a list of strings or of objects that describe an error.
pub fn words(errors: &Value) -> Option<String> {
    let text = match errors {
        Value::String(text) => text.clone(),
        Value::Array(errors) => errors.iter().take(3).filter_map(one).collect::<Vec<_>>().join("; "),
        _ => return None,
    };
    Some(text).filter(|text| !text.trim().is_empty())
}

fn one(error: &Value) -> Option<&str> {
    let described = || ["detail", "title", "error_message", "error", "code"].iter().find_map(|key| error[key].as_str());
    error.as_str().or_else(described)
}

impl Dialect for Needs {
    fn allowance(&self, response: &Response) -> Option<Allowance> {
        Some(Allowance {
            limit: response.number("x-ratelimit-limit")?,
            remaining: response.number("x-ratelimit-remaining")?,
            resets_in: reset(response)?,
        })
    }

    fn is_whole(&self, response: &Response) -> bool {
        #[derive(Deserialize)]
        struct Search {
            meta: Option<Meta>,
        }
        let meta = response.json::<Search>().ok().and_then(|search| search.meta);
        meta.is_none_or(|meta| matches!(meta.shortfall(false), Ok(None)))
    }

    fn failure(&self, response: &Response) -> Option<Failure> {
        let complaint = Verdict::of(response).complaint();
        match response.status {
            // A query that cannot be run is no outage, and must not open the breaker.
            200..300 => Some(permanent(format!("the query failed: {}", complaint?))),
            401 | 403 => {
                let said = complaint.map(|said| format!(" ({said})")).unwrap_or_default();
                Some(response.failure(Some(format!("it needs {}{said}", self.0))))
            }
            429 => {
                let failure = response.failure(complaint);
                Some(Failure { retry_after: reset(response).or(failure.retry_after), ..failure })
            }
            _ => Some(response.failure(complaint)),
        }
    }
}

fn reset(response: &Response) -> Option<Duration> {
    response.number("x-ratelimit-reset").map(|seconds| Duration::from_secs(seconds.min(3600)))
}
