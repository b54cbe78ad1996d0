//! The part of LogQL that the stand-ins understand: a selector, line filters and label filters. Anything else is an
//! error, as is anything left over.

use std::collections::BTreeMap;

use regex::Regex;

pub type Labels = BTreeMap<String, String>;

pub struct Query {
    selector: Vec<Matcher>,
    lines: Vec<(Regex, bool)>,
    /// Each stage passes a line if any of its matchers does.
    stages: Vec<Vec<Matcher>>,
}

struct Matcher {
    label: String,
    pattern: Regex,
    is_wanted: bool,
}

impl Matcher {
    fn accepts(&self, labels: &Labels) -> bool {
        self.pattern.is_match(labels.get(&self.label).map_or("", String::as_str)) == self.is_wanted
    }
}

impl Query {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut rest = Rest(text);
        rest.expect(&["{"])?;
        let selector = rest.matchers(",")?;
        rest.expect(&["}"])?;
        if selector.iter().all(|matcher| matcher.accepts(&Labels::new())) {
            return Err("queries require at least one matcher that does not have an empty-compatible value".into());
        }
        let mut query = Self { selector, lines: Vec::new(), stages: Vec::new() };
        while !rest.0.trim().is_empty() {
            match rest.expect(&["|~", "|=", "!~", "!=", "|"])? {
                "|" => query.stages.push(rest.matchers("or ")?),
                operator => query.lines.push((compiled(&rest.pattern(operator)?)?, operator.starts_with('|'))),
            }
        }
        Ok(query)
    }

    pub fn is_only_a_selector(&self) -> bool {
        self.lines.is_empty() && self.stages.is_empty()
    }

    pub fn selects(&self, stream: &Labels) -> bool {
        self.selector.iter().all(|matcher| matcher.accepts(stream))
    }

    /// `labels` are those of the stream and the line's metadata.
    pub fn passes(&self, line: &str, labels: &Labels) -> bool {
        self.lines.iter().all(|(pattern, is_wanted)| pattern.is_match(line) == *is_wanted)
            && self.stages.iter().all(|stage| stage.iter().any(|matcher| matcher.accepts(labels)))
    }
}

fn compiled(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|error| format!("parse error: {error}"))
}

struct Rest<'a>(&'a str);

impl Rest<'_> {
    fn expect(&mut self, tokens: &[&'static str]) -> Result<&'static str, String> {
        let text = self.0.trim_start();
        let token = tokens.iter().find(|token| text.starts_with(**token));
        let token = token.ok_or_else(|| format!("parse error: expected one of {tokens:?} at {text}"))?;
        self.0 = &text[token.len()..];
        Ok(token)
    }

    /// Go's escapes, as far as JSON shares them.
    fn pattern(&mut self, operator: &str) -> Result<String, String> {
        let mut strings = serde_json::Deserializer::from_str(self.0).into_iter::<String>();
        let value = strings.next().and_then(Result::ok).ok_or("parse error: expected a string")?;
        self.0 = &self.0[strings.byte_offset()..];
        Ok(if operator.ends_with('~') { value } else { regex::escape(&value) })
    }

    fn matchers(&mut self, joint: &'static str) -> Result<Vec<Matcher>, String> {
        let mut matchers = Vec::new();
        while matchers.is_empty() || self.expect(&[joint]).is_ok() {
            let text = self.0.trim_start();
            let length = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|length| *length > 0);
            let (label, rest) = text.split_at(length.ok_or("parse error: expected a label")?);
            self.0 = rest;
            let operator = self.expect(&["=~", "!~", "!=", "="])?;
            let pattern = compiled(&format!("^(?s:{})$", self.pattern(operator)?))?;
            matchers.push(Matcher { label: label.to_owned(), pattern, is_wanted: operator.starts_with('=') });
        }
        Ok(matchers)
    }
}
