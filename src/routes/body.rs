//! Request bodies, bounded in size and time.

use std::time::Duration;

use actix_web::{
    http::StatusCode,
    web::{Bytes, Payload},
};
use serde::de::DeserializeOwned;

use super::Problem;

/// For every body but a webhook's.
pub const MAX_COMMAND_BYTES: usize = 64 * 1024;

const DEADLINE: Duration = Duration::from_secs(10);

pub async fn bytes(payload: Payload, most: usize) -> Result<Bytes, Problem> {
    match tokio::time::timeout(DEADLINE, payload.to_bytes_limited(most)).await {
        Ok(Ok(read)) => read.map_err(Problem::malformed),
        Ok(Err(_)) => Err(Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "too_large",
            format!("the body is larger than {most} bytes"),
        )),
        Err(_) => Err(Problem::new(
            StatusCode::REQUEST_TIMEOUT,
            "too_slow",
            format!("the body took longer than {DEADLINE:?}"),
        )),
    }
}

/// Reads JSON whatever the `Content-Type` says, since `curl -d` says the wrong thing. No body is an empty object.
pub async fn json<T: DeserializeOwned>(payload: Payload) -> Result<T, Problem> {
    let bytes = bytes(payload, MAX_COMMAND_BYTES).await?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
    match text.first() {
        None => serde_json::from_str("{}").map_err(Problem::malformed),
        Some(b'{') => serde_json::from_slice(text).map_err(|error| Problem::malformed(without_value(&error))),
        Some(_) => Err(Problem::malformed("the body is not a JSON object")),
    }
}

/// A refusal is audited, so it must not repeat what was sent.
fn without_value(error: &serde_json::Error) -> String {
    let (message, place) = (error.to_string(), format!("line {} column {}", error.line(), error.column()));
    match message.rsplit_once(", expected ") {
        _ if !error.is_data() || message.starts_with("missing field") => message,
        Some((_, expected)) => format!("expected {expected}"),
        None => format!("the value at {place} cannot be used"),
    }
}
