//! A reply that has been read whole, and what its status says.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::header::HeaderMap;
use sentinel_domain::{Failure, FailureKind};
use serde::de::DeserializeOwned;

use crate::{failures::unreadable, source::Answer};

/// No source is believed if it asks for a longer pause.
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

pub struct Response {
    pub status: u16,
    pub(super) headers: HeaderMap,
    /// Our own keys have been taken out of it.
    pub body: String,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().map(str::trim)
    }

    pub fn number(&self, header: &str) -> Option<u64> {
        self.header(header)?.parse().ok()
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The error does not quote the body.
    pub fn json<T: DeserializeOwned>(&self) -> Answer<T> {
        serde_json::from_str(self.body.trim_start_matches('\u{feff}')).map_err(|error| {
            let (words, place) = (error.to_string(), format!("line {}, column {}", error.line(), error.column()));
            let cause = match error.is_data() {
                true if words.starts_with("missing field") => words,
                true => format!("a value has the wrong type at {place}"),
                false => format!("it is not JSON from {place}"),
            };
            unreadable(&cause)
        })
    }

    /// The failure that the status stands for. `detail` is the vendor's own words; without it, a plain body is quoted.
    pub fn failure(&self, detail: Option<String>) -> Failure {
        let kind = match self.status {
            401 | 403 | 407 => FailureKind::Authorization,
            429 => FailureKind::RateLimit,
            408 | 504 => FailureKind::Timeout,
            500.. => FailureKind::Retryable,
            _ => FailureKind::Permanent,
        };
        let plain = Some(self.body.trim()).filter(|body| !body.is_empty() && !body.starts_with('<'));
        let message = match detail.as_deref().or(plain) {
            Some(detail) => format!("HTTP {}: {detail}", self.status),
            None => format!("HTTP {}", self.status),
        };
        Failure { retry_after: self.retry_after(), ..Failure::new(kind, message) }
    }

    /// `Retry-After`, in seconds or as a date.
    pub fn retry_after(&self) -> Option<Duration> {
        let until =
            || (DateTime::parse_from_rfc2822(self.header("retry-after")?).ok()?.to_utc() - Utc::now()).to_std().ok();
        self.number("retry-after").map(Duration::from_secs).or_else(until).map(|pause| pause.min(LONGEST_PAUSE))
    }
}
