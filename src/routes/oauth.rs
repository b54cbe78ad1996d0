//! Installing a vendor's app. Every reply is JSON, so nothing that a callback brings can become markup.

use actix_web::{
    HttpRequest, HttpResponse,
    http::{StatusCode, header},
    web::{Path, Query},
};
use chrono::Utc;
use sentinel_providers::oauth::Vendor;

use super::{Problem, Shared, auth::Caller};
use crate::oauth::{Callback, InstallError};

const NO_STORE: (header::HeaderName, &str) = (header::CACHE_CONTROL, "no-store");

pub async fn install(Caller(by): Caller, service: Shared, provider: Path<String>) -> Result<HttpResponse, Problem> {
    let vendor = vendor(&provider)?;
    if service.replayed_alert.is_some() {
        return Err(not_configured("a scenario stands in for every vendor, so there is nothing to install"));
    }
    let app = service.installs.app(vendor).map_err(not_configured)?;
    let consent = app.begin(by, Utc::now()).await?;
    Ok(HttpResponse::Found()
        .insert_header((header::LOCATION, consent.url.as_str()))
        .insert_header(NO_STORE)
        .json(consent))
}

/// The state stands in for a bearer token. A caller without one is not told how the service is set up.
pub async fn callback(request: HttpRequest, service: Shared, provider: Path<String>) -> Result<HttpResponse, Problem> {
    let app = service.installs.app(vendor(&provider)?).map_err(|_| InstallError::BadState)?;
    let Query(callback) = Query::<Callback>::from_query(request.query_string())
        .map_err(|_| Problem::malformed("the query repeats a parameter"))?;
    // The code works once, so the install goes on even if the browser does not wait.
    let finished = tokio::spawn(async move { app.finish(callback, Utc::now()).await }).await;
    let receipt = finished.map_err(|_| failed("the install was cut short"))??;
    Ok(HttpResponse::Ok().insert_header(NO_STORE).json(receipt))
}

fn vendor(provider: &str) -> Result<Vendor, Problem> {
    let unknown = || Problem::new(StatusCode::NOT_FOUND, "not_found", "slack, github and datadog can be installed");
    Vendor::ALL.into_iter().find(|vendor| vendor.key() == provider).ok_or_else(unknown)
}

fn not_configured(error: impl ToString) -> Problem {
    Problem::new(StatusCode::CONFLICT, "not_configured", error)
}

fn failed(error: impl ToString) -> Problem {
    Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "install_failed", error)
}

impl From<InstallError> for Problem {
    fn from(error: InstallError) -> Self {
        let (status, reason) = match error {
            InstallError::TooMany => (StatusCode::TOO_MANY_REQUESTS, "too_many_installs"),
            InstallError::BadState => (StatusCode::BAD_REQUEST, "bad_state"),
            InstallError::NoCode => (StatusCode::BAD_REQUEST, "malformed"),
            InstallError::WrongSite(_) => (StatusCode::BAD_REQUEST, "wrong_site"),
            InstallError::Denied(_) => (StatusCode::FORBIDDEN, "denied"),
            InstallError::Lacks(_) => (StatusCode::FORBIDDEN, "missing_scopes"),
            InstallError::Exchange(_) => (StatusCode::BAD_GATEWAY, "exchange_failed"),
            InstallError::Ours(_) => return failed(error),
            InstallError::Store(error) => return error.into(),
        };
        Self::new(status, reason, error)
    }
}
