//! An Incident over HTTP, from its webhook to its Post-Mortem.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use crate::support::*;

const ON_CALL: &str = "PALICE1";

fn events(server: &Server, id: &str, kind: &str) -> Vec<Value> {
    items(&server.audit(id)["events"]).iter().filter(|event| event["event"] == kind).cloned().collect()
}

#[test]
fn an_approval_request_survives_kill_9_and_is_carried_out_once() {
    let mut server = Server::replaying("golden_path");
    let token = server.token(ON_CALL);
    let id = server.incident("triggered", "Q1");
    let waiting = server.status_when(&id, "waiting_for_approval");
    assert_eq!((&waiting["external_id"], &waiting["title"]), (&"Q1".into(), &"Checkout is slow".into()));

    server.restart();
    let resumed = server.status(&id);
    assert_eq!((&resumed["status"], &resumed["approval_request"]), (&waiting["status"], &waiting["approval_request"]));
    assert_eq!(server.get(&format!("/investigations/{id}/post-mortem")).status, 404);

    assert_eq!(server.decide(&waiting, &token, ON_CALL, "approve").status, 200);
    server.restart();
    assert_eq!(server.status_when(&id, "completed")["remediation_result"]["outcome"], "mitigated");
    let again = server.decide(&waiting, &token, ON_CALL, "approve");
    assert_eq!((again.status, &again.body["reason"]), (409, &"duplicate".into()));
    assert_eq!(events(&server, &id, "rollback_applied").len(), 1);
    assert!(
        server.get(&format!("/investigations/{id}/post-mortem")).text.starts_with("# Post-Mortem: Checkout is slow")
    );

    server.restart();
    let later = server.status_when(&server.incident("triggered", "Q2"), "completed");
    assert!(text(&later["recommendation"]["withheld_because"]).contains("already gone back"), "the cluster remembers");
}

#[test]
fn an_acknowledged_incident_is_finished_however_often_the_process_is_killed() {
    let mut server = Server::replaying("golden_path");
    let id = server.incident("triggered", "Q1");
    let mut seen = 0;
    while server.status(&id)["status"] == "running" {
        server.restart();
        seen = eventually("some progress", || {
            let status = server.status(&id);
            status["audit"]["events"].as_u64().filter(|events| *events > seen || status["status"] != "running")
        });
    }
    let waiting = server.status_when(&id, "waiting_for_approval");
    assert_eq!((&waiting["suspects"][0]["kind"], &waiting["failed_tool_calls"]), (&"missing_index".into(), &json!([])));
    assert_eq!(events(&server, &id, "approval_requested").len(), 1);
}

#[test]
fn fifty_copies_of_a_delivery_create_one_investigation() {
    let server = Server::replaying("golden_path");
    let ids: BTreeSet<_> = at_once(50, |_| server.incident("triggered", "Q1")).into_iter().collect();
    assert_eq!((ids.len(), items(&server.get("/investigations").body["investigations"]).len()), (1, 1));
    assert!(ids.contains(&server.incident("acknowledged", "Q1")));
}

#[test]
fn a_bad_signature_or_an_event_of_no_concern_creates_nothing() {
    let (server, body) = (Server::replaying("golden_path"), webhook("triggered", "Q1"));
    let deliver = |header: &str, body: &str| {
        server.send("POST", "/webhooks/pagerduty", &[("x-pagerduty-signature", header)], body)
    };
    let (right, wrong) = (signature(WEBHOOK_SECRET, &body), signature("another secret", &body));
    for (header, body) in [(&wrong, body.clone()), (&right, body.replace("Q1", "Q2")), (&String::new(), body.clone())] {
        assert_eq!(deliver(header, &body).status, 401);
    }
    assert_eq!(server.send("POST", "/webhooks/pagerduty", &[], &body).status, 401);
    assert_eq!(server.deliver("{not json").status, 400);
    for ignored in [
        json!({"event": {"event_type": "pagey.ping"}}).to_string(),
        json!({"event": {"event_type": "service.updated", "data": {"id": "PSERVI1", "type": "service"}}}).to_string(),
        webhook("unheard_of", "Q1"),
        webhook("resolved", "Q9"),
    ] {
        assert_eq!(server.deliver(&ignored).status, 202);
    }
    assert_eq!(server.get("/investigations").body["investigations"], json!([]));

    for rotating in [format!("{wrong},{right}"), format!("{right}, {wrong}")] {
        assert_eq!(deliver(&rotating, &body).status, 202);
    }
}

