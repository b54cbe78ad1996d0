//! Ids, numbers and times, in each of the ways that tracing tools write them.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use chrono::{DateTime, Datelike};
use sentinel_domain::Time;
use serde_json::Value;

use crate::timestamp::is_in_range;

pub const TRACE_ID_BYTES: usize = 16;
pub const SPAN_ID_BYTES: usize = 8;

/// Lower-case hex of full length, from hex that may have lost its leading zeros, or from base64. `None` if it is empty
/// or all zeros, as a root's parent is.
pub fn id(text: &str, bytes: usize, field: &str) -> Result<Option<Arc<str>>, String> {
    let width = bytes * 2;
    let digits = match text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        true => Some(text.to_ascii_lowercase()),
        false => STANDARD.decode(text).ok().map(hex::encode),
    };
    let digits = digits.filter(|digits| digits.len() <= width);
    let digits = digits.ok_or_else(|| format!("\"{field}\" is not an id of {bytes} bytes in hex or base64"))?;
    Ok(digits.bytes().any(|digit| digit != b'0').then(|| format!("{digits:0>width$}").into()))
}

pub fn required_id(text: &str, bytes: usize, field: &str) -> Result<Arc<str>, String> {
    id(text, bytes, field)?.ok_or_else(|| format!("\"{field}\" is missing"))
}

/// A number, or one in a string. What has passed through JavaScript may have a fraction or an exponent.
pub fn whole(value: &Value, field: &str) -> Result<i64, String> {
    let exact = value.as_i64().or_else(|| value.as_str()?.parse().ok());
    let rounded = || {
        let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
        (0.0..i64::MAX as f64).contains(&number).then(|| number.round() as i64)
    };
    exact.or_else(rounded).filter(|number| *number >= 0).ok_or_else(|| match value {
        Value::Null => format!("\"{field}\" is missing"),
        _ => format!("\"{field}\" is negative, too large or not a number"),
    })
}

/// To the microsecond, which is all that some of the formats have. A number in a coarser unit would fall in 1970.
pub fn time(microseconds: i64, field: &str) -> Result<Time, String> {
    let time = DateTime::from_timestamp_micros(microseconds).filter(|time| time.year() > 1970 && is_in_range(time));
    time.ok_or_else(|| format!("\"{field}\" is no time in the unit that this format uses"))
}

/// Anything over a year is in another unit, and sums of it could overflow.
pub fn duration(microseconds: i64) -> Result<u64, String> {
    const YEAR: u64 = 365 * 86_400 * 1_000_000;
    let duration = u64::try_from(microseconds).ok().filter(|duration| *duration <= YEAR);
    duration.ok_or_else(|| "it ends before it starts, or lasts longer than a year".to_owned())
}
