//! A bundle with profiles.

use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn a_leak_is_traced_to_its_function_at_the_same_confidence() {
    let bundle = Copy::of("slow_burn");
    let investigate = || run(&["investigate", bundle.path(), "--json"]).json();
    let without = investigate();
    assert!(!without.to_string().contains("flame_graph"));

    let rows = [
        ("memory", "10:00", "15:41", "model.Load", 341e8),
        ("memory", "12:40", "15:41", "features.Remember", 543e8),
        ("cpu", "10:00", "15:41", "model.Score", 9000.0),
    ];
    let rows = rows.map(|(resource, start, end, function, value)| {
        let [start, end] = [start, end].map(|time| format!("2026-08-19T{time}:00Z"));
        let stack = ["main", "rank", function];
        json!({"start": start, "end": end, "service": "ranker", "resource": resource, "stack": stack, "value": value})
    });
    fs::write(bundle.file("profiles.jsonl"), rows.map(|row| format!("{row}\n")).concat()).unwrap();
    let with = investigate();

    let diagnosis = &with["diagnosis"];
    let words = "In the memory profile of ranker, features.Remember went from";
    assert!(diagnosis.to_string().contains(words), "{diagnosis}");
    let profiles = items(&with["evidence"]).iter().filter(|it| it["source"] == "profiles");
    let cited = profiles.filter(|it| diagnosis.to_string().contains(text(&it["id"])));
    assert_eq!(cited.map(|it| text(&it["finding"]["resource"])).collect::<Vec<_>>(), ["memory"]);
    for part in ["confidence", "suspects", "ruled_out", "next_evidence"] {
        assert!(!with[part].is_null() && with[part] == without[part], "{part}");
    }
}
