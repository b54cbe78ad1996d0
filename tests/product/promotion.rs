//! A PagerDuty Incident takes over the Watch that an alert started.

use std::fs;

use serde_json::{Value, json};

use crate::{
    alerts::{ended, firing, watch_for},
    support::*,
};

/// The calls that Triage and the collection of Evidence made, and those of one tool.
fn calls(server: &Server, id: &str, tool: &str) -> [usize; 2] {
    let audit = server.audit(id);
    let phases = ["triage", "evidence_collection", "service_investigation"];
    let count = |wanted: &dyn Fn(&Value) -> bool| items(&audit["tool_calls"]).iter().filter(|it| wanted(it)).count();
    [count(&|call| phases.contains(&text(&call["phase"]))), count(&|call| call["tool"] == tool)]
}

const READINESS: &str = "infra.assess_rollback_readiness";

#[test]
fn a_page_reuses_the_evidence_of_a_watch_from_any_sender() {
    let group = json!({"alerts": [firing("checkout", "a", "02T09:00")]});
    let monitor = json!({"alert_id": "1", "alert_transition": "Triggered", "tags": "service:checkout"});
    for (sender, body) in [("alertmanager", &group), ("grafana", &group), ("datadog", &monitor)] {
        let mut server = Server::replaying("watch");
        let route = format!("/webhooks/{sender}");
        let id = text(&server.post(&route, OPERATOR, body).body["investigation_id"]).to_owned();
        let watch = server.status_when(&id, "completed");
        let [collecting, readings] = calls(&server, &id, READINESS);
        assert!(collecting > 10 && readings == 1, "{collecting} {readings}");
        server.restart();

        assert_eq!(server.incident("triggered", "Q1"), id);
        let waiting = server.status_when(&id, "waiting_for_approval");
        assert_eq!(calls(&server, &id, READINESS), [collecting, 2]);
        assert_eq!((&waiting["audit"]["collections"], &waiting["diagnosis"]), (&json!(1), &watch["diagnosis"]));
        assert_eq!(server.post(&route, OPERATOR, body).body["investigation_id"], id);

        assert_eq!(server.decide(&waiting, &server.token("PALICE1"), "PALICE1", "approve").status, 200);
        assert_eq!(server.status_when(&id, "completed")["remediation_result"]["outcome"], "mitigated");
    }
}

#[test]
fn a_page_after_the_alert_has_cleared_collects_again() {
    let (server, alert) = (Server::replaying("watch"), firing("checkout", "a", "02T09:00"));
    let id = watch_for(&server, &[&alert]);
    server.status_when(&id, "completed");
    let [once, scans] = calls(&server, &id, "observe.query_metrics_range");
    server.post("/webhooks/alertmanager", OPERATOR, &json!({"alerts": [ended(&alert, "02T09:05")]}));

    assert_eq!(server.incident("triggered", "Q1"), id);
    assert_eq!(server.status_when(&id, "waiting_for_approval")["audit"]["collections"], 2);
    let [twice, more_scans] = calls(&server, &id, "observe.query_metrics_range");
    assert!(twice >= 2 * once && more_scans == 2 * scans, "{once} {twice} {scans} {more_scans}");
}

#[test]
fn a_page_collects_again_for_a_watch_that_was_unsure() {
    let scenario = Copy::of("watch");
    for file in ["changes.jsonl", "code.json", "kubernetes.json"] {
        fs::remove_file(format!("{}/{file}", scenario.path())).unwrap();
    }
    let server = Server::replaying(scenario.path());
    let id = watch_for(&server, &[&firing("checkout", "a", "02T09:00")]);
    let finished = |kind: &str| {
        eventually(kind, || Some(server.status(&id)).filter(|it| it["kind"] == kind && it["status"] != "running"))
    };
    let watch = finished("watch");
    assert_ne!(watch["confidence"], "high");
    let [before, _] = calls(&server, &id, READINESS);

    assert_eq!(server.incident("triggered", "Q1"), id);
    assert!(finished("incident")["audit"]["collections"].as_u64() > watch["audit"]["collections"].as_u64());
    assert!(calls(&server, &id, READINESS)[0] > before);
    assert!(!server.audit(&id).to_string().contains("evidence_reused"));
}

#[test]
fn a_label_and_a_paged_service_meet_in_the_catalogue_and_the_alert_keeps_its_time_and_signal() {
    let config = ConfigFile::of("[[services]]\nname = 'web'\npagerduty = 'Storefront'\ntelemetry = 'front'\n");
    let server = Server::start(&[], &[("SENTINEL_CONFIG", config.path())]);
    let page = |incident: &str, service: &str| {
        let data = json!({"id": incident, "title": "Paged", "created_at": "2026-03-02T09:20:00Z", "service": {"summary": service}});
        let event =
            json!({"event": {"event_type": "incident.triggered", "occurred_at": "2026-03-02T09:20:00Z", "data": data}});
        text(&server.deliver(&event.to_string()).body["investigation_id"]).to_owned()
    };
    for (label, paged, service) in [("front", "Storefront", "web"), ("Search-API", "Search API", "Search-API")] {
        let id = watch_for(&server, &[&firing(label, "a", "02T09:00")]);
        assert_ne!(page(&format!("{label}-other"), "Elsewhere"), id);
        assert_eq!(page(label, paged), id);
        let status = eventually("the promotion", || Some(server.status(&id)).filter(|it| it["kind"] == "incident"));
        let alert = json!({
            "title": "Paged", "at": "2026-03-02T09:00:00Z", "service": service, "namespace": null,
            "signal": "error_ratio",
        });
        assert_eq!(status["alert"], alert);
    }
}
