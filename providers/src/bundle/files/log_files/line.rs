//! One line of a file: what a runtime or a tool put around it, and the fields that it has of its own.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use sentinel_domain::{Time, name::MAX_NAME_CHARS, redaction::export::without_colour};
use serde_json::Value;

use super::{pattern, stamp};
use crate::{
    bundle::error::{Cause, quote},
    timestamp::{self, BadTime},
};

/// The pod that `kubectl logs --prefix` or `docker compose logs` names, the whole prefix, and the rest.
pub fn prefixed(line: &str) -> Option<(&str, &str, &str)> {
    static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(?:\[pod/([^/\s\]]+)/[^\s\]]+\]|([a-z][A-Za-z0-9_.-]*[a-z]-[0-9]{1,3}) +\|)(?: |$)")
    });
    let found = PREFIX.captures(line)?;
    let (prefix, rest) = line.split_at(found.get_match().end());
    Some((found.get(1).or(found.get(2))?.as_str(), prefix.trim_end(), rest))
}

/// What a program wrote, without the time that stood before it.
pub struct Output {
    pub time: Option<Time>,
    pub text: String,
    /// Whether the runtime cut a long line here.
    pub is_partial: bool,
    /// A runtime stamps every line, those of a stack trace too. A program stamps only a message's first.
    pub may_continue: bool,
}

pub fn output(line: &str) -> Result<Output, Cause> {
    static CRI: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:stdout|stderr) ([FP])(?: |$)"));
    if let Some(output) = from_docker(line) {
        return Ok(output);
    }
    let Some((time, rest)) = stamp::leading(line)? else {
        return Ok(Output { time: None, text: line.to_owned(), is_partial: false, may_continue: true });
    };
    let cri = CRI.captures(rest);
    Ok(Output {
        time: Some(time),
        text: rest[cri.as_ref().map_or(0, |cri| cri.get_match().end())..].to_owned(),
        is_partial: cri.is_some_and(|cri| &cri[1] == "P"),
        may_continue: line.as_bytes().get(10) == Some(&b'T'),
    })
}

fn from_docker(line: &str) -> Option<Output> {
    let fields = object(line).filter(|fields| fields["stream"].is_string())?;
    let (text, time) = (fields["log"].as_str()?, timestamp::parse(fields["time"].as_str()?).ok()?);
    // Docker cuts a line at 16 KiB. A shorter one without its end was exported so.
    let is_partial = !text.ends_with('\n') && text.len() >= 16_000;
    let text = without_colour(text.trim_end_matches(['\r', '\n'])).into_owned();
    Some(Output { time: Some(time), text, is_partial, may_continue: true })
}

fn object(text: &str) -> Option<Value> {
    let text = text.trim().trim_end_matches(',');
    let without_comma =
        || serde_json::from_str(&format!("{}}}", text.strip_suffix('}')?.trim_end().strip_suffix(',')?)).ok();
    text.starts_with('{').then(|| serde_json::from_str(text).ok().or_else(without_comma))?
}

#[derive(Default)]
pub struct Fields {
    pub time: Option<Time>,
    pub trace_id: Option<Arc<str>>,
    pub span_id: Option<Arc<str>>,
}

/// Best first, in lower case and without punctuation.
const TIME_KEYS: [&str; 7] = ["timestamp", "time", "ts", "t", "asctime", "datetime", "timemillis"];

/// Those of a line of JSON or logfmt. With `has_time`, the line's own time is not needed, and so never refused.
pub fn fields(text: &str, has_time: bool) -> Result<Fields, Cause> {
    static PAIR: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:^|\s)([A-Za-z_@.]+)=(?:"((?:[^"\\]|\\.)*)"|([^\s"]*))"#));
    let key = |key: &str| key.chars().filter(char::is_ascii_alphabetic).collect::<String>().to_ascii_lowercase();
    let (pairs, is_structured): (Vec<(String, String)>, _) = match object(text) {
        Some(Value::Object(fields)) => {
            let plain = |value: Value| value.as_str().map(str::to_owned).or(value.as_number().map(|it| it.to_string()));
            (fields.into_iter().filter_map(|(name, value)| Some((key(&name), plain(value)?))).collect(), true)
        }
        _ if text.contains('=') => {
            let pairs = PAIR.captures_iter(text);
            let pairs = pairs.filter_map(|it| Some((key(&it[1]), it.get(2).or(it.get(3))?.as_str().to_owned())));
            // In a sentence, `time=` may be any time at all.
            (pairs.collect(), PAIR.find(text.trim_start()).is_some_and(|first| first.start() == 0))
        }
        _ => return Ok(Fields::default()),
    };
    let value = |wanted: &str| pairs.iter().find(|(key, _)| key == wanted).map(|(_, value)| value.as_str());
    let is_id = |id: &&str| (1..=MAX_NAME_CHARS).contains(&id.len()) && id.bytes().all(|it| it.is_ascii_alphanumeric());
    let id = |key: &str| value(key).filter(is_id).map(Arc::from);

    let fields = Fields { time: None, trace_id: id("traceid"), span_id: id("spanid") };
    for text in TIME_KEYS.into_iter().filter_map(value).filter(|_| is_structured && !has_time) {
        match timestamp::parse(text) {
            Ok(time) => return Ok(Fields { time: Some(time), ..fields }),
            Err(problem @ BadTime::Zone) => return Err(format!("the time {} {problem}", quote(text))),
            // It may be how long something took.
            Err(_) => stamp::check_order(text)?,
        }
    }
    Ok(fields)
}
