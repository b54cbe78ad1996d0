//! The HTTP API and the dashboard's routes: a file for each group.

mod alerts;
mod auth;
mod body;
mod changes;
mod commands;
mod data;
mod events;
mod health;
mod investigations;
mod issue_triage;
mod metrics;
mod modes;
mod oauth;
mod observe;
mod openapi;
mod operation;
mod pages;
pub mod past;
mod problem;
mod service;
mod slack;
mod subject;
mod table;
mod triggers;

use actix_web::{
    http::StatusCode,
    web::{self, ServiceConfig},
};

use self::problem::Problem;
pub use self::{events::Streams, metrics::Traffic, observe::observe, pages::SignInLink, service::Service};

type Shared = web::Data<Service>;

pub fn configure(routes: &mut ServiceConfig) {
    let mut operations = table::operations().into_iter().peekable();
    while let Some(first) = operations.next() {
        let mut resource = web::resource(first.path).route(first.route);
        while let Some(other) = operations.next_if(|it| it.path == first.path) {
            resource = resource.route(other.route);
        }
        routes.service(resource);
    }
    routes.configure(pages::configure).default_service(web::to(async || {
        Err::<String, _>(Problem::new(StatusCode::NOT_FOUND, "no_route", "there is no such route"))
    }));
}
