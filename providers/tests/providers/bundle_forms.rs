//! A file as people really save it gives the same result as a clean one.

use std::fs;

use chrono::TimeDelta;
use sentinel_domain::{
    observation::{ChangeKind, LogLine, Sample, Series, Span},
    trigger::Kind,
};
use sentinel_providers::bundle::{Bundle, Directory};

use crate::support::*;

const METRICS: &str = "time,service,instance,metric,value
2026-03-14T13:59:00Z,café,café-1,latency_p95,0.125
2026-03-14T14:00:00Z,café,café-1,latency_p95,2.5
2026-03-14T14:00:00Z,web,,request_rate,1234
";

fn metrics() -> Vec<Series> {
    let sample = |seconds, value| Sample { time: at(seconds), value };
    let (service, instance) = ("café".into(), Some("café-1".into()));
    vec![
        Series { service, instance, metric: "latency_p95".into(), samples: vec![sample(-60, 0.125), sample(0, 2.5)] },
        Series {
            service: "web".into(),
            instance: None,
            metric: "request_rate".into(),
            samples: vec![sample(0, 1234.0)],
        },
    ]
}

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

/// The ways of saving that apply to any text file.
fn savings(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let (head, tail) = text.as_bytes().split_at(20);
    vec![
        ("clean", text.into()),
        ("BOM", format!("\u{feff}{text}").into()),
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("CR", text.replace('\n', "\r").into()),
        ("CR doubled by a Windows writer", text.replace('\n', "\r\r\n").into()),
        ("no final newline", text.trim_end().into()),
        ("blank lines", format!("\n \n{}", text.replace('\n', "\n\n  \n")).into()),
        ("code fence", format!("```text\n{text}```\n").into()),
        ("Ctrl-Z", format!("{text}\u{1a}").into()),
        ("UTF-16LE", utf16(&format!("\u{feff}{text}"), u16::to_le_bytes)),
        ("UTF-16BE", utf16(&format!("\u{feff}{text}"), u16::to_be_bytes)),
        ("UTF-16 without a BOM", utf16(text, u16::to_le_bytes)),
        ("Windows-1252", text.chars().map(|c| u8::try_from(c).unwrap()).collect()),
        ("gzip", gzip(text)),
        ("two gzip members", [gzip(head), gzip(tail)].concat()),
        ("gzip of UTF-16", gzip(utf16(&format!("\u{feff}{text}"), u16::to_le_bytes))),
    ]
}

#[tokio::test]
async fn a_table_reads_the_same_in_any_encoding_line_end_or_compression() {
    for (form, bytes) in savings(METRICS) {
        for file in ["metrics.csv", "metrics.csv.gz"] {
            assert_eq!(items(one(file, &bytes).replay().series(&everything()).await), metrics(), "{form} in {file}");
        }
    }
}

#[tokio::test]
async fn a_table_reads_the_same_in_any_layout() {
    let (header, rows) = METRICS.split_at(METRICS_HEADER.len());
    let reversed = each_line(METRICS, |line| line.rsplit(',').collect::<Vec<_>>().join(","));
    let quoted = |separator: &str| each_line(METRICS, |line| format!("\"{}\"", line.replace(',', separator)));
    let forms = [
        ("semicolons", METRICS.replace(',', ";")),
        ("tabs", METRICS.replace(',', "\t")),
        ("semicolons and decimal commas", METRICS.replace(',', ";").replace('.', ",")),
        ("sep= line", format!("sep=~\n{}", METRICS.replace(',', "~"))),
        ("header case and padding", format!(" Time , SERVICE,Instance ,Metric Name, value \n{rows}")),
        ("column order", reversed.clone()),
        ("extra columns", each_line(METRICS, |line| format!("x,{line},\"a, b\""))),
        ("an index column with no name", format!(",{header}{}", each_line(rows, |line| format!("7,{line}")))),
        ("trailing separators", each_line(METRICS, |line| format!("{line},,")) + ",,,,,,\n"),
        ("quoted", quoted("\",\"")),
        ("quoted and padded", quoted("\" , \"")),
        ("title rows", format!("Export of \"prod\", 14 March\n,,,\n{METRICS}# 3 rows\n")),
        ("rows reversed", format!("{header}{}", rows.lines().rev().collect::<Vec<_>>().join("\n"))),
        ("rows repeated", format!("{METRICS}{rows}")),
        ("two exports joined", format!("{METRICS}\u{feff}{reversed}")),
        ("a known metric in capitals", METRICS.replace("latency_p95", "Latency_P95")),
        ("NULL for no instance", METRICS.replace(",,", ",NULL,")),
    ];
    for (form, text) in forms {
        assert_eq!(items(one("metrics.csv", text).replay().series(&everything()).await), metrics(), "{form}");
    }
}

