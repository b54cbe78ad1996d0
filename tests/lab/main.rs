//! Real incidents in the live lab. Put the folders that `lab/install` prints on PATH, start a control plane with
//! `tests/support/kube/kube-up DIR up`, and set `SENTINEL_TEST_CLUSTER` to DIR.
#![cfg(test)]

use std::{
    path::Path,
    sync::{Mutex, PoisonError},
};

use chrono::{DateTime, Utc};
use sentinel_lab::{EXPORT, Fault, Lab, ORDERS, Release, STOREFRONT};
use sentinel_services::process::eventually;
use serde_json::Value;

/// One lab's load would be a fault in the other's shop.
static MACHINE: Mutex<()> = Mutex::new(());

fn in_the_lab(test: impl FnOnce(&Lab)) {
    let _alone = MACHINE.lock().unwrap_or_else(PoisonError::into_inner);
    test(&Lab::start(Path::new(env!("CARGO_BIN_EXE_sentinel"))));
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list} is not a list"))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

fn time(value: &Value) -> DateTime<Utc> {
    text(value).parse().unwrap()
}

/// The Evidence that a Diagnosis or a result cites, from one tool.
fn cited<'a>(status: &'a Value, by: &Value, tool: &str) -> &'a Value {
    let is_it = |it: &&Value| items(&by["citations"]).contains(&it["id"]) && it["provenance"]["tool"] == tool;
    items(&status["evidence"]).iter().find(is_it).unwrap_or_else(|| panic!("nothing of {tool} is cited: {status:#}"))
}

fn assert_names(status: &Value, kind: &str, words: &[&str]) {
    let suspect = &status["suspects"][0];
    let found = [&suspect["name"], &suspect["kind"], &status["confidence"]];
    assert_eq!(found, [ORDERS, kind, "high"], "{status:#}");
    let summary = text(&status["diagnosis"]["summary"]);
    assert!(words.iter().all(|word| summary.contains(word)), "{summary}");
}

/// From a laptop, while the fault lasts: the same cause, and a bundle that replays to the same words.
fn assert_captured(lab: &Lab, kind: &str, words: &[&str]) {
    let folder = lab.sentinel.folder().join("captured").display().to_string();
    let captured = lab.sentinel.json(&["capture", &folder, "--service", STOREFRONT]);
    let live = &captured["live"];
    assert_eq!(captured["same"], true, "{}", captured["differences"]);
    assert_names(live, kind, words);
    let replayed = lab.sentinel.json(&["investigate", &folder]);
    assert_names(&replayed, kind, words);
    assert_eq!(replayed["diagnosis"]["summary"], live["diagnosis"]["summary"]);
}

#[test]
#[ignore = "needs real Kubernetes, PostgreSQL, Prometheus, Alertmanager and Jaeger"]
fn a_bad_deploy_is_named_approved_rolled_back_and_verified() {
    in_the_lab(|lab| {
        lab.cause(Fault::BadDeploy);
        let watch = lab.watch();
        let words = ["orders v1.1.0", "#42", "no index serves orders.email"];
        assert_eq!(watch["kind"], "watch");
        assert_names(&watch, "missing_index", &words);

        let asking = lab.page();
        assert_eq!((&asking["id"], text(&asking["status"])), (&watch["id"], "waiting_for_approval"), "{asking:#}");
        assert_eq!(asking["diagnosis"], watch["diagnosis"], "the Watch's Evidence is reused");
        for (tool, provider) in
            [("observe.check_db_indexes", "postgres"), ("observe.check_db_slow_queries", "postgres")]
        {
            assert_eq!(cited(&asking, &asking["diagnosis"], tool)["provenance"]["provider"], provider);
        }
        for provider in ["prometheus", "jaeger", "kubernetes", "github"] {
            assert!(items(&asking["evidence"]).iter().any(|it| it["provenance"]["provider"] == provider), "{provider}");
        }
        assert_captured(lab, "missing_index", &words);
        assert_eq!((lab.namespace.patches(), lab.release()), (vec![], Release::ByEmail));

        let slack = &lab.accounts.slack;
        eventually("the buttons", || slack.messages().into_iter().find(|it| it.buttons().contains(&"Approve")));
        let approved_at = Utc::now();
        lab.sentinel.receive(&slack.press("Approve", &slack.user_id("alice")));
        let is_over = |status: &Value| status["status"] == "completed";
        let over = eventually("the end", || Some(lab.sentinel.status(text(&asking["id"]))).filter(is_over));

        let result = &over["remediation_result"];
        assert_eq!(result["outcome"], "mitigated", "{result:#}");
        assert_eq!((lab.namespace.patches(), lab.release()), (vec![200], Release::First));
        let recovery = cited(&over, result, "observe.verify_recovery");
        assert_eq!(recovery["provenance"]["provider"], "prometheus");
        assert!(time(&recovery["window"]["end"]) > approved_at, "{recovery:#}");
        assert_eq!(items(&lab.sentinel.json(&["list"])).len(), 1, "one firing is one Watch");
    });
}

#[test]
#[ignore = "needs real Kubernetes, PostgreSQL, Prometheus, Alertmanager and Jaeger"]
fn a_lock_just_after_a_harmless_deploy_gets_no_rollback() {
    in_the_lab(|lab| {
        lab.cause(Fault::LockedTable);
        lab.watch();
        let status = lab.page();
        let words = [EXPORT, "lock on orders"];
        assert_names(&status, "database_lock", &words);
        assert_eq!(
            cited(&status, &status["diagnosis"], "observe.check_db_locks")["provenance"]["provider"],
            "postgres"
        );
        assert_ne!(status["recommendation"]["action"], "rollback", "{status:#}");
        assert_eq!((text(&status["status"]), &status["approval_request"]), ("completed", &Value::Null));
        assert!(status["ruled_out"].to_string().contains("v1.0.1"), "the deploy was seen: {:#}", status["ruled_out"]);
        assert_captured(lab, "database_lock", &words);
        assert_eq!((lab.namespace.patches(), lab.release()), (vec![], Release::Reworded));
    });
}
