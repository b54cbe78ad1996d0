//! The forms. Each does what its route of the API does, and leads back to a page.

use actix_web::{
    HttpRequest, HttpResponse,
    http::StatusCode,
    web::{Path, Payload},
};
use sentinel_domain::{
    ExternalId, InvestigationId, Name, Redacted,
    approval::{ApprovalCommand, Principal},
    command::{Command, Verdict},
    rating::Rating,
    trigger::Incident,
};
use serde::Deserialize;

use super::{
    guard::{Setback, Stamp, form},
    respond, see_other,
};
use crate::{
    dashboard::{self, Reader, paths},
    routes::{Problem, Shared, commands::Asked, modes},
};

type Reply = Result<HttpResponse, Setback>;

#[derive(Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
enum Wish {
    Decide(ApprovalCommand),
    Renew {},
    Collect {},
    Promote { incident_id: ExternalId },
    Accept { item: Name, owner: Redacted },
    Complete { item: Name },
    Ask { question: Redacted },
    Rate { verdict: Mark, cause: Option<Redacted> },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mark {
    Right,
    Wrong,
}

pub async fn command(
    reader: Reader,
    service: Shared,
    id: Path<InvestigationId>,
    request: HttpRequest,
    payload: Payload,
) -> Reply {
    let wish = form(&reader, &request, payload).await;
    let back = match wish {
        Ok(Wish::Ask { .. }) => paths::of(&id, "#questions"),
        Ok(Wish::Accept { .. } | Wish::Complete { .. }) => {
            format!("{}#action-items", paths::of(&id, paths::POST_MORTEM))
        }
        _ => paths::of(&id, ""),
    };
    match async { deliver(reader, &service, &id, wish?).await }.await {
        Ok(()) => Ok(see_other(&back)),
        Err(problem) => Err(Setback::Problem(problem, back)),
    }
}

async fn deliver(reader: Reader, service: &Shared, id: &InvestigationId, wish: Wish) -> Result<(), Problem> {
    let (runtime, mut by) = (service.runtime_of(id), reader.principal);
    if reader.plays_on_call
        && let Principal::Person { approver, .. } = &mut by
    {
        *approver = runtime.status(id).await?.authorized_approvers.into_iter().next();
    }
    let verdict = match wish {
        Wish::Decide(command) => runtime.ask(id, Command::Decide { by, command }).await,
        Wish::Renew {} => runtime.renew(id, by).await,
        Wish::Collect {} => runtime.ask(id, Command::CollectAgain { by }).await,
        Wish::Promote { incident_id } => {
            let incident = (!incident_id.is_empty()).then_some(Incident { id: incident_id, url: None });
            runtime.promote(id, by, incident).await
        }
        Wish::Accept { item, owner } => runtime.ask(id, Command::AcceptActionItem { by, item, owner }).await,
        Wish::Complete { item } => runtime.ask(id, Command::CompleteActionItem { by, item }).await,
        Wish::Ask { question } => runtime.ask(id, Command::Ask(Asked { question }.by(by))).await,
        Wish::Rate { verdict, cause } => {
            let rating = match verdict {
                Mark::Right => Rating::Right {},
                Mark::Wrong => Rating::Wrong { cause, service: None },
            };
            runtime.ask(id, Command::Rate { by, rating, in_chat: None }).await
        }
    };
    match verdict? {
        Verdict::Accepted => Ok(()),
        Verdict::Refused { refusal } => Err(refusal.into()),
    }
}

#[derive(Deserialize)]
struct ModeForm {
    mode: crate::modes::Choice,
    service: Option<String>,
}

pub async fn switch_mode(reader: Reader, service: Shared, request: HttpRequest, payload: Payload) -> Reply {
    let back = format!("{}#modes", paths::SUPERVISION);
    let switched = async {
        let ModeForm { mode, service: name } = form(&reader, &request, payload).await?;
        modes::carry_out(&service, reader.principal.clone(), modes::Request { mode, service: name }).await
    };
    match switched.await.map(|overview| overview.warning) {
        Ok(None) => Ok(see_other(&back)),
        Ok(Some(warning)) => {
            Ok(respond(StatusCode::OK, dashboard::setback("Switched, but take note", &warning, &back)))
        }
        Err(problem) => Err(Setback::Problem(problem, back)),
    }
}

/// It is a form because it spends the vendors' quota.
pub async fn check_providers(reader: Reader, service: Shared, request: HttpRequest, payload: Payload) -> Reply {
    let _: Stamp = form(&reader, &request, payload).await?;
    Ok(respond(StatusCode::OK, dashboard::providers(&reader, &service.preflights.connectivity().await)))
}

#[derive(Deserialize)]
struct Choice {
    scenario: Name,
}

pub async fn run_scenario(reader: Reader, service: Shared, request: HttpRequest, payload: Payload) -> Reply {
    let Choice { scenario } = form(&reader, &request, payload).await?;
    let offered =
        service.playground.as_ref().and_then(|it| Some((it, it.offers().iter().find(|it| it.name == scenario)?)));
    let (playground, offer) =
        offered.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "not_found", "no such scenario is offered here"))?;
    let switches = service.runtime.store().mode_switches().await?.into_iter().rev().collect();
    Ok(see_other(&paths::of(&playground.start(offer, switches).await.map_err(Problem::failed)?, "")))
}
