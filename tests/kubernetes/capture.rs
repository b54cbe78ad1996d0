//! `sentinel capture` with a kubeconfig alone.

use std::fs;

use serde_json::json;

use crate::{lab::*, support::*};

#[test]
#[ignore = "needs a real API server"]
fn a_real_clusters_fault_is_captured_without_its_secrets() {
    let stage = Stage::bare();
    let namespace = &stage.namespace;
    let mut release = stage.release(BAD);
    release["spec"]["template"]["spec"]["containers"][0]["args"] = json!(["-p", "hunter2-argument"]);
    namespace.deploy(&[release]);
    let object = |kind: &str, field: &str, content| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": BLAMED}, field: content});
    namespace.apply(&[
        object("Secret", "stringData", json!({"a": "hunter2-secret"})),
        object("Service", "spec", json!({"selector": {"app": "canary"}, "ports": [{"port": 80}]})),
    ]);

    let folder = stage.file("case");
    let mut command = sentinel();
    command.env("KUBECONFIG", stage.file("kubeconfig")).arg("capture").arg(&folder);
    let report = finish(command.args(["--namespace", &namespace.name, "--json"])).json();
    assert_eq!(report["live"]["suspects"][0]["kind"], "service_selector_mismatch", "{:#}", report["live"]);
    assert!(text(&report["live"]["diagnosis"]["summary"]).contains("canary"));
    assert_eq!((&report["same"], &report["replayed"]["diagnosis"]), (&json!(true), &report["live"]["diagnosis"]));

    let saved: String = files_in(&folder).iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    assert!(saved.contains("\"args\"") && !saved.contains("hunter2") && !saved.contains("last-applied"));
    assert_eq!(run(&["eval", folder.to_str().unwrap(), "--json"]).json()["passed"], true);
}
