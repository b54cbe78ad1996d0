//! Datadog's API and app hosts in one, with a scenario's telemetry under `env:production`.

mod database;
mod limits;
mod metrics;
mod monitors;
mod records;
mod search;

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Value, json};

pub use self::limits::Limit;
use crate::{Request, Response, StandIn, Story};

const ENV: &str = "env:production";

pub struct Datadog {
    pub server: StandIn,
}

impl Datadog {
    pub const API_KEY: &str = "0f1e2d3c4b5a69788796a5b4c3d2e1f0";
    pub const APP_KEY: &str = "a0b1c2d3e4f5061728394a5b6c7d8e9fa0b1c2d3";
    /// An OAuth access token, which does in place of both keys.
    pub const TOKEN: &str = "stand-in-datadog-access-token";

    pub fn start(story: &Story) -> Self {
        Self::limited(story, Vec::new())
    }

    pub fn limited(story: &Story, limits: Vec<Limit>) -> Self {
        let account = Account::of(story);
        let server = StandIn::start(move |request| match limits.iter().find(|it| request.path.contains(it.route)) {
            Some(limit) => limit.apply(|| account.answer(request)),
            None => account.answer(request),
        });
        Self { server }
    }
}

struct Account {
    story: Story,
    alert_at: i64,
    alerting: Value,
    services: BTreeSet<String>,
    tracks: Vec<metrics::Track>,
    logs: Vec<Value>,
    spans: Vec<Value>,
    database: Value,
}

impl Account {
    fn of(story: &Story) -> Self {
        let (rows, database) = (story.rows("metrics.csv"), story.json("database.json"));
        let services: BTreeSet<String> = rows.iter().map(|row| text(&row["service"]).to_owned()).collect();
        let mut tracks = metrics::tracks(&rows, &story.rows("after/metrics.csv"), &services);
        tracks.extend(database::tracks(&database));
        let (logs, spans) = (story.rows("logs.jsonl"), story.rows("spans.csv"));
        let (alert_at, alerting) =
            (story.alert_at().timestamp_millis(), story.json("incident.json")["service"].clone());
        Self { story: story.clone(), alert_at, alerting, services, tracks, logs, spans, database }
    }

    /// When the scenario's own telemetry ends: now, or at the recovery.
    fn fault_ends(&self) -> i64 {
        self.story.recovered_at().unwrap_or_else(Utc::now).timestamp_millis()
    }

    fn answer(&self, request: &Request) -> Response {
        let has_api_key = request.header("dd-api-key") == Some(Datadog::API_KEY);
        let has_keys = has_api_key && request.header("dd-application-key") == Some(Datadog::APP_KEY);
        let has_token = request.header("authorization") == Some(&format!("Bearer {}", Datadog::TOKEN));
        let path: Vec<&str> = request.path.split('/').skip(1).collect();
        let reply = match (request.method.as_str(), path.as_slice()) {
            ("GET", ["api", "v1", "validate"]) if has_api_key => Some(json!({"valid": true})),
            ("GET", ["api", "v2", "validate_keys"]) if has_keys => Some(json!({"status": "ok"})),
            (_, [.., "validate" | "validate_keys"]) => return refusal(403, "Forbidden"),
            _ if !has_keys && !has_token => return refusal(403, "Forbidden"),
            ("POST", ["api", "v2", "query", "timeseries"]) => self.timeseries(&request.json()),
            ("GET", ["api", "v1", "query"]) => self.classic(request),
            ("POST", ["api", "v2", "logs", "events", "search"]) => search::page(self.logs(), &request.json()),
            ("POST", ["api", "v2", "spans", "events", "search"]) => {
                search::page(self.spans(), &request.json()["data"]["attributes"])
            }
            ("GET", ["api", "v2", "events"]) => self.events(request),
            ("GET", ["api", "v1", "service_dependencies"]) => request.parameter("env").map(|env| self.map(&env)),
            ("POST", ["api", "v1", "logs-analytics", "list"]) => self.samples(request),
            ("POST", ["api", "v2", "logs", "analytics", "aggregate"]) => self.edge_counts(&request.json()),
            ("GET", ["api", "v1", rest @ ..]) => return self.kept(rest, request),
            _ => return refusal(404, "Not found"),
        };
        reply.map_or_else(|| refusal(400, "API input validation failed"), |body| Response::json(200, &body))
    }

    fn map(&self, env: &str) -> Value {
        let mut calls: BTreeMap<String, Vec<Value>> = BTreeMap::new();
        for row in self.story.rows("topology.csv").iter().filter(|_| format!("env:{env}") == ENV) {
            calls.entry(text(&row["caller"]).to_owned()).or_default().push(row["callee"].clone());
            calls.entry(text(&row["callee"]).to_owned()).or_default();
        }
        Value::Object(calls.into_iter().map(|(service, calls)| (service, json!({"calls": calls}))).collect())
    }
}

fn refusal(status: u16, error: &str) -> Response {
    Response::json(status, &json!({"errors": [error]}))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Milliseconds since the epoch, from text that has them or has a date.
fn millis(time: &Value) -> Option<i64> {
    let time = time.as_str()?;
    DateTime::parse_from_rfc3339(time).map(|time| time.timestamp_millis()).ok().or_else(|| time.parse().ok())
}

fn iso(millis: i64) -> String {
    DateTime::from_timestamp_millis(millis).unwrap().to_rfc3339_opts(SecondsFormat::Millis, true)
}

fn number(request: &Request, name: &str) -> Option<i64> {
    request.parameter(name)?.parse().ok()
}
