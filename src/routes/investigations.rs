//! Reading Investigations.

use actix_web::{
    HttpRequest, HttpResponse,
    http::{StatusCode, header},
    web::{Json, Path, Query},
};
use sentinel_domain::{
    InvestigationId, Time,
    lifecycle::{Status, Summary},
};
use sentinel_engine::StatusView;
use sentinel_store::{Listed, MAX_PAGE};
use serde::{Deserialize, Serialize};

use super::{Problem, Shared, auth::Caller};

const USUAL_PAGE: usize = 50;

/// An empty parameter is an absent one.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Filter {
    limit: String,
    cursor: String,
    status: String,
}

#[derive(Serialize)]
pub struct Listing {
    investigations: Vec<Row>,
    next_cursor: Option<String>,
}

#[derive(Serialize)]
struct Row {
    id: InvestigationId,
    #[serde(flatten)]
    summary: Summary,
    created_at: Time,
    updated_at: Time,
}

pub async fn list(_: Caller, service: Shared, request: HttpRequest) -> Result<Json<Listing>, Problem> {
    let Query(filter) = Query::<Filter>::from_query(request.query_string()).map_err(Problem::malformed)?;
    let given = |text: String| Some(text).filter(|text| !text.is_empty());
    let limit = given(filter.limit).map_or(Some(USUAL_PAGE), |limit| limit.parse().ok().filter(|limit| *limit > 0));
    let limit = limit.ok_or_else(|| Problem::malformed(format!("limit must be a number from 1 to {MAX_PAGE}")))?;
    let status = given(filter.status).map(|word| serde_json::from_value::<Status>(word.into())).transpose();
    let status = status.map_err(|error| Problem::malformed(format!("status: {error}")))?;

    let page = service.runtime.store().list(status, given(filter.cursor).as_deref(), limit).await?;
    let row = |Listed { id, summary, created_at, updated_at }| Row { id, summary, created_at, updated_at };
    Ok(Json(Listing {
        investigations: page.investigations.into_iter().map(row).collect(),
        next_cursor: page.next_cursor,
    }))
}

pub async fn status(_: Caller, service: Shared, id: Path<InvestigationId>) -> Result<Json<StatusView>, Problem> {
    Ok(Json(service.runtime.status(&id).await?))
}

pub async fn post_mortem(_: Caller, service: Shared, id: Path<InvestigationId>) -> Result<HttpResponse, Problem> {
    let draft = service.runtime.status(&id).await?.post_mortem.ok_or_else(|| {
        Problem::new(
            StatusCode::NOT_FOUND,
            "no_post_mortem",
            "a Post-Mortem is drafted when an Incident's Investigation ends",
        )
    })?;
    let mut response = HttpResponse::Ok();
    response.content_type("text/markdown; charset=utf-8").insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"));
    Ok(response.body(draft.to_markdown()))
}