#[tokio::test]
async fn a_time_means_the_same_instant_in_any_spelling() {
    let whole = [
        "2026-03-14 14:00:00Z",
        "2026-03-14t14:00:00z",
        "2026-03-14T14:00:00",
        "2026-03-14 14:00",
        "2026/03/14 14:00:00",
        "2026-03-14 14:00:00 UTC",
        "2026-03-14T19:30:00+05:30",
        "2026-03-14T15:00:00+0100",
        "2026-03-14 09:00:00-05",
        "2026-03-14 15:00:00 +0100 CET",
        "2026-03-14 15:00:00 GMT+01:00",
        "1773496800",
        "1773496800.0",
        "1.7734968e9",
    ];
    let quarter_past = [
        "2026-03-14T14:00:00.25Z",
        "2026-03-14 14:00:00,250",
        "1773496800.25",
        "1773496800,25",
        "1773496800.2499999",
        "1773496800250",
        "1773496800250000",
        "1773496800250000000",
        "1.77349680025E+12",
    ];
    for (spellings, milliseconds) in [(&whole[..], 0), (&quarter_past[..], 250)] {
        for time in spellings {
            let bundle = one("metrics.csv", format!("{METRICS_HEADER}\"{time}\",api,,x,1")).load();
            let expected = at(0) + TimeDelta::milliseconds(milliseconds);
            assert_eq!(bundle.map(|bundle| bundle.newest_sample()), Ok(Some(expected)), "{time}");
        }
    }
}

async fn values(written: &[&str]) -> Vec<f64> {
    let rows: String = written.iter().zip(0..).map(|(value, n)| format!("{},api,,x,\"{value}\"\n", stamp(n))).collect();
    let samples = one("metrics.csv", format!("{METRICS_HEADER}{rows}")).replay().samples(&everything()).await;
    samples.into_iter().map(|(_, value)| value).collect()
}

#[tokio::test]
async fn the_other_numbers_in_a_file_say_what_a_mark_means() {
    assert_eq!(values(&["1,234", "0,5"]).await, [1.234, 0.5]);
    assert_eq!(values(&["1,234", "0.5"]).await, [1234.0, 0.5]);
    assert_eq!(values(&["1.234", "0,5"]).await, [1234.0, 0.5]);
    assert_eq!(values(&["-1,234", "1,234,567"]).await, [-1234.0, 1_234_567.0]);
    assert_eq!(values(&["1.234", "7"]).await, [1.234, 7.0]);
    assert_eq!(values(&["1.234,5", "1\u{a0}234,5", "1,5E-3"]).await, [1234.5, 1234.5, 0.0015]);
    assert_eq!(values(&["1,234.5", "1'234.5", "+1.5e3", ".5"]).await, [1234.5, 1234.5, 1500.0, 0.5]);
}

#[tokio::test]
async fn a_value_that_is_absent_or_not_finite_is_a_missing_sample() {
    assert_eq!(values(&["", "NaN", "+Inf", "-infinity", "null", "N/A", "#DIV/0!", "1e999", "3"]).await, [3.0]);
    let only_missing = one("metrics.csv", format!("{METRICS_HEADER}{},api,,x,NaN", stamp(0)));
    assert_eq!(items(only_missing.replay().series(&everything()).await), []);
}

