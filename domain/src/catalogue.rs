//! The service catalogue: what one service is called in each outside system. Without an entry, it is the same in all.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{Name, Redacted, ServiceName};

/// Every key but `name` is needed only where the convention does not hold.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub name: ServiceName,
    /// The ids or names of the PagerDuty services whose Incidents are about it.
    #[serde(default, deserialize_with = "one_or_many")]
    pub pagerduty: Vec<Name>,
    /// Its `service` tag.
    pub datadog: Option<Name>,
    /// What its series, logs, spans and profiles call it, outside Datadog.
    pub telemetry: Option<Name>,
    /// The span that names its APM metrics, as in `trace.OPERATION.hits`.
    pub operation: Option<Name>,
    /// `OWNER/NAME` on GitHub.
    pub repository: Option<Name>,
    /// Its folder, in a repository that it shares.
    pub path: Option<Name>,
    /// What comes before a version in the name of its Git tag.
    pub tag_prefix: Option<Name>,
    /// The files or folders of its repository whose commits change its configuration without a deploy.
    #[serde(default, deserialize_with = "one_or_many")]
    pub config_paths: Vec<Name>,
    /// Those that change its flags.
    #[serde(default, deserialize_with = "one_or_many")]
    pub flag_paths: Vec<Name>,
    pub cluster: Option<Name>,
    pub namespace: Option<Name>,
    pub deployment: Option<Name>,
    /// Its Slack channel.
    pub channel: Option<Name>,
    /// 1 is the most important.
    pub priority: Option<u8>,
    pub runbook: Option<Redacted>,
}

impl Entry {
    pub fn named(name: impl Into<ServiceName>) -> Self {
        Self {
            name: name.into(),
            pagerduty: Vec::new(),
            datadog: None,
            telemetry: None,
            operation: None,
            repository: None,
            path: None,
            tag_prefix: None,
            config_paths: Vec::new(),
            flag_paths: Vec::new(),
            cluster: None,
            namespace: None,
            deployment: None,
            channel: None,
            priority: None,
            runbook: None,
        }
    }
}

fn one_or_many<'de, D: serde::Deserializer<'de>>(value: D) -> Result<Vec<Name>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a name or a list of names")]
    enum Names {
        One(Name),
        Many(Vec<Name>),
    }
    Ok(match Names::deserialize(value)? {
        Names::One(name) => vec![name],
        Names::Many(names) => names,
    })
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Catalogue {
    environment: Name,
    entries: BTreeMap<ServiceName, Entry>,
    by_pagerduty: BTreeMap<String, ServiceName>,
    by_datadog: BTreeMap<String, ServiceName>,
    by_telemetry: BTreeMap<String, ServiceName>,
    namespaces: Vec<Name>,
}

/// Two entries claim one name, so an Incident or a signal could not be told apart.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CatalogueError {
    #[error("a service's name is empty")]
    Unnamed,
    #[error("two services are named {0}")]
    Repeated(ServiceName),
    #[error("{first} and {second} both claim {name:?} in {system}; keep it in one of them")]
    Ambiguous { system: &'static str, name: Name, first: ServiceName, second: ServiceName },
}

impl Default for Catalogue {
    fn default() -> Self {
        let (entries, by_pagerduty, by_datadog, by_telemetry, namespaces) = Default::default();
        Self { environment: Name::new("production"), entries, by_pagerduty, by_datadog, by_telemetry, namespaces }
    }
}

impl Catalogue {
    pub fn new(environment: Name, entries: Vec<Entry>) -> Result<Self, CatalogueError> {
        let mut catalogue = Self { environment, ..Self::default() };
        for entry in entries {
            let service = entry.name.clone();
            if service.is_empty() {
                return Err(CatalogueError::Unnamed);
            }
            let claim = |claims: &mut BTreeMap<_, ServiceName>, system, name: &str| match claims
                .insert(name.to_lowercase(), service.clone())
                .filter(|first| *first != service)
            {
                Some(first) => {
                    Err(CatalogueError::Ambiguous { system, name: name.into(), first, second: service.clone() })
                }
                None => Ok(()),
            };
            entry.pagerduty.iter().try_for_each(|name| claim(&mut catalogue.by_pagerduty, "PagerDuty", name))?;
            claim(&mut catalogue.by_datadog, "Datadog", entry.datadog.as_deref().unwrap_or(&service))?;
            claim(&mut catalogue.by_telemetry, "telemetry", entry.telemetry.as_deref().unwrap_or(&service))?;
            if catalogue.entries.insert(service.clone(), entry).is_some() {
                return Err(CatalogueError::Repeated(service));
            }
        }
        Ok(catalogue)
    }

    /// The one environment that every query is about.
    pub fn environment(&self) -> &Name {
        &self.environment
    }

    pub fn within(self, namespaces: Vec<Name>) -> Self {
        Self { namespaces, ..self }
    }

