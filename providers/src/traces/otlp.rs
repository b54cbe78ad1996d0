//! OTLP's JSON, and the generic JSON of the same messages, which has base64 ids and named enums.

use serde::Deserialize;
use serde_json::Value;

use super::{
    attributes::{Attributes, Kind},
    scalar::{self, SPAN_ID_BYTES, TRACE_ID_BYTES},
    trace::{Outline, Record, Traces},
};
use crate::fields::nullable;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a resource with its spans")]
pub struct ResourceSpans {
    #[serde(deserialize_with = "nullable")]
    resource: Resource,
    #[serde(deserialize_with = "nullable")]
    scope_spans: Vec<ScopeSpans>,
    /// The older name. Some writers gave both, with the same spans.
    #[serde(deserialize_with = "nullable")]
    instrumentation_library_spans: Vec<ScopeSpans>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a resource")]
struct Resource {
    attributes: Attributes,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a scope with its spans")]
struct ScopeSpans {
    #[serde(deserialize_with = "nullable")]
    spans: Vec<Span>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a span")]
struct Span {
    #[serde(deserialize_with = "nullable")]
    trace_id: String,
    #[serde(deserialize_with = "nullable")]
    span_id: String,
    #[serde(deserialize_with = "nullable")]
    parent_span_id: String,
    #[serde(deserialize_with = "nullable")]
    name: String,
    kind: Value,
    start_time_unix_nano: Value,
    end_time_unix_nano: Value,
    attributes: Attributes,
    #[serde(deserialize_with = "nullable")]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a status")]
struct Status {
    code: Value,
}

impl ResourceSpans {
    pub fn add_to(&self, traces: &mut Traces) {
        let scopes = self.scope_spans.iter().chain(&self.instrumentation_library_spans);
        for span in scopes.flat_map(|scope| &scope.spans) {
            let record =
                span.outline().map(|outline| Record::new(outline, &span.attributes, &self.resource.attributes));
            traces.add(scalar::required_id(&span.trace_id, TRACE_ID_BYTES, "traceId"), &span.span_id, record);
        }
    }
}

impl Span {
    fn outline(&self) -> Result<Outline<'_>, String> {
        let start = scalar::whole(&self.start_time_unix_nano, "startTimeUnixNano")?;
        let end = scalar::whole(&self.end_time_unix_nano, "endTimeUnixNano")?;
        let is = |value: &Value, number: u64, name: &str| *value == number || value == name;
        let microseconds = |nanoseconds: i64| nanoseconds.saturating_add(500).div_euclid(1000);
        Ok(Outline {
            id: scalar::required_id(&self.span_id, SPAN_ID_BYTES, "spanId")?,
            parent: scalar::id(&self.parent_span_id, SPAN_ID_BYTES, "parentSpanId")?,
            name: &self.name,
            kind: match &self.kind {
                kind if is(kind, 2, "SPAN_KIND_SERVER") => Kind::Server,
                kind if is(kind, 3, "SPAN_KIND_CLIENT") => Kind::Client,
                _ => self.attributes.kind,
            },
            service: None,
            start: scalar::time(microseconds(start), "startTimeUnixNano")?,
            duration_us: scalar::duration(microseconds(end - start))?,
            has_failed: is(&self.status.code, 2, "STATUS_CODE_ERROR"),
        })
    }
}
