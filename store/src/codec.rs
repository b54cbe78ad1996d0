//! How domain values become columns, and back.

use sentinel_domain::{Time, event::FORMAT_VERSION};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{StoreError, error::Result};

/// The `format` column of every row that this build writes.
pub const FORMAT: i64 = FORMAT_VERSION as i64;

pub fn encode(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("domain types have a JSON form")
}

pub fn decode<T: DeserializeOwned>(what: &'static str, format: i64, json: &str) -> Result<T> {
    check_format(format)?;
    serde_json::from_str(json).map_err(|error| StoreError::Corrupt { what, reason: error.to_string() })
}

pub fn check_format(format: i64) -> Result<()> {
    if format > FORMAT { Err(StoreError::LaterFormat(format)) } else { Ok(()) }
}

pub fn from_word<T: DeserializeOwned>(what: &'static str, word: String) -> Result<T> {
    serde_json::from_value(Value::String(word)).map_err(|error| StoreError::Corrupt { what, reason: error.to_string() })
}

/// Nanoseconds since 1970, so that a time reads back exactly. One outside the years 1677 to 2262 is held at the edge.
pub fn nanos(time: Time) -> i64 {
    time.timestamp_nanos_opt().unwrap_or(if time.timestamp() < 0 { i64::MIN } else { i64::MAX })
}

pub fn time(nanos: i64) -> Time {
    Time::from_timestamp_nanos(nanos)
}
