//! What the `[incidents]` filters would do to the services that page.

use std::collections::BTreeSet;

use sentinel_domain::{
    Redacted, ServiceName,
    catalogue::Catalogue,
    observation::{PagedService, Reading},
    text,
};

use crate::{
    config::{Filters, Page},
    naming,
};

/// One for each entry that no page would match. `paged` is `None` if PagerDuty did not list its services.
pub fn warnings(filters: &Filters, catalogue: &Catalogue, paged: Option<&Reading<PagedService>>) -> Vec<Redacted> {
    let mut known = BTreeSet::new();
    for service in paged.iter().flat_map(|reading| reading.iter()) {
        known.extend([service.id.to_lowercase(), service.name.to_lowercase()]);
        known.extend(catalogue.paged(Some(&service.id), Some(&service.name)).map(|it| it.to_lowercase()));
    }
    let verdict = if paged.is_some_and(naming::is_whole) {
        "matches no service that PagerDuty pages for"
    } else {
        for entry in catalogue.entries() {
            known.extend(entry.pagerduty.iter().map(|it| it.to_lowercase()).chain([entry.name.to_lowercase()]));
        }
        "matches no known service, though PagerDuty's could not all be listed"
    };
    let unmatched = filters.entries().filter(|(_, name)| !known.contains(&name.to_lowercase()));
    unmatched.map(|(key, name)| text!("{name:?} in `{key}` of [incidents] {verdict}")).collect()
}

/// Why pages about the service would be ignored, for each of its PagerDuty services whose pages would be.
pub fn left_out(filters: &Filters, catalogue: &Catalogue, paged: &[PagedService], name: &ServiceName) -> Vec<Redacted> {
    let objection = |aliases| filters.objection(&Page { service: Some(name), aliases, urgency: None });
    let is_its = |it: &&PagedService| catalogue.paged(Some(&it.id), Some(&it.name)).as_ref() == Some(name);
    let its: Vec<_> = paged.iter().filter(is_its).collect();
    if its.is_empty() {
        let listed = catalogue.entry(name).into_iter().flat_map(|entry| &entry.pagerduty);
        let mut aliases = listed.map(|it| it.as_str());
        let reason = objection([aliases.next(), None]);
        return reason.filter(|_| aliases.all(|alias| objection([Some(alias), None]).is_some())).into_iter().collect();
    }
    let reasons = its.into_iter().filter_map(|PagedService { id, name, .. }| {
        objection([Some(id.as_str()), Some(name.as_str())])
            .map(|why| text!("pages from {name} ({id}) are ignored: {why}"))
    });
    reasons.collect()
}
