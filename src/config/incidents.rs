//! Which Incidents are investigated.

use sentinel_domain::{Name, Redacted, ServiceName, text};
use sentinel_providers::pagerduty::webhook::Urgency;
use serde::Deserialize;

/// An empty list restricts nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Filters {
    services: Vec<Name>,
    except_services: Vec<Name>,
    urgencies: Vec<Urgency>,
}

/// What a webhook says of an Incident.
pub struct Page<'a> {
    /// As the catalogue names it.
    pub service: Option<&'a ServiceName>,
    /// The id and the name of its PagerDuty service, which a list may give instead.
    pub aliases: [Option<&'a str>; 2],
    pub urgency: Option<Urgency>,
}

impl Filters {
    /// Each service that is listed, after the key of its list.
    pub fn entries(&self) -> impl Iterator<Item = (&'static str, &Name)> {
        let wanted = self.services.iter().map(|name| ("services", name));
        wanted.chain(self.except_services.iter().map(|name| ("except_services", name)))
    }

    /// Why the Incident is left alone, if it is. One that states no urgency may be urgent.
    pub fn objection(&self, page: &Page) -> Option<Redacted> {
        let names = page.aliases.into_iter().chain([page.service.map(ServiceName::as_str)]).flatten();
        let names: Vec<_> = names.map(str::to_lowercase).collect();
        let is_in = |list: &[Name]| list.iter().any(|listed| names.contains(&listed.to_lowercase()));
        let service = page.service.map_or("a service with no name", ServiceName::as_str);
        if is_in(&self.except_services) {
            return Some(text!("{service} is in `except_services` of [incidents]"));
        }
        if !self.services.is_empty() && !is_in(&self.services) {
            return Some(text!("{service} is not in `services` of [incidents]"));
        }
        let is_unwanted = |urgency: &Urgency| !self.urgencies.is_empty() && !self.urgencies.contains(urgency);
        page.urgency.filter(is_unwanted).map(|_| "its urgency is not in `urgencies` of [incidents]".into())
    }
}
