//! The time that a line of plain text gives itself.

use std::sync::LazyLock;

use chrono::{DateTime, Datelike, NaiveDateTime};
use regex::Regex;
use sentinel_domain::Time;

use super::pattern;
use crate::{
    bundle::error::{Cause, quote},
    timestamp::{self, BadTime},
};

/// A year-first time. A zone's name is taken with it, so that the time is refused and not read as UTC.
const YEAR_FIRST: &str = concat!(
    r"[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[T ][0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?",
    r"(?:Z| ?[+-][0-9]{2}:?[0-9]{2}(?: (?:UTC|GMT|[A-Z]{1,3}T))?(?-u:\b)|[+-][0-9]{2}|",
    r" (?:UTC|GMT|[AP]M|[CEMP][SD]T|[CEW]ES?T|[BIJK]ST|A[CEW][SD]T|NZ[SD]T|MSK|SGT|HKT|BRT)(?-u:\b))?",
);

fn year_first(text: &str) -> Result<Time, Cause> {
    timestamp::parse(text).map_err(|problem| refuse(text, problem))
}

fn refuse(text: &str, problem: BadTime) -> Cause {
    format!("the time {} {problem}", quote(text))
}

/// The time that the line begins with, and what follows it and one space. Such a time is no part of the message.
pub fn leading(line: &str) -> Result<Option<(Time, &str)>, Cause> {
    static LEADING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r"^\s*\[?(?:({YEAR_FIRST})\]?[:,]?\s?|(1[5-9][0-9]{{8}}(?:\.[0-9]+|[0-9]{{3}})?)\]?\s)"))
    });
    let Some(found) = LEADING.captures(line) else { return Ok(None) };
    let Some(time) = found.get(1).or(found.get(2)) else { return Ok(None) };
    Ok(Some((year_first(time.as_str())?, &line[found.get_match().end()..])))
}

/// A time that has a place of its own in a well-known layout, or that follows the level.
pub fn within(line: &str, near: Time) -> Result<Option<Time>, Cause> {
    static AFTER_LEVEL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"^\[?(?:[A-Z],|(?i-u:trace|debug|info|notice|warn|warning|error|fatal|critical))\]?[ :|\[-]+({YEAR_FIRST})"
        ))
    });
    // In turn: an access log, Redis, Tomcat, klog and syslog. The last two give no year.
    static LAYOUTS: LazyLock<[(Regex, &str); 5]> = LazyLock::new(|| {
        [
            (r"^\S+ \S+ \S+ (?:\S+ )?\[([0-9]{2}/[A-Za-z]{3}/[0-9:]{13} [+-][0-9]{4})\]", "%d/%b/%Y:%H:%M:%S %z"),
            (r"^[0-9]+:[A-Z] ([0-9]{2} [A-Za-z]{3} [0-9]{4} [0-9:]{8}(?:\.[0-9]+)?)", "%d %b %Y %H:%M:%S%.f"),
            (r"^\[?([0-9]{2}-[A-Za-z]{3}-[0-9]{4} [0-9:]{8}(?:\.[0-9]+)?)", "%d-%b-%Y %H:%M:%S%.f"),
            (r"^[IWEF]([0-9]{4} [0-9:]{8}\.[0-9]+) ", "%m%d %H:%M:%S%.f"),
            (r"^([A-Z][a-z]{2} [ 0-9]?[0-9] [0-9:]{8}(?:\.[0-9]+)?) ", "%b %e %H:%M:%S%.f"),
        ]
        .map(|(layout, format)| (pattern(layout), format))
    });
    if let Some(found) = AFTER_LEVEL.captures(line) {
        return year_first(&found[1]).map(Some);
    }
    let found = LAYOUTS.iter().find_map(|(layout, format)| Some((layout.captures(line)?.get(1)?.as_str(), *format)));
    let time = found.and_then(|(text, format)| match format {
        _ if format.ends_with("%z") => Some(DateTime::parse_from_str(text, format).ok()?.to_utc()),
        _ if format.contains("%Y") => Some(NaiveDateTime::parse_from_str(text, format).ok()?.and_utc()),
        _ => {
            let in_year = |year| NaiveDateTime::parse_from_str(&format!("{year} {text}"), &format!("%Y {format}")).ok();
            let times = (near.year() - 1..=near.year() + 1).filter_map(in_year).map(|time| time.and_utc());
            times.min_by_key(|time| (*time - near).abs())
        }
    });
    time.map(|time| year_first(&time.to_rfc3339())).transpose()
}

/// Refuses a line that begins with a date whose day and month could be either way round.
pub fn check_order(line: &str) -> Result<(), Cause> {
    static UNSURE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^\[?([0-9]{1,2}[./-][0-9]{1,2}[./-][0-9]{2,4},? [0-9]{1,2}:[0-9:]{2,5})"));
    UNSURE.captures(line).map_or(Ok(()), |found| Err(refuse(&found[1], BadTime::Unreadable)))
}
