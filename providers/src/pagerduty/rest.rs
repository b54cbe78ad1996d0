//! The REST API's conventions: its headers, its errors and its paging.

use std::time::Duration;

use sentinel_domain::{
    Digest, Failure, FailureKind,
    evidence::{GapReason, Shortfall},
    observation::Reading,
};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    failures::malformed,
    fields::{items, words},
    http::{Allowance, Api, Call, Dialect, Pages, Response},
    source::Answer,
};

const PAGE_SIZE: usize = 100;
const RATE_LIMIT_CODE: u64 = 2020;

pub(super) struct Rest;

impl Dialect for Rest {
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("accept", "application/vnd.pagerduty+json;version=2"), ("content-type", "application/json")]
    }

    fn allowance(&self, response: &Response) -> Option<Allowance> {
        Some(Allowance {
            limit: response.number("ratelimit-limit")?,
            remaining: response.number("ratelimit-remaining")?,
            resets_in: Duration::from_secs(response.number("ratelimit-reset")?),
        })
    }

    fn failure(&self, response: &Response) -> Option<Failure> {
        #[derive(Deserialize)]
        struct Envelope {
            error: Option<Value>,
        }
        let error = response.json::<Envelope>().ok().and_then(|envelope| envelope.error);
        if error.is_none() && response.is_success() {
            return None;
        }
        let error = error.unwrap_or_default();
        let reasons = items(&error["errors"]);
        let said: Vec<_> = [&error, &error["message"]].into_iter().chain(reasons).filter_map(words).collect();
        let failure = response.failure((!said.is_empty()).then(|| said.join("; ")));
        if failure.kind != FailureKind::RateLimit && error["code"] != RATE_LIMIT_CODE {
            return Some(failure);
        }
        let retry_after = failure.retry_after.or_else(|| response.number("ratelimit-reset").map(Duration::from_secs));
        Some(Failure { kind: FailureKind::RateLimit, retry_after, ..failure })
    }
}

/// The list under `key`. A reply without it is not an empty list.
pub(super) fn list<'a>(body: &'a Value, key: &str) -> Answer<&'a [Value]> {
    body[key].as_array().map(Vec::as_slice).ok_or_else(|| malformed(format!("the reply has no list of {key}")))
}

/// Reads each item of a list. Those that `read` can make nothing of are counted in a gap.
pub(super) fn readable<T>(key: &str, items: impl IntoIterator<Item = Option<T>>) -> Reading<T> {
    let mut unreadable = 0_usize;
    let items = items.into_iter().inspect(|item| unreadable += usize::from(item.is_none()));
    let mut reading: Reading<T> = items.flatten().collect();
    if unreadable > 0 {
        let detail = format!("{unreadable} of PagerDuty's {key} could not be read");
        reading.gaps.push(Shortfall::new(GapReason::Unreadable, detail));
    }
    reading
}

/// Reads the list under `key`, page by page.
pub(super) async fn walk<T>(
    api: &Api,
    call: Call,
    key: &str,
    most_pages: usize,
    read: impl Fn(&Value) -> Option<T>,
) -> Answer<Reading<T>> {
    let (mut pages, mut items) = (Pages::at_most(most_pages), Vec::new());
    loop {
        let offset = items.len();
        let reply = api.json::<Value>(call.clone().query("limit", PAGE_SIZE).query("offset", offset)).await?;
        let page = list(&reply.body, key)?;
        if !reply.body["offset"].is_null() && reply.body["offset"] != offset {
            return Err(malformed("its paging gave another page than the one asked for"));
        }
        let more = match reply.body["more"] {
            Value::Bool(true) if page.is_empty() => {
                return Err(malformed("its paging promises more after an empty page"));
            }
            Value::Bool(more) => more,
            Value::Null => page.len() >= PAGE_SIZE,
            _ => return Err(malformed("its paging does not say whether there is more")),
        };
        items.extend(page.iter().map(&read));
        // We count the offset ourselves, so only its contents can show that a page is being served again.
        if pages.next(more.then(|| Digest::of(&page).to_string()))?.is_none() {
            return Ok(Reading { truncated: pages.truncated(), ..readable(key, items) });
        }
    }
}
