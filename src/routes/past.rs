//! What earlier Investigations left: the incidents themselves, and the verdict on a period.

use std::ops::ControlFlow::Continue;

use actix_web::{
    HttpRequest,
    web::{Json, Query},
};
use chrono::Utc;
use schemars::JsonSchema;
use sentinel_domain::{
    memory::{Memory, PastCase},
    scorecard::{Scorecard, Scorer},
};
use serde::{Deserialize, Serialize};

use super::{Problem, Shared, auth::Viewer, investigations::check_search};
use crate::live::when;

const MOST_FOUND: usize = 20;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Search {
    /// Words that must all be within the title, the cause, or the name of what alerted or was at fault.
    #[serde(default)]
    pub q: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PastIncidents {
    /// At most 20, newest first, from the latest 10,000.
    incidents: Vec<PastCase>,
}

pub async fn incidents(_: Viewer, service: Shared, request: HttpRequest) -> Result<Json<PastIncidents>, Problem> {
    let Query(Search { q }) = Query::from_query(request.query_string()).map_err(Problem::malformed)?;
    check_search(&q)?;
    Ok(Json(PastIncidents { incidents: service.runtime.store().search_memories(&q, MOST_FOUND).await? }))
}

#[derive(Deserialize, JsonSchema)]
pub struct Period {
    /// A length such as `7d`, which is the default, or a time.
    since: Option<String>,
}

pub async fn report(_: Viewer, service: Shared, request: HttpRequest) -> Result<Json<Scorecard>, Problem> {
    let Query(Period { since }) = Query::from_query(request.query_string()).map_err(Problem::malformed)?;
    let since = when::start_of_period(since.as_deref().filter(|it| !it.is_empty()).unwrap_or("7d"), &Utc::now());
    let (since, mut scorer) = (since.map_err(|why| Problem::malformed(format!("since {why}")))?, Scorer::default());
    let add = |memory: Memory| {
        scorer.add(&memory);
        Continue(())
    };
    service.runtime.store().visit_memories(since, add).await?;
    Ok(Json(scorer.finish(since)))
}
