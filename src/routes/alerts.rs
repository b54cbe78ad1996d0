//! Alerts from Alertmanager, Grafana and Datadog, which start Watches.

use std::time::Duration;

use actix_web::{
    FromRequest, HttpRequest, HttpResponse,
    http::StatusCode,
    web::{Bytes, Payload},
};
use chrono::Utc;
use sentinel_domain::{Time, catalogue::Catalogue};
use sentinel_providers::alerts::{self, Delivery, MalformedAlerts, grafana};

use super::{Problem, Shared, auth::AlertSender, body, triggers::Taken};

/// Alertmanager may wait as little as 10 s for the reply, and Datadog waits 15 s.
const STORE_DEADLINE: Duration = Duration::from_secs(8);

type Parse = fn(&[u8], &Catalogue, Time) -> Result<Delivery, MalformedAlerts>;

pub async fn alertmanager(request: HttpRequest, service: Shared, payload: Payload) -> Result<HttpResponse, Problem> {
    take(service, with_token(&request, payload).await, alerts::alertmanager::parse).await
}

pub async fn datadog(request: HttpRequest, service: Shared, payload: Payload) -> Result<HttpResponse, Problem> {
    take(service, with_token(&request, payload).await, alerts::datadog::parse).await
}

/// A signature that can be checked decides alone. Without one, a token is needed.
pub async fn grafana(request: HttpRequest, service: Shared, payload: Payload) -> Result<HttpResponse, Problem> {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let bytes = match service.environment.grafana_webhook_secret.as_ref().zip(header(grafana::SIGNATURE_HEADER)) {
        Some((secret, signature)) => body::bytes(payload, alerts::MAX_BODY_BYTES).await.and_then(|bytes| {
            grafana::verify(secret, signature, header(grafana::TIMESTAMP_HEADER), &bytes, Utc::now())
                .map_err(Problem::bad_signature)?;
            Ok(bytes)
        }),
        None => with_token(&request, payload).await,
    };
    take(service, bytes, alerts::alertmanager::parse).await
}

async fn with_token(request: &HttpRequest, payload: Payload) -> Result<Bytes, Problem> {
    AlertSender::extract(request).await?;
    body::bytes(payload, alerts::MAX_BODY_BYTES).await
}

/// A sender shows little of a refusal, so it is logged here.
async fn take(service: Shared, bytes: Result<Bytes, Problem>, parse: Parse) -> Result<HttpResponse, Problem> {
    let stored = async { store(&service, parse(&bytes?, &service.catalogue, Utc::now())?).await };
    stored.await.map_err(Problem::for_a_sender).inspect_err(|problem| tracing::warn!(%problem, "alerts are refused"))
}

async fn store(service: &Shared, delivery: Delivery) -> Result<HttpResponse, Problem> {
    let Delivery { episodes, ignored } = delivery;
    let has_ended = !episodes.is_empty();
    let stored = service.runtime.follow_episodes(episodes, |alert| service.alert_for(alert));
    let late = |_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "busy", "the store is slow; send it again");
    let followed = tokio::time::timeout(STORE_DEADLINE, stored).await.map_err(late)??;
    // After a 202, a sender is silent about an unchanged group for hours.
    if followed.left_out > 0 {
        let why = format!("the rest is stored, but {} more need a Watch; send it again", followed.left_out);
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "busy", why));
    }
    let ids: Vec<_> = followed.watches.into_iter().map(|watch| watch.id).collect();

    let Some(first) = ids.first() else {
        let reasons: Vec<_> =
            ignored.into_iter().chain(has_ended.then_some("a resolved alert starts nothing")).collect();
        let reason = if reasons.is_empty() { "there is no alert".to_owned() } else { reasons.join("; ") };
        return Ok(Taken::Ignored { ignored: true, reason: Some(reason) }.reply());
    };
    Ok(Taken::Stored { investigation_id: first.clone(), investigation_ids: ids }.reply())
}

impl From<MalformedAlerts> for Problem {
    fn from(error: MalformedAlerts) -> Self {
        match error {
            MalformedAlerts::TooMany(_) => Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", error),
            _ => Self::malformed(error),
        }
    }
}
