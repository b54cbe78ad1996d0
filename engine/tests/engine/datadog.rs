//! The scenarios, with their telemetry read through the Datadog provider from its stand-in.

use std::sync::Arc;

use sentinel_providers::{
    datadog::{Datadog, Settings, keys},
    gate::Ungated,
    http::Network,
};
use sentinel_stand_ins::{
    Request, Response, Story,
    datadog::{Datadog as StandIn, Limit},
};
use serde_json::{Value, json};

use crate::simulation::Simulation;

/// The status after one collection.
fn investigate(scenario: &str, prepare: impl Fn(&StandIn)) -> (Value, StandIn) {
    investigate_within(Vec::new(), scenario, prepare)
}

fn investigate_within(limits: Vec<Limit>, scenario: &str, prepare: impl Fn(&StandIn)) -> (Value, StandIn) {
    let story = Story::built_in(scenario);
    let stand_in = StandIn::limited(&story, limits);
    prepare(&stand_in);
    let settings = Settings { url: Some(stand_in.server.url().parse().unwrap()), ..Settings::default() };
    let keys = Arc::new(keys(StandIn::API_KEY.into(), StandIn::APP_KEY.into()));
    let datadog = Datadog::connect(&settings, keys, &Network::default(), Arc::default(), &|_| Arc::new(Ungated));
    let simulation = Simulation::on_datadog(scenario, datadog.unwrap(), story.alert_at()).started();
    (serde_json::to_value(simulation.view()).unwrap(), stand_in)
}

fn verdict(status: &Value) -> Value {
    json!([status["suspects"][0]["name"], status["suspects"][0]["kind"], status["confidence"]])
}

#[test]
fn the_golden_fault_is_found_through_datadog() {
    let (status, stand_in) = investigate("golden_path", |_| {});
    assert_eq!(verdict(&status), json!(["payment-service", "missing_index", "high"]), "{status:#}");
    assert_eq!(status["status"], "waiting_for_approval");
    let replayed = serde_json::to_value(Simulation::waiting().view()).unwrap();
    assert_eq!(status["evidence_gaps"], replayed["evidence_gaps"]);
    let summary = status["diagnosis"]["summary"].as_str().unwrap();
    assert!(summary.contains("847") && summary.contains("orders.user_id"), "{summary}");
    let of_spans = stand_in.server.requests().iter().filter(|it| it.path.contains("/spans/")).count();
    assert!((1..=15).contains(&of_spans), "{of_spans} requests for spans");
}

#[test]
fn the_tightest_rate_limits_cost_the_golden_fault_no_evidence() {
    let (status, stand_in) = investigate_within(Limit::tight(), "golden_path", |_| {});
    assert_eq!(verdict(&status), json!(["payment-service", "missing_index", "high"]), "{status:#}");
    let replayed = serde_json::to_value(Simulation::waiting().view()).unwrap();
    assert_eq!(status["evidence_gaps"], replayed["evidence_gaps"]);
    let sent = |route| stand_in.server.requests().iter().filter(|it| it.path.contains(route)).count();
    assert_eq!(["/spans/events", "/logs/events"].map(sent), [1, 2]);
}

#[test]
fn an_alert_is_not_cleared_when_no_source_has_latency() {
    let (status, _) = investigate("golden_path", |stand_in| {
        stand_in.server.intercept(|request, usual| match request.path.contains("/spans/") {
            true => Response::json(200, &json!({"data": []})),
            false => usual(&Request { body: request.body.replace("p95:", "p94:"), ..request.clone() }),
        });
    });
    let gaps = status["evidence_gaps"].as_array().unwrap();
    let of_latency = gaps.iter().filter(|gap| gap["detail"].as_str().unwrap().contains("latency is missing"));
    let of_alerting: Vec<_> = of_latency.filter(|gap| gap["service"] == "checkout-service").collect();
    assert!(
        of_alerting.iter().any(|gap| gap["tool"] == "observe.fetch_apm_data"),
        "it is looked at closely: {status:#}"
    );
    assert!(!status.to_string().contains("answers as usual"), "{status:#}");
}

#[test]
fn without_plans_no_index_is_said_to_be_missing() {
    let (status, _) = investigate("golden_path", |stand_in| {
        stand_in.server.intercept(|request, usual| match request.body.contains("dbm_type:plan") {
            true => Response::json(200, &json!({"result": {"events": []}})),
            false => usual(request),
        });
    });
    assert_eq!(status["suspects"][0]["kind"], "slow_statement", "{status:#}");
    assert!(status["evidence_gaps"].to_string().contains("no plan shows whether one serves orders.user_id"));
}

#[test]
fn other_faults_are_found_through_datadog() {
    for (scenario, right) in [
        ("innocent_deploy", ["dispatch", "database_lock", "high"]),
        ("shared_upstream", ["identity", "cpu_throttling", "high"]),
        // The kills that would prove it are in the replayed cluster, whose times are not moved to the present.
        ("slow_burn", ["ranker", "memory_leak", "medium"]),
        ("watch", ["playback", "bad_deploy", "high"]),
    ] {
        let (status, _) = investigate(scenario, |_| {});
        assert_eq!(verdict(&status), json!(right), "{scenario}: {:#}", status["evidence_gaps"]);
    }
}
