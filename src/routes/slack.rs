//! Presses and mentions in Slack. Each is stored before it is acknowledged; the Investigation decides whether it counts.

use actix_web::{HttpRequest, HttpResponse, http::StatusCode, web::Payload};
use chrono::Utc;
use sentinel_domain::{
    Digest, InvestigationId, approval::Principal, command::Command, question::Question, rating::Rating,
};
use sentinel_providers::slack::{
    events::{self, Mention, Notice, Words},
    interaction::{self, BadSignature, Interaction},
};
use sentinel_store::StoreError;
use serde_json::json;

use super::{Problem, Shared, body};
use crate::wiring::StoredJournal;

/// Slack shows an error unless it has a 200 within three seconds, so this does not wait for the verdict.
pub async fn interaction(request: HttpRequest, service: Shared, payload: Payload) -> Result<HttpResponse, Problem> {
    let bytes = body::bytes(payload, interaction::MAX_BODY_BYTES).await?;
    let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
    let (timestamp, signature) = (header(interaction::TIMESTAMP_HEADER), header(interaction::SIGNATURE_HEADER));
    // A press can approve a rollback, so no environment takes an unsigned one.
    let secret = service.environment.slack_signing_secret.as_ref().ok_or(BadSignature);
    (secret.and_then(|secret| interaction::verify(secret, timestamp, signature, &bytes, Utc::now())))
        .map_err(Problem::bad_signature)?;

    let letter = match events::parse(&bytes) {
        Some(Notice::Challenge(challenge)) => return Ok(HttpResponse::Ok().json(json!({"challenge": challenge}))),
        Some(Notice::Mention(mention)) => of_mention(&service, mention).await?,
        None => of_press(interaction::parse(&bytes).map_err(Problem::malformed)?),
    };
    match letter {
        None => tracing::info!(
            "a request from Slack is ignored, since it is no press of our buttons or mention in our threads"
        ),
        Some((id, command, delivery)) => match service.runtime.tell(&id, command, delivery).await {
            Err(StoreError::NotFound) => tracing::warn!(investigation_id = %id, "Slack names an unknown Investigation"),
            stored => stored?,
        },
    }
    Ok(HttpResponse::Ok().finish())
}

type Letter = (InvestigationId, Command, Digest);

fn of_press(interaction: Interaction) -> Option<Letter> {
    match interaction {
        Interaction::Ignored => None,
        Interaction::Pressed { investigation_id, press, delivery } => {
            Some((investigation_id, Command::Pressed(press), delivery))
        }
        Interaction::Rated { investigation_id, user, is_right, delivery } => {
            let rating = if is_right { Rating::Right {} } else { Rating::Wrong { cause: None, service: None } };
            Some((
                investigation_id,
                Command::Rate { by: Principal::in_chat(&user, None), rating, in_chat: Some(user) },
                delivery,
            ))
        }
    }
}

async fn of_mention(service: &Shared, mention: Mention) -> Result<Option<Letter>, Problem> {
    let store = service.runtime.store();
    let began = mention.investigation(&StoredJournal(store.clone())).await;
    let began = began.map_err(|failure| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "store_unavailable", failure))?;
    let Some(began) = began else { return Ok(None) };
    let id = store.link_of(&began).await?.map_or(began, |link| link.lead);
    let Mention { user, words, delivery, .. } = mention;
    let by = Principal::in_chat(&user, None);
    let command = match words {
        Words::Cause(cause) => {
            Command::Rate { by, rating: Rating::Wrong { cause: Some(cause), service: None }, in_chat: Some(user) }
        }
        Words::Question(question) => {
            Command::Ask(Question { id: delivery.id("q").into(), by, question, in_chat: Some(user) })
        }
    };
    Ok(Some((id, command, delivery)))
}
