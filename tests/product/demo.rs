//! `sentinel demo` and `sentinel tools`.

use std::{collections::BTreeSet, fs};

use crate::support::*;

#[test]
fn the_golden_path_runs_from_alert_to_post_mortem() {
    let status = run(&["demo", "--yes", "--json"]).json();
    assert_eq!(
        (&status["status"], &status["phase"], &status["confidence"]),
        (&"completed".into(), &"post_mortem".into(), &"high".into())
    );
    assert_eq!(status["remediation_result"]["outcome"], "mitigated");

    let evidence = items(&status["evidence"]);
    let fruitful: BTreeSet<_> = evidence.iter().map(|it| text(&it["provenance"]["call_id"])).collect();
    assert!(fruitful.len() > 20, "only {} calls added Evidence", fruitful.len());
    assert_eq!(evidence.iter().filter(|it| it["finding"]["type"] == "rollback_receipt").count(), 1);

    let mut contexts: Vec<_> = items(&status["service_reports"]).iter().map(|report| &report["context_id"]).collect();
    contexts.extend([&status["triage"]["blast_radius"]["context_id"], &status["rollback_readiness"]["context_id"]]);
    assert_eq!(contexts.into_iter().map(text).collect::<BTreeSet<_>>().len(), 4);

    let summary = text(&status["diagnosis"]["summary"]);
    assert!(summary.contains("#847") && summary.contains("orders.user_id"), "{summary}");
}

#[test]
fn the_diagnosis_follows_a_renamed_service_pull_request_table_and_column() {
    let renames = [("payment-service", "billing"), ("847", "912"), ("orders", "invoices"), ("user_id", "account_ref")];
    let copy = Copy::of("golden_path");
    copy.edit_all(|text| renames.iter().fold(text, |text, (old, new)| text.replace(old, new)));
    fs::remove_file(copy.file("oracle.json")).unwrap();

    let status = run(&["demo", copy.path(), "--yes", "--json"]).json();
    let summary = text(&status["diagnosis"]["summary"]);
    assert!(["billing", "#912", "invoices.account_ref"].iter().all(|name| summary.contains(name)), "{summary}");
    assert!(renames.iter().all(|(old, _)| !summary.contains(old)), "{summary}");
    assert_eq!(
        (&status["recommendation"]["service"], &status["remediation_result"]["outcome"]),
        (&"billing".into(), &"mitigated".into())
    );
}

#[test]
fn with_the_index_in_place_no_missing_index_is_claimed() {
    let copy = Copy::of("golden_path");
    copy.edit("database.json", |json| {
        let mut database: serde_json::Value = serde_json::from_str(&json).unwrap();
        for table in database["tables"].as_array_mut().unwrap() {
            table["indexes"]
                .as_array_mut()
                .unwrap()
                .push(serde_json::json!({"name": "by_user", "columns": ["user_id"]}));
        }
        database.to_string()
    });
    let status = run(&["demo", copy.path(), "--json"]).json();
    assert_eq!(status["suspects"][0]["name"], "payment-service");
    assert_ne!(status["suspects"][0]["kind"], "missing_index");
}

#[test]
fn a_rollback_that_changes_nothing_is_not_mitigated() {
    let copy = Copy::of("golden_path");
    copy.edit("after/metrics.csv", |csv| {
        let stay_slow = |row: &str| match row.rsplit_once(',') {
            Some((key, _)) if key.ends_with("latency_p95") => format!("{key},2.8\n"),
            _ => format!("{row}\n"),
        };
        csv.lines().map(stay_slow).collect()
    });
    assert_eq!(run(&["demo", copy.path(), "--yes", "--json"]).json()["remediation_result"]["outcome"], "not_mitigated");
    fs::remove_dir_all(copy.file("after")).unwrap();
    copy.edit("metrics.csv", |csv| {
        csv.lines()
            .filter(|row| *row < "2026-03-10T14:32:01" || row.starts_with("time"))
            .map(|row| format!("{row}\n"))
            .collect()
    });
    assert_eq!(run(&["demo", copy.path(), "--yes", "--json"]).json()["remediation_result"]["outcome"], "inconclusive");
}

#[test]
fn without_a_yes_or_a_terminal_it_stops_at_the_approval() {
    let status = run(&["demo", "--json"]).json();
    assert_eq!(
        (&status["status"], &status["approval_request"]["state"]),
        (&"waiting_for_approval".into(), &"open".into())
    );
    assert_eq!(status["approval_request"]["evidence_summary"], status["diagnosis"]["summary"]);
    assert!(text(&status["approval_request"]["expected_effect"]).contains("v2.14.0"));
    assert!(status["remediation_result"].is_null() && status["post_mortem"].is_null());
}

#[test]
fn the_reports_read_as_they_should() {
    insta::assert_snapshot!("golden_report", run(&["demo", "--yes"]).stdout);
    insta::assert_snapshot!("conflicting_report", run(&["demo", "conflicting_reports"]).stdout);
}

#[test]
fn an_unknown_scenario_is_wrong_usage_and_the_known_ones_are_named() {
    let ran = run(&["demo", "golden", "--json"]);
    assert_eq!((ran.code, ran.stdout.as_str()), (2, ""));
    assert!(ran.stderr.contains("golden_path") && ran.stderr.contains("slow_burn"), "{}", ran.stderr);
}

#[test]
fn the_tools_are_listed_with_their_whole_contracts() {
    let tools = run(&["tools", "--json"]).json();
    for tool in items(&tools) {
        for field in
            ["namespace", "permission", "phases", "input_schema", "output_schema", "retry", "failure_modes", "audit"]
        {
            assert!(!tool[field].is_null(), "{} has no {field}", tool["name"]);
        }
    }
    let spawn = items(&tools).iter().find(|tool| tool["name"] == "infra.spawn_service_investigator").unwrap();
    assert_eq!(
        (&spawn["permission"], &spawn["phases"]),
        (&"read_only".into(), &serde_json::json!(["service_investigation"]))
    );
}
