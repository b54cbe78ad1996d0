//! The envelopes in which traces come. Their keys differ, so one type reads them all in a single pass.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer, de::IgnoredAny};
use serde_json::Value;

use super::{legacy, otlp::ResourceSpans, trace::Traces};
use crate::fields::nullable;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object that holds traces")]
struct Document {
    /// OTLP itself, and Tempo's name for the same.
    #[serde(alias = "batches", deserialize_with = "present")]
    resource_spans: Option<Vec<ResourceSpans>>,
    /// Jaeger's `/api/v3` and Tempo's `/api/v2` wrap it.
    #[serde(alias = "trace", deserialize_with = "present")]
    result: Option<Wrapped>,
    /// Jaeger's list of traces.
    #[serde(deserialize_with = "present")]
    data: Option<Vec<legacy::Trace>>,
    /// With the next three, one trace of that list.
    spans: Option<Vec<legacy::Span>>,
    #[serde(rename = "traceID")]
    trace_id: Option<String>,
    processes: Option<HashMap<String, legacy::Process>>,
    warnings: Option<Vec<String>>,
    /// The collector writes every signal to one file if it is told to.
    #[serde(alias = "resourceLogs")]
    resource_metrics: Option<IgnoredAny>,
    errors: Value,
    error: Value,
    status: Value,
    message: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object with \"resourceSpans\"")]
struct Wrapped {
    #[serde(alias = "batches", deserialize_with = "nullable")]
    resource_spans: Vec<ResourceSpans>,
}

/// Tells a key that is null from one that is not there.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(value: D) -> Result<Option<T>, D::Error> {
    nullable(value).map(Some)
}

/// A document's traces, and what its writer said of them.
#[derive(Deserialize)]
#[serde(from = "Document")]
pub struct Contents {
    pub traces: Traces,
    /// Whether it is one of the envelopes at all, be it empty.
    pub is_known: bool,
    pub error: Option<String>,
    /// Why spans were left out.
    pub cut: Option<String>,
}

impl From<Document> for Contents {
    fn from(document: Document) -> Self {
        let Document { resource_spans, result, data, spans, trace_id, processes, warnings, .. } = document;
        let is_known = resource_spans.is_some() || result.is_some() || data.is_some() || spans.is_some();
        let is_known = is_known || document.resource_metrics.is_some();
        let alone = spans.map(|spans| legacy::Trace {
            id: trace_id.unwrap_or_default(),
            spans,
            processes: processes.unwrap_or_default(),
            warnings: warnings.unwrap_or_default(),
        });
        let mut traces = Traces::default();
        let resources = resource_spans.into_iter().chain(result.map(|it| it.resource_spans)).flatten();
        resources.for_each(|resource| resource.add_to(&mut traces));
        data.into_iter().flatten().chain(alone).for_each(|trace| trace.add_to(&mut traces));
        let is_cut = document.status == "PARTIAL" || document.status == 1;
        let cut = is_cut.then(|| document.message.as_str().unwrap_or("no reason was given").to_owned());
        Self { traces, is_known, error: complaint(&document.errors).or_else(|| complaint(&document.error)), cut }
    }
}

/// The words of an error, or of the first in a list.
pub fn complaint(error: &Value) -> Option<String> {
    let error = error.as_array().map_or(Some(error), |errors| errors.first()).filter(|error| !error.is_null())?;
    let words = [error, &error["msg"], &error["message"]].into_iter().find_map(Value::as_str);
    Some(words.unwrap_or("an error with no message").to_owned()).filter(|words| !words.is_empty())
}
