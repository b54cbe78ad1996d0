//! Jaeger, Tempo and trace files, which share their readers and their sampling.

mod contract;
mod failures;
mod files;
mod reads;
mod real;

use std::{collections::BTreeSet, sync::Arc};

use chrono::TimeDelta;
use sentinel_domain::{
    Time,
    catalogue::Catalogue,
    observation::{Reading, Span},
};
use sentinel_providers::{
    gate::Gate,
    http::{Keys, Network},
    jaeger::Jaeger,
    source::{Preflight, TopologySource, TraceSource},
    tempo::Tempo,
};
use sentinel_stand_ins::{StandIn, jaeger, spans::Span as Sent, tempo};
use serde_json::{Value, json};

use crate::{support::at, watched_gate::WatchedGate};

const SQL: &str = "SELECT * FROM items WHERE owner = $1";

trait Source: TraceSource + TopologySource + Preflight {}
impl<T: TraceSource + TopologySource + Preflight> Source for T {}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Vendor {
    Legacy,
    V3,
    Tempo,
}

const VENDORS: [Vendor; 3] = [Vendor::Legacy, Vendor::V3, Vendor::Tempo];

impl Vendor {
    fn serve(self, spans: &[Sent]) -> StandIn {
        match self {
            Self::Legacy => jaeger::Jaeger::legacy(spans).server,
            Self::V3 => jaeger::Jaeger::v3(spans).server,
            Self::Tempo => tempo::Tempo::holding(spans).server,
        }
    }

    fn connect(self, url: &str) -> Box<dyn Source> {
        self.connect_with(url, json!({}), Catalogue::default(), &WatchedGate::default())
    }

    fn connect_with(self, url: &str, table: Value, catalogue: Catalogue, gate: &WatchedGate) -> Box<dyn Source> {
        let (url, keys, network) = (url.parse().unwrap(), Arc::new(Keys::default()), &Network::default());
        let (catalogue, gates) = (Arc::new(catalogue), &|_: &str| Arc::new(gate.clone()) as Arc<dyn Gate>);
        if self == Self::Tempo {
            let settings = serde_json::from_value(table).unwrap();
            return Box::new(Tempo::connect(url, &settings, keys, network, catalogue, gates).unwrap());
        }
        let settings = serde_json::from_value(table).unwrap();
        Box::new(Jaeger::connect(url, &settings, keys, network, catalogue, gates).unwrap())
    }
}

/// `web` calls `api`, which runs a statement. It fails if the statement takes a second.
fn request(trace: u64, start: Time, sql_us: i64) -> Vec<Sent> {
    let steps = [
        ("web", "server", "get /"),
        ("web", "client", "get"),
        ("api", "server", "get /items"),
        ("api", "client", "query"),
    ];
    let spans = (1..).zip(steps).map(|(id, (service, kind, name)): (i64, _)| Sent {
        trace,
        id: id as u64,
        parent: (id > 1).then(|| id as u64 - 1),
        service: service.into(),
        resource: [("k8s.pod.name".into(), format!("{service}-0"))].into(),
        name: name.into(),
        statement: (id == 4).then(|| SQL.into()),
        kind,
        start: start + TimeDelta::microseconds(id * 100),
        duration_us: sql_us + (4 - id) * 200,
        failed: id == 4 && sql_us >= 1_000_000,
    });
    spans.collect()
}

/// What [`request`] must be read as.
fn expected(trace: u64, start: Time, sql_us: u64) -> Vec<Span> {
    let steps = [("web", "get /"), ("web", "get"), ("api", "get /items"), ("api", SQL)];
    let spans = (1..).zip(steps).map(|(id, (service, operation)): (u64, _)| Span {
        trace_id: format!("{trace:032x}").into(),
        span_id: format!("{id:016x}").into(),
        parent_id: (id > 1).then(|| format!("{:016x}", id - 1).into()),
        service: service.into(),
        instance: Some(format!("{service}-0").into()),
        operation: operation.into(),
        start: start + TimeDelta::microseconds(id as i64 * 100),
        duration_us: sql_us + (4 - id) * 200,
        error: Some(id == 4 && sql_us >= 1_000_000),
    });
    spans.collect()
}

/// Requests at a steady rate up to `end`. Those of the last minute are slow.
fn traffic(end: Time, seconds: i64, per_second: i64) -> Vec<Sent> {
    let ages = (1..=seconds * per_second).map(|nth| (nth as u64, TimeDelta::milliseconds(nth * 1000 / per_second)));
    ages.flat_map(|(nth, age)| request(nth, end - age, if age.num_seconds() < 60 { 60_000 } else { 300 })).collect()
}

/// How many statements began between these seconds after `end`.
fn statements(reading: &Reading<Span>, end: Time, from: i64, to: i64) -> usize {
    reading.iter().filter(|it| &*it.operation == SQL && (from..=to).contains(&(it.start - end).num_seconds())).count()
}

fn with_resource(mut spans: Vec<Sent>, key: &str, value: &str) -> Vec<Sent> {
    spans.iter_mut().for_each(|span| drop(span.resource.insert(key.into(), value.into())));
    spans
}

fn trace_ids(reading: &Reading<Span>) -> Vec<u64> {
    let ids = reading.iter().map(|span| u64::from_str_radix(&span.trace_id, 16).unwrap());
    BTreeSet::from_iter(ids).into_iter().collect()
}

fn two_requests() -> Vec<Sent> {
    [request(1, at(-600), 300), request(2, at(-5), 2_000_000)].concat()
}

fn two_expected() -> Vec<Span> {
    [expected(1, at(-600), 300), expected(2, at(-5), 2_000_000)].concat()
}

fn hostile_names() -> [&'static str; 4] {
    [
        r#"x" || resource.service.name = "api"#,
        r#"x"} || {true} || {"a"="\"#,
        "x&service=api&query.serviceName=api",
        "ap.*",
    ]
}
