//! The few attributes that are read, under their old and new names. Jaeger calls them tags.

use std::{collections::BTreeMap, fmt};

use sentinel_domain::Name;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Their statements are keys and documents, which differ with every call and are someone's data.
const WITHOUT_SQL: [&str; 6] = ["redis", "valkey", "memcached", "mongodb", "elasticsearch", "opensearch"];

/// An attribute's name that needs no quoting in a query.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Attribute(String);

/// The resource attributes that every search must match.
pub type Labels = BTreeMap<Attribute, String>;

impl TryFrom<String> for Attribute {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        match is_plain && name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            true => Ok(Self(name)),
            false => Err("an attribute's name starts with a letter, and has only letters, digits, `.`, `_` and `-`"),
        }
    }
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Client,
    Server,
    #[default]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(from = "Option<Vec<Pair>>")]
pub struct Attributes {
    pub service: Option<Name>,
    pub pod: Option<Name>,
    pub namespace: Option<Name>,
    pub kind: Kind,
    pub statement: Option<String>,
    pub is_database: bool,
    pub says_failed: bool,
    pub has_5xx: bool,
}

#[derive(Deserialize)]
struct Pair {
    key: Option<String>,
    #[serde(default)]
    value: Value,
}

impl From<Option<Vec<Pair>>> for Attributes {
    fn from(pairs: Option<Vec<Pair>>) -> Self {
        let (mut read, mut has_sql) = (Self::default(), true);
        for Pair { key, value } in pairs.unwrap_or_default() {
            let (Some(key), Some(text)) = (key, text(value)) else { continue };
            let name = || Some(Name::new(&text)).filter(|name| !name.is_empty());
            match key.as_str() {
                "service.name" => read.service = name(),
                "k8s.pod.name" => read.pod = name(),
                "k8s.namespace.name" => read.namespace = name(),
                "span.kind" if text.eq_ignore_ascii_case("client") => read.kind = Kind::Client,
                "span.kind" if text.eq_ignore_ascii_case("server") => read.kind = Kind::Server,
                "db.query.text" | "db.statement" | "sql.query" if !text.trim().is_empty() => {
                    (read.is_database, read.statement) = (true, Some(text));
                }
                "db.system.name" | "db.system" | "db.type" => {
                    read.is_database = true;
                    has_sql &= !WITHOUT_SQL.iter().any(|system| text.eq_ignore_ascii_case(system));
                }
                // Zipkin's has a message, which may be empty.
                "error" => read.says_failed |= !text.eq_ignore_ascii_case("false") && text != "0",
                "otel.status_code" => read.says_failed |= text.eq_ignore_ascii_case("error"),
                "http.response.status_code" | "http.status_code" => {
                    read.has_5xx |= text.parse().is_ok_and(|status: f64| (500.0..600.0).contains(&status));
                }
                _ => {}
            }
        }
        Self { statement: read.statement.filter(|_| has_sql), ..read }
    }
}

/// OTLP wraps a value in an object that names its type.
fn text(value: Value) -> Option<String> {
    let bare = match value {
        Value::Object(typed) => typed.into_values().find(|value| !value.is_null())?,
        bare => bare,
    };
    match bare {
        Value::String(text) => Some(text),
        Value::Bool(_) | Value::Number(_) => Some(bare.to_string()),
        _ => None,
    }
}
