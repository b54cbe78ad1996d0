//! What the searches of logs, spans and events have in common.

use chrono::{DateTime, SecondsFormat, TimeDelta};
use sentinel_domain::{
    Failure, FailureKind, Time, Window,
    evidence::{GapReason, Shortfall},
};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::dialect::words;
use crate::{fields::nullable, source::Answer};

/// The most records that Datadog gives at once.
pub const PAGE: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    OldestFirst,
    NewestFirst,
}

#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
pub struct Page<T> {
    #[serde(deserialize_with = "nullable")]
    data: Vec<Record<T>>,
    #[serde(default, deserialize_with = "nullable")]
    pub meta: Meta,
}

#[derive(Deserialize)]
struct Record<T> {
    attributes: Option<T>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Meta {
    status: Value,
    warnings: Value,
    page: Value,
}

impl Meta {
    /// Datadog answers 200 with what it found in time. With nothing found, that is a failure.
    pub fn shortfall(&self, is_empty: bool) -> Answer<Option<Shortfall>> {
        let (kind, detail) = match words(&self.warnings) {
            _ if self.status == "timeout" => (FailureKind::Timeout, "the search ran out of time".to_owned()),
            Some(warning) => (FailureKind::Permanent, format!("the search was incomplete: {warning}")),
            None => return Ok(None),
        };
        if is_empty {
            Err(Failure::new(kind, detail))
        } else {
            Ok(Some(Shortfall::new(GapReason::Failed(kind), detail)))
        }
    }
}

impl<T> Page<T> {
    pub fn records(&self) -> impl Iterator<Item = &T> {
        self.data.iter().filter_map(|record| record.attributes.as_ref())
    }

    pub fn cursor(&self) -> Option<String> {
        self.meta.page["after"].as_str().filter(|after| !after.is_empty()).map(str::to_owned)
    }

    /// Whether records were left unread. A cursor alone does not say so, since the last page may have one.
    pub fn is_cut(&self) -> bool {
        self.data.len() >= PAGE && self.cursor().is_some()
    }

    /// Whether Datadog gave up before it had looked everywhere.
    pub fn is_partial(&self) -> bool {
        !matches!(self.meta.shortfall(false), Ok(None))
    }

    pub fn note_gap(&self, gaps: &mut Vec<Shortfall>) -> Answer<()> {
        if let Some(gap) = self.meta.shortfall(self.data.is_empty())? {
            note(gaps, gap);
        }
        Ok(())
    }
}

/// For a search that was left out of a plan.
pub fn no_room() -> Failure {
    Failure::new(FailureKind::RateLimit, "not asked, because our share of its quota (`quota_percent`) is spent")
}

/// Several requests for one answer tend to fail alike.
pub fn note(gaps: &mut Vec<Shortfall>, gap: Shortfall) {
    if gaps.iter().all(|known| known.reason != gap.reason) {
        gaps.push(gap);
    }
}

/// Times are absolute, since `now` would move between requests. Datadog refuses a window of no length.
pub fn filter(query: &str, window: Window) -> Value {
    let end = window.end.max(moved(window.start, TimeDelta::milliseconds(1)));
    json!({"query": query, "from": iso(window.start), "to": iso(end)})
}

pub fn body(query: &str, window: Window, order: Order) -> Value {
    let sort = match order {
        Order::OldestFirst => "timestamp",
        Order::NewestFirst => "-timestamp",
    };
    json!({"filter": filter(query, window), "page": {"limit": PAGE}, "sort": sort})
}

/// At either end of the calendar it stays where it is.
pub fn moved(time: Time, by: TimeDelta) -> Time {
    time.checked_add_signed(by).unwrap_or(time)
}

pub fn iso(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// A time in ISO 8601 or in milliseconds, up to the year 9999.
pub fn time_of(value: &Value) -> Option<Time> {
    let time = match value {
        Value::String(text) => DateTime::parse_from_rfc3339(text).ok()?.to_utc(),
        other => DateTime::from_timestamp_millis(other.as_f64()? as i64)?,
    };
    (0..=253_402_300_799).contains(&time.timestamp()).then_some(time)
}

/// One record with an odd time does not spoil its page.
pub fn time<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Time>, D::Error> {
    Ok(time_of(&Value::deserialize(value)?))
}

/// An id or a code, which may come as text or as a number.
pub fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
