//! GitHub's webhook, and the Triage runs that it starts. A run is stored before it is acknowledged.

use actix_web::{
    HttpRequest, HttpResponse,
    http::StatusCode,
    web::{Json, Path, Payload},
};
use chrono::Utc;
use schemars::JsonSchema;
use sentinel_domain::{Name, issue_triage::Run};
use sentinel_providers::github::webhook::{self, BadSignature, Webhook};
use serde::Serialize;

use super::{Problem, Shared, auth::Caller, body};

const MOST_LISTED: u64 = 50;

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Queued {
    Stored { triage_run_id: Name },
    Ignored { ignored: bool, reason: String },
}

pub async fn github(request: HttpRequest, service: Shared, payload: Payload) -> Result<HttpResponse, Problem> {
    let bytes = body::bytes(payload, webhook::MAX_BODY_BYTES).await?;
    let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
    // A delivery spends money on a model and leads to writes, so no environment takes an unsigned one.
    let secret = service.environment.github_webhook_secret.as_ref().ok_or(BadSignature);
    (secret.and_then(|secret| webhook::verify(secret, header(webhook::SIGNATURE_HEADER), &bytes)))
        .map_err(Problem::bad_signature)?;

    let mut opted_in = service.runtime.sources().issues.iter().flat_map(|it| &it.settings.repositories);
    let ignored = |reason: &str| Queued::Ignored { ignored: true, reason: reason.to_owned() };
    let queued = match webhook::parse(header(webhook::EVENT_HEADER), &bytes).map_err(Problem::malformed)? {
        Webhook::Ignored(reason) => ignored(reason),
        Webhook::Untriaged { repository, number, occasion }
            if opted_in.any(|it| it.eq_ignore_ascii_case(&repository)) =>
        {
            let run = Run::new(occasion.id("triage").into(), repository, number, Utc::now());
            Queued::Stored { triage_run_id: service.runtime.store().admit_triage_run(&run).await? }
        }
        Webhook::Untriaged { .. } => ignored("the repository is not among those in [issue_triage]"),
    };
    Ok(HttpResponse::Accepted().json(queued))
}

#[derive(Serialize, JsonSchema)]
pub struct TriageRuns {
    /// The newest 50.
    triage_runs: Vec<Run>,
}

pub async fn list(_: Caller, service: Shared) -> Result<Json<TriageRuns>, Problem> {
    Ok(Json(TriageRuns { triage_runs: service.runtime.store().triage_runs(MOST_LISTED).await? }))
}

pub async fn show(_: Caller, service: Shared, id: Path<String>) -> Result<Json<Run>, Problem> {
    let run = service.runtime.store().triage_run(&Name::new(&*id)).await?;
    run.map(Json).ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "not_found", "there is no Triage run with that id"))
}
