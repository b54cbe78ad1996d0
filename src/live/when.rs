//! `--at` and `--since`, as people type them.

use chrono::{DateTime, SubsecRound, TimeDelta, TimeZone};
use sentinel_domain::{
    Time,
    time::{date_and_clock, span},
};
use sentinel_providers::timestamp::{self, BadTime};

/// How much of what followed is looked at. Later data is more likely recovery than fault.
const AFTERWARDS: TimeDelta = TimeDelta::minutes(15);
const OLDEST_DAYS: i64 = 90;
const SHORTEST_LOOKBACK: TimeDelta = TimeDelta::minutes(1);
const LONGEST_LOOKBACK: TimeDelta = TimeDelta::hours(24);
/// The clock that a time was read from may run this far ahead of ours.
const SKEW: TimeDelta = TimeDelta::minutes(1);
/// A time of day that is further ahead than this is yesterday's.
const HALF_A_DAY: TimeDelta = TimeDelta::hours(12);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct When {
    pub at: Time,
    /// Where the window ends.
    pub end: Time,
    pub lookback: Option<TimeDelta>,
    /// Whether the window ends before now.
    pub is_past: bool,
}

impl When {
    /// A time that names no zone is in that of `now`.
    pub fn read(at: Option<&str>, since: Option<&str>, now: &DateTime<impl TimeZone>) -> Result<Self, String> {
        let present = now.to_utc().trunc_subsecs(3);
        let at = at.map_or(Ok(present), |text| noticed(text, now).map_err(|why| format!("--at {text:?} {why}")))?;
        let at = at.min(present);
        let lookback = since.map(|text| lookback(text, at, now).map_err(|why| format!("--since {text:?} {why}")));
        let end = present.min(at + AFTERWARDS);
        Ok(Self { at, end, lookback: lookback.transpose()?, is_past: end < present })
    }
}

/// Where a period that ends now begins.
pub fn start_of_period(text: &str, now: &DateTime<impl TimeZone>) -> Result<Time, String> {
    let start = instant(text, now, now)?.max(Time::UNIX_EPOCH);
    if start > now.to_utc() + SKEW { Err("is in the future".to_owned()) } else { Ok(start) }
}

fn noticed(text: &str, now: &DateTime<impl TimeZone>) -> Result<Time, String> {
    let (at, now) = (instant(text, now, now)?, now.to_utc());
    if at > now + SKEW {
        return Err(format!("is {}, which is {} in the future", date_and_clock(at), span(at - now)));
    }
    if at < now - TimeDelta::days(OLDEST_DAYS) {
        return Err(format!("is more than {OLDEST_DAYS} days ago, which is the limit"));
    }
    Ok(at)
}

fn lookback(text: &str, at: Time, now: &DateTime<impl TimeZone>) -> Result<TimeDelta, String> {
    let back = match length(text) {
        Some(length) => length,
        None => at - instant(text, now, &at.with_timezone(&now.timezone()))?,
    };
    if back < SHORTEST_LOOKBACK {
        return Err(format!("must be a minute or more before the trouble was noticed, at {}", date_and_clock(at)));
    }
    if back > LONGEST_LOOKBACK {
        return Err(format!("reaches back more than {}, which is the limit; move --at", span(LONGEST_LOOKBACK)));
    }
    Ok(back)
}

/// A time of day is the one within half a day of `near`.
fn instant<Z: TimeZone>(text: &str, now: &DateTime<Z>, near: &DateTime<Z>) -> Result<Time, String> {
    let (text, zone) = (text.trim().to_lowercase(), now.timezone());
    if text == "now" {
        return Ok(now.to_utc());
    }
    if let Some(length) = length(text.strip_suffix("ago").unwrap_or(&text)) {
        return Ok(now.to_utc().checked_sub_signed(length).unwrap_or(Time::MIN_UTC));
    }
    let read = if text.find(':').is_some_and(|hour_digits| hour_digits <= 2) {
        let on = |days| timestamp::parse_in(&format!("{} {text}", near.date_naive() + TimeDelta::days(days)), &zone);
        on(0).map(|today| {
            let latest = near.to_utc() + HALF_A_DAY;
            // The day after is for a zone that is already there.
            let tomorrow = on(1).ok().filter(|time| *time <= near.to_utc());
            tomorrow.or_else(|| on(-1).ok().filter(|_| today > latest)).unwrap_or(today)
        })
    } else {
        timestamp::parse_in(&text, &zone)
    };
    read.map_err(|bad| match bad {
        BadTime::Unreadable | BadTime::Epoch => {
            "is not a time; write it like 14:05, \"20m ago\", 2h, 2026-03-14T14:05:00Z or 1773497100".to_owned()
        }
        other => other.to_string(),
    })
}

