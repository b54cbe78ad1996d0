//! The HTTP API: a file for each group of routes.

mod alerts;
mod audit;
mod auth;
mod body;
mod changes;
mod commands;
mod health;
mod investigations;
mod metrics;
mod modes;
mod oauth;
mod observe;
mod problem;
mod slack;
mod subject;
mod triggers;

use std::sync::{Arc, atomic::AtomicBool};

use actix_web::{
    FromRequest, Handler, Resource, Responder,
    http::{Method, StatusCode},
    web::{self, ServiceConfig},
};
use sentinel_actors::Runtime;
use sentinel_domain::{catalogue::Catalogue, trigger::Alert};

use self::problem::Problem;
pub use self::{metrics::Traffic, observe::observe};
use crate::{
    config::{Environment, Filters},
    oauth::Installs,
    preflight::Preflights,
};

pub struct Service {
    pub runtime: Runtime,
    pub environment: Environment,
    pub installs: Installs,
    pub catalogue: Arc<Catalogue>,
    pub filters: Filters,
    pub preflights: Preflights,
    /// With a scenario, every trigger is taken to be about its alert.
    pub replayed_alert: Option<Alert>,
    pub traffic: Traffic,
    pub is_draining: AtomicBool,
}

type Shared = web::Data<Service>;

/// A handler that takes a [`auth::Caller`] needs a token. Only health checks and signed webhooks do without,
/// and the alert routes ask for an [`auth::AlertSender`] themselves.
pub fn configure(routes: &mut ServiceConfig) {
    routes
        // Routes are tried in turn, and this one takes the storms.
        .service(route(Method::POST, "/webhooks/pagerduty", triggers::pagerduty))
        .service(route(Method::GET, "/health", health::health))
        .service(route(Method::GET, "/ready", health::ready))
        .service(route(Method::GET, "/live/connectivity", health::connectivity))
        .service(route(Method::GET, "/supervision", health::supervision))
        .service(route(Method::GET, "/metrics", metrics::metrics))
        .service(route(Method::GET, "/me", auth::me))
        .service(route(Method::POST, "/webhooks/slack", slack::interaction))
        .service(route(Method::POST, "/webhooks/alertmanager", alerts::alertmanager))
        .service(route(Method::POST, "/webhooks/grafana", alerts::grafana))
        .service(route(Method::POST, "/webhooks/datadog", alerts::datadog))
        .service(route(Method::POST, "/watches", triggers::watch))
        .service(route(Method::POST, "/changes", changes::record))
        .service(route(Method::GET, "/investigations", investigations::list))
        .service(route(Method::GET, "/investigations/{id}", investigations::status))
        .service(route(Method::GET, "/investigations/{id}/post-mortem", investigations::post_mortem))
        .service(route(Method::GET, "/investigations/{id}/audit", audit::audit))
        .service(route(Method::POST, "/investigations/{id}/approval", commands::approval))
        .service(route(Method::POST, "/investigations/{id}/renew", commands::renew))
        .service(route(Method::POST, "/investigations/{id}/promote", commands::promote))
        .service(route(Method::POST, "/investigations/{id}/collect", commands::collect))
        .service(route(Method::POST, "/investigations/{id}/action-items/{item}/accept", commands::accept_action_item))
        .service(route(Method::GET, "/mode", modes::show).route(web::post().to(modes::switch)))
        .service(route(Method::GET, "/oauth/{provider}/install", oauth::install))
        .service(route(Method::GET, "/oauth/{provider}/callback", oauth::callback))
        .default_service(web::to(async || {
            Err::<String, _>(Problem::new(StatusCode::NOT_FOUND, "no_route", "there is no such route"))
        }));
}

fn route<F, A>(method: Method, path: &str, handler: F) -> Resource
where
    F: Handler<A, Output: Responder + 'static>,
    A: FromRequest + 'static,
{
    web::resource(path).route(web::method(method).to(handler))
}
