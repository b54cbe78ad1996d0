//! Label matchers, as PromQL, LogQL and Pyroscope share them. Outside text enters a query only through here.

use std::{collections::BTreeMap, fmt, fmt::Write};

use serde::Deserialize;

/// A label's name, which the query languages have no way to quote in every version.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Label(String);

impl Label {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Label {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if is_plain && name.starts_with(|c: char| !c.is_ascii_digit()) {
            return Ok(Self(name));
        }
        Err("a label's name has only letters, digits and `_`, and does not start with a digit".to_owned())
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The `labels` of a provider's table: what every query must match.
pub type Labels = BTreeMap<Label, String>;

/// A string literal that means exactly this text. TraceQL reads the same escapes.
pub fn quoted(text: &str) -> String {
    let mut literal = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => literal.extend(['\\', c]),
            // Prometheus takes a bare replacement character for broken UTF-8.
            _ if c.is_control() || c == char::REPLACEMENT_CHARACTER => drop(write!(literal, "\\u{:04x}", c as u32)),
            _ => literal.push(c),
        }
    }
    literal + "\""
}

/// An RE2 pattern that matches exactly this text. It must still be [`quoted`].
pub fn literally(text: &str) -> String {
    text.chars().flat_map(|c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// A string literal for `=~` that matches exactly these texts. An empty one matches a label that is absent.
pub fn any_of<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    quoted(&texts.into_iter().map(literally).collect::<Vec<_>>().join("|"))
}

/// `name="value"` for each.
pub fn matchers(labels: &Labels) -> impl Iterator<Item = String> {
    labels.iter().map(|(name, value)| format!("{name}={}", quoted(value)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_inside_its_literal() {
        assert_eq!(quoted("a\"} or up{x=\"\\\n\u{fffd}é"), r#""a\"} or up{x=\"\\\u000a\ufffdé""#);
        assert_eq!(any_of(["a.*", "b|\"", ""]), r#""a\\.\\*|b\\|\"|""#);
    }

    #[test]
    fn only_a_plain_name_is_a_label() {
        let is_label = |name: &str| Label::try_from(name.to_owned()).is_ok();
        assert_eq!(["k8s_pod", "", "8ball", "a.b", "a=\"\",b"].map(is_label), [true, false, false, false, false]);
    }
}
