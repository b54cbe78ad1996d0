//! Spans, and the JSON in which tracing tools write them.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use crate::Story;

#[derive(Debug, Clone, Default)]
pub struct Span {
    pub trace: u64,
    pub id: u64,
    pub parent: Option<u64>,
    pub service: String,
    /// The resource's attributes, other than its service's name.
    pub resource: BTreeMap<String, String>,
    pub name: String,
    pub statement: Option<String>,
    /// `server`, `client` or `internal`.
    pub kind: &'static str,
    pub start: DateTime<Utc>,
    pub duration_us: i64,
    pub failed: bool,
}

/// How OTLP's messages are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    /// Hex ids and integer enums.
    Otlp,
    /// Base64 ids and named enums.
    Protobuf,
}

impl Span {
    pub fn all_of(story: &Story) -> Vec<Self> {
        let read = |row: &Value| {
            let text = |field: &str| row[field].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
            let id = |field: &str| {
                let mut hasher = DefaultHasher::new();
                text(field)?.hash(&mut hasher);
                Some(hasher.finish())
            };
            let operation = text("operation").unwrap();
            let is_sql = ["SELECT ", "INSERT ", "UPDATE ", "DELETE "].iter().any(|verb| operation.starts_with(verb));
            Self {
                trace: id("trace_id").unwrap(),
                id: id("span_id").unwrap(),
                parent: id("parent_id"),
                service: text("service").unwrap(),
                resource: text("instance").map(|pod| ("k8s.pod.name".to_owned(), pod)).into_iter().collect(),
                name: if is_sql { "query".to_owned() } else { operation.clone() },
                statement: is_sql.then_some(operation),
                kind: if is_sql { "client" } else { "internal" },
                start: text("start").unwrap().parse().unwrap(),
                duration_us: text("duration_us").unwrap().parse().unwrap(),
                failed: text("error").as_deref() == Some("true"),
            }
        };
        story.rows("spans.csv").iter().map(read).collect()
    }

    /// One entry of `resourceSpans`.
    pub fn otlp(&self, encoding: Encoding) -> Value {
        let id = |id: u64, bytes: usize| match encoding {
            Encoding::Otlp => format!("{id:0width$x}", width = bytes * 2),
            Encoding::Protobuf => STANDARD.encode(&u128::from(id).to_be_bytes()[16 - bytes..]),
        };
        let variant = |number: u8, name: String| if encoding == Encoding::Otlp { json!(number) } else { json!(name) };
        let pair = |key: &str, text: &str| json!({"key": key, "value": {"stringValue": text}});
        let kind = ["internal", "server", "client"].iter().position(|kind| *kind == self.kind).unwrap() as u8 + 1;
        let start = self.start.timestamp_nanos_opt().unwrap();
        let mut span = json!({
            "traceId": id(self.trace, 16), "spanId": id(self.id, 8), "name": self.name,
            "kind": variant(kind, format!("SPAN_KIND_{}", self.kind.to_uppercase())),
            "startTimeUnixNano": start.to_string(), "endTimeUnixNano": (start + self.duration_us * 1000).to_string(),
            "attributes": Vec::from_iter(self.statement.iter().map(|text| pair("db.query.text", text))),
            "status": if self.failed { json!({"code": variant(2, "STATUS_CODE_ERROR".into())}) } else { json!({}) },
        });
        if let Some(parent) = self.parent {
            span["parentSpanId"] = id(parent, 8).into();
        }
        let resource = self.resource.iter().map(|(key, text)| pair(key, text));
        let attributes = Vec::from_iter(resource.chain([pair("service.name", &self.service)]));
        json!({"resource": {"attributes": attributes}, "scopeSpans": [{"scope": {}, "spans": [span]}]})
    }

    /// Zipkin's v2 JSON.
    pub fn zipkin(&self) -> Value {
        let mut tags = self.resource.clone();
        tags.extend(self.statement.clone().map(|text| ("db.statement".to_owned(), text)));
        tags.extend(self.failed.then(|| ("error".to_owned(), "it broke".to_owned())));
        json!({
            "traceId": format!("{:016x}", self.trace), "id": format!("{:016x}", self.id),
            "parentId": self.parent.map(|parent| format!("{parent:016x}")), "name": self.name,
            "kind": (self.kind != "internal").then(|| self.kind.to_uppercase()),
            "timestamp": self.start.timestamp_micros(), "duration": self.duration_us,
            "localEndpoint": {"serviceName": self.service}, "tags": tags,
        })
    }
}

pub fn otlp<'a>(spans: impl IntoIterator<Item = &'a Span>, encoding: Encoding) -> Value {
    spans.into_iter().map(|span| span.otlp(encoding)).collect()
}

/// One trace in Jaeger's own JSON.
pub fn legacy(trace: &[Span]) -> Value {
    let tag = |key: &str, text: &str| json!({"key": key, "type": "string", "value": text});
    let id = format!("{:016x}", trace[0].trace);
    let spans = trace.iter().enumerate().map(|(at, span)| {
        let parent =
            span.parent.map(|it| json!({"refType": "CHILD_OF", "traceID": id, "spanID": format!("{it:016x}")}));
        let mut tags = vec![tag("span.kind", span.kind)];
        tags.extend(span.statement.iter().map(|text| tag("db.statement", text)));
        tags.extend(span.failed.then(|| json!({"key": "error", "type": "bool", "value": true})));
        json!({
            "traceID": id, "spanID": format!("{:016x}", span.id), "operationName": span.name,
            "references": Vec::from_iter(parent), "startTime": span.start.timestamp_micros(),
            "duration": span.duration_us, "tags": tags, "processID": format!("p{at}"), "warnings": null,
        })
    });
    let processes = trace.iter().enumerate().map(|(at, span)| {
        let tags = Vec::from_iter(span.resource.iter().map(|(key, text)| tag(key, text)));
        (format!("p{at}"), json!({"serviceName": span.service, "tags": tags}))
    });
    json!({"traceID": id, "spans": Value::from_iter(spans), "processes": Value::from_iter(processes), "warnings": null})
}

/// The oldest first.
pub fn by_trace(spans: &[Span]) -> Vec<Vec<Span>> {
    let mut traces: BTreeMap<u64, Vec<Span>> = BTreeMap::new();
    spans.iter().for_each(|span| traces.entry(span.trace).or_default().push(span.clone()));
    let mut traces = Vec::from_iter(traces.into_values());
    traces.sort_by_key(|trace| trace[0].start);
    traces
}
