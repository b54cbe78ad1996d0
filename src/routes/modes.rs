//! Showing and switching modes.

use std::collections::BTreeSet;

use actix_web::{
    http::StatusCode,
    web::{Json, Payload},
};
use chrono::Utc;
use sentinel_domain::{
    Redacted, ServiceName,
    approval::Principal,
    mode::{Mode, Switch},
};
use serde::Deserialize;

use super::{Problem, Shared, auth::Caller, body};
use crate::modes::{Choice, Overview, ServiceMode};

/// Every turn of every Investigation reads them all.
const MOST_OWN_MODES: usize = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    mode: Choice,
    service: Option<String>,
}

pub async fn show(_: Caller, service: Shared) -> Result<Json<Overview>, Problem> {
    overview(&service).await.map(Json)
}

pub async fn switch(Caller(by): Caller, service: Shared, payload: Payload) -> Result<Json<Overview>, Problem> {
    let request: Request = body::json(payload).await?;
    let (name, mode) = (request.service.as_deref().map(exact_name).transpose()?, request.mode.mode());
    if name.is_none() && mode.is_none() {
        return Err(Problem::malformed("only a service can follow the installation, so name one"));
    }
    if let (Some(name), Some(_)) = (&name, mode) {
        let own = service.runtime.store().modes().await?.services;
        if own.len() >= MOST_OWN_MODES && !own.contains_key(name) {
            let why = format!("{MOST_OWN_MODES} services have a mode of their own; have one follow the installation");
            return Err(Problem::new(StatusCode::CONFLICT, "too_many_modes", why));
        }
    }
    let switch = Switch { service: name.clone(), mode, by: by.clone(), at: Utc::now() };
    let (runtime, asked) = (&service.runtime, switch.clone());
    let usual = runtime.policy().mode;
    let allowed = move |modes: &_| asked.by != Principal::Operator || !asked.raises(modes, usual);
    if !runtime.store().switch_mode_if(switch, allowed).await? {
        let why = "the operator token may only lower a mode; raising one needs a personal token";
        return Err(Problem::new(StatusCode::FORBIDDEN, "needs_person", why));
    }
    tracing::info!(service = name.as_deref(), mode = mode.map(tracing::field::display), %by, "a mode was switched");

    let mut overview = overview(&service).await?;
    overview.warning = match name {
        Some(name) => runtime.policy().catalogue.entry(&name).is_none().then(|| {
            format!("{name} is not in the service catalogue; check that Investigations call the service exactly that")
        }),
        None => left_above(&overview.services, overview.mode),
    }
    .map(Redacted::new);
    Ok(Json(overview))
}

/// A blank name must not pass for the installation, nor a cut one for another service.
fn exact_name(text: &str) -> Result<ServiceName, Problem> {
    let name = ServiceName::new(text);
    if name.is_empty() || name.as_str() != text.trim() {
        return Err(Problem::malformed("a service's name is 1 to 255 printable characters"));
    }
    Ok(name)
}

/// Whoever lowers the installation in a hurry should know what that has not reached.
fn left_above(services: &[ServiceMode], mode: Mode) -> Option<String> {
    let above: Vec<_> = services.iter().filter(|it| it.mode > mode).map(|it| it.service.as_str()).collect();
    (!above.is_empty()).then(|| format!("these services keep a higher mode of their own: {}", above.join(", ")))
}

async fn overview(service: &Shared) -> Result<Overview, Problem> {
    let (store, policy) = (service.runtime.store(), service.runtime.policy());
    let (modes, switches) = (store.modes().await?, store.mode_switches().await?);
    let mode = modes.installation.unwrap_or(policy.mode);
    let mut names: BTreeSet<_> = policy.catalogue.entries().map(|entry| &entry.name).collect();
    names.extend(modes.services.keys());
    let row = |name: &ServiceName| ServiceMode {
        service: name.clone(),
        mode: modes.of(Some(name)).unwrap_or(mode),
        follows_installation: !modes.services.contains_key(name),
        in_catalogue: policy.catalogue.entry(name).is_some(),
    };
    Ok(Overview { mode, services: names.into_iter().map(row).collect(), switches, warning: None })
}
