//! A stream selector from the configuration file. It is taken apart and written anew, so it is never more than that.

use std::fmt;

use regex::Regex;
use serde::Deserialize;

use super::api::Entry;
use crate::labels::{Label, quoted};

/// As in `{app="web", container!="proxy"}`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Selector(Vec<Matcher>);

#[derive(Debug, Clone)]
struct Matcher {
    label: Label,
    operator: &'static str,
    value: String,
    /// For `=~` and `!~`.
    pattern: Option<Regex>,
}

impl Selector {
    pub(super) fn matchers(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(Matcher::to_string)
    }

    pub(super) fn selects(&self, entry: &Entry) -> bool {
        self.0.iter().all(|matcher| matcher.accepts(entry.label(matcher.label.as_str()).unwrap_or_default()))
    }
}

impl TryFrom<String> for Selector {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let inner = text.trim().strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        let (mut rest, mut matchers) = (inner.ok_or_else(unfit)?.trim(), Vec::new());
        while !rest.is_empty() {
            let (matcher, after) = Matcher::read(rest)?;
            matchers.push(matcher);
            rest = after.trim_start();
            rest = rest.strip_prefix(',').or(rest.is_empty().then_some(rest)).ok_or_else(unfit)?.trim_start();
        }
        if matchers.iter().all(|matcher| matcher.operator.starts_with('!') || matcher.accepts("")) {
            return Err("Loki needs a selector to have one `=` or `=~` that an absent label does not match".to_owned());
        }
        Ok(Self(matchers))
    }
}

fn unfit() -> String {
    r#"a selector is only matchers in braces, such as {app="web", container!="proxy"}"#.to_owned()
}

impl Matcher {
    /// The matcher with which the text starts, and what follows it.
    fn read(text: &str) -> Result<(Self, &str), String> {
        let (label, rest) = text.split_at(text.find(['=', '!']).ok_or_else(unfit)?);
        let label = Label::try_from(label.trim().to_owned())?;
        let operators = ["=~", "!~", "!=", "="].into_iter();
        let (operator, rest) = { operators }.find_map(|it| Some((it, rest.strip_prefix(it)?))).ok_or_else(unfit)?;
        let (value, rest) = literal(rest.trim_start()).ok_or_else(unfit)?;
        let pattern = operator.ends_with('~').then(|| Regex::new(&format!("^(?s:{value})$"))).transpose();
        let pattern = pattern.map_err(|_| format!("the pattern for {label} is not a regular expression"))?;
        Ok((Self { label, operator, value, pattern }, rest))
    }

    fn accepts(&self, value: &str) -> bool {
        self.pattern.as_ref().map_or(self.value == value, |it| it.is_match(value)) != self.operator.starts_with('!')
    }
}

impl fmt::Display for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.label, self.operator, quoted(&self.value))
    }
}

/// The string in double quotes or backticks with which the text starts, and what follows it.
pub(super) fn literal(text: &str) -> Option<(String, &str)> {
    if let Some(raw) = text.strip_prefix('`') {
        return raw.split_once('`').map(|(value, rest)| (value.to_owned(), rest));
    }
    let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
    let value = strings.next()?.ok()?;
    Some((value, text.get(strings.byte_offset()..)?))
}
