//! The Diagnosis: where the walk upstream ends, and how sure it is.

use super::*;

#[test]
fn datahub_gives_the_diagnosis_that_the_replay_does() {
    for scenario in ["data_freshness", "data_schema", "data_pii"] {
        let warehouse = Warehouse::of(scenario);
        let live = warehouse.serve("dry_run", "").investigate(&warehouse.failure());
        let replayed = run(&["investigate", Copy::of(scenario).path(), "--json"]).json();
        assert_eq!((cause(&live), &live["kind"]), (cause(&replayed), &"data".into()), "{live}");
        assert_eq!(live["triage"]["blast_radius"]["summary"], replayed["triage"]["blast_radius"]["summary"]);
        assert_eq!((&live["confidence"], &live["failed_tool_calls"]), (&"high".into(), &json!([])));
        assert!(!warehouse.heard().contains("mutation") && warehouse.slack.messages().is_empty());
        assert!(warehouse.github.server.requests().iter().all(|it| it.method == "GET"));
    }
}

#[test]
fn renaming_the_assets_in_a_copy_renames_the_diagnosis() {
    for (scenario, old) in [("data_freshness", "trips"), ("data_schema", "payments"), ("data_pii", "signups")] {
        let copy = Copy::of(scenario);
        copy.edit_all(|text| text.replace(old, "parcels").replace("marts.", "gold."));
        let status = run(&["demo", copy.path(), "--yes", "--json"]).json();
        assert!(text(&status["diagnosis"]["summary"]).starts_with("raw.parcels "), "{}", status["diagnosis"]);
        assert!(!status["diagnosis"].to_string().contains(old) && !status.to_string().contains("marts."));
        assert_eq!(run(&["eval", copy.path()]).code, 0);
    }
}

#[test]
fn the_blast_radius_has_what_is_downstream_and_its_owners() {
    let status = run(&["demo", "data_freshness", "--json"]).json();
    let expected = "Downstream of raw.trips: 2 datasets (staging.fares and marts.daily_revenue) and 1 dashboard \
        (Revenue by city). Their owners are analytics-lead and finance.";
    assert_eq!(status["triage"]["blast_radius"]["summary"], expected);
}

#[test]
fn a_cycle_is_walked_once_and_the_first_to_stop_in_it_is_the_cause() {
    for (from, to) in [("marts.daily_revenue", "raw.trips"), ("staging.fares", "raw.trips"), ("raw.trips", "raw.trips")]
    {
        let warehouse = Warehouse::of("data_freshness");
        let urn = warehouse.datahub.catalog().asset(from)["urn"].clone();
        warehouse.datahub.catalog().asset(to)["upstream"].as_array_mut().unwrap().push(urn);
        let status = warehouse.serve("dry_run", "").investigate(&warehouse.failure());
        assert_eq!(cause(&status)[..2], ["raw.trips", "stale_data"], "{from}");
        let requests = warehouse.datahub.server.requests();
        assert_eq!(requests.iter().filter(|it| it.body.contains("UPSTREAM") && is_about(it, "lineage", to)).count(), 1);
    }
}

#[test]
fn a_partial_reply_upstream_is_a_gap_that_lowers_confidence() {
    for (operation, asset) in [("lineage", "raw.trips"), ("operations", "app.rides")] {
        let warehouse = Warehouse::of("data_freshness");
        warehouse.datahub.server.intercept(move |request, usual| {
            let mut reply: Value = serde_json::from_str(&usual(request).body).unwrap();
            match (is_about(request, operation, asset), operation) {
                (false, _) => {}
                (true, "lineage") => reply["data"]["searchAcrossLineage"]["isPartial"] = true.into(),
                (true, _) => reply["errors"] = datahub::refusal(403, "Not allowed")["errors"].take(),
            }
            Response::json(200, &reply)
        });
        let status = warehouse.serve("dry_run", "").investigate(&warehouse.failure());
        assert_eq!(cause(&status), ["raw.trips", "stale_data", "medium"], "{operation}");
        assert!(status["next_evidence"].to_string().contains("What was not seen"), "{}", status["next_evidence"]);
    }
}

#[test]
fn a_dataset_that_the_catalog_lacks_is_insufficient_and_names_its_namesake() {
    let warehouse = Warehouse::of("data_freshness");
    let event = serde_json::from_str(&warehouse.failure().to_string().replace("PROD", "DEV")).unwrap();
    let status = warehouse.serve("dry_run", "").investigate(&event);
    assert_eq!(status["status"], "insufficient_confidence");
    assert!(text(&status["next_evidence"][0]).ends_with("marts.daily_revenue,PROD)."), "{}", status["next_evidence"]);
}

