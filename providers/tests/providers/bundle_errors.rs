//! A file that could only be guessed at is refused, with its name, the line and the cause.

use std::fs;

use sentinel_providers::bundle::{Bundle, Directory};

use crate::support::*;

#[track_caller]
fn assert_refused(file: &str, contents: impl AsRef<[u8]>, line: u64, cause: &str) {
    let message = one(file, contents).load().unwrap_err().to_string();
    assert!(message.starts_with(&format!("{file}, line {line}: ")) && message.contains(cause), "{message}");
}

#[test]
fn a_bad_metrics_row_is_named_by_its_line_under_any_line_end() {
    let cases = [
        ("yesterday,api,,x,1", "time \"yesterday\" is not a time"),
        ("01/02/26 14:00,api,,x,1", "write it year first"),
        ("2026-03-14,api,,x,1", "is not a time"),
        ("2026-02-30 14:00:00,api,,x,1", "is not a time"),
        ("2026-03-14 02:00:00 PM,api,,x,1", "not UTC or an offset"),
        ("2026-03-14 14:00:00 CST,api,,x,1", "not UTC or an offset"),
        ("9999-12-31T23:59:59Z,api,,x,1", "between the years"),
        ("46095.58,api,,x,1", "not an epoch time"),
        ("20260314140000,api,,x,1", "not an epoch time"),
        ("1.7735E+12,api,,x,1", "has been rounded"),
        ("1773496801,,,x,1", "\"service\" is missing"),
        ("1773496801,a\u{1b}[0m,,x,1", "control character"),
        ("1773496801,api,,x,12 ms", "value \"12 ms\" is not a number"),
        ("1773496801,api,,x,12%", "is not a number"),
        ("1773496801,api,,x,\"1,2,3\"", "is not a number"),
        ("1773496801,api,,x,\"1,234\"", "could mean 1.234 or 1234"),
        ("1773496801,api,,x,0,5", "has 6 fields, but the header has 5"),
        ("1773496801,api,x", "has 3 of the header's 5 fields"),
        ("1773496801,api,,\"x,1", "never closed"),
        ("1773496801,api,,\"x\"y,1", "text follows a closing quote"),
        ("1773496800,api,,x,2", "line 2 has another value"),
    ];
    for (row, cause) in cases {
        for end in ["\n", "\r\n", "\r"] {
            let text = format!("{METRICS_HEADER}1773496800,api,,x,1\n\n{row}\n1773496802,api,,x,1\n");
            assert_refused("metrics.csv", text.replace('\n', end), 4, cause);
        }
    }
}

#[test]
fn a_header_must_name_each_required_column_once() {
    assert_refused("metrics.csv", "An export\ntime;service;metric;amount\n", 2, "no column \"value\"");
    assert_refused("metrics.csv", "time,service,metric,value,value\n", 1, "\"value\" is given twice");
    assert_refused("topology.csv", "web,api\napi,db\n", 1, "no column \"caller\" or \"callee\"");
    assert_refused("after/spans.csv", SPANS_HEADER.replace("_us", "_ms"), 1, "no column \"duration_us\"");
}

#[test]
fn a_bad_span_is_named_by_its_line_after_a_row_of_several_lines() {
    let cases = [
        ("t,b,a,api,,op,1773496800,-1,", "negative"),
        ("t,b,a,api,,op,1773496800,1e30,", "longer than a year"),
        ("t,b,a,api,,op,1773496800,,", "\"duration_us\" is missing"),
        ("t,b,a,api,,op,1773496800,54.142,", "could mean 54.142 or 54142"),
        ("t,b,a,api,,op,1773496800,1,maybe", "error \"maybe\" is not true or false"),
        ("t,1.23457E+15,a,api,,op,1773496800,1,", "a spreadsheet has turned into a number"),
        ("t,a,,db,,op,1773496800,1,", "line 2 has another span"),
    ];
    for (row, cause) in cases {
        assert_refused("spans.csv", format!("{SPANS_HEADER}t,a,,api,,\"two\nlines\",1773496800,1,\n{row}\n"), 4, cause);
    }
}

