//! How one pod template differs from another, without the values that could be secret.

use std::collections::BTreeMap;

use sentinel_domain::{Redacted, text};
use serde_json::Value;

const MOST_LINES: usize = 12;

pub(super) fn difference(from: &Value, to: &Value) -> Vec<Redacted> {
    let mut lines = Vec::new();
    compare("", Some(from), Some(to), &mut lines);
    if lines.len() > MOST_LINES {
        let more = lines.split_off(MOST_LINES - 1).len();
        lines.push(text!("and {more} more"));
    }
    lines
}

fn compare(path: &str, from: Option<&Value>, to: Option<&Value>, lines: &mut Vec<Redacted>) {
    let name = path.trim_start_matches('.');
    let line = match (from, to) {
        _ if from == to => return,
        (None, _) => format!("{name} is added"),
        (_, None) => format!("{name} is removed"),
        (Some(from), Some(to)) => match (children(from), children(to)) {
            (Some(from), Some(to)) => {
                let keys = from.keys().chain(to.keys().filter(|key| !from.contains_key(*key)));
                let before = lines.len();
                keys.for_each(|key| {
                    compare(&format!("{path}{key}"), from.get(key).copied(), to.get(key).copied(), lines)
                });
                if lines.len() > before {
                    return;
                }
                format!("{name} is reordered")
            }
            (None, None) if is_public(path) => format!("{name}: {} → {}", plain(from), plain(to)),
            _ => format!("{name} changes"),
        },
    };
    lines.push(Redacted::at_most(300, line));
}

/// The fields of an object, or the items of a list in which each has a name of its own.
fn children(value: &Value) -> Option<BTreeMap<String, &Value>> {
    match value {
        Value::Object(fields) => Some(fields.iter().map(|(key, value)| (format!(".{key}"), value)).collect()),
        Value::Array(items) => {
            let named = items.iter().map(|item| Some((format!("[{}]", item["name"].as_str()?), item)));
            named.collect::<Option<BTreeMap<_, _>>>().filter(|named| named.len() == items.len())
        }
        _ => None,
    }
}

fn is_public(path: &str) -> bool {
    let in_container = path.strip_prefix(".spec.containers[").and_then(|rest| Some(rest.split_once(']')?.1));
    path.starts_with(".metadata.labels.")
        || in_container.is_some_and(|rest| rest == ".image" || rest.starts_with(".resources."))
}

pub(super) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
