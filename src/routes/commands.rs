//! A person's commands. The route only delivers one; the Investigation decides, and audits a refusal.

use std::time::Duration;

use actix_web::{
    HttpResponse,
    web::{Path, Payload},
};
use schemars::JsonSchema;
use sentinel_domain::{
    ExternalId, InvestigationId, Name, Redacted,
    approval::Principal,
    command::{Command, Verdict},
    question::{Exchange, Question},
    trigger::Incident,
};
use serde::Deserialize;
use tokio::time::Instant;

use super::{Problem, Shared, auth::Caller, body};
use crate::replies::Accepted;

const ANSWER_DEADLINE: Duration = Duration::from_secs(20);

type Reply = Result<HttpResponse, Problem>;

pub async fn approval(Caller(by): Caller, service: Shared, id: Path<InvestigationId>, payload: Payload) -> Reply {
    let command = match body::json(payload).await {
        Ok(command) => Command::Decide { by, command },
        Err(problem) => Command::MalformedDecision { by, detail: Redacted::new(problem.to_string()) },
    };
    deliver(&service, &id, command).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Promotion {
    incident_id: Option<ExternalId>,
}

pub async fn promote(Caller(by): Caller, service: Shared, id: Path<InvestigationId>, payload: Payload) -> Reply {
    let Promotion { incident_id } = body::json(payload).await?;
    let incident = incident_id.filter(|id| !id.is_empty()).map(|id| Incident { id, url: None });
    reply(&id, service.runtime_of(&id).promote(&id, by, incident).await?)
}

pub async fn collect(Caller(by): Caller, service: Shared, id: Path<InvestigationId>) -> Reply {
    deliver(&service, &id, Command::CollectAgain { by }).await
}

pub async fn renew(Caller(by): Caller, service: Shared, id: Path<InvestigationId>) -> Reply {
    reply(&id, service.runtime_of(&id).renew(&id, by).await?)
}

#[derive(Deserialize, JsonSchema)]
pub struct Acceptance {
    #[serde(default)]
    owner: Redacted,
}

pub async fn accept_action_item(
    Caller(by): Caller,
    service: Shared,
    path: Path<(InvestigationId, Name)>,
    payload: Payload,
) -> Reply {
    let ((id, item), Acceptance { owner }) = (path.into_inner(), body::json(payload).await?);
    deliver(&service, &id, Command::AcceptActionItem { by, item, owner }).await
}

pub async fn complete_action_item(Caller(by): Caller, service: Shared, path: Path<(InvestigationId, Name)>) -> Reply {
    let (id, item) = path.into_inner();
    deliver(&service, &id, Command::CompleteActionItem { by, item }).await
}

pub async fn rate(Caller(by): Caller, service: Shared, id: Path<InvestigationId>, payload: Payload) -> Reply {
    deliver(&service, &id, Command::Rate { by, rating: body::json(payload).await?, in_chat: None }).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Asked {
    pub(super) question: Redacted,
}

impl Asked {
    pub(super) fn by(self, by: Principal) -> Question {
        Question { id: format!("q-{:016x}", fastrand::u64(..)).into(), by, question: self.question, in_chat: None }
    }
}

/// A question that a slow model has yet to answer gets a 202, and its answer is later in the status.
pub async fn ask(Caller(by): Caller, service: Shared, id: Path<InvestigationId>, payload: Payload) -> Reply {
    let (question, deadline) = (body::json::<Asked>(payload).await?.by(by), Instant::now() + ANSWER_DEADLINE);
    deliver(&service, &id, Command::Ask(question.clone())).await?;
    let answer = service.runtime_of(&id).answer_to(&id, &question.id, deadline).await?;
    let mut response = if answer.is_some() { HttpResponse::Ok() } else { HttpResponse::Accepted() };
    Ok(response.json(Exchange { question, answer }))
}

async fn deliver(service: &Shared, id: &InvestigationId, command: Command) -> Reply {
    reply(id, service.runtime_of(id).ask(id, command).await?)
}

fn reply(id: &InvestigationId, verdict: Verdict) -> Reply {
    match verdict {
        Verdict::Accepted => Ok(HttpResponse::Ok().json(Accepted { accepted: true, investigation_id: id.clone() })),
        Verdict::Refused { refusal } => Err(refusal.into()),
    }
}
