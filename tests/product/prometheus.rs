//! `investigate`, with a Prometheus as its only source.

use chrono::Utc;
use sentinel_services::Prometheus;
use sentinel_stand_ins::{Response, StandIn};
use serde_json::{Value, json};

use crate::support::*;

fn investigate(url: &str, service: &str) -> Value {
    finish(sentinel().env("PROMETHEUS_URL", url).args(["investigate", "--service", service, "--json"])).json()
}

#[test]
fn a_service_is_found_as_it_was_typed_if_telemetry_spells_it_so() {
    for spelling in ["OrderDesk", "orderdesk"] {
        let server = StandIn::start(move |request| {
            let counter = "http_server_request_duration_seconds_count";
            let labels = json!({"metric": counter, "job": spelling, "sentinel_service": spelling});
            let end: i64 = request.parameter("end").unwrap().parse().unwrap();
            let result = json!([{"metric": labels, "values": [[end, "15"]]}]);
            Response::json(200, &json!({"status": "success", "data": {"result": result}}))
        });
        assert_eq!(investigate(&server.url(), "OrderDesk")["alert"]["service"], spelling);
    }
}

#[test]
#[ignore = "needs a real Prometheus"]
fn a_steady_container_does_not_clear_a_service_whose_requests_nobody_counts() {
    let now = Utc::now().timestamp();
    let steady = |series: &str, rate: i64| -> String {
        (0..=3600)
            .step_by(15)
            .map(|second| format!("{series} {} {}\n", 1 + rate * second, now - 3600 + second))
            .collect()
    };
    let samples = [
        steady(r#"container_cpu_usage_seconds_total{pod="unseen-0",container="app"}"#, 1),
        steady(r#"container_cpu_usage_seconds_total{pod="seen-0",container="app"}"#, 1),
        steady(r#"http_server_request_duration_seconds_count{job="seen"}"#, 10),
        steady(r#"http_server_request_duration_seconds_sum{job="seen"}"#, 1),
    ];
    let prometheus = Prometheus::holding(&samples.concat());
    for (service, is_open) in [("unseen", true), ("seen", false)] {
        let status = investigate(&prometheus.url, service);
        let affected = items(&status["triage"]["affected"]);
        assert_eq!(affected.iter().any(|it| it["service"] == service), is_open, "{status}");
    }
}
