//! HMAC-SHA256, with which every sender of webhooks signs.

use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sentinel_domain::Time;
use sha2::Sha256;

pub const MOST_SECONDS_OFF: u64 = 300;

/// The signature of `parts`, one after the other, in hexadecimal.
pub fn sign(secret: &SecretString, parts: &[&[u8]]) -> String {
    hex::encode(mac(secret, parts).finalize().into_bytes())
}

/// Whether any of the hexadecimal `signatures` is that of `parts`. Comparison takes constant time.
pub fn any_matches<'a>(secret: &SecretString, parts: &[&[u8]], signatures: impl IntoIterator<Item = &'a str>) -> bool {
    // Anyone can sign with an empty secret.
    if secret.expose_secret().is_empty() {
        return false;
    }
    let expected = mac(secret, parts);
    let mut signatures = signatures.into_iter().filter_map(|it| hex::decode(it).ok());
    signatures.any(|signature| expected.clone().verify_slice(&signature).is_ok())
}

/// Whether `timestamp` is an epoch time in seconds, and too near to be a replay from long ago.
pub fn is_recent(timestamp: &str, now: Time) -> bool {
    timestamp.parse().is_ok_and(|sent: i64| sent.abs_diff(now.timestamp()) <= MOST_SECONDS_OFF)
}

fn mac(secret: &SecretString, parts: &[&[u8]]) -> Hmac<Sha256> {
    let mac = Hmac::<Sha256>::new_from_slice(secret.expose_secret().as_bytes());
    parts.iter().fold(mac.expect("HMAC takes a key of any length"), |mac, part| mac.chain_update(part))
}
