//! `sentinel investigate` on bundles as people really save them, and on broken ones.

use std::{fs, io::Write};

use chrono::DateTime;
use serde_json::{Value, json};

use crate::support::*;

/// What must not depend on how the files were saved.
fn result(bundle: &Copy) -> Value {
    let status = run(&["investigate", bundle.path(), "--json"]).json();
    let mut claims: Vec<_> = items(&status["evidence"]).iter().map(|evidence| text(&evidence["claim"])).collect();
    claims.sort_unstable();
    json!([
        status["confidence"],
        status["suspects"],
        status["diagnosis"],
        status["ruled_out"],
        status["recommendation"],
        claims
    ])
}

#[test]
fn it_diagnoses_and_changes_nothing() {
    let copy = Copy::of("golden_path");
    let contents =
        || files_in(copy.path().as_ref()).into_iter().map(|file| fs::read(file).unwrap()).collect::<Vec<_>>();
    let before = contents();
    let status = finish(sentinel().current_dir(copy.path()).args(["investigate", ".", "--json"])).json();
    assert_eq!((&status["status"], &status["suspects"][0]["kind"]), (&"completed".into(), &"missing_index".into()));
    assert_eq!((&status["recommendation"]["executable"], &status["approval_request"]), (&false.into(), &Value::Null));
    assert!(before == contents());
}

#[test]
fn a_bundle_saved_by_a_spreadsheet_on_windows_gives_the_same_result() {
    let copy = Copy::of("golden_path");
    let clean = result(&copy);

    copy.edit("metrics.csv", |csv| {
        let mut rows: Vec<_> = csv.lines().map(str::to_owned).collect();
        rows[0] = rows[0].to_uppercase();
        for row in &mut rows[1..] {
            let (time, rest) = row.split_once(',').unwrap();
            *row = format!("{},{rest}", DateTime::parse_from_rfc3339(time).unwrap().timestamp());
        }
        rows[1..].reverse();
        rows.join("\n").replace(',', ";").replace('.', ",")
    });
    copy.edit("topology.csv", |csv| csv.replace("caller,callee", "Caller,Callee").replace(',', ";"));
    copy.edit_all(|text| format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n\r\n")));
    let mut zipped =
        flate2::write::GzEncoder::new(fs::File::create(copy.file("spans.csv.gz")).unwrap(), Default::default());
    zipped.write_all(&fs::read(copy.file("spans.csv")).unwrap()).unwrap();
    zipped.finish().unwrap();
    fs::remove_file(copy.file("spans.csv")).unwrap();

    assert_eq!(result(&copy), clean);
}

#[test]
fn an_unusable_file_gives_exit_2_with_its_name_line_and_cause() {
    let cases = [
        ("metrics.csv", "yesterday,web,,latency_p95,1", "yesterday"),
        ("metrics.csv", "2026-03-10T14:00:00Z,web,,latency_p95,slow", "slow"),
        ("logs.jsonl", "{\"message\": \"no service\"}", "service"),
    ];
    for (file, row, cause) in cases {
        let copy = Copy::of("golden_path");
        copy.edit(file, |text| {
            let mut rows: Vec<_> = text.lines().collect();
            rows.insert(6, row);
            rows.join("\n")
        });
        let ran = run(&["investigate", copy.path(), "--json"]);
        assert_eq!((ran.code, ran.stdout.as_str()), (2, ""));
        assert!(ran.stderr.contains(&format!("{file}, line 7")) && ran.stderr.contains(cause), "{}", ran.stderr);
    }
}

#[test]
fn an_alert_alone_is_insufficient_confidence_and_no_alert_is_unusable() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().to_str().unwrap();
    let ran = run(&["investigate", path]);
    assert!(ran.code == 2 && ran.stderr.contains("incident.json"), "{}", ran.stderr);

    fs::write(folder.path().join("incident.json"), r#"{"title": "Slow", "at": "2026-01-01T00:00:00Z"}"#).unwrap();
    let status = run(&["investigate", path, "--json"]).json();
    assert_eq!((&status["status"], &status["diagnosis"]), (&"insufficient_confidence".into(), &Value::Null));
    assert!(!items(&status["next_evidence"]).is_empty() && !items(&status["evidence_gaps"]).is_empty());
}

#[test]
fn a_new_error_is_shown_though_it_makes_no_suspect() {
    let folder = tempfile::tempdir().unwrap();
    let alert = json!({"title": "Down", "at": "2026-03-14T13:59:30Z", "service": "api"});
    fs::write(folder.path().join("incident.json"), alert.to_string()).unwrap();
    let line = |second: u32| {
        let words = if second < 57 * 60 { "INFO served a page" } else { "ERROR connection refused to db" };
        format!("2026-03-14T13:{:02}:{:02}Z {words}\n", second / 60, second % 60)
    };
    fs::write(folder.path().join("api.log"), (0..3570).step_by(2).map(line).collect::<String>()).unwrap();
    let report = run(&["investigate", folder.path().to_str().unwrap()]).stdout;
    assert!(report.contains("connection refused to db") && !report.contains("stands out"), "{report}");
}

#[test]
fn always_fanning_out_investigates_the_healthy_services_too_and_names_the_same_cause() {
    let (bundle, always) = (Copy::of("watch"), ConfigFile::of("[investigations]\nfan_out = 'always'"));
    let gated = run(&["investigate", bundle.path(), "--json"]).json();
    let fanned = run(&["investigate", bundle.path(), "--json", "--config", always.path()]).json();
    assert_eq!([&gated, &fanned].map(|it| items(&it["service_reports"]).len()), [0, 5]);
    assert_eq!([&gated, &fanned].map(|it| &it["suspects"][0]["name"]), ["playback"; 2]);
}
