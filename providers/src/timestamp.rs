//! Times, in the forms that exports and people write them.

use std::ops::Range;

use chrono::{DateTime, Datelike, FixedOffset, NaiveDateTime, SubsecRound, TimeZone, Utc};
use sentinel_domain::Time;

/// Keeps arithmetic on any accepted time far from overflow.
const YEARS: Range<i32> = 1970..2200;

/// The years 2000 to 2099. A number outside them is more likely a spreadsheet's day count or a compact date.
const EPOCH_SECONDS: Range<i128> = 946_684_800..4_102_444_800;

/// A spreadsheet or `%g` rounds an epoch time to this many digits, which is hours.
const ROUNDED_DIGITS: usize = 6;

const MAX_BYTES: usize = 64;

/// Each message continues a sentence that starts with the value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum BadTime {
    #[error("is not a time; write it year first, like 2026-03-14T14:02:10Z, or as an epoch time")]
    Unreadable,
    #[error("has a time zone that is not UTC or an offset; write it like +01:00")]
    Zone,
    #[error("is not between the years 1970 and 2199")]
    Year,
    #[error("is not an epoch time between the years 2000 and 2099")]
    Epoch,
    #[error("is an epoch time that has been rounded; export it with all its digits")]
    Rounded,
    #[error("is a time that the clocks skipped; add its offset, like +01:00")]
    Skipped,
}

/// Reads a year-first date and time, which is UTC unless it says otherwise, or an epoch time in any usual unit.
///
/// The result is rounded to the microsecond, so an instant that has passed through a float is still the same instant.
pub(crate) fn parse(text: &str) -> Result<Time, BadTime> {
    parse_in(text, &Utc)
}

/// As `parse`, but a time that names no zone is in `home`. Of an hour that the clocks repeat, the first is meant.
pub fn parse_in(text: &str, home: &impl TimeZone) -> Result<Time, BadTime> {
    let text = text.trim();
    let time = match DateTime::parse_from_rfc3339(text) {
        Ok(time) => time.to_utc(),
        Err(_) if text.len() > MAX_BYTES => return Err(BadTime::Unreadable),
        Err(_) if text.contains(':') => date_and_time(text, home)?,
        Err(_) => epoch(text)?,
    };
    Some(time.round_subsecs(6)).filter(is_in_range).ok_or(BadTime::Year)
}

pub(crate) fn is_in_range(time: &Time) -> bool {
    YEARS.contains(&time.year())
}

fn date_and_time(text: &str, home: &impl TimeZone) -> Result<Time, BadTime> {
    // `%Y` would also take the 01 of 01/02/24, whose order nobody can know.
    if !text.get(..4).is_some_and(is_digits) {
        return Err(BadTime::Unreadable);
    }
    let text = text.to_ascii_uppercase().replace('/', "-").replace(',', ".");
    let (local, zone) = ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M"]
        .iter()
        .find_map(|format| NaiveDateTime::parse_and_remainder(&text, format).ok())
        .ok_or(BadTime::Unreadable)?;
    if zone.trim().is_empty() {
        return home.from_local_datetime(&local).earliest().map(|time| time.to_utc()).ok_or(BadTime::Skipped);
    }
    let time = local.and_local_timezone(offset(zone.trim())?).single().ok_or(BadTime::Year)?;
    Ok(time.to_utc())
}

fn offset(zone: &str) -> Result<FixedOffset, BadTime> {
    let zone = ["UTC", "GMT", "Z"].iter().find_map(|utc| zone.strip_prefix(utc)).unwrap_or(zone);
    // Go follows the offset with the zone's name.
    let zone = match zone.split_once(' ') {
        Some((offset, name)) if name.bytes().all(|byte| byte.is_ascii_alphabetic()) => offset,
        _ => zone,
    };
    let digits = zone.replacen(':', "", 1);
    match digits.len() {
        0 if zone.is_empty() => "+0000".parse(),
        3 => format!("{digits}00").parse(),
        5 => digits.parse(),
        _ if zone.starts_with(':') => return Err(BadTime::Unreadable),
        _ => return Err(BadTime::Zone),
    }
    .map_err(|_| BadTime::Zone)
}

/// Works on the digits, because a float cannot hold nanoseconds.
fn epoch(text: &str) -> Result<Time, BadTime> {
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, Some(exponent.parse::<u8>().map_err(|_| BadTime::Unreadable)?)),
        None => (text, None),
    };
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    if whole.is_empty() || !is_digits(whole) || !is_digits(fraction) {
        return Err(BadTime::Unreadable);
    }
    if exponent.is_some() && whole.len() + fraction.len() <= ROUNDED_DIGITS {
        return Err(BadTime::Rounded);
    }
    let whole = whole.trim_start_matches('0');
    // Seconds have 9 or 10 digits before the point, and each finer unit has three more.
    let nanosecond_digits = match whole.len() + usize::from(exponent.unwrap_or(0)) {
        9 | 12 | 15 | 18 => 18,
        10 | 13 | 16 | 19 => 19,
        _ => return Err(BadTime::Epoch),
    };
    let digits = whole.bytes().chain(fraction.bytes()).chain(std::iter::repeat(b'0')).take(nanosecond_digits);
    let nanoseconds = digits.fold(0, |sum, digit| sum * 10 + i128::from(digit - b'0'));
    match i64::try_from(nanoseconds) {
        Ok(since) if EPOCH_SECONDS.contains(&(nanoseconds / 1_000_000_000)) => Ok(Time::from_timestamp_nanos(since)),
        _ => Err(BadTime::Epoch),
    }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}
