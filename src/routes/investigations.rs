//! Reading Investigations.

use actix_web::{
    HttpRequest, HttpResponse,
    http::{StatusCode, header},
    web::{Json, Path, Query},
};
use schemars::JsonSchema;
use sentinel_domain::{InvestigationId, lifecycle::Status};
use sentinel_engine::StatusView;
use sentinel_store::{Listed, MAX_PAGE, Selection};
use serde::Deserialize;

use super::{Problem, Shared, auth::Viewer};
use crate::{
    audit::Trail,
    replies::{Listing, Row},
};

const USUAL_PAGE: usize = 50;
const LONGEST_SEARCH: usize = 200;

/// An empty parameter is an absent one.
#[derive(Deserialize, JsonSchema)]
pub struct Filter {
    /// From 1 to 1,000. It is 50 unless given.
    #[schemars(with = "Option<u16>")]
    limit: Option<String>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
    #[schemars(with = "Option<Status>")]
    status: Option<String>,
    /// Words that must all be within the title, an id, or the name of what alerted or is blamed.
    q: Option<String>,
}

impl Filter {
    pub(super) fn selection(&self) -> Result<Selection, Problem> {
        let status = given(&self.status).map(|word| serde_json::from_value::<Status>(word.into())).transpose();
        let status = status.map_err(|error| Problem::malformed(format!("status: {error}")))?;
        let search = given(&self.q).unwrap_or_default().trim().to_owned();
        check_search(&search)?;
        Ok(Selection { status, except: None, search })
    }

    pub(super) fn cursor(&self) -> Option<&str> {
        given(&self.cursor)
    }
}

pub(super) fn check_search(search: &str) -> Result<(), Problem> {
    if search.chars().count() > LONGEST_SEARCH {
        return Err(Problem::malformed(format!("a search may have {LONGEST_SEARCH} characters")));
    }
    Ok(())
}

fn given(parameter: &Option<String>) -> Option<&str> {
    parameter.as_deref().filter(|text| !text.is_empty())
}

pub async fn list(_: Viewer, service: Shared, request: HttpRequest) -> Result<Json<Listing>, Problem> {
    let Query(filter) = Query::<Filter>::from_query(request.query_string()).map_err(Problem::malformed)?;
    let limit = given(&filter.limit).map_or(Some(USUAL_PAGE), |limit| limit.parse().ok().filter(|limit| *limit > 0));
    let limit = limit.ok_or_else(|| Problem::malformed(format!("limit must be a number from 1 to {MAX_PAGE}")))?;
    let page = service.list(&filter.selection()?, filter.cursor(), limit).await?;
    let row = |Listed { id, summary, created_at, updated_at }| Row { id, summary, created_at, updated_at };
    Ok(Json(Listing {
        investigations: page.investigations.into_iter().map(row).collect(),
        next_cursor: page.next_cursor,
    }))
}

pub async fn status(_: Viewer, service: Shared, id: Path<InvestigationId>) -> Result<Json<StatusView>, Problem> {
    Ok(Json(service.runtime_of(&id).status(&id).await?))
}

pub async fn post_mortem(_: Viewer, service: Shared, id: Path<InvestigationId>) -> Result<HttpResponse, Problem> {
    let draft = service.runtime_of(&id).status(&id).await?.post_mortem.ok_or_else(|| {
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

pub async fn audit(_: Viewer, service: Shared, id: Path<InvestigationId>) -> Result<HttpResponse, Problem> {
    let events = service.runtime_of(&id).store().history(&id).await?;
    Ok(HttpResponse::Ok().json(Trail::of(&id, &events)))
}
