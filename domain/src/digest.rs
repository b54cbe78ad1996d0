//! SHA-256 digests, which stand in for what must not be stored.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use crate::Redacted;

/// A SHA-256 digest in hexadecimal.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Digest(String);

impl Digest {
    pub fn of_bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self(hex::encode(Sha256::digest(bytes)))
    }

    /// Digests a value's JSON form with its keys sorted, so that field order does not matter.
    pub fn of(value: &impl Serialize) -> Self {
        let mut json = to_json(value);
        json.sort_all_objects();
        Self::of_bytes(json.to_string())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The first `digits` digits, for ids that people read.
    pub fn short(&self, digits: usize) -> &str {
        self.0.get(..digits).unwrap_or(&self.0)
    }

    /// `PREFIX-` and 16 digits, or 17 where those would pass for a card's number and be masked in every message.
    pub fn id(&self, prefix: &str) -> String {
        let usual = self.short(16);
        let digits = if Redacted::new(usual).as_str() == usual { usual } else { self.short(17) };
        format!("{prefix}-{digits}")
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The JSON form of one of our own types.
///
/// # Panics
/// If the type has a map whose keys are not strings, which is a bug in that type.
pub fn to_json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("domain types have a JSON form")
}

/// A plain enum's name as it is in JSON, and so in the API and the store. Anything else has none.
pub fn word(variant: impl Serialize) -> String {
    to_json(&variant).as_str().unwrap_or_default().to_owned()
}
