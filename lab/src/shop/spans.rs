//! Spans, sent in batches in Zipkin's format.

use std::{
    mem,
    sync::{Arc, Mutex},
    time::Duration,
};

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

pub struct Span {
    trace: String,
    id: String,
    parent: Option<String>,
    kind: &'static str,
    name: String,
    start: DateTime<Utc>,
}

impl Span {
    /// Continues the trace of a `traceparent` header, or starts one.
    pub fn server(route: &str, traceparent: Option<&str>) -> Self {
        let (trace, parent) = match traceparent.unwrap_or_default().split('-').collect::<Vec<_>>()[..] {
            [_, trace, parent, _] => (trace.to_owned(), Some(parent.to_owned())),
            _ => (format!("{:032x}", fastrand::u128(1..)), None),
        };
        Self::begin(trace, parent, "SERVER", format!("GET {route}"))
    }

    pub fn client(&self, name: &str) -> Self {
        Self::begin(self.trace.clone(), Some(self.id.clone()), "CLIENT", name.to_owned())
    }

    fn begin(trace: String, parent: Option<String>, kind: &'static str, name: String) -> Self {
        Self { trace, id: format!("{:016x}", fastrand::u64(1..)), parent, kind, name, start: Utc::now() }
    }

    pub fn traceparent(&self) -> String {
        format!("00-{}-{}-01", self.trace, self.id)
    }
}

#[derive(Clone, Default)]
pub struct Spans(Arc<Mutex<Vec<Value>>>);

impl Spans {
    /// `tags` is an object of strings. Gives how long the span took.
    pub fn end(&self, span: Span, service: &str, pod: &str, has_failed: bool, mut tags: Value) -> Duration {
        let took = (Utc::now() - span.start).to_std().unwrap_or_default();
        tags["k8s.pod.name"] = pod.into();
        if has_failed {
            tags["error"] = "true".into();
        }
        let mut record = json!({
            "traceId": span.trace,
            "id": span.id,
            "kind": span.kind,
            "name": span.name,
            "timestamp": span.start.timestamp_micros(),
            "duration": took.as_micros().max(1),
            "localEndpoint": {"serviceName": service},
            "tags": tags,
        });
        if let Some(parent) = span.parent {
            record["parentId"] = parent.into();
        }
        self.0.lock().unwrap().push(record);
        took
    }

    pub async fn keep_sending(self, client: reqwest::Client, url: String) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let batch = mem::take(&mut *self.0.lock().unwrap());
            // As with any exporter, a batch that is refused is lost.
            let _ = client.post(&url).json(&batch).send().await;
        }
    }
}
