//! Whether the service is up, ready and busy.

use std::sync::atomic::Ordering;

use actix_web::{HttpResponse, HttpResponseBuilder, web::Json};
use schemars::JsonSchema;
use sentinel_actors::Tree;
use sentinel_domain::Redacted;
use sentinel_store::{StoreError, redis::Contact};
use serde::Serialize;

use super::{
    Shared,
    auth::{Caller, Viewer},
};
use crate::preflight::{Readiness, Verdict};

#[derive(Serialize, JsonSchema)]
pub struct Health {
    status: &'static str,
}

pub async fn health() -> Json<Health> {
    Json(Health { status: "ok" })
}

pub async fn ready(service: Shared) -> HttpResponse {
    let mut problems = service.preflights.problems(service.runtime.store()).await;
    problems.extend(store_problem(&service).await);
    problems.extend(service.is_draining.load(Ordering::Relaxed).then(|| "it is shutting down".into()));

    // A Redis that was never there is likelier a mistake than an outage, and production does not start on one.
    let mut degraded = Vec::new();
    match service.runtime.redis_contact() {
        None | Some(Contact::Made) => {}
        Some(Contact::Lost) => degraded.push("Redis is lost".into()),
        Some(Contact::NeverMade) => {
            let list = if service.environment.is_production { &mut problems } else { &mut degraded };
            list.push("Redis has never been reached; the log says why".into());
        }
    }
    let readiness = Readiness::of(problems, degraded);
    respond(readiness.status).json(readiness)
}

pub async fn connectivity(_: Caller, service: Shared) -> HttpResponse {
    let connectivity = service.preflights.connectivity().await;
    respond(connectivity.status).json(connectivity)
}

async fn store_problem(service: &Shared) -> Option<Redacted> {
    let error = service.runtime.store().ping().await.err()?;
    tracing::warn!(%error, "the store is not ready");
    Some(match error {
        StoreError::LaterSchema(_) | StoreError::LaterFormat(_) => "a later version has migrated the store".into(),
        _ => "the store cannot be written".into(),
    })
}

fn respond(verdict: Verdict) -> HttpResponseBuilder {
    match verdict {
        Verdict::Ready => HttpResponse::Ok(),
        Verdict::NotReady => HttpResponse::ServiceUnavailable(),
    }
}

pub async fn supervision(_: Viewer, service: Shared) -> Json<Tree> {
    Json(service.supervised().tree().await)
}
