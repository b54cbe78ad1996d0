//! Logs go to standard error. `RUST_LOG` chooses how many, and `SENTINEL_LOG_FORMAT` their form.

use std::io::{self, Write, stderr};

use chrono::Utc;
use sentinel_domain::Redacted;
use serde_json::{Map, Value, json};
use tracing_subscriber::EnvFilter;

use crate::{config::variable, fault::Fault};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Text,
    Json,
}

/// Libraries log too, and what they quote has passed no type of ours. Each write is one whole event.
struct RedactedLines(Format);

impl Write for RedactedLines {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let object = (self.0 == Format::Json).then(|| serde_json::from_slice(event).ok()).flatten();
        let line = match object {
            Some(object) => format!("{}\n", Value::Object(flat_and_redacted(object))),
            None => format!("{}\n", Redacted::new(String::from_utf8_lossy(event))),
        };
        // The subscriber would report a failure with a macro that panics, so a full disk would take requests down.
        let _ = stderr().write_all(line.as_bytes());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        stderr().flush()
    }
}

/// Puts the ids of the spans beside the event's own fields. Values are redacted one by one, so the line stays JSON.
fn flat_and_redacted(mut event: Map<String, Value>) -> Map<String, Value> {
    if let Some(Value::Array(spans)) = event.remove("spans") {
        let fields = spans.into_iter().filter_map(|span| if let Value::Object(it) = span { Some(it) } else { None });
        for (key, value) in fields.flatten().filter(|(key, _)| key != "name") {
            event.entry(key).or_insert(value);
        }
    }
    for (key, value) in event.iter_mut().filter(|(key, _)| !matches!(key.as_str(), "timestamp" | "level" | "target")) {
        if let Value::String(text) = value {
            // A secret is often known only by the name in front of it.
            let named = Redacted::new(format!("{key}={text}"));
            *text = named.split_once('=').map_or(named.as_str(), |(_, text)| text).to_owned();
        }
    }
    event
}

fn format(is_service: bool) -> Result<Format, Fault> {
    let is_production =
        || variable("SENTINEL_ENV").is_ok_and(|it| it.is_some_and(|it| it.eq_ignore_ascii_case("production")));
    match variable("SENTINEL_LOG_FORMAT")?.map(|it| it.to_lowercase()).as_deref() {
        None if is_service && is_production() => Ok(Format::Json),
        Some("json") => Ok(Format::Json),
        None | Some("text") => Ok(Format::Text),
        Some(other) => Err(Fault::unusable(format!("SENTINEL_LOG_FORMAT is {other:?}; it must be text or json"))),
    }
}

/// Says a secret on purpose: it is not redacted, and no level hides it.
pub fn reveal(message: &str) -> Result<(), Fault> {
    match format(true)? {
        Format::Text => crate::terminal::note(message),
        Format::Json => crate::terminal::note(json!({"timestamp": Utc::now(), "level": "INFO", "message": message})),
    }
    Ok(())
}

pub fn start(is_service: bool) -> Result<(), Fault> {
    let format = format(is_service)?;
    let usual = if is_service { "warn,sentinel=info" } else { "error" };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(usual));
    let logs =
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(move || RedactedLines(format)).with_ansi(false);
    match format {
        Format::Text => logs.init(),
        Format::Json => logs.json().flatten_event(true).with_current_span(false).init(),
    }

    // A panic's message can quote the data that caused it.
    std::panic::set_hook(Box::new(move |panic| {
        let message = Redacted::at_most(200, panic.payload_as_str().unwrap_or_default());
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        match format {
            Format::Text => crate::terminal::note(format_args!("panic at {place}: {message}")),
            Format::Json => tracing::error!("panic at {place}: {message}"),
        }
    }));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_the_ids_of_its_spans_and_no_secret() {
        let event = json!({
            "message": "sent \"Authorization: Bearer abcdefghijklmnopqrstuvwxyz\"",
            "password": "hunter2hunter2",
            "count": 2,
            "spans": [{"name": "investigation", "investigation_id": "one"}, {"name": "context", "context_id": "two"}],
        });
        let line = Value::Object(flat_and_redacted(event.as_object().unwrap().clone()));
        assert_eq!(
            [&line["investigation_id"], &line["context_id"], &line["count"]],
            [&json!("one"), &json!("two"), &json!(2)]
        );
        assert!(line["message"].as_str().unwrap().starts_with("sent \"Authorization"), "{line}");
        assert!(["abcdefgh", "hunter2", "spans"].iter().all(|text| !line.to_string().contains(text)), "{line}");
    }
}
