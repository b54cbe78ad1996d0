//! A line as the analysis reads it: plain text that starts with its level, or a JSON object with a message.

use sentinel_domain::{Name, ServiceName, Time, observation::LogLine};
use serde_json::{Map, Value};

use super::{api::Entry, selector::literal};

/// The labels and structured metadata that may hold a line's level. The last is Loki's guess.
pub const LEVELS: [&str; 3] = ["level", "severity_text", "detected_level"];
pub const MESSAGES: [&str; 3] = ["message", "msg", "event"];
pub const ERRORS: [&str; 3] = ["error", "err", "exception"];
const LEVEL_FIELDS: [&str; 5] = ["level", "severity", "levelname", "log.level", "lvl"];
const TRACE_IDS: [&str; 4] = ["trace_id", "traceID", "traceId", "traceid"];
const SPAN_IDS: [&str; 4] = ["span_id", "spanID", "spanId", "spanid"];
/// A longer line is taken as plain text.
const MOST_PARSED_BYTES: usize = 16_000;

pub type Fields = Map<String, Value>;

/// `None` for a blank line.
pub fn read(
    entry: &Entry,
    service: ServiceName,
    instance: Option<Name>,
    unread_since: Option<Time>,
) -> Option<LogLine> {
    let text = Some(entry.text.trim_end()).filter(|text| !text.is_empty())?;
    let fields = fields(text);
    let id = |keys: [&str; 4]| {
        let found = keys.iter().find_map(|key| entry.label(key).or_else(|| fields.as_ref()?.get(*key)?.as_str()));
        found.filter(|id| id.contains(|c| c != '0')).map(Into::into)
    };
    let (trace_id, span_id) = (id(TRACE_IDS), id(SPAN_IDS));
    let level = LEVELS.iter().find_map(|label| level_named(entry.label(label)?));
    let message = match fields {
        Some(fields) => structured(fields, level),
        None => plain(entry, text, level),
    };
    Some(LogLine {
        service,
        instance,
        time: Some(entry.time),
        message,
        trace_id,
        span_id,
        previous: false,
        unread_since,
    })
}

/// The fields of a JSON or logfmt line that has a message or an error.
pub fn fields(text: &str) -> Option<Fields> {
    let text = Some(text.trim()).filter(|text| text.len() <= MOST_PARSED_BYTES)?;
    let fields = if text.starts_with('{') { serde_json::from_str(text).ok() } else { logfmt(text) }?;
    (first(&fields, &MESSAGES).or(first(&fields, &ERRORS)).is_some()).then_some(fields)
}

pub fn first<'a>(fields: &'a Fields, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| fields.get(*key)?.as_str()).filter(|text| !text.is_empty())
}

/// `None` unless the whole line is `key=value` pairs.
fn logfmt(mut text: &str) -> Option<Fields> {
    let mut fields = Fields::new();
    while !text.is_empty() {
        let (key, rest) = text.split_once('=').filter(|(key, _)| !key.is_empty() && !key.contains([' ', '"']))?;
        let (value, rest) = match rest.starts_with('"') {
            true => literal(rest)?,
            false => rest.split_once(' ').map_or((rest.to_owned(), ""), |(value, rest)| (value.to_owned(), rest)),
        };
        fields.insert(key.to_owned(), value.into());
        text = rest.trim_start();
    }
    Some(fields)
}

fn structured(mut fields: Fields, labelled: Option<&'static str>) -> String {
    let own = LEVEL_FIELDS.iter().find_map(|key| match fields.get(*key)? {
        Value::String(name) => level_named(name),
        // Pino and Bunyan number their levels.
        number => number.as_u64().filter(|it| (10..=60).contains(it)).map(|it| match it {
            50.. => "ERROR",
            40.. => "WARN",
            _ => "INFO",
        }),
    });
    if let Some(level) = own.or(labelled) {
        fields.insert("level".to_owned(), level.into());
    }
    Value::Object(fields).to_string()
}

/// OpenTelemetry keeps the level and the exception beside the text.
fn plain(entry: &Entry, text: &str, labelled: Option<&'static str>) -> String {
    let mut words = text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| word.len() > 2).take(5);
    let level = labelled.filter(|_| !words.any(|word| level_named(word).is_some()));
    let exception = entry.label("exception_message").filter(|it| !text.contains(it));
    let (level, exception) = (level.map(|it| format!("{it} ")), exception.map(|it| format!(": {it}")));
    format!("{}{text}{}", level.unwrap_or_default(), exception.unwrap_or_default())
}

fn level_named(name: &str) -> Option<&'static str> {
    let is_any = |names: &[&str]| names.iter().any(|it| it.eq_ignore_ascii_case(name));
    if is_any(&["error", "err", "fatal", "panic", "critical", "crit", "severe"]) {
        Some("ERROR")
    } else if is_any(&["warn", "warning"]) {
        Some("WARN")
    } else {
        is_any(&["info", "information", "debug", "trace", "notice"]).then_some("INFO")
    }
}
