//! A hundred times the alerts must not cost a hundred times the reads.

use std::{
    collections::{BTreeMap, BTreeSet},
    thread::sleep,
    time::{Duration, Instant},
};

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use crate::{
    control_plane::ControlPlane,
    fleet::{Fleet, go_live},
    report::Row,
    support::*,
};

const SERVICES: usize = 10;
const SPREAD: Duration = Duration::from_secs(60);
/// The routes of metrics, logs, spans and database samples.
const SIGNALS: [&str; 4] = ["/query/timeseries", "/logs/events", "/spans/events", "/logs-analytics"];

struct Run {
    /// Every request that Datadog got, by route.
    reads: BTreeMap<String, usize>,
    /// The different answers that were given about each service.
    diagnoses: BTreeSet<(usize, String)>,
    /// The longest that a window had been closed when its collection began.
    oldest: TimeDelta,
}

impl Run {
    fn count(&self, counts: impl Fn(&str) -> bool) -> usize {
        self.reads.iter().filter(|(route, _)| counts(route)).map(|(_, reads)| reads).sum()
    }
}

pub fn run() -> Vec<Row> {
    let cluster = ControlPlane::find();
    let fleet = Fleet::start_in(&cluster.folder, SERVICES);
    let (few, many) = (alert(&fleet, 0, SERVICES), alert(&fleet, SERVICES, 1000));

    println!("| Datadog route | 10 alerts | 1,000 alerts |\n|---|---|---|");
    for route in few.reads.keys().chain(many.reads.keys()).collect::<BTreeSet<_>>() {
        println!("| {route} | {} | {} |", few.count(|it| it == route), many.count(|it| it == route));
    }
    for (service, diagnosis) in few.diagnoses.symmetric_difference(&many.diagnoses) {
        println!("in one run only, for {}: {diagnosis}", fleet.services[*service]);
    }

    let ratio = |what: &str, counts: fn(&str) -> bool| {
        let (few, many) = (few.count(counts), many.count(counts));
        let measured = format!("{:.2} times: {many} against {few}", many as f64 / few as f64);
        Row::new(format!("1,000 alerts against 10: {what}"), "at most 3 times", measured, many <= 3 * few)
    };
    let is_alike = few.diagnoses == many.diagnoses && few.diagnoses.len() == SERVICES;
    let kinds = format!("{} different ones against {}", many.diagnoses.len(), few.diagnoses.len());
    let oldest = few.oldest.max(many.oldest);
    vec![
        ratio("requests to Datadog", |_| true),
        ratio("of those, for metrics, logs, spans and samples", |route| SIGNALS.iter().any(|it| route.contains(it))),
        Row::new("1,000 alerts against 10: Diagnoses", "the same 10, word for word", kinds, is_alike),
        Row::new(
            "age of a window's end when its collection starts",
            "at most 15 s",
            format!("{:.2} s", oldest.as_seconds_f64()),
            oldest <= TimeDelta::seconds(15),
        ),
    ]
}

/// Pages a new node at even intervals, about each service in turn, and waits for every Diagnosis.
fn alert(fleet: &Fleet, first_incident: usize, alerts: usize) -> Run {
    let node = fleet.serve("", &[]);
    go_live(&node);
    let start = Instant::now();
    let page = |number: usize| {
        sleep((SPREAD * number as u32 / alerts as u32).saturating_sub(start.elapsed()));
        let reply = node.deliver(&fleet.page(first_incident + number, number % SERVICES).body);
        assert_eq!(reply.status, 202, "{}", reply.text);
        text(&reply.body["investigation_id"]).to_owned()
    };
    let ids: Vec<_> = (0..alerts).map(page).collect();

    let concluded = |id: &String| eventually(id, || Some(node.status(id)).filter(|it| it["confidence"].is_string()));
    // The last comes first, so that looking takes nothing from the node while it works.
    ids.last().map(concluded);
    println!("{alerts} alerts: the last had its Diagnosis after {:.1} s", start.elapsed().as_secs_f64());
    let diagnoses = ids.iter().map(concluded).enumerate().map(|(number, status)| {
        let (service, suspect) = (number % SERVICES, &status["suspects"][0]);
        assert_eq!(suspect["name"], fleet.services[service], "{status:#}");
        (service, json!([status["confidence"], suspect["kind"], status["diagnosis"]["summary"]]).to_string())
    });
    let diagnoses = diagnoses.collect();

    let mut reads = BTreeMap::new();
    for arrival in fleet.datadog.server.arrivals().into_iter().filter(|it| it.at >= start) {
        let parts = arrival.request.path.split('/').map(|part| if part.contains("orders-") { "ID" } else { part });
        *reads.entry(parts.collect::<Vec<_>>().join("/")).or_default() += 1;
    }
    Run { reads, diagnoses, oldest: ids.iter().map(|id| oldest_window(&node.audit(id))).max().unwrap() }
}

fn oldest_window(audit: &Value) -> TimeDelta {
    let time = |value: &Value| text(value).parse::<DateTime<Utc>>().unwrap();
    let starts = items(&audit["events"]).iter().filter(|it| it["event"] == "collection_started");
    starts.map(|it| time(&it["at"]) - time(&it["window"]["end"])).max().unwrap()
}
