//! Log messages, prose and patches, masked so that they keep their form.

use sentinel_domain::{
    observation::FileDiff,
    redaction::{
        MASK,
        export::{masked, masked_code, names_a_credential},
    },
};
use serde_json::Value;

/// No analysis reads further into a message.
const MOST_MESSAGE_BYTES: usize = 16_000;
const MOST_PROSE_BYTES: usize = 64_000;
const MOST_PATCH_BYTES: usize = 400_000;

/// How far past a cut the text is searched, so that a secret lying across it is still recognised.
const LOOK_AHEAD_BYTES: usize = 4000;

pub fn prose(text: &str) -> String {
    at_most(MOST_PROSE_BYTES, text, masked)
}

/// A line of JSON stays one. Its strings are masked as they read once decoded, since an escape could hide a secret.
pub fn log_message(message: &str) -> String {
    let as_text = || at_most(MOST_MESSAGE_BYTES, message, masked);
    let is_object = message.trim_start().starts_with('{');
    let Some(fields) = is_object.then(|| serde_json::from_str::<Value>(message).ok()).flatten() else {
        return as_text();
    };
    let clean = masked_json(&fields);
    if clean == fields && as_text() == message {
        return message.to_owned();
    }
    at_most(MOST_MESSAGE_BYTES, &clean.to_string(), str::to_owned)
}

fn masked_json(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let is = |key: &str, word| key.eq_ignore_ascii_case(word);
            let is_named_secret =
                fields.iter().any(|(key, name)| (is(key, "name") || is(key, "key")) && introduces_a_secret(name));
            let field = |(key, value): (&String, &Value)| {
                let is_secret = names_a_credential(key) || is(key, "pass") || (is_named_secret && is(key, "value"));
                let says_nothing = value.is_null() || value.is_boolean() || value == "";
                (masked(key), if is_secret && !says_nothing { MASK.into() } else { masked_json(value) })
            };
            Value::Object(fields.iter().map(field).collect())
        }
        // A list of arguments or of headers gives a name, and then its value.
        Value::Array(items) => {
            let item = |(before, item): (&Value, &Value)| match item {
                Value::String(_) | Value::Number(_) if introduces_a_secret(before) => MASK.into(),
                _ => masked_json(item),
            };
            [&Value::Null].into_iter().chain(items).zip(items).map(item).collect()
        }
        Value::String(text) => masked(text).into(),
        Value::Number(number) if masked(&number.to_string()) == MASK => MASK.into(),
        other => other.clone(),
    }
}

fn introduces_a_secret(name: &Value) -> bool {
    name.as_str().is_some_and(|name| !name.contains(['=', ' ']) && names_a_credential(name))
}

pub fn patch(file: &FileDiff) -> String {
    let mask = if file.path.ends_with(".sql") { masked } else { masked_code };
    at_most(MOST_PATCH_BYTES, &file.patch, |patch| mask(&without_named_values(patch)))
}

/// A manifest names a variable on one line, and gives its old and new values on the next.
fn without_named_values(patch: &str) -> String {
    let mut is_secret = false;
    let line = |line: &str| {
        let Some((start, value)) = line.split_once(':') else { return line.to_owned() };
        match start.trim_matches(['+', '-', ' ', '\t', '"']) {
            "name" => is_secret = names_a_credential(value.trim().trim_matches(['"', '\'', ','])),
            "value" if is_secret => return format!("{start}: {MASK}\n"),
            _ => {}
        }
        line.to_owned()
    };
    patch.split_inclusive('\n').map(line).collect()
}

fn at_most(limit: usize, text: &str, mask: impl Fn(&str) -> String) -> String {
    let searched = &text[..text.floor_char_boundary(limit + LOOK_AHEAD_BYTES)];
    let mut masked = mask(searched);
    // Masks may have drawn the end of what was searched, where half a secret may lie, within the limit.
    let unsure = if searched.len() < text.len() { LOOK_AHEAD_BYTES } else { 0 };
    masked.truncate(masked.floor_char_boundary(limit.min(masked.len().saturating_sub(unsure))));
    masked
}
