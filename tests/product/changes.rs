//! Changes from `POST /changes` and from a bundle's ConfigMaps, as suspects.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use crate::support::*;

/// When `watch` deploys playback, twenty seconds before its errors begin.
const DEPLOYED: &str = "2026-05-06T19:40:40Z";

fn flag(changes: Value) -> Value {
    let mut row = json!({"time": DEPLOYED, "service": "playback", "kind": "flag", "name": "strict-licences"});
    row.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    row
}

/// `watch`, with the code that fails shipped half an hour before it begins to.
fn dormant() -> Copy {
    let copy = Copy::of("watch");
    copy.edit("changes.jsonl", |text| text.replace(DEPLOYED, "2026-05-06T19:10:40Z"));
    copy
}

fn changes_of(status: &Value, service: &str, kind: &str) -> usize {
    let is_it = |it: &&Value| {
        it["service"] == service && it["finding"]["type"] == "change_made" && it["finding"]["kind"] == kind
    };
    items(&status["evidence"]).iter().filter(is_it).count()
}

#[test]
fn a_row_that_cannot_be_used_is_refused_by_the_name_of_its_field() {
    let server = Server::start(&[], &[]);
    assert_eq!(server.send("POST", "/changes", &[], &flag(json!({})).to_string()).status, 401);
    assert_eq!(server.post("/changes", "wrong", &flag(json!({}))).status, 401);
    let mistakes = [
        ("time", json!(null)),
        ("time", json!("2026-05-06 19:40")),
        ("time", json!(Utc::now() + TimeDelta::hours(1))),
        ("time", json!("1970-01-01T00:00:00Z")),
        ("service", json!(" ")),
        ("service", json!("s".repeat(256))),
        ("kind", json!("hunter2")),
        ("version", json!(1.10)),
        ("name", json!({"hunter2": true})),
        ("instances", json!("a,b")),
        ("instances", json!([1])),
        ("instances", json!(vec!["pod"; 201])),
    ];
    for (field, value) in mistakes {
        let reply = server.post("/changes", OPERATOR, &flag(json!({field: value})));
        assert_eq!((reply.status, text(&reply.body["reason"])), (400, "malformed"), "{field}: {}", reply.text);
        assert!(text(&reply.body["error"]).contains(field) && !reply.text.contains("hunter2"), "{}", reply.text);
    }
    assert_eq!(server.post("/changes", OPERATOR, &json!([flag(json!({}))])).status, 400);
    assert_eq!(server.post("/changes", OPERATOR, &flag(json!({"note": "x".repeat(70_000)}))).status, 413);
    assert_eq!(
        server.post("/changes", OPERATOR, &flag(json!({"time": Utc::now() + TimeDelta::minutes(1)}))).status,
        202
    );
}

#[test]
fn a_change_is_stored_once_under_the_catalogues_name_and_without_its_value() {
    let config = ConfigFile::of("[[services]]\nname = 'web'\ntelemetry = 'frontend'\n");
    let mut server = Server::start(&[], &[("SENTINEL_CONFIG", config.path())]);
    let row = json!({"time": Utc::now() - TimeDelta::minutes(3), "service": "Frontend", "kind": "config",
        "version": "db.pass=hunter2", "previous_version": "hunter2-old", "value": "hunter2"});
    let replies = at_once(8, |_| server.post("/changes", OPERATOR, &row));
    assert!(replies.iter().all(|it| it.status == 202 && it.body["change"]["setting"]["name"] == "db.pass"));
    assert_eq!(replies.iter().filter(|it| it.body["repeat"] == false).count(), 1);
    let deploy =
        json!({"time": row["time"], "service": "web", "kind": "deploy", "version": "https://ci:hunter2@host/7"});
    assert_eq!(server.post("/changes", OPERATOR, &deploy).status, 202);

    server.restart();
    assert_eq!(server.post("/changes", OPERATOR, &row).body["repeat"], true);
    let watch = server.post("/watches", OPERATOR, &json!({"service": "web"})).body;
    let status = eventually("the change to be found", || {
        Some(server.status(text(&watch["investigation_id"]))).filter(|it| changes_of(it, "web", "config") == 1)
    });
    assert!(items(&status["evidence"]).iter().any(|it| it["provenance"]["provider"] == "posted"));
    for file in files_in(server.folder()) {
        assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("hunter2"), "{file:?}");
    }
}