#[test]
fn a_bad_log_line_is_named_by_its_line() {
    let good = r#"{"service": "api", "message": "ok"}"#;
    let cases = [
        ("plain text", "expected a JSON object, but found \"plain text\""),
        (r#"{"service": "api", "message": "cut sho"#, "string is not closed"),
        (r#"{"service": "api", "#, "never closed"),
        (r#"{'service': 'api'}"#, "not valid JSON"),
        (r#"{"service": "api", "message": "\q"}"#, "not valid JSON"),
        (r#"{"service": "api"}"#, "\"message\" is missing"),
        (r#"{"service": {"name": "api"}, "message": ""}"#, "not a single value"),
        (r#"{"service": "api", "service": "web", "message": ""}"#, "given twice"),
        (r#"{"service": "api", "message": "", "time": "noon"}"#, "time \"noon\""),
        ("[", "array that starts here is never closed"),
    ];
    for (line, cause) in cases {
        assert_refused("logs.jsonl", format!("{good}\n{line}\n{good}\n"), 2, cause);
    }
}

#[test]
fn a_flaw_in_a_document_is_named_by_its_line() {
    let commitless = r#"{"name": "r", "services": [], "commits": [], "releases": [{"version": "1", "commit": "abc"}]}"#;
    let cases = [
        ("incident.json", "{\"title\": \"Slow\",\n\"at\": \"soon\"}".to_owned(), "at \"soon\" is not a time"),
        ("incident.json", "\n{\"title\": \"Slow\"}".into(), "\"at\" is missing"),
        ("incident.json", "{\"title\": \"Slow\", \"at\": 1773496800}\n{}".into(), "only one"),
        ("incident.json", "{\"title\": \"Slow\"\n\"at\": 1773496800}".into(), "not valid JSON"),
        (
            "changes.jsonl",
            "\n{\"time\": 1773496800, \"service\": \"a\", \"kind\": \"x\"}".into(),
            "deploy, config, flag",
        ),
        ("kubernetes.json", "{\"kind\": \"List\", \"items\": [\n{\"kind\": \"Pod\"}]}".into(), "metadata.name"),
        ("kubernetes.json", "\napiVersion: v1\nkind: List".into(), "expected a JSON object"),
        (
            "faults.json",
            "{\"failures\": [\n{\"source\": \"logs\", \"kind\": \"timeout\", \"tims\": 2}]}".into(),
            "tims",
        ),
        (
            "faults.json",
            "{\"lag\": [\n{\"source\": \"chat\", \"seconds\": 2}]}".into(),
            "source \"chat\" is not one of",
        ),
        ("database.json", "{\"tables\": [\n{\"name\": \"t\", \"rows\": -1, \"indexes\": []}]}".into(), "whole number"),
        ("paging.json", "{\"on_calls\": [\n{\"escalation_level\": 1}]}".into(), "escalation_policy"),
        (
            "paging.json",
            "{\"on_calls\": [{\n\"escalation_level\": null\n}]}".into(),
            "found nothing, but expected a number",
        ),
        ("code.json", format!("{{\"repositories\": [\n{commitless}]}}"), "names commit \"abc\""),
    ];
    for (file, text, cause) in cases {
        assert_refused(file, text, 2, cause);
    }
}

#[test]
fn a_damaged_or_foreign_file_is_refused_rather_than_read_in_part() {
    let whole = gzip(format!("{METRICS_HEADER}1773496800,api,,x,1\n"));
    let cases: [(&[u8], _); 3] = [
        (&whole[..whole.len() - 4], "cut short"),
        (b"PK\x03\x04rest", "workbook"),
        (&gzip(&whole), "compressed twice"),
    ];
    for (bytes, cause) in cases {
        let message = one("metrics.csv.gz", bytes).load().unwrap_err().to_string();
        assert!(message.starts_with("metrics.csv.gz") && message.contains(cause), "{message}");
    }
}

#[test]
fn a_file_and_a_different_compressed_copy_are_refused() {
    let files = one("topology.csv", "caller,callee\na,b\n").with("topology.csv.gz", gzip("caller,callee\na,c\n"));
    let message = files.load().unwrap_err().to_string();
    assert_eq!(message, "topology.csv: topology.csv.gz is there too, with other contents; remove one of them");
}

#[test]
fn an_error_quotes_little_and_no_secret() {
    let secret = format!("password=hunter22 \u{9b}2J{}", "x".repeat(100_000));
    let cases = [
        ("logs.jsonl", secret.clone()),
        ("metrics.csv", format!("{METRICS_HEADER}1773496800,api,,x,{secret}")),
        ("paging.json", format!("{{\"on_calls\": \"{secret}\"}}")),
        ("faults.json", format!("{{\"{secret}\": 1}}")),
    ];
    for (file, text) in cases {
        let message = one(file, text).load().unwrap_err().to_string();
        assert!(message.contains("password=[redacted]") && message.len() < 500, "{message}");
        assert!(!message.contains(char::is_control), "{message}");
    }
}

#[test]
fn a_path_that_is_not_a_bundle_says_what_it_is() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), "").unwrap();
    fs::create_dir_all(folder.path().join("odd/incident.json")).unwrap();
    let cases = [
        ("", "incident.json: the file is missing"),
        ("absent", "there is no such folder"),
        ("file", "is a file, not a folder"),
        ("odd", "not a regular file"),
    ];
    for (path, cause) in cases {
        let message = Bundle::load(&Directory(folder.path().join(path))).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

/// The loaders slice text by hand, so every cut and every stray character is tried at every place.
#[test]
fn no_damage_to_a_file_causes_a_panic() {
    let samples = [
        (
            "spans.csv",
            format!("{SPANS_HEADER}t,é,, \"a\"\"p\" ,,\"x\ny\",2026-03-14 14:00:00,5 +01,\"1,234.5\",TRUE\n"),
        ),
        ("metrics.csv", format!("{METRICS_HEADER}1.7734968e9,é,,x,1\n2026-03-14 14:00 +01:00,é,,x,\"1.234,5\"\n")),
        (
            "logs.jsonl",
            r#"[{"service": "é", "message": "\ud83d\ude00\\\u00e9", "time": NaN, "x": [1,], }] // é"#.to_owned(),
        ),
    ];
    let (mut loaded, mut refused) = (0, 0);
    for (file, text) in &samples {
        for (place, _) in text.char_indices() {
            let (before, after) = text.split_at(place);
            let strays =
                ["é", "\"", "\\", "\n", ",", "}", "[", "9999", "-", "\0"].map(|stray| [before, stray, after].concat());
            for damaged in strays.into_iter().chain([before.to_owned()]) {
                match one(file, damaged).load() {
                    Ok(_) => loaded += 1,
                    Err(error) => refused += usize::from(error.file == *file),
                }
            }
        }
    }
    let tried: usize = samples.iter().map(|(_, text)| text.chars().count() * 11).sum();
    assert_eq!(loaded + refused, tried);
}