    /// The namespaces whose telemetry counts, for one service or for all. None stands for every namespace, and
    /// telemetry that names no namespace always counts.
    pub fn namespaces_of(&self, service: Option<&ServiceName>) -> &[Name] {
        let own = service.and_then(|service| self.entry(service)?.namespace.as_ref());
        own.map_or(&self.namespaces, std::slice::from_ref)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    pub fn entry(&self, service: &ServiceName) -> Option<&Entry> {
        self.entries.get(service)
    }

    /// The service that a PagerDuty service stands for: the one that lists its id or name, or else its name as a
    /// label would spell it, so that `Checkout API` is `checkout-api`.
    pub fn paged(&self, id: Option<&str>, name: Option<&str>) -> Option<ServiceName> {
        let listed = id.into_iter().chain(name).find_map(|it| self.by_pagerduty.get(&it.trim().to_lowercase()));
        let same = || self.named(name?.trim());
        listed.or_else(same).cloned().or_else(|| Some(as_label(name?)).filter(|label| !label.is_empty()))
    }

    /// The entry with this name, in whichever case.
    fn named(&self, name: &str) -> Option<&ServiceName> {
        let exact = self.entries.get(name).map(|entry| &entry.name);
        exact.or_else(|| self.entries.keys().find(|it| it.eq_ignore_ascii_case(name)))
    }

    /// The service that a person means, by whichever of its names.
    pub fn meant(&self, name: &ServiceName) -> ServiceName {
        let aliased = || [&self.by_datadog, &self.by_telemetry].into_iter().find_map(|by| by.get(&name.to_lowercase()));
        let listed = self.named(name).or_else(aliased);
        listed.cloned().or_else(|| self.paged(None, Some(name))).unwrap_or_else(|| name.clone())
    }

    /// Its `service` tag.
    pub fn tag_of<'a>(&'a self, service: &'a ServiceName) -> &'a str {
        self.entry(service).and_then(|entry| entry.datadog.as_deref()).unwrap_or(service)
    }

    /// The service that has this `service` tag.
    pub fn tagged(&self, tag: &str) -> ServiceName {
        self.by_datadog.get(&tag.to_lowercase()).cloned().unwrap_or_else(|| tag.into())
    }

    /// What its telemetry calls it, outside Datadog.
    pub fn label_of<'a>(&'a self, service: &'a ServiceName) -> &'a str {
        self.entry(service).and_then(|entry| entry.telemetry.as_deref()).unwrap_or(service)
    }

    /// The service that telemetry calls this.
    pub fn labelled(&self, label: &str) -> ServiceName {
        self.by_telemetry.get(&label.to_lowercase()).cloned().unwrap_or_else(|| label.into())
    }
}

fn as_label(name: &str) -> ServiceName {
    let lower = name.to_lowercase();
    let words = lower.split(|c: char| !c.is_alphanumeric() && !"._".contains(c)).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(name: &str, pagerduty: &str) -> Entry {
        Entry { pagerduty: vec![pagerduty.into()], ..Entry::named(name) }
    }

    #[test]
    fn a_paged_service_is_found_by_id_then_name_then_convention() {
        let entries = vec![listing("web", "P1"), listing("api", "Public API"), Entry::named("Mixed_Case")];
        let catalogue = Catalogue::new("prod".into(), entries).unwrap();
        let paged = |id, name| catalogue.paged(Some(id), Some(name)).map(|it| it.to_string());
        assert_eq!(paged("P1", "Public API").unwrap(), "web");
        assert_eq!(paged("P2", "public api").unwrap(), "api");
        assert_eq!(paged("P3", "Mixed_Case").unwrap(), "Mixed_Case");
        assert_eq!(paged("P3", "MIXED_CASE").unwrap(), "Mixed_Case");
        assert_eq!(paged("P4", " Search  Index (EU) ").unwrap(), "search-index-eu");
        assert_eq!(paged("P5", "--"), None);
    }

    #[test]
    fn a_tag_leads_back_to_its_service() {
        let entry = Entry { datadog: Some("web-svc".into()), ..Entry::named("web") };
        let catalogue = Catalogue::new("prod".into(), vec![entry]).unwrap();
        assert_eq!((catalogue.tag_of(&"web".into()), catalogue.tagged("web-svc")), ("web-svc", "web".into()));
        assert_eq!((catalogue.tag_of(&"api".into()), catalogue.tagged("api")), ("api", "api".into()));
    }

    #[test]
    fn an_entry_says_what_its_telemetry_is_called_and_where_it_counts() {
        let entry = Entry { telemetry: Some("front".into()), namespace: Some("edge".into()), ..Entry::named("web") };
        let catalogue = Catalogue::new("prod".into(), vec![entry]).unwrap().within(vec!["shop".into()]);
        assert_eq!((catalogue.label_of(&"web".into()), catalogue.labelled("front")), ("front", "web".into()));
        assert_eq!(catalogue.meant(&"Front".into()), "web".into());
        assert_eq!(catalogue.namespaces_of(Some(&"web".into())), ["edge".into()]);
        assert_eq!(catalogue.namespaces_of(Some(&"api".into())), ["shop".into()]);
    }

    #[test]
    fn a_name_that_two_entries_claim_is_refused() {
        let error = |entries| Catalogue::new("prod".into(), entries).unwrap_err().to_string();
        assert!(error(vec![listing("a", "P1"), listing("b", "p1")]).starts_with("a and b both claim \"p1\" in Pager"));
        assert_eq!(error(vec![Entry::named("a"), Entry::named("a")]), "two services are named a");
        let alias = Entry { datadog: Some("a".into()), ..Entry::named("b") };
        assert!(error(vec![Entry::named("a"), alias]).contains("in Datadog"));
    }
}