#[test]
fn only_the_personal_token_of_someone_on_call_can_decide() {
    let server = Server::replaying("golden_path");
    let waiting = server.status_when(&server.incident("triggered", "Q1"), "waiting_for_approval");
    let (id, alice, oscar) = (text(&waiting["id"]), server.token(ON_CALL), server.token("POSCAR1"));
    let route = format!("/investigations/{id}/approval");
    let refusals = [
        (server.decide(&waiting, OPERATOR, ON_CALL, "approve"), 403, "no_approver_credential"),
        (server.decide(&waiting, &oscar, ON_CALL, "approve"), 403, "another_approver"),
        (server.decide(&waiting, &oscar, "POSCAR1", "approve"), 403, "not_on_call"),
        (server.decide(&waiting, &alice, ON_CALL, "sure, hunter2"), 400, "malformed"),
        (
            server.post(&route, &alice, &json!([waiting["approval_request"]["id"], ON_CALL, "approve"])),
            400,
            "malformed",
        ),
        (
            server.post(&route, &alice, &json!({"request_id": "req-1", "approver_id": ON_CALL, "decision": "approve"})),
            409,
            "unknown_request",
        ),
    ];
    let audited = events(&server, id, "command_refused");
    for ((reply, status, reason), event) in refusals.iter().zip(&audited) {
        assert_eq!(
            (reply.status, text(&reply.body["reason"]), text(&event["refusal"]["reason"])),
            (*status, *reason, *reason)
        );
    }
    assert_eq!(audited.len(), refusals.len());
    assert!(refusals[3].0.text.contains("`approve` or `reject`") && !json!(audited).to_string().contains("hunter2"));

    assert_eq!(server.run(&["token", "revoke", "--name", "palice1"]).code, 0);
    assert_eq!(server.decide(&waiting, &alice, ON_CALL, "approve").status, 401);
    assert_eq!(server.status(id)["status"], "waiting_for_approval");
    let tokens = server.run(&["token", "list", "--json"]).json();
    assert_eq!(items(&tokens).iter().map(|token| token["revoked_at"].is_string()).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_resolve_revokes_the_request_and_a_reopen_brings_a_new_one() {
    let server = Server::replaying("golden_path");
    let (token, id) = (server.token(ON_CALL), server.incident("triggered", "Q1"));
    let first = server.status_when(&id, "waiting_for_approval");
    server.incident("resolved", "Q1");
    assert_eq!(server.decide(&first, &token, ON_CALL, "approve").body["reason"], "revoked");
    assert!(server.status_when(&id, "completed")["remediation_result"].is_null());

    assert_eq!(server.incident("reopened", "Q1"), id);
    let second = server.status_when(&id, "waiting_for_approval");
    assert_eq!(server.decide(&first, &token, ON_CALL, "approve").body["reason"], "revoked");
    assert_eq!(server.decide(&second, &token, ON_CALL, "reject").status, 200);

    let item = server.status_when(&id, "completed")["post_mortem"]["proposed_action_items"][0]["id"].clone();
    let route = format!("/investigations/{id}/action-items/{}/accept", text(&item));
    assert_eq!(server.post(&route, &token, &json!({})).status, 400);
    assert_eq!(server.post(&route, &token, &json!({"owner": "the payments team"})).status, 200);
    assert!(server.get(&format!("/investigations/{id}/post-mortem")).text.contains("Owner: the payments team"));
}

#[test]
fn a_watch_is_promoted_under_its_own_id() {
    let server = Server::replaying("watch");
    let (token, watch) = (server.token(ON_CALL), json!({"id": "W1", "title": "Errors are up", "service": "Checkout"}));
    let id = server.post("/watches", OPERATOR, &watch).body["investigation_id"].clone();
    assert_eq!(server.post("/watches", OPERATOR, &watch).body["investigation_id"], id);
    let status = server.status_when(text(&id), "completed");
    assert_eq!((&status["kind"], &status["approval_request"]), (&"watch".into(), &Value::Null));

    let route = format!("/investigations/{}/promote", text(&id));
    assert_eq!(server.post(&route, OPERATOR, &json!({"incident_id": "Q1"})).status, 403);
    assert_eq!(server.post(&route, &token, &json!({"incident_id": "Q1"})).status, 200);
    assert_eq!(server.incident("triggered", "Q1"), text(&id));
    let waiting = server.status_when(text(&id), "waiting_for_approval");
    assert_eq!(server.decide(&waiting, &token, ON_CALL, "approve").status, 200);
    assert_eq!(server.status_when(text(&id), "completed")["remediation_result"]["outcome"], "mitigated");
}

#[test]
fn every_call_is_audited_and_no_planted_secret_is_stored_logged_or_shown() {
    for scenario in ["golden_path", "tool_degraded", "watch"] {
        let planted = Copy::of(scenario);
        let holds_secret =
            |file: &std::path::PathBuf| String::from_utf8_lossy(&fs::read(file).unwrap()).contains("hunter2");
        assert!(
            files_in(planted.path().as_ref()).iter().filter(|file| !file.ends_with("oracle.json")).any(holds_secret)
        );

        let server = Server::start(&["--scenario", scenario], &[("RUST_LOG", "debug")]);
        let (token, id) = (server.token(ON_CALL), server.incident("triggered", "Q1"));
        let status = eventually("a pause", || Some(server.status(&id)).filter(|status| status["status"] != "running"));
        server.decide(&status, &token, ON_CALL, "approve");
        let status = server.status_when(&id, "completed");

        let audit = server.audit(&id);
        assert_eq!(status["audit"]["tool_calls"], items(&audit["tool_calls"]).len());
        for call in items(&audit["tool_calls"]) {
            let fields = ["context_id", "reason", "started_at", "duration_ms", "input_hash", "output_hash", "outcome"];
            assert!(fields.iter().all(|field| !call[field].is_null()), "{call}");
        }
        let stored = files_in(server.folder())
            .into_iter()
            .map(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned());
        for text in stored.chain([status.to_string(), audit.to_string()]) {
            assert!(
                ["hunter2", &token, OPERATOR, WEBHOOK_SECRET].iter().all(|secret| !text.contains(secret)),
                "{scenario}"
            );
        }
    }
}

#[test]
fn an_api_server_that_stalls_after_its_headers_is_a_timeout_gap_and_the_investigation_finishes() {
    let api_server = sentinel_stand_ins::StandIn::start(|_| sentinel_stand_ins::Response::stalled());
    let folder = tempfile::tempdir().unwrap();
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": api_server.url()}}],
        "contexts": [{"name": "test", "context": {"cluster": "test"}}],
    });
    let config = folder.path().join("sentinel.toml");
    std::fs::write(folder.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
    let settings =
        "[investigations]\ncollect_again_after_seconds = []\n[[clusters]]\nname = 'a'\nkubeconfig = 'kubeconfig'";
    std::fs::write(&config, settings).unwrap();

    let server = Server::start(&["--config", config.to_str().unwrap()], &[]);
    let status = server.status_when(&server.incident("triggered", "Q1"), "insufficient_confidence");
    let is_timeout = |gap: &Value| gap["source"] == "cluster" && gap["reason"] == "timeout";
    assert!(items(&status["evidence_gaps"]).iter().any(is_timeout), "{}", status["evidence_gaps"]);
}

#[test]
fn a_providers_failure_is_typed_and_redacted_in_the_status_and_the_audit_trail() {
    let (server, _config) = crate::model::serve("tool_degraded", "");
    let id = server.incident("triggered", "Q1");
    let status = crate::model::settled(&server, &id);
    let call = items(&status["failed_tool_calls"]).iter().find(|it| it["failure"] == "authorization").unwrap();
    assert!(text(&call["message"]).contains("postgres://[redacted]@"), "{call}");
    let timed_out = |it: &Value| it["outcome"] == "failed" && it["failure"]["kind"] == "timeout";
    assert!(items(&server.audit(&id)["tool_calls"]).iter().any(timed_out));
}
