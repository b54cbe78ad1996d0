//! Personal tokens and other random secrets. The store holds only their digests.

use sentinel_domain::Digest;

use crate::fault::Fault;

/// Lets secret scanners, and our own redaction, recognise a token.
const PREFIX: &str = "sentinel_";

pub fn mint() -> Result<String, Fault> {
    Ok(format!("{PREFIX}{}", random()?))
}

/// 256 bits, in hexadecimal.
pub fn random() -> Result<String, Fault> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| Fault::failed(format!("the system has no randomness to give: {error}")))?;
    Ok(hex::encode(bytes))
}

/// A token has 256 random bits, so a plain hash cannot be searched.
pub fn digest(token: &str) -> Digest {
    Digest::of_bytes(token)
}
