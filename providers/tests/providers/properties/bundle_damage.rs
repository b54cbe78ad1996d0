//! A damaged file is refused by its name and its line, or gives what the analysis may rely on.

use std::fs;

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};
use serde_json::{Value, json};

use super::{block_on, is_in_range, is_sound};
use crate::{
    generated::{SECRET, damage, odd_text, odd_time, seeded},
    support::*,
};

const DOCUMENTS: [&str; 7] = [
    "golden_path/incident.json",
    "golden_path/paging.json",
    "golden_path/database.json",
    "golden_path/code.json",
    "golden_path/kubernetes.json",
    "data_schema/catalog.json",
    "tool_degraded/faults.json",
];

const JSON_FILES: [&str; 4] = ["logs.jsonl", "changes.jsonl", "profiles.jsonl", "traces.json"];
const TEXT_FILES: [&str; 4] = ["metrics.csv", "spans.csv", "topology.csv", "api.log"];

fn records(file: &str) -> Value {
    let (time, nanos) = (at(-60), at(-60).timestamp_nanos_opt().unwrap());
    match file {
        "logs.jsonl" => json!({"time": time, "service": "api", "instance": "a", "message": "m", "previous": false}),
        "changes.jsonl" => {
            json!({"time": time, "service": "api", "kind": "deploy", "version": "2", "instances": ["a"]})
        }
        "profiles.jsonl" => {
            json!({"start": time, "end": at(0), "service": "api", "resource": "cpu", "stack": ["main"], "value": 2})
        }
        _ => json!({"resourceSpans": [{
            "resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "api"}}]},
            "scopeSpans": [{"spans": [{"traceId": "ab".repeat(16), "spanId": "cd".repeat(8), "name": "GET", "kind": 2,
                "startTimeUnixNano": nanos, "endTimeUnixNano": (nanos + 5000).to_string(), "status": {"code": 2}}]}],
        }]}),
    }
}

/// A small bundle with every kind of telemetry.
fn whole() -> Files {
    let (first, second) = (stamp(-60), stamp(-30));
    let files = one("metrics.csv", format!("{METRICS_HEADER}{first},api,a,m,0.5\n{second},api,a,m,1200\n"))
        .with(
            "spans.csv",
            format!("{SPANS_HEADER}t,1,,api,a,GET,{first},900,false\nt,2,1,db,,\"a, b\",{second},7,true\n"),
        )
        .with("topology.csv", "caller,callee\nweb,api\napi,db\n")
        .with(
            "api.log",
            format!("{first} stdout F ERROR a\n\tat B.c(B.java:1)\ntime={second} msg=b\nI0314 13:59:59.5 c\n"),
        );
    JSON_FILES.iter().fold(files, |files, file| files.with(file, records(file).to_string()))
}

/// Whether the bundle loads with `text` for `file`.
fn loads(file: &str, text: &str) -> Result<bool, TestCaseError> {
    match whole().with(file, text).load() {
        Ok(bundle) => {
            prop_assert!(is_sound(&bundle.alert), "{:?}", bundle);
            Ok(true)
        }
        Err(error) => {
            let lines = 1..=text.split(['\n', '\r']).count() as u64;
            prop_assert!(error.file == file && error.line.is_none_or(|line| lines.contains(&line)), "{}", error);
            prop_assert!(!error.cause.is_empty() && !error.cause.contains(SECRET), "{}", error);
            Ok(false)
        }
    }
}

fn check_telemetry(file: &str, text: &str) -> Result<(), TestCaseError> {
    if !loads(file, text)? {
        return Ok(());
    }
    let (replayed, all) = (whole().with(file, text).replay(), everything());
    for it in block_on(replayed.series(&all)).iter() {
        let is_usable = it.samples.iter().all(|sample| sample.value.is_finite() && is_in_range(sample.time));
        let is_ordered = it.samples.is_sorted_by(|a, b| a.time < b.time);
        prop_assert!(is_usable && is_ordered && !it.service.is_empty() && !it.metric.is_empty(), "{:?}", it);
    }
    for it in block_on(replayed.spans(&all)).iter() {
        let is_named = !it.service.is_empty() && !it.trace_id.is_empty() && !it.span_id.is_empty();
        prop_assert!(is_named && is_in_range(it.start) && it.duration_us <= 365 * 86_400 * 1_000_000, "{:?}", it);
    }
    for it in block_on(replayed.lines(&all)).iter() {
        prop_assert!(!it.service.is_empty() && it.time.is_none_or(is_in_range), "{:?}", it);
    }
    for it in block_on(replayed.changes(&all)).iter() {
        prop_assert!(!it.service.is_empty() && is_in_range(it.time), "{:?}", it);
    }
    Ok(())
}

fn document(path: &str) -> (&str, Value) {
    let text = fs::read_to_string(format!("{}/../scenarios/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    (path.rsplit('/').next().unwrap(), serde_json::from_str(&text).unwrap())
}

proptest! {
    #![proptest_config(seeded(384))]

    #[test]
    fn a_damaged_document_is_refused_by_name_or_loads(path in select(&DOCUMENTS[..]), damage in damage()) {
        let (file, document) = document(path);
        loads(file, &damage.to(&document))?;
    }

    #[test]
    fn a_damaged_record_is_refused_by_name_or_is_sound(file in select(&JSON_FILES[..]), damage in damage()) {
        check_telemetry(file, &damage.to(&records(file)))?;
    }

    #[test]
    fn a_file_with_odd_cells_is_refused_by_name_or_is_sound(
        file in select(&TEXT_FILES[..]),
        cells in vec((any::<Index>(), prop_oneof![3 => odd_text(), 1 => odd_time().prop_map(str::to_owned)]), 1..3),
    ) {
        let text = String::from_utf8(whole().0[file].clone()).unwrap();
        let mut parts = Vec::from_iter(text.split_inclusive([',', '\n', ' ']).map(str::to_owned));
        for (place, odd) in cells {
            let part = place.get_mut(&mut parts);
            part.replace_range(..part.len() - 1, &odd);
        }
        check_telemetry(file, &parts.concat())?;
    }

    #[test]
    fn a_file_that_is_cut_short_is_refused_by_name_or_is_sound(
        file in select([JSON_FILES, TEXT_FILES].concat()),
        cut in any::<Index>(),
    ) {
        let text = String::from_utf8(whole().0[file].clone()).unwrap();
        check_telemetry(file, &text[..cut.index(text.len())])?;
    }
}

#[test]
fn the_files_load_before_they_are_damaged() {
    for (file, document) in DOCUMENTS.map(document) {
        whole().with(file, document.to_string()).load().unwrap();
    }
    assert_eq!(block_on(whole().replay().spans(&everything())).items.len(), 3);
}

#[test]
fn a_name_with_nothing_to_see_is_refused() {
    let error = one("topology.csv", "caller,callee\nweb,\u{200b}\n").load().unwrap_err();
    assert_eq!(error.to_string(), "topology.csv, line 2: \"callee\" holds only invisible characters");
}

#[test]
fn a_trace_has_the_same_years_as_any_other_file() {
    let mut trace = records("traces.json");
    let span = &mut trace["resourceSpans"][0]["scopeSpans"][0]["spans"][0];
    (span["startTimeUnixNano"], span["endTimeUnixNano"]) = (json!(8e18), json!(8e18));
    assert!(one("traces.json", trace.to_string()).load().unwrap_err().cause.contains("is no time"));
}
