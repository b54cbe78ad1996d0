//! The tool calls in an audit trail, each with its result.

use std::collections::HashMap;

use sentinel_domain::{
    Failure, Time,
    event::{Event, Record},
    tool::{Outcome, ToolCall, ToolResult},
};

pub struct Call<'a> {
    pub record: &'a Record,
    pub call: &'a ToolCall,
    /// `None` while it is under way.
    pub result: Option<&'a ToolResult>,
}

impl<'a> Call<'a> {
    pub fn started_at(&self) -> Time {
        self.result.map_or(self.record.at, |result| result.started_at)
    }

    pub fn failure(&self) -> Option<&'a Failure> {
        if let Outcome::Failed { failure } = &self.result?.outcome { Some(failure) } else { None }
    }
}

/// In the order in which they were asked for.
pub fn calls(history: &[Record]) -> Vec<Call<'_>> {
    let mut results = HashMap::new();
    let mut calls = Vec::new();
    for record in history {
        match &record.event {
            Event::ToolCalled(call) => calls.push((record, call)),
            Event::ToolFinished(result) => drop(results.insert(&result.call_id, result)),
            _ => {}
        }
    }
    calls.into_iter().map(|(record, call)| Call { record, call, result: results.get(&call.call_id).copied() }).collect()
}