#[tokio::test]
async fn spans_keep_quoted_statements_and_read_flags_and_roots_in_any_spelling() {
    let text = "Trace ID;spanId;parentSpanId;Service;Operation;Start;Duration_us;Error
t;2;1.0;db;\"SELECT \"\"a\"\";\r\nFROM b\";1773496801000000;2.300;TRUE
t;1;0000000000000000;api;GET /;1773496800000000;2.310.000;False
t;1;;api;GET /;1773496800000000;2310000,0;0
t;3;NULL;api;;1773496802000000;0;
";
    let root = Span {
        trace_id: "t".into(),
        span_id: "1".into(),
        parent_id: None,
        service: "api".into(),
        instance: None,
        operation: "GET /".into(),
        start: at(0),
        duration_us: 2_310_000,
        error: Some(false),
    };
    let query = Span {
        span_id: "2".into(),
        parent_id: Some("1".into()),
        service: "db".into(),
        operation: "SELECT \"a\";\nFROM b".into(),
        start: at(1),
        duration_us: 2300,
        error: Some(true),
        ..root.clone()
    };
    let bare =
        Span { span_id: "3".into(), operation: "".into(), start: at(2), duration_us: 0, error: None, ..root.clone() };
    assert_eq!(items(one("spans.csv", text).replay().spans(&everything()).await), [root, query, bare]);
}

