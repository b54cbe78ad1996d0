//! The JSON of Jaeger's own pages and of its older API.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use super::{
    attributes::Attributes,
    scalar::{self, SPAN_ID_BYTES, TRACE_ID_BYTES},
    trace::{Outline, Record, Traces},
};
use crate::fields::nullable;

/// Jaeger says this of most calls between hosts. The analysis never sets one host's clock against another's.
const HARMLESS: &str = "clock skew adjustment disabled";

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a trace")]
pub struct Trace {
    #[serde(rename = "traceID", deserialize_with = "nullable")]
    pub id: String,
    #[serde(deserialize_with = "nullable")]
    pub spans: Vec<Span>,
    #[serde(deserialize_with = "nullable")]
    pub processes: HashMap<String, Process>,
    #[serde(deserialize_with = "nullable")]
    pub warnings: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a process")]
pub struct Process {
    service_name: Option<String>,
    tags: Attributes,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a span")]
pub struct Span {
    #[serde(rename = "traceID")]
    trace_id: Option<String>,
    #[serde(rename = "spanID", deserialize_with = "nullable")]
    span_id: String,
    #[serde(rename = "parentSpanID", deserialize_with = "nullable")]
    parent_span_id: String,
    #[serde(deserialize_with = "nullable")]
    operation_name: String,
    #[serde(deserialize_with = "nullable")]
    references: Vec<Reference>,
    start_time: Value,
    duration: Value,
    tags: Attributes,
    #[serde(rename = "processID", deserialize_with = "nullable")]
    process_id: String,
    process: Option<Process>,
    #[serde(deserialize_with = "nullable")]
    warnings: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a reference")]
struct Reference {
    #[serde(rename = "refType", deserialize_with = "nullable")]
    kind: String,
    #[serde(rename = "traceID")]
    trace_id: Option<String>,
    #[serde(rename = "spanID", deserialize_with = "nullable")]
    span_id: String,
}

impl Trace {
    pub fn add_to(&self, traces: &mut Traces) {
        let is_grave = |warning: &&String| !warning.starts_with(HARMLESS);
        let of_trace = self.warnings.iter().find(is_grave);
        for span in &self.spans {
            let id = scalar::required_id(span.trace_id.as_ref().unwrap_or(&self.id), TRACE_ID_BYTES, "traceID");
            if let (Ok(id), Some(warning)) = (&id, of_trace.or_else(|| span.warnings.iter().find(is_grave))) {
                traces.warn(id, warning);
            }
            let record = self.record(span, id.as_deref().unwrap_or_default());
            traces.add(id, &span.span_id, record);
        }
    }

    fn record(&self, span: &Span, trace: &str) -> Result<Record, String> {
        let process = span.process.as_ref().or_else(|| self.processes.get(&span.process_id));
        let process = process.ok_or("its \"processID\" is not among the trace's \"processes\"")?;
        let is_ours = |id: &String| scalar::required_id(id, TRACE_ID_BYTES, "").is_ok_and(|id| *id == *trace);
        let within = span.references.iter().filter(|it| it.trace_id.as_ref().is_none_or(is_ours));
        let parent = within.min_by_key(|it| it.kind != "CHILD_OF").map_or(&span.parent_span_id, |it| &it.span_id);
        let outline = Outline {
            id: scalar::required_id(&span.span_id, SPAN_ID_BYTES, "spanID")?,
            parent: scalar::id(parent, SPAN_ID_BYTES, "references")?,
            name: &span.operation_name,
            kind: span.tags.kind,
            service: process.service_name.as_deref(),
            start: scalar::time(scalar::whole(&span.start_time, "startTime")?, "startTime")?,
            duration_us: scalar::duration(scalar::whole(&span.duration, "duration")?)?,
            has_failed: false,
        };
        Ok(Record::new(outline, &span.tags, &process.tags))
    }
}
