//! How DataHub states its failures.

use sentinel_domain::{Failure, FailureKind};
use serde_json::Value;

use crate::http::{Dialect, Response};

pub(super) struct GraphQl;

impl Dialect for GraphQl {
    /// A resolver's failure comes with status 200, and may come beside data. A null there could pass for "none".
    fn failure(&self, response: &Response) -> Option<Failure> {
        let body: Value = response.json().unwrap_or_default();
        if !response.is_success() {
            return Some(response.failure(body["error"].as_str().map(str::to_owned)));
        }
        let error = body["errors"].as_array()?.first()?;
        let kind = match error["extensions"]["code"].as_u64() {
            Some(401 | 403) => FailureKind::Authorization,
            Some(429) => FailureKind::RateLimit,
            Some(409 | 500..) => FailureKind::Retryable,
            _ => FailureKind::Permanent,
        };
        Some(Failure::new(kind, error["message"].as_str().unwrap_or("GraphQL reports an error")))
    }
}

pub(super) struct Events;

impl Dialect for Events {
    fn failure(&self, response: &Response) -> Option<Failure> {
        let why = || match response.status {
            403 => Some("it needs the privilege GET_PLATFORM_EVENTS".to_owned()),
            _ => response.json::<Value>().ok()?["errorMessage"].as_str().map(str::to_owned),
        };
        (!response.is_success()).then(|| response.failure(why()))
    }
}