#[tokio::test]
async fn log_lines_read_the_same_in_any_form() {
    let first = r#"{"service": "api", "message": "café {open, ]\\", "time": "2026-03-14T14:00:00Z", "previous": true}"#;
    let second =
        r#"{"service": "web", "message": "a // \"NaN\"", "instance": "web-1", "trace_id": "t", "span_id": "s"}"#;
    let clean = format!("{first}\n{second}\n");
    let timed = LogLine {
        service: "api".into(),
        instance: None,
        time: Some(at(0)),
        message: "café {open, ]\\".into(),
        trace_id: None,
        span_id: None,
        previous: true,
        unread_since: None,
    };
    let untimed = LogLine {
        service: "web".into(),
        instance: Some("web-1".into()),
        time: None,
        message: "a // \"NaN\"".into(),
        trace_id: Some("t".into()),
        span_id: Some("s".into()),
        previous: false,
        unread_since: None,
    };
    let forms = [
        ("reversed", format!("{second}\n{first}")),
        ("one array", format!("[{first},{second}]")),
        ("an array on several lines", format!("// logs\n[\n{first},\n{second},\n]\n")),
        ("pretty-printed", clean.replace(", \"", ", // next\n  \"").replace('}', ",\n}")),
        (
            "other keys",
            clean.replace("\"time\"", "\"@timestamp\"").replace("trace_id", "traceId").replace("service", "Service"),
        ),
        (
            "epoch time and a flag as text",
            clean.replace("\"2026-03-14T14:00:00Z\"", "1773496800000").replace("true", "\"True\""),
        ),
        (
            "nulls and extras",
            format!("{first}\n{}", second.replace('}', r#", "time": NaN, "previous": null, "x": {"y": []}}"#)),
        ),
    ];
    for (form, bytes) in savings(&clean).into_iter().chain(forms.map(|(form, text)| (form, text.into()))) {
        let lines = items(one("logs.jsonl", bytes).replay().lines(&everything()).await);
        assert_eq!(lines, [untimed.clone(), timed.clone()], "{form}");
    }
}

#[tokio::test]
async fn a_message_survives_bad_bytes_control_characters_and_a_cut_surrogate_pair() {
    let lines: [&[u8]; 4] =
        [b"\"bad \xff byte\"", b"\"\x1b[31mred\tx\"", br#""\ud83d\ude00 cut \ud83d""#, br#"{"level": "error"}"#];
    let file = lines.map(|message| [br#"{"service": "api", "message": "#, message, b"}\n"].concat()).concat();
    let messages = one("logs.jsonl", file).replay().messages(&everything()).await;
    assert_eq!(messages, ["bad ÿ byte", "\x1b[31mred\tx", "😀 cut \u{fffd}", r#"{"level": "error"}"#]);
}

#[tokio::test]
async fn equal_log_lines_are_copies_only_under_a_clock_finer_than_a_second() {
    let line = |service, time| format!(r#"{{"service": "{service}", "message": "{service}", "time": {time}}}"#) + "\n";
    let file =
        [line("untimed", "null"), line("coarse", "1773496800"), line("fine", "1773496800.25")].concat().repeat(2);
    let messages = one("logs.jsonl", file).replay().messages(&everything()).await;
    assert_eq!(messages, ["untimed", "untimed", "coarse", "coarse", "fine"]);
}

#[tokio::test]
async fn a_version_written_as_a_number_keeps_its_digits() {
    let change = r#"{"time": 1773496800, "service": "api", "kind": "Deploy", "version": 1.10, "instances": "api-1"}"#;
    let changes = items(one("changes.jsonl", [change; 2].join("\n")).replay().changes(&everything()).await);
    let [change] = &changes[..] else { panic!("expected one change, got {changes:?}") };
    assert_eq!((change.kind, change.version.as_deref()), (ChangeKind::Deploy, Some("1.10")));
    assert_eq!(change.instances, ["api-1".into()]);
}

#[test]
fn the_alert_is_read_from_any_saved_form_and_its_title_is_redacted() {
    let text = "{\n\"title\": \"café down, password=hunter22\",\n\"at\": 1773496800,\n\"service\": \" api \",\n\
                \"namespace\": \"\",\n\"signal\": \"Error_Ratio\",\n\"id\": 4711,\n\"kind\": \"Watch\",\n}\n";
    for (form, bytes) in savings(text) {
        let Bundle { alert, id, kind, .. } = one("incident.json", bytes).load().unwrap();
        assert_eq!((alert.title.as_str(), alert.at), ("café down, password=[redacted]", at(0)), "{form}");
        assert_eq!((alert.service, alert.namespace), (Some("api".into()), None));
        assert_eq!((alert.signal, id, kind), (Some("error_ratio".into()), Some("4711".into()), Kind::Watch));
    }
}

#[test]
fn the_alerts_service_takes_the_spelling_of_the_one_service_that_it_matches_in_any_case() {
    let files = one("topology.csv", "caller,callee\nweb,api\nWeb,api\n");
    for (typed, expected) in [("API", "api"), ("Web", "Web"), ("WEB", "WEB"), ("Other", "Other")] {
        let incident = format!(r#"{{"title": "Slow", "at": 1773496800, "service": "{typed}"}}"#);
        assert_eq!(files.clone().with("incident.json", incident).load().unwrap().alert.service, Some(expected.into()));
    }
}

#[tokio::test]
async fn several_kubernetes_exports_merge_and_the_newer_copy_of_an_object_wins() {
    let text = r#"
        {"kind": "List", "items": [{"kind": "ReplicaSet", "metadata": {"name": "a", "resourceVersion": "10", "generation": "3"}}]}
        {"kind": "ReplicaSetList", "items": [{"metadata": {"name": "a", "resourceVersion": "9"}},
                                      {"metadata": {"name": "b", "generation": 2.0}}]}
        {"kind": "Custom", "metadata": {"name": "n"}, "status": {"observedGeneration": "6f5d"}}
        {"kind": "List", "items": null}"#;
    let objects = one("kubernetes.json", text).replay().sources.cluster.unwrap().objects(None).await.unwrap();
    let found: Vec<_> = objects.iter().map(|object| (object.kind(), object.name(), object.generation())).collect();
    assert_eq!(found, [("Custom", "n", 1), ("ReplicaSet", "a", 3), ("ReplicaSet", "b", 2)]);
}

#[tokio::test]
async fn an_empty_file_is_a_source_with_nothing_in_it() {
    for text in ["", "\u{feff}\n\n", METRICS_HEADER] {
        let reading = one("metrics.csv", text).replay().series(&everything()).await;
        assert_eq!((reading.items.len(), reading.newest), (0, None));
    }
}

#[test]
fn a_folder_on_disk_is_read_whatever_the_case_of_its_names_and_with_an_unpacked_copy() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("Incident.JSON"), &Files::new().0["incident.json"]).unwrap();
    fs::write(folder.path().join("metrics.CSV"), METRICS).unwrap();
    fs::write(folder.path().join("metrics.csv.gz"), gzip(METRICS)).unwrap();
    assert_eq!(Bundle::load(&Directory(folder.path().into())).unwrap().newest_sample(), Some(at(0)));
}
