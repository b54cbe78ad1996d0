//! `sentinel capture`, on stand-ins for Datadog, GitHub and a cluster.

use std::{fs, path::Path};

use sentinel_stand_ins::Story;
use serde_json::Value;

use crate::{preflight::site::Site, support::*};

const ALERTING: &str = "checkout-service";

/// Captures into `folder`, and holds the bundle to its promises. Gives the live status.
fn capture(site: &Site, folder: &Path, more: &[&str]) -> Value {
    let folder = folder.to_str().unwrap();
    let ran = site.run(&[&["capture", folder, "--service", ALERTING, "--json"], more].concat());
    let (report, again) = (ran.json(), run(&["investigate", folder, "--json"]).json());
    assert!(ran.stderr.contains("Read it before you share it"), "{}", ran.stderr);
    for part in ["status", "confidence", "suspects", "diagnosis", "recommendation", "ruled_out", "next_evidence"] {
        assert_eq!(report["replayed"][part], report["live"][part], "{part}");
        assert_eq!(again[part], report["live"][part], "{part}");
    }
    assert_eq!(report["same"], true);
    assert_eq!(items(&report["files"]).len(), files_in(folder.as_ref()).len());
    for file in files_in(folder.as_ref()) {
        let content = fs::read_to_string(&file).unwrap();
        assert!(!content.contains("hunter2") && !content.contains("@example.com"), "{file:?}");
    }
    assert_eq!(run(&["eval", folder, "--json"]).json()["passed"], true);
    report["live"].clone()
}

#[test]
fn a_captured_incident_replays_to_the_same_diagnosis_and_is_a_regression_case() {
    let (site, parent) = (Site::start(), tempfile::tempdir().unwrap());
    let folder = parent.path().join("case");
    let live = capture(&site, &folder, &[]);
    assert_eq!((text(&live["confidence"]), text(&live["suspects"][0]["kind"])), ("high", "missing_index"));
    assert_eq!(site.pagerduty.server.requests().len() + site.slack.server.requests().len(), 0);
    assert!(fs::read_to_string(folder.join("logs.jsonl")).unwrap().contains("[redacted]"));

    let oracle = fs::read_to_string(folder.join("oracle.json")).unwrap();
    fs::write(folder.join("oracle.json"), oracle.replace("missing_index", "database_lock")).unwrap();
    let corrected = run(&["eval", folder.to_str().unwrap()]);
    assert!(corrected.code == 1 && corrected.stdout.contains("first suspect"), "{}", corrected.stdout);
}

#[test]
fn a_direct_commit_and_a_chosen_window_are_replayed_too() {
    let scenario = Copy::of("golden_path");
    scenario.edit("code.json", |content| {
        let mut code: Value = serde_json::from_str(&content).unwrap();
        for repository in code["repositories"].as_array_mut().unwrap() {
            let pulls = repository["pull_requests"].clone();
            for commit in
                repository["commits"].as_array_mut().unwrap().iter_mut().filter(|it| it["pull_request"] == 847)
            {
                commit["files"] = items(&pulls).iter().find(|it| it["number"] == 847).unwrap()["files"].clone();
                commit["pull_request"] = Value::Null;
            }
        }
        code.to_string()
    });
    let (site, parent) = (Site::of(&Story::in_folder(scenario.path())), tempfile::tempdir().unwrap());
    let live = capture(&site, &parent.path().join("case"), &["--since", "45m"]);
    let tools: Vec<_> = items(&live["evidence"]).iter().map(|it| text(&it["provenance"]["tool"])).collect();
    assert!(tools.contains(&"repo.diff_commit"), "{tools:?}");
    assert_eq!((text(&live["confidence"]), text(&live["recommendation"]["action"])), ("high", "rollback"));
}

#[test]
fn a_person_is_told_what_was_saved_and_a_full_folder_is_left_alone() {
    let (site, parent) = (Site::start(), tempfile::tempdir().unwrap());
    let capture = |folder: &Path| site.run(&["capture", folder.to_str().unwrap(), "--service", ALERTING]);
    let said = capture(parent.path()).stdout.replace('\n', " ");
    for words in ["metrics.csv", "Its replay gives the same result", "Read it before you share it"] {
        assert!(said.contains(words), "{said}");
    }

    let (files, requests) = (files_in(parent.path()), site.requests_to_vendors());
    for (folder, cause) in [("", "it is not empty"), ("metrics.csv", "Not a directory"), ("a/b", "does not exist")] {
        let refused = capture(&parent.path().join(folder));
        assert!(refused.code == 2 && refused.stderr.contains(cause), "{}", refused.stderr);
    }
    assert_eq!((files_in(parent.path()), site.requests_to_vendors()), (files, requests));
}
