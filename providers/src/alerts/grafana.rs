//! The signature of Grafana's webhook. Its body is read as [Alertmanager's](super::alertmanager).

use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sentinel_domain::Time;
use sha2::Sha256;

pub const SIGNATURE_HEADER: &str = "x-grafana-alerting-signature";

/// Grafana has no name of its own for this header, and sends it only if it is given one.
pub const TIMESTAMP_HEADER: &str = "x-grafana-alerting-timestamp";

const MOST_SECONDS_OFF: u64 = 300;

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
    // Anyone can sign with an empty secret.
    let secret = Some(secret.expose_secret()).filter(|secret| !secret.is_empty()).ok_or(BadSignature::Mismatch)?;
    let mut mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).map_err(|_| BadSignature::Mismatch)?;
    if let Some(timestamp) = timestamp.map(str::trim) {
        if !timestamp.parse().is_ok_and(|sent: i64| sent.abs_diff(now.timestamp()) <= MOST_SECONDS_OFF) {
            return Err(BadSignature::Stale);
        }
        mac.update(format!("{timestamp}:").as_bytes());
    }
    let signature = hex::decode(signature.trim()).map_err(|_| BadSignature::Mismatch)?;
    mac.chain_update(body).verify_slice(&signature).map_err(|_| BadSignature::Mismatch)
}
