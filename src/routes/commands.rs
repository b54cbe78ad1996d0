//! A person's commands. The route only delivers one; the Investigation decides, and audits a refusal.

use actix_web::{
    HttpResponse,
    web::{Path, Payload},
};
use schemars::JsonSchema;
use sentinel_domain::{
    ExternalId, InvestigationId, Name, Redacted,
    command::{Command, Verdict},
    trigger::Incident,
};
use serde::{Deserialize, Serialize};

use super::{Problem, Shared, auth::Caller, body};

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

async fn deliver(service: &Shared, id: &InvestigationId, command: Command) -> Reply {
    reply(id, service.runtime_of(id).ask(id, command).await?)
}

#[derive(Serialize, JsonSchema)]
pub struct Accepted {
    accepted: bool,
    investigation_id: InvestigationId,
}

fn reply(id: &InvestigationId, verdict: Verdict) -> Reply {
    match verdict {
        Verdict::Accepted => Ok(HttpResponse::Ok().json(Accepted { accepted: true, investigation_id: id.clone() })),
        Verdict::Refused { refusal } => Err(refusal.into()),
    }
}
