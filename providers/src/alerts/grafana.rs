//! The signature of Grafana's webhook. Its body is read as [Alertmanager's](super::alertmanager).

use secrecy::SecretString;
use sentinel_domain::Time;

use crate::signature::{MOST_SECONDS_OFF, any_matches, is_recent};

pub const SIGNATURE_HEADER: &str = "x-grafana-alerting-signature";

/// Grafana has no name of its own for this header, and sends it only if it is given one.
pub const TIMESTAMP_HEADER: &str = "x-grafana-alerting-timestamp";

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum BadSignature {
    #[error(
        "X-Grafana-Alerting-Signature does not match the body; check the secret, and that the timestamp header, \
         if there is one, is named X-Grafana-Alerting-Timestamp"
    )]
    Mismatch,
    #[error("X-Grafana-Alerting-Timestamp is not a time in seconds within {MOST_SECONDS_OFF} s of now")]
    Stale,
}

/// Comparison takes constant time.
pub fn verify(
    secret: &SecretString,
    signature: &str,
    timestamp: Option<&str>,
    body: &[u8],
    now: Time,
) -> Result<(), BadSignature> {
    let start = match timestamp.map(str::trim) {
        Some(timestamp) if !is_recent(timestamp, now) => return Err(BadSignature::Stale),
        Some(timestamp) => format!("{timestamp}:"),
        None => String::new(),
    };
    any_matches(secret, &[start.as_bytes(), body], [signature.trim()]).then_some(()).ok_or(BadSignature::Mismatch)
}