/// `90s`, `20 min`, `1h30m`, `1.5 hours`, `2d`.
fn length(text: &str) -> Option<TimeDelta> {
    let text = text.to_lowercase();
    let (mut rest, mut seconds) = (text.trim(), None);
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let after = after.trim_start();
        let (unit, after) = after.split_at(after.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(after.len()));
        let unit = match unit {
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            "w" | "week" | "weeks" => 604_800.0,
            _ => return None,
        };
        *seconds.get_or_insert(0.0) += number.parse::<f64>().ok()? * unit;
        rest = after.trim_start();
    }
    Some(TimeDelta::try_seconds(seconds? as i64).unwrap_or(TimeDelta::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(at: Option<&str>, since: Option<&str>) -> Result<When, String> {
        When::read(at, since, &DateTime::parse_from_rfc3339("2026-03-14T01:30:00+02:00").unwrap())
    }

    #[test]
    fn a_time_is_read_in_each_usual_form_and_without_a_zone_it_is_local() {
        for (typed, meant) in [
            ("now", "23:30:00"),
            ("01:05", "23:05:00"),
            (" 1:05:30 ", "23:05:30"),
            ("23:50", "21:50:00"),
            ("23:05 UTC", "23:05:00"),
            ("23:05Z", "23:05:00"),
            ("18:05-05:00", "23:05:00"),
            ("20m ago", "23:10:00"),
            ("1h 30 Min ago", "22:00:00"),
            ("1.5h", "22:00:00"),
            ("2026-03-14 01:05", "23:05:00"),
            ("2026-03-13T23:05:00Z", "23:05:00"),
            ("2026-03-13 23:05:00 UTC", "23:05:00"),
            ("1773443100", "23:05:00"),
            ("1773443100000", "23:05:00"),
            ("01:30:40", "23:30:00"),
        ] {
            assert_eq!(
                date_and_clock(read(Some(typed), None).unwrap().at),
                format!("2026-03-13 {meant} UTC"),
                "{typed}"
            );
        }
    }

    #[test]
    fn since_is_a_length_before_the_trouble_or_a_time() {
        for (typed, minutes) in [("30m", 30), ("24h", 1440), ("00:15", 45), ("23:00", 120), ("2h ago", 90)] {
            assert_eq!(
                read(Some("01:00"), Some(typed)).unwrap().lookback,
                Some(TimeDelta::minutes(minutes)),
                "{typed}"
            );
        }
    }

    #[test]
    fn the_window_ends_a_quarter_of_an_hour_after_the_trouble_or_now() {
        let end = |at| read(at, None).map(|when| ((when.end - when.at).num_minutes(), when.is_past)).unwrap();
        assert_eq!([None, Some("10m ago"), Some("3h ago")].map(end), [(0, false), (10, false), (15, true)]);
    }

    #[test]
    fn the_future_nonsense_and_too_much_are_refused_with_the_reason() {
        for (at, since, reason) in [
            ("02:00", "1h", "--at \"02:00\" is 2026-03-14 00:00:00 UTC, which is 30 min in the future"),
            ("teatime", "1h", "is not a time"),
            ("", "1h", "is not a time"),
            ("25:00", "1h", "is not a time"),
            ("é:5", "1h", "is not a time"),
            ("01:00 PST", "1h", "time zone"),
            ("91d ago", "1h", "more than 90 days"),
            ("99999999999999999999999d ago", "1h", "more than 90 days"),
            ("now", "30", "--since \"30\" is not a time"),
            ("now", "25h", "more than 24 h"),
            ("now", "99999999999999999999999d ago", "more than 24 h"),
            ("now", "0m", "a minute or more before"),
            ("01:00", "01:10", "a minute or more before"),
        ] {
            let error = read(Some(at), Some(since)).unwrap_err();
            assert!(error.contains(reason), "{error}");
        }
    }
}