#[test]
fn a_misspelt_key_or_an_unknown_upstream_in_the_catalog_file_is_refused() {
    for (right, wrong, words) in [
        ("\"tags\"", "\"tag\"", "unknown field `tag`"),
        ("[\"urn:li:dataset:(urn", "[\"urn:li:dataset:(x", "is not among them"),
    ] {
        let copy = Copy::of("data_pii");
        copy.edit("catalog.json", |json| json.replace(right, wrong));
        let ran = run(&["investigate", copy.path()]);
        assert!(ran.code == 2 && ran.stderr.contains("catalog.json") && ran.stderr.contains(words), "{}", ran.stderr);
    }
}

/// The times at which something was done in each of so many hours, up to so many hours before the alert.
fn hourly(warehouse: &Warehouse, until: i64) -> Value {
    (until..until + 6).rev().map(|ago| json!(warehouse.story.alert_at() - chrono::TimeDelta::hours(ago))).collect()
}

#[test]
fn trouble_upstream_that_the_late_dataset_did_not_stop_with_is_not_its_cause() {
    // The hours since the last load of the mart, and of all that is between it and the source.
    for (scenario, mart, own, others) in [
        ("data_freshness", "marts.daily_revenue", 20, &[("raw.trips", 3), ("staging.fares", 3)][..]),
        ("data_freshness", "marts.daily_revenue", 7, &[("raw.trips", 4000), ("staging.fares", 4000)]),
        ("data_schema", "marts.payouts", 2, &[]),
    ] {
        let warehouse = Warehouse::of(scenario);
        for (asset, hours) in others.iter().chain([&(mart, own)]) {
            warehouse.datahub.catalog().asset(asset)["updates"] = hourly(&warehouse, *hours);
        }
        warehouse.datahub.catalog().asset(mart)["assertions"] = json!([]);
        warehouse.datahub.catalog().assets.retain(|it| scenario != "data_schema" || !text(&it["urn"]).contains("stg_"));
        if scenario == "data_schema" {
            let source = warehouse.datahub.catalog().asset("raw.payments")["urn"].clone();
            warehouse.datahub.catalog().asset(mart)["upstream"] = json!([source]);
        }
        let status = warehouse.serve("dry_run", "").investigate(&warehouse.incident(1));
        assert_eq!(cause(&status)[..2], [mart, "stale_data"], "{own}: {}", status["diagnosis"]);
    }
}

#[test]
fn a_column_that_is_back_is_ruled_out_and_a_rename_that_no_commit_bears_out_gets_no_draft() {
    let copy = Copy::of("data_schema");
    copy.edit("catalog.json", |json| json.replace(r#"{"name": "fee_amount","#, r#"{"name": "fee","#));
    let status = run(&["demo", copy.path(), "--json"]).json();
    assert!(cause(&status)[0] == "staging.stg_payments" && status["ruled_out"].to_string().contains("has it again"));

    let copy = Copy::of("data_schema");
    copy.edit_all(|json| json.replace("fee_amount", "tip"));
    let status = run(&["demo", copy.path(), "--json"]).json();
    assert_eq!((cause(&status)[0], &status["data"]["pull_request"]), ("raw.payments", &Value::Null));
}

#[test]
fn with_no_change_upstream_a_failed_quality_check_is_the_cause_and_the_earliest_one_leads() {
    let copy = Copy::of("data_pii");
    let cause_with = |field: &str, value: Value| {
        copy.edit("catalog.json", |catalog| {
            let mut catalog: Value = serde_json::from_str(&catalog).unwrap();
            catalog["assets"][0][field] = value;
            catalog.to_string()
        });
        cause(&run(&["investigate", copy.path(), "--json"]).json()).map(str::to_owned)
    };
    assert_eq!(cause_with("schema_changes", json!([])), ["marts.customers", "data_quality", "medium"]);
    let failed = json!([{"urn": "urn:li:assertion:raw-dates", "kind": "quality", "column": "birth_date",
        "failed": ["2026-05-12T04:30:00Z"]}]);
    assert_eq!(cause_with("assertions", failed), ["raw.signups", "data_quality", "high"]);
}
