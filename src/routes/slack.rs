//! Button presses in Slack. A press is stored before it is acknowledged; the Investigation decides whether it counts.

use actix_web::{HttpRequest, HttpResponse, http::StatusCode, web::Payload};
use chrono::Utc;
use sentinel_domain::command::Command;
use sentinel_providers::slack::interaction::{self, BadSignature, Interaction};
use sentinel_store::StoreError;

use super::{Problem, Shared, body};

/// Slack shows an error unless it has a 200 within three seconds, so this does not wait for the verdict.
pub async fn interaction(request: HttpRequest, service: Shared, payload: Payload) -> Result<HttpResponse, Problem> {
    let bytes = body::bytes(payload, interaction::MAX_BODY_BYTES).await?;
    let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
    let (timestamp, signature) = (header(interaction::TIMESTAMP_HEADER), header(interaction::SIGNATURE_HEADER));
    // A press can approve a rollback, so no environment takes an unsigned one.
    let secret = service.environment.slack_signing_secret.as_ref().ok_or(BadSignature);
    (secret.and_then(|secret| interaction::verify(secret, timestamp, signature, &bytes, Utc::now())))
        .map_err(|error| Problem::new(StatusCode::UNAUTHORIZED, "bad_signature", error))?;

    match interaction::parse(&bytes).map_err(Problem::malformed)? {
        Interaction::Ignored => tracing::info!("a request from Slack is ignored, since it is no press of our buttons"),
        Interaction::Pressed { investigation_id, press, delivery } => {
            match service.runtime.tell(&investigation_id, Command::Pressed(press), delivery).await {
                Err(StoreError::NotFound) => {
                    tracing::warn!(%investigation_id, "a press names an unknown Investigation")
                }
                stored => stored?,
            }
        }
    }
    Ok(HttpResponse::Ok().finish())
}
