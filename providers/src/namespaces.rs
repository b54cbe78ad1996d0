//! Which namespaces count for a service, in telemetry that may hold those of several environments.

use std::collections::BTreeSet;

use sentinel_domain::{
    ServiceName,
    catalogue::Catalogue,
    evidence::{GapReason, Shortfall},
    figure::listed,
};

/// What names no namespace counts, and so does any if the catalogue names none.
pub fn counts(catalogue: &Catalogue, service: Option<&ServiceName>, namespace: Option<&str>) -> bool {
    let wanted = catalogue.namespaces_of(service);
    wanted.is_empty() || namespace.is_none_or(|own| wanted.iter().any(|it| it.as_str() == own))
}

/// The service's logs, metrics or profiles come from several, as staging's and production's would.
pub fn blend(what: &str, service: &ServiceName, namespaces: BTreeSet<&str>) -> Shortfall {
    let detail = format!(
        "the {what} of {service} come from the namespaces {}; give its [[services]] entry a `namespace`",
        listed(namespaces)
    );
    Shortfall::new(GapReason::Unreadable, detail)
}
