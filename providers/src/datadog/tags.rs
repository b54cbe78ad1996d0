//! Tags as replies carry them, and as queries are narrowed by them.

use std::fmt;

use sentinel_domain::{
    Name, ServiceName,
    catalogue::Catalogue,
    evidence::{GapReason, Shortfall},
};
use serde::Deserialize;

use crate::{failures::permanent, source::Answer};

/// Each is `key:value` or a bare word. A key may repeat, and a value may hold colons.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "Option<Vec<Option<String>>>")]
pub struct Tags(Vec<String>);

impl From<Option<Vec<Option<String>>>> for Tags {
    fn from(tags: Option<Vec<Option<String>>>) -> Self {
        Self(tags.into_iter().flatten().flatten().collect())
    }
}

impl Tags {
    /// A group that lacks a tag has `N/A` for it, which is no value.
    pub fn values(&self, key: &str) -> impl Iterator<Item = &str> {
        let pairs = self.0.iter().filter_map(|tag| tag.split_once(':'));
        pairs.filter(move |(own, value)| *own == key && !matches!(*value, "" | "N/A")).map(|(_, value)| value)
    }

    pub fn value(&self, key: &str) -> Option<&str> {
        self.values(key).next()
    }

    pub fn has(&self, key: &str, value: &Word) -> bool {
        self.values(key).any(|own| value.is(own))
    }

    pub fn pod(&self) -> Option<Name> {
        self.value("pod_name").map(Name::new)
    }

    pub fn joined(&self) -> String {
        self.0.join(", ")
    }
}

/// Text that stays one value in any query. It is in lower case, as Datadog keeps tags.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Word(String);

impl Word {
    /// Metric queries have no way to escape, so what a tag cannot hold is refused.
    pub fn new(text: &str) -> Option<Self> {
        let is_plain = |c: char| c.is_alphanumeric() || c == '_';
        let fits = text.starts_with(is_plain) && text.chars().all(|c| is_plain(c) || "-.:/".contains(c));
        fits.then(|| Self(text.to_lowercase()))
    }

    pub fn or_refuse(text: &str, what: &str, fix: &str) -> Answer<Self> {
        let message = || format!("{what} {text:?} may hold only letters, digits and _-.:/ in Datadog{fix}");
        Self::new(text).ok_or_else(|| permanent(message()))
    }

    pub fn of_service(catalogue: &Catalogue, service: &ServiceName) -> Answer<Self> {
        Self::or_refuse(catalogue.tag_of(service), "the service", "; set `datadog` in its [[services]] entry")
    }

    pub fn is(&self, text: &str) -> bool {
        self.0 == text.to_lowercase()
    }

    /// As a search of logs, spans or events spells it.
    pub fn escaped(&self) -> String {
        self.0.replace(':', "\\:").replace('/', "\\/")
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A search term that any of the values satisfies.
pub fn any_of<'a>(key: &str, values: impl IntoIterator<Item = &'a Word>) -> String {
    format!("{key}:({})", values.into_iter().map(Word::escaped).collect::<Vec<_>>().join(" OR "))
}

/// The environment, and one service in it or all of them.
pub struct Scope<'a> {
    catalogue: &'a Catalogue,
    pub env: Word,
    service: Option<(ServiceName, Word)>,
}

impl<'a> Scope<'a> {
    pub fn new(catalogue: &'a Catalogue, service: Option<&ServiceName>) -> Answer<Self> {
        let env = Word::or_refuse(catalogue.environment(), "the environment", "")?;
        let tag = service.map(|service| Word::of_service(catalogue, service)).transpose()?;
        Ok(Self { catalogue, env, service: service.cloned().zip(tag) })
    }

    pub fn tag(&self) -> Option<&Word> {
        self.service.as_ref().map(|(_, tag)| tag)
    }

    /// For the braces of a metric query.
    pub fn filter(&self) -> String {
        let service = self.tag().map(|tag| format!(" AND service:{tag}")).unwrap_or_default();
        format!("env:{}{service}", self.env)
    }

    pub fn search(&self) -> String {
        let service = self.tag().map(|tag| format!(" service:{}", tag.escaped())).unwrap_or_default();
        format!("{}{service}", self.search_all())
    }

    pub fn search_all(&self) -> String {
        format!("env:{}", self.env.escaped())
    }

    /// The service that has this tag. The one asked about keeps the spelling that it was asked in.
    pub fn named(&self, tag: &str) -> ServiceName {
        match &self.service {
            Some((service, own)) if own.is(tag) => service.clone(),
            _ => self.catalogue.tagged(tag),
        }
    }

    /// What an answer about all services calls the one with this tag.
    pub fn tagged(&self, tag: &Word) -> ServiceName {
        self.catalogue.tagged(&tag.0)
    }

    /// Whether a monitor, a test or an objective is about this environment. One that names none is about all.
    pub fn admits(&self, tags: &Tags) -> bool {
        tags.value("env").is_none() || tags.has("env", &self.env)
    }

    /// A wrong tag and a product that the account lacks both look like an empty answer.
    pub fn nothing(&self, what: &str, otherwise: &str) -> Shortfall {
        let fix = match self.service {
            Some(_) => "if it has another tag, set `datadog` in its [[services]] entry",
            None => "check `environment`",
        };
        Shortfall::new(GapReason::Empty, format!("Datadog has no {what} for {}; {fix}{otherwise}", self.search()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_splits_at_its_first_colon_and_may_repeat_or_have_no_value() {
        let listed = ["service:ledger", "database_id:acme-prod:orders-main", "canary", "team:billing", "team:platform"];
        let tags: Tags = serde_json::from_value(serde_json::json!(listed)).unwrap();
        assert_eq!(tags.value("database_id"), Some("acme-prod:orders-main"));
        assert_eq!(tags.value("canary"), None);
        assert_eq!(tags.values("team").collect::<Vec<_>>(), ["billing", "platform"]);
        assert_eq!(tags.joined(), listed.join(", "));
    }
}
