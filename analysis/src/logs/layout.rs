//! Takes the layout off a log record, and leaves its level and what it says.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;
use sentinel_domain::redaction::export::without_colour;
use serde_json::Value;

use super::line::Level;
use crate::pattern;

/// A longer record is read as plain text.
const MOST_JSON_BYTES: usize = 64_000;
/// A prefix is looked for in this much of a record.
const MOST_PREFIX_BYTES: usize = 300;

const MESSAGE_KEYS: [&str; 6] = ["message", "msg", "event", "Message", "@m", "log"];
const ERROR_KEYS: [&str; 6] = ["error", "err", "exception", "error.message", "Exception", "@x"];
const STACK_KEYS: [&str; 6] = ["stack_trace", "stacktrace", "stack", "exc_info", "error.stack_trace", "error.stack"];
const LEVEL_KEYS: [&str; 8] = ["level", "severity", "levelname", "log.level", "lvl", "LogLevel", "@l", "s"];

pub struct Record<'a> {
    /// The level that it states.
    pub level: Option<Level>,
    /// It may have several lines.
    pub text: Cow<'a, str>,
}

pub fn read(message: &str) -> Record<'_> {
    if message.contains('\x1b') {
        let plain = without_colour(message).replace('\x1b', "");
        let Record { level, text } = read(&plain);
        return Record { level, text: text.into_owned().into() };
    }
    json(message).or_else(|| logfmt(message)).or_else(|| klog(message)).unwrap_or_else(|| plain(message))
}

fn json(message: &str) -> Option<Record<'static>> {
    if !message.trim_start().starts_with('{') || message.len() > MOST_JSON_BYTES {
        return None;
    }
    let object: Value = serde_json::from_str(message).ok()?;
    let field = |keys: &[&str]| keys.iter().find_map(|key| object[key].as_str());
    let nested = |keys: &[&str]| {
        let errors = [&object["error"], &object["err"], &object["thrown"], &object["attr"]];
        errors.into_iter().find_map(|error| keys.iter().find_map(|key| error[key].as_str()))
    };
    let said = [field(&MESSAGE_KEYS), field(&ERROR_KEYS).or_else(|| nested(&["message", "error"]))];
    let mut said: Vec<_> = said.into_iter().flatten().collect();
    said.dedup();
    let mut text = said.join(": ");
    if text.is_empty() {
        return None;
    }
    if let Some(stack) = field(&STACK_KEYS).or_else(|| nested(&STACK_KEYS)) {
        text.extend(["\n", stack]);
    }
    // Pino and Bunyan number their levels.
    let numbered = object["level"].as_u64().filter(|it| *it >= 10).map(|level| match level {
        50.. => Level::Error,
        40.. => Level::Warning,
        _ => Level::Info,
    });
    let level = field(&LEVEL_KEYS).and_then(|word| named_level(word).or_else(|| lettered_level(word)));
    Some(Record { level: level.or(numbered), text: text.into() })
}

fn logfmt(message: &str) -> Option<Record<'static>> {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([A-Za-z_.@-]+)=(?:"((?:[^"\\]|\\.)*)"|(\S*))"#));
    let is_pair = message.split(' ').next().is_some_and(|word| word.contains('='));
    if !is_pair || !message.contains("msg=") || message.len() > MOST_JSON_BYTES {
        return None;
    }
    let pairs: Vec<(&str, &str)> = PAIR
        .captures_iter(message)
        .filter_map(|pair| Some((pair.get(1)?.as_str(), pair.get(2).or(pair.get(3))?.as_str())))
        .collect();
    let field = |keys: &[&str]| pairs.iter().find(|(key, _)| keys.contains(key)).map(|(_, value)| *value);
    let said: Vec<_> = [Some(field(&["msg"])?), field(&ERROR_KEYS)].into_iter().flatten().collect();
    let text = said.join(": ").replace("\\\"", "\"").replace("\\n", "\n").replace("\\t", "\t");
    Some(Record { level: field(&LEVEL_KEYS).and_then(named_level), text: text.into() })
}

fn klog(message: &str) -> Option<Record<'_>> {
    static PREFIX: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[IWEF][0-9]{4} [0-9:.]+ +[0-9]+ [^ \]]+\] "));
    let end = PREFIX.find(message)?.end();
    Some(Record { level: lettered_level(&message[..1]), text: message[end..].into() })
}

/// Keeps the level's word and the logger's name, and drops the time, the process and the thread.
fn plain(message: &str) -> Record<'_> {
    static THREAD_FIRST: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^\[?[0-9][0-9:.,TZ+/ -]{7,}\]? *(?:\[[^\]\n]*\] *)*(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL) ")
    });
    static SPRING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ *(?:\[[^\]\n]*\] )?[0-9]+ --- (?:\[[^\]\n]*\] )+"));
    let start = &message[..message.floor_char_boundary(MOST_PREFIX_BYTES)];
    if let Some(prefix) = THREAD_FIRST.find(start) {
        let word = prefix.as_str().trim_end().rsplit([' ', ']']).next().unwrap_or_default();
        let text = match SPRING.find(&start[prefix.end()..]) {
            Some(process) => format!("{word} {}", &message[prefix.end() + process.end()..]).into(),
            None => message[prefix.end() - word.len() - 1..].into(),
        };
        return Record { level: named_level(word), text };
    }
    let first_line = start.lines().next().unwrap_or_default();
    let mut words = first_line.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| word.len() > 2).take(5);
    Record { level: words.find_map(named_level), text: message.into() }
}

fn named_level(word: &str) -> Option<Level> {
    let is_any = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(word));
    if is_any(&["error", "err", "fatal", "panic", "critical", "crit", "severe", "fail", "emerg"]) {
        Some(Level::Error)
    } else if is_any(&["warn", "warning", "wrn"]) {
        Some(Level::Warning)
    } else {
        is_any(&["info", "information", "inf", "debug", "dbug", "trace", "notice"]).then_some(Level::Info)
    }
}

fn lettered_level(letter: &str) -> Option<Level> {
    match letter {
        "E" | "F" => Some(Level::Error),
        "W" => Some(Level::Warning),
        "I" => Some(Level::Info),
        _ => None,
    }
}
