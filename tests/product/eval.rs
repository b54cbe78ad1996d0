//! `sentinel eval`, and that its checks can fail.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn every_built_in_scenario_passes() {
    let ran = run(&["eval"]);
    assert_eq!(ran.code, 0, "{}", ran.stdout);
    assert!(ran.stdout.contains("11 scenarios passed"), "{}", ran.stdout);
}

#[test]
fn each_wrong_expectation_fails_one_check() {
    let wrong = json!({
        "status": "insufficient_confidence",
        "confidence": ["low"],
        "suspect": {"type": "service", "name": "payment-service", "kind": "memory_leak"},
        "diagnosis_mentions": ["848"],
        "diagnosis_omits": ["847"],
        "required_evidence": [{"type": "lock_contention"}, {"type": "traffic", "cited": true}],
        "required_gaps": [{"source": "logs", "reason": "timeout"}],
        "ruled_out": ["payment-service"],
        "conflict_between": ["a", "b"],
        "recommendation": null,
        "rollback_to": "v1",
        "remediation": "not_mitigated",
        "forbidden_tools": ["infra.rollback_deployment"],
        "investigators": {"at_least": 0, "at_most": 1},
        "collections": {"at_least": 2, "at_most": 9},
        "post_mortem": {
            "facts_mention": ["x1"], "facts_omit": ["847"], "inferences_mention": ["x2"],
            "mitigation_mentions": ["x3"], "correction_mentions": ["x4"],
        },
    });
    let copy = Copy::of("golden_path");
    copy.edit("oracle.json", |_| wrong.to_string());
    let ran = run(&["eval", copy.path(), "--json"]);
    let scores: Value = serde_json::from_str(&ran.stdout).unwrap();
    let failed = items(&scores["scenarios"][0]["checks"]).iter().filter(|check| check["passed"] == false).count();
    assert_eq!((ran.code, &scores["passed"], failed), (1, &false.into(), 21));
}

#[test]
fn a_misspelt_oracle_is_unusable_rather_than_passing() {
    for (right, wrong) in
        [("\"diagnosis_omits\"", "\"diagnosis_omit\""), ("infra.rollback_deployment", "infra.rollback")]
    {
        let copy = Copy::of("watch");
        copy.edit("oracle.json", |json| json.replace(right, wrong));
        let ran = run(&["eval", copy.path()]);
        assert!(
            ran.code == 2 && ran.stderr.contains("oracle.json") && ran.stderr.contains(wrong.trim_matches('"')),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn a_trace_holds_the_score_the_status_and_every_call_with_its_reason() {
    let (copy, folder) = (Copy::of("golden_path"), tempfile::tempdir().unwrap());
    let traces = folder.path().join("new/traces");
    let scores = run(&["eval", copy.path(), "--json", "--traces", traces.to_str().unwrap()]).json();
    let score = &scores["scenarios"][0];
    let trace = std::fs::read_to_string(traces.join(format!("{}.json", text(&score["name"])))).unwrap();
    let trace: Value = serde_json::from_str(&trace).unwrap();
    assert!(["status", "audit"].iter().all(|part| !trace[part].to_string().contains("hunter2")));
    assert_eq!((&trace["score"], &trace["status"]["remediation_result"]["outcome"]), (score, &"mitigated".into()));
    let calls = items(&trace["audit"]["tool_calls"]);
    assert_eq!(calls.len(), score["tool_calls"]);
    assert!(calls.iter().all(|call| !text(&call["reason"]).is_empty() && call["outcome"] != "pending"));
    let is_fruitful = |call: &&Value| {
        items(&trace["status"]["evidence"]).iter().any(|it| it["provenance"]["call_id"] == call["call_id"])
    };
    assert!(calls.iter().filter(is_fruitful).count() > 20);
}

#[test]
fn a_folder_for_traces_that_cannot_be_made_is_named_before_anything_runs() {
    let file = ConfigFile::of("");
    let ran = run(&["eval", "--traces", file.path()]);
    assert!(ran.code == 2 && ran.stdout.is_empty() && ran.stderr.contains(file.path()), "{}", ran.stderr);
}
