//! Jaeger's query API, with only its older routes for search or only `/api/v3`. It has no map of dependencies.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use crate::{
    Request, Response, StandIn,
    spans::{self, Encoding, Span},
};

pub struct Jaeger {
    pub server: StandIn,
}

impl Jaeger {
    pub fn legacy(spans: &[Span]) -> Self {
        let traces = spans::by_trace(spans);
        let list = |data: Value| Response::json(200, &json!({"data": data, "total": 0, "errors": null}));
        let server = StandIn::start(move |request| match request.path.as_str() {
            "/api/services" => list(services(&traces)),
            "/api/dependencies" => list(json!([])),
            "/api/traces" => {
                let time = |text: &str| DateTime::from_timestamp_micros(text.parse().unwrap()).unwrap();
                let found = search(&traces, request, ["service", "start", "end", "limit", "tags"], time);
                list(found.into_iter().map(spans::legacy).collect())
            }
            _ => Response::text(404, "text/plain", "404 page not found"),
        });
        Self { server }
    }

    pub fn v3(spans: &[Span]) -> Self {
        let traces = spans::by_trace(spans);
        let server = StandIn::start(move |request| match request.path.as_str() {
            "/api/v3/services" => Response::json(200, &json!({"services": services(&traces)})),
            "/api/dependencies" => Response::json(200, &json!({"data": [], "errors": null})),
            "/api/v3/traces" => {
                let names = ["serviceName", "startTimeMin", "startTimeMax", "searchDepth", "attributes"];
                let names = names.map(|name| format!("query.{name}"));
                let found = search(&traces, request, names.each_ref().map(String::as_str), |it| it.parse().unwrap());
                if found.is_empty() {
                    return Response::json(404, &json!({"error": {"httpCode": 404, "message": "No traces found"}}));
                }
                let spans = spans::otlp(found.into_iter().flatten(), Encoding::Otlp);
                Response::json(200, &json!({"result": {"resourceSpans": spans}}))
            }
            _ => Response::text(404, "text/plain", "404 page not found"),
        });
        Self { server }
    }
}

fn services(traces: &[Vec<Span>]) -> Value {
    json!(BTreeSet::from_iter(traces.iter().flatten().map(|span| &span.service)))
}

/// The newest matches.
fn search<'a>(
    traces: &'a [Vec<Span>],
    request: &Request,
    names: [&str; 5],
    time: impl Fn(&str) -> DateTime<Utc>,
) -> Vec<&'a [Span]> {
    let [service, start, end, limit, tags] = names.map(|name| request.parameter(name));
    let (service, during) = (service.unwrap(), time(&start.unwrap())..=time(&end.unwrap()));
    let tags: BTreeMap<String, String> = tags.map(|tags| serde_json::from_str(&tags).unwrap()).unwrap_or_default();
    let is_match = |span: &Span| {
        let has = |(key, value)| span.resource.get(key) == Some(value);
        span.service == service && during.contains(&span.start) && tags.iter().all(has)
    };
    let found = traces.iter().rev().filter(|trace| trace.iter().any(is_match));
    found.take(limit.unwrap().parse().unwrap()).map(Vec::as_slice).collect()
}
