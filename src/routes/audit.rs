//! The audit trail: every event, and each tool call in one row.

use std::collections::HashMap;

use actix_web::{HttpResponse, web::Path};
use sentinel_domain::{
    CallId, ContextId, Digest, Failure, InvestigationId, Name, Redacted, Time,
    event::{Event, Record},
    lifecycle::Phase,
    tool::{Outcome, ToolCall, ToolResult},
};
use serde::Serialize;

use super::{Problem, Shared, auth::Caller};

#[derive(Serialize)]
struct Trail<'a> {
    investigation_id: &'a InvestigationId,
    tool_calls: Vec<Call<'a>>,
    events: &'a [Record],
}

#[derive(Serialize)]
struct Call<'a> {
    call_id: &'a CallId,
    investigation_id: &'a InvestigationId,
    context_id: &'a ContextId,
    tool: &'a Name,
    phase: Phase,
    reason: &'a Redacted,
    outcome: &'static str,
    failure: Option<&'a Failure>,
    started_at: Time,
    duration_ms: Option<u64>,
    input_hash: Digest,
    output_hash: Option<&'a Digest>,
}

pub async fn audit(_: Caller, service: Shared, id: Path<InvestigationId>) -> Result<HttpResponse, Problem> {
    let events = service.runtime.store().history(&id).await?;
    let mut results = HashMap::new();
    let mut calls = Vec::new();
    for record in &events {
        match &record.event {
            Event::ToolCalled(call) => calls.push((record, call)),
            Event::ToolFinished(result) => drop(results.insert(&result.call_id, result)),
            _ => {}
        }
    }
    let tool_calls =
        calls.into_iter().map(|(record, call)| row(&id, record, call, results.get(&call.call_id).copied()));
    Ok(HttpResponse::Ok().json(Trail { investigation_id: &id, tool_calls: tool_calls.collect(), events: &events }))
}

fn row<'a>(
    id: &'a InvestigationId,
    record: &'a Record,
    call: &'a ToolCall,
    result: Option<&'a ToolResult>,
) -> Call<'a> {
    let (outcome, failure) = match result.map(|result| &result.outcome) {
        None => ("pending", None),
        Some(Outcome::Failed { failure }) => ("failed", Some(failure)),
        Some(Outcome::Succeeded { .. } | Outcome::Reported { .. }) => ("succeeded", None),
    };
    Call {
        call_id: &call.call_id,
        investigation_id: id,
        context_id: &record.context_id,
        tool: &call.request.tool,
        phase: call.phase,
        reason: &call.reason,
        outcome,
        failure,
        started_at: result.map_or(record.at, |result| result.started_at),
        duration_ms: result.map(|result| result.duration_ms),
        input_hash: Digest::of(&call.request.input),
        output_hash: result.map(|result| &result.output_hash),
    }
}
