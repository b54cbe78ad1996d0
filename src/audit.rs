//! The audit trail as it is given out: every event, and each tool call in one row.

use schemars::JsonSchema;
use sentinel_domain::{
    CallId, ContextId, Digest, Failure, InvestigationId, Name, Redacted, Time, event::Record, lifecycle::Phase,
};
use serde::Serialize;

use crate::trail;

#[derive(Serialize, JsonSchema)]
pub struct Trail<'a> {
    investigation_id: &'a InvestigationId,
    tool_calls: Vec<Call<'a>>,
    events: &'a [Record],
}

#[derive(Serialize, JsonSchema)]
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

impl<'a> Trail<'a> {
    pub fn of(id: &'a InvestigationId, events: &'a [Record]) -> Self {
        let tool_calls = trail::calls(events).into_iter().map(|call| row(id, call)).collect();
        Self { investigation_id: id, tool_calls, events }
    }
}

fn row<'a>(id: &'a InvestigationId, made: trail::Call<'a>) -> Call<'a> {
    let (trail::Call { record, call, result }, failure) = (&made, made.failure());
    Call {
        call_id: &call.call_id,
        investigation_id: id,
        context_id: &record.context_id,
        tool: &call.request.tool,
        phase: call.phase,
        reason: &call.reason,
        outcome: match (result, failure) {
            (None, _) => "pending",
            (_, Some(_)) => "failed",
            (Some(_), None) => "succeeded",
        },
        failure,
        started_at: made.started_at(),
        duration_ms: result.map(|result| result.duration_ms),
        input_hash: Digest::of(&call.request.input),
        output_hash: result.map(|result| &result.output_hash),
    }
}