#[test]
fn a_posted_flag_change_becomes_the_diagnosis_and_no_rollback_is_proposed() {
    let scenario = dormant();
    let server = Server::replaying(scenario.path());
    let unaware = server.status_when(&server.incident("triggered", "Q1"), "completed");
    assert_eq!([&unaware["suspects"][0]["kind"], &unaware["recommendation"]["action"]], ["bad_deploy", "rollback"]);

    assert_eq!(server.post("/changes", OPERATOR, &flag(json!({}))).status, 202);
    let id = server.incident("triggered", "Q2");
    let status = server.status_when(&id, "completed");
    assert_eq!([&status["suspects"][0]["kind"], &status["confidence"]], ["bad_flag_change", "high"]);
    let summary = text(&status["diagnosis"]["summary"]);
    assert!(summary.contains("strict-licences") && summary.contains("A rollback would not undo"), "{summary}");
    assert_eq!(status["recommendation"]["action"], "manual");
    assert!(status["approval_request"].is_null() && status["implicated_deploy"].is_null());
    assert!(items(&status["ruled_out"]).iter().any(|it| text(&it["reason"]).contains("(v1.32.0) served for 30 min")));
    assert!(!server.audit(&id).to_string().contains("comms.request_approval"));
}

#[test]
fn a_deploy_that_is_posted_too_counts_once_and_is_still_rolled_back() {
    let server = Server::replaying("watch");
    let echo = flag(json!({"kind": "deploy", "version": "v1.32.0", "time": "2026-05-06T19:43:00Z"}));
    for row in [echo, flag(json!({}))] {
        assert_eq!(server.post("/changes", OPERATOR, &row).status, 202);
    }
    let status = server.status_when(&server.incident("triggered", "Q1"), "waiting_for_approval");
    assert_eq!((changes_of(&status, "playback", "deploy"), changes_of(&status, "playback", "flag")), (1, 1));
    assert!(text(&status["diagnosis"]["summary"]).contains("would not undo the flag change (strict-licences)"));
}

#[test]
fn a_bundles_configmap_is_blamed_if_it_was_edited_and_not_if_it_was_only_created() {
    let diagnosed = |written: &str| {
        let bundle = dormant();
        bundle.edit("kubernetes.json", |text| {
            let mut list: Value = serde_json::from_str(&text).unwrap();
            let objects = list["items"].as_array_mut().unwrap();
            let is_it = |it: &&mut Value| it["kind"] == "Deployment" && it["metadata"]["name"] == "playback";
            let spec = &mut objects.iter_mut().find(is_it).unwrap()["spec"]["template"]["spec"];
            spec["volumes"] = json!([{"name": "rules", "configMap": {"name": "rules"}}]);
            spec["containers"][0]["volumeMounts"] = json!([{"name": "rules", "mountPath": "/etc/rules"}]);
            let writes = json!([{"manager": "kubectl", "time": DEPLOYED, "fieldsV1": {"f:data": {"f:rules.yaml": {}}}}]);
            let metadata = json!({"name": "rules", "namespace": "video", "creationTimestamp": written, "managedFields": writes});
            objects.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"rules.yaml": "hunter2"}}));
            list.to_string()
        });
        run(&["investigate", bundle.path(), "--json"]).json()
    };
    let edited = diagnosed("2026-02-03T18:06:20Z");
    assert_eq!([&edited["suspects"][0]["kind"], &edited["recommendation"]["action"]], ["bad_config_change", "manual"]);
    assert!(
        text(&edited["diagnosis"]["summary"]).contains("configmap/rules") && !edited.to_string().contains("hunter2")
    );
    assert_eq!(changes_of(&diagnosed(DEPLOYED), "playback", "config"), 0);
}

#[test]
fn a_bundles_change_is_tied_to_its_service_in_another_spelling() {
    let bundle = Copy::of("watch");
    bundle.edit("changes.jsonl", |text| text.replace(r#""service":"playback""#, r#""service":"Play_Back""#));
    assert_eq!(run(&["investigate", bundle.path(), "--json"]).json()["implicated_deploy"]["service"], "playback");
}
