//! Whether the service is up, ready and busy.

use actix_web::{HttpResponse, web::Json};
use sentinel_actors::Tree;
use serde_json::json;

use super::{Shared, auth::Caller};

pub async fn health() -> HttpResponse {
    HttpResponse::Ok().json(json!({"status": "ok"}))
}

pub async fn ready(service: Shared) -> HttpResponse {
    let mut problems: Vec<_> = service.environment.missing().iter().map(|name| format!("{name} is not set")).collect();
    if let Err(error) = service.runtime.store().ping().await {
        tracing::warn!(%error, "the store is not ready");
        problems.push("the store cannot be written".to_owned());
    }
    let (mut response, status) = if problems.is_empty() {
        (HttpResponse::Ok(), "ready")
    } else {
        (HttpResponse::ServiceUnavailable(), "not_ready")
    };
    response.json(json!({"status": status, "problems": problems}))
}

pub async fn supervision(_: Caller, service: Shared) -> Json<Tree> {
    Json(service.runtime.tree().await)
}
