//! Showing and switching modes.

use std::collections::BTreeSet;

use actix_web::{
    HttpRequest,
    http::StatusCode,
    web::{Json, Payload, Query},
};
use chrono::Utc;
use schemars::JsonSchema;
use sentinel_domain::{
    Redacted, ServiceName,
    approval::Principal,
    mode::{Mode, Switch},
    name::is_exact,
};
use serde::Deserialize;

use super::{Problem, Shared, auth::Caller, body};
use crate::{
    modes::{Choice, Overview, ServiceMode},
    naming::{self, Basis, Meant},
};

/// Every turn of every Investigation reads them all.
const MOST_OWN_MODES: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub mode: Choice,
    /// Without one, the installation is switched.
    pub service: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Question {
    service: Option<String>,
}

pub async fn show(_: Caller, service: Shared, request: HttpRequest) -> Result<Json<Overview>, Problem> {
    let question = Query::<Question>::from_query(request.query_string()).map_err(Problem::malformed)?;
    let meant = match &question.service {
        Some(typed) => Some(meant(&service, &exact_name(typed)?).await?),
        None => None,
    };
    let warning = match &meant {
        Some(meant) => doubt(&service, meant).await.map(Redacted::new),
        None => None,
    };
    Ok(Json(Overview { service: meant.map(|it| it.service), warning, ..overview(&service).await? }))
}

pub async fn switch(Caller(by): Caller, service: Shared, payload: Payload) -> Result<Json<Overview>, Problem> {
    Ok(Json(carry_out(&service, by, body::json(payload).await?).await?))
}

pub(super) async fn carry_out(service: &Shared, by: Principal, request: Request) -> Result<Overview, Problem> {
    let (mode, own) = (request.mode.mode(), service.runtime.store().modes().await?.services);
    let meant = match request.service.as_deref().map(exact_name).transpose()? {
        // Whatever the list shows can be taken off it, even if that name has come to mean another service.
        Some(typed) if mode.is_none() && own.contains_key(&typed) => {
            Some(Meant { service: typed, basis: Basis::Known })
        }
        Some(typed) => Some(meant(service, &typed).await?),
        None => None,
    };
    let name = meant.as_ref().map(|it| it.service.clone());
    if name.is_none() && mode.is_none() {
        return Err(Problem::malformed("only a service can follow the installation, so name one"));
    }
    if mode.is_some() && own.len() >= MOST_OWN_MODES && name.as_ref().is_some_and(|name| !own.contains_key(name)) {
        let why = format!("{MOST_OWN_MODES} services have a mode of their own; have one follow the installation");
        return Err(Problem::new(StatusCode::CONFLICT, "too_many_modes", why));
    }
    let switch = Switch { service: name.clone(), mode, by: by.clone(), at: Utc::now() };
    let (runtime, asked) = (&service.runtime, switch.clone());
    let usual = runtime.policy().mode;
    let allowed = move |modes: &_| asked.by != Principal::Operator || !asked.raises(modes, usual);
    if !runtime.store().switch_mode_if(switch.clone(), allowed).await? {
        let why = "the operator token may only lower a mode; raising one needs a personal token";
        return Err(Problem::new(StatusCode::FORBIDDEN, "needs_person", why));
    }
    if let Some(playground) = &service.playground {
        playground.switch_mode(&switch).await?;
    }
    tracing::info!(service = name.as_deref(), mode = mode.map(tracing::field::display), %by, "a mode was switched");

    let overview = overview(service).await?;
    let warning = match &meant {
        Some(meant) => doubt(service, meant).await,
        None => left_above(&overview.services, overview.mode),
    };
    Ok(Overview { service: name, warning: warning.map(Redacted::new), ..overview })
}

async fn meant(service: &Shared, typed: &ServiceName) -> Result<Meant, Problem> {
    let unknown = |error| Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "unknown_service", error);
    naming::meant(service.runtime.sources(), typed).await.map_err(unknown)
}

/// A service that never pages may still be rolled back, so a Deployment vouches for a name too.
async fn doubt(service: &Shared, Meant { service: name, basis }: &Meant) -> Option<String> {
    if matches!(basis, Basis::Known) {
        return None;
    }
    let deployed = match &service.runtime.sources().cluster {
        Some(cluster) => naming::within(naming::DEADLINE, cluster.rollout(name, None)).await,
        None => Ok(None),
    };
    let finding = match (basis, deployed) {
        (_, Ok(Some(_))) => return None,
        (Basis::Convention, Ok(None)) => "and no PagerDuty service or Deployment was found for it",
        _ => "and could not be looked up",
    };
    Some(format!("{name} is not in the service catalogue, {finding}; check it with `sentinel doctor --services`"))
}

/// A blank name must not pass for the installation, nor a cut one for another service.
fn exact_name(text: &str) -> Result<ServiceName, Problem> {
    if !is_exact(text.trim()) {
        return Err(Problem::malformed("a service's name is 1 to 255 printable characters"));
    }
    Ok(ServiceName::new(text))
}

/// Whoever lowers the installation in a hurry should know what that has not reached.
fn left_above(services: &[ServiceMode], mode: Mode) -> Option<String> {
    let above: Vec<_> = services.iter().filter(|it| it.mode > mode).map(|it| it.service.as_str()).collect();
    (!above.is_empty()).then(|| format!("these services keep a higher mode of their own: {}", above.join(", ")))
}

pub(super) async fn overview(service: &Shared) -> Result<Overview, Problem> {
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
    Ok(Overview { mode, services: names.into_iter().map(row).collect(), switches, service: None, warning: None })
}
