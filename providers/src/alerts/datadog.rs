//! A Datadog monitor's webhook. Its body is whatever the operator's template makes; ours is in docs/alerts.md.

use std::collections::BTreeMap;

use sentinel_domain::{Digest, Time, catalogue::Catalogue, trigger::Firing};
use serde_json::{Map, Value, json};

use super::{
    Delivery, MalformedAlerts, Member, key_of, not_json, signal,
    subject::{Labels, Subject},
    text_of,
};
use crate::{kubernetes::labels::other_environment, timestamp};

/// The template's keys, in its order. Free text comes last, so that nothing in it can pass for an earlier field.
const TEMPLATE: [&str; 8] =
    ["alert_id", "alert_cycle_key", "alert_transition", "date", "alert_metric", "alert_scope", "tags", "alert_title"];

pub fn parse(body: &[u8], catalogue: &Catalogue, now: Time) -> Result<Delivery, MalformedAlerts> {
    let fields = Fields::read(&text_of(body))?;
    let (marks, title) = without_marks(fields.first(&["alert_title", "title", "event_title"]).unwrap_or_default());
    let stated = fields.first(&["alert_transition", "transition"]);
    let transitions: Vec<_> = stated.into_iter().chain(marks).filter_map(Transition::of).collect();
    // A reminder tells only in its title what it is a reminder of.
    let is_recovered = match transitions.as_slice() {
        [] => return Err(MalformedAlerts::NotTheTemplate("known \"alert_transition\"")),
        [Transition::Recovered, ..] => true,
        all if all.contains(&Transition::NoData) => return Ok(Delivery::ignoring("No Data is no failing service")),
        _ => false,
    };
    let rule = fields.first(&["alert_id", "monitor_id"]).or(Some(title).filter(|title| !title.is_empty()));
    let rule = rule.ok_or(MalformedAlerts::NotTheTemplate("\"alert_id\""))?;

    // The scope is that of the group which fired, so it outranks the monitor's own tags.
    let scope = fields.first(&["alert_scope", "scope"]).unwrap_or_default();
    let mut tags = Labels::new();
    let listed = [scope, fields.first(&["tags"]).unwrap_or_default()].into_iter().flat_map(|list| list.split(','));
    let apart = ["service", "env"].into_iter().filter_map(|key| Some((key, fields.first(&[key])?)));
    for (key, value) in listed.filter_map(|tag| tag.trim().split_once(':')).chain(apart) {
        if !matches!(value, "" | "N/A" | "*") {
            tags.entry(key).or_insert(value);
        }
    }
    if other_environment(&json!({"env": tags.get("env")}), catalogue.environment()).is_some() {
        return Ok(Delivery::ignoring("its env tag is not the configured environment"));
    }

    let (member, cycle) = (Digest::of(&(rule, scope)), fields.first(&["alert_cycle_key", "cycle_key"]));
    let date = fields.first(&["date", "last_updated"]).and_then(|date| timestamp::parse(date).ok());
    let firing = Firing {
        key: cycle.map_or_else(|| key_of(&member, date, now), |cycle| Digest::of(&(&member, cycle))),
        member,
        since: date.unwrap_or(now),
        until: is_recovered.then(|| date.unwrap_or(now)),
        is_numbered: cycle.is_some(),
    };
    let signal = signal::told_by([title, fields.first(&["alert_metric", "metric"]).unwrap_or_default()]);
    let subject = Subject::of_tags(&tags, catalogue);
    let member = Member { rule: rule.to_owned(), title: title.to_owned(), subject, signal, firing };
    Ok(Delivery::of(vec![Ok(member)], catalogue, now))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Transition {
    Firing,
    NoData,
    Recovered,
}

impl Transition {
    fn of(text: &str) -> Option<Self> {
        let letters: String = text.chars().filter(char::is_ascii_alphabetic).take(16).collect();
        let letters = letters.to_ascii_lowercase();
        let is = |word| letters.starts_with(word) || letters.strip_prefix("re").is_some_and(|it| it.starts_with(word));
        let kinds = [
            ("recovered", Self::Recovered),
            ("nodata", Self::NoData),
            ("triggered", Self::Firing),
            ("warn", Self::Firing),
            ("notify", Self::Firing),
        ];
        kinds.into_iter().find(|(word, _)| is(*word)).map(|(_, kind)| kind)
    }
}

/// Splits `[P1] [Triggered on {host:a}] Name` into its marks and the monitor's name, which may have brackets of its own.
fn without_marks(title: &str) -> (Vec<&str>, &str) {
    let (mut marks, mut rest) = (Vec::new(), title);
    while let Some((mark, after)) = rest.strip_prefix('[').and_then(|it| it.split_once(']'))
        && (Transition::of(mark).is_some() || matches!(mark.as_bytes(), [b'P', b'1'..=b'5']))
    {
        marks.push(mark);
        rest = after.trim_start();
    }
    (marks, rest)
}

/// Every field as text, under its key in lower case.
struct Fields(BTreeMap<String, String>);

impl Fields {
    fn read(body: &str) -> Result<Self, MalformedAlerts> {
        let parsed = serde_json::from_str::<Map<String, Value>>(body);
        // An unescaped title can make valid JSON in which a key comes twice, and the later would win.
        let repeats = TEMPLATE.iter().any(|key| body.matches(&format!("\"{key}\"")).nth(1).is_some());
        if let Some(fields) = (parsed.is_err() || repeats).then(|| Self::unescaped(body)).flatten() {
            return Ok(fields);
        }
        let fields = parsed.map_err(|error| not_json(&error))?;
        Ok(Self(fields.iter().map(|(key, value)| (key.to_lowercase(), as_text(value))).collect()))
    }

    /// Reads our own template when a quote, a backslash or a line break was put into it as it was.
    fn unescaped(body: &str) -> Option<Self> {
        let mut rest = body.trim().strip_prefix('{')?.strip_suffix('}')?;
        let mut fields = BTreeMap::new();
        for (at, key) in TEMPLATE.iter().enumerate() {
            rest = rest.trim_start().strip_prefix(&format!("\"{key}\""))?.trim_start().strip_prefix(':')?;
            let end = TEMPLATE.get(at + 1).map_or(Some(rest.len()), |next| rest.find(&format!("\"{next}\"")))?;
            let (value, after) = rest.split_at_checked(end)?;
            let value = value.trim().trim_end_matches(',').trim_end().strip_prefix('"')?.strip_suffix('"')?;
            fields.insert((*key).to_owned(), value.to_owned());
            rest = after;
        }
        Some(Self(fields))
    }

    /// A variable that has no value may come out empty, as `null`, or as its own name.
    fn first(&self, keys: &[&str]) -> Option<&str> {
        let is_variable = |text: &str| {
            let name = text.strip_prefix('$').and_then(|name| name.split('[').next());
            name.is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_'))
        };
        let mut values = keys.iter().filter_map(|key| self.0.get(*key)).map(|value| value.trim());
        values.find(|value| !matches!(*value, "" | "null" | "None") && !is_variable(value))
    }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(","),
        _ => String::new(),
    }
}
