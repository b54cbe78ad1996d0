//! `*.log` files give what the same lines in `logs.jsonl` do.

use sentinel_domain::observation::LogLine;
use sentinel_providers::bundle::{Bundle, Directory, limits::MAX_LOG_FILES};
use serde_json::{Value, json};

use crate::support::*;

const TIME: &str = "2026-03-14T13:59:10.250Z";

async fn lines(files: &Files) -> Vec<LogLine> {
    items(files.replay().lines(&everything()).await)
}

/// Rows are of the service `api` unless they say otherwise.
async fn assert_reads_as(files: Files, rows: &[Value]) {
    let row = |row: &Value| {
        let mut row = row.clone();
        row.as_object_mut().unwrap().entry("service").or_insert("api".into());
        format!("{row}\n")
    };
    let expected = lines(&one("logs.jsonl", rows.iter().map(row).collect::<String>())).await;
    let texts: Vec<_> = files.0.iter().map(|(name, bytes)| (name, String::from_utf8_lossy(bytes))).collect();
    assert_eq!(lines(&files).await, expected, "{texts:?}");
}

fn timed(message: &str) -> Value {
    json!({"time": TIME, "message": message})
}

#[tokio::test]
async fn a_time_before_the_message_is_taken_off_it() {
    for start in [
        "2026-03-14T13:59:10.250000000Z ",
        "2026-03-14T14:59:10.250000000+01:00 ",
        "2026-03-14T13:59:10.25Z stderr F ",
        "2026-03-14 13:59:10,250 ",
        "2026-03-14\u{a0}13:59:10,250\u{a0}",
        "2026-03-14 13:59:10.250 UTC ",
        "2026-03-14 08:59:10.250 -0500 EST ",
        "2026-03-14 14:59:10.250 +01:00 ",
        "[2026-03-14 13:59:10.250] ",
        "2026/03/14 13:59:10.250000 ",
        "2026-03-14T14:59:10.250+0100\t",
        "1773496750.250 ",
        "\x1b[2m2026-03-14T13:59:10.250Z\x1b[0m  ",
        "\0\0\0\x002026-03-14T13:59:10.250Z ",
    ] {
        assert_reads_as(one("api.log", format!("{start}\x1b[31mERROR\x1b[0m no stock\n")), &[timed("ERROR no stock")])
            .await;
    }
}

#[tokio::test]
async fn a_time_within_the_message_is_read_and_left_there() {
    for line in [
        r#"{"level":"error","ts":1773496750.25,"msg":"no stock"}"#,
        r#"{"@timestamp":"2026-03-14T13:59:10.250Z","time":"12ms","message":"no stock"}"#,
        r#"{"level":50,"time":1773496750250,"msg":"no stock",},"#,
        r#"time="2026-03-14T13:59:10.250Z" level=error msg="no stock, time=1""#,
        r#"level=error ts=2026-03-14T13:59:10.25Z msg=gone"#,
        "ERROR [2026-03-14 13:59:10,250] no stock",
        "E, [2026-03-14T13:59:10.250000 #1] ERROR -- : no stock",
        "E0314 13:59:10.250000       1 cart.go:7] no stock",
        "Mar 14 13:59:10.250 host api[1]: no stock",
        "1:M 14 Mar 2026 13:59:10.250 # no stock",
        "14-Mar-2026 13:59:10.250 SEVERE no stock",
    ] {
        assert_reads_as(one("api.log", line), &[timed(line)]).await;
    }
    let access = r#"10.0.0.1 - - [14/Mar/2026:14:59:10 +0100] "GET / HTTP/1.1" 500 0"#;
    assert_reads_as(one("api.log", access), &[json!({"time": "2026-03-14T13:59:10Z", "message": access})]).await;
    let last_year = "E1231 23:59:00.000000 1 a.go:1] no stock";
    assert_reads_as(one("api.log", last_year), &[json!({"time": "2025-12-31T23:59:00Z", "message": last_year})]).await;
}

#[tokio::test]
async fn ids_are_read_from_json_and_logfmt() {
    for line in [r#"{"msg":"no stock","traceId":"ab12","span_id":"cd34"}"#, "no stock trace_id=ab12 span_id=cd34"] {
        let row = json!({"time": TIME, "message": line, "trace_id": "ab12", "span_id": "cd34"});
        assert_reads_as(one("api.log", format!("{TIME} {line}")), &[row]).await;
    }
}

#[tokio::test]
async fn a_line_without_a_time_has_its_neighbours_or_none() {
    let untimed = ["up", "retry at time=2026-03-14T13:00:00Z", "up"];
    assert_reads_as(one("api.log", untimed.join("\n\n")), &untimed.map(|it| json!({"message": it}))).await;
    let rows = ["banner", "INFO up", "panic: nil map"].map(timed);
    assert_reads_as(one("api.log", format!("banner\n{TIME} INFO up\npanic: nil map")), &rows).await;
}

#[tokio::test]
async fn a_stack_trace_stays_with_its_first_line_however_the_file_was_saved() {
    let entries = [
        "ERROR cannot add\njava.lang.IllegalStateException: empty\n\tat a.Cart.add(Cart.java:7)\nCaused by: b.Gone: x\n\t... 3 more",
        "INFO served",
        "Traceback (most recent call last):\n  File \"/app/a.py\", line 3, in f\n    g()\nKeyError: 'a'\nDuring handling of the above exception, another exception occurred:\nTraceback (most recent call last):\n  File \"/app/a.py\", line 5, in f\nValueError: b",
        "TypeError: x is undefined\n    at add (/app/cart.js:1:2) {\n  code: 1\n}",
        "panic: nil map\ngoroutine 1 [running]:\nmain.(*Cart).add(...)\n\t/app/cart.go:41 +0x1d\ncreated by main.main in goroutine 1\nexit status 2",
        "thread 'main' panicked at src/cart.rs:4:5:\nno stock\nnote: run with `RUST_BACKTRACE=1`",
        "INFO up",
    ];
    let saved =
        |each: &dyn Fn(&str) -> String| one("api.log", entries.join("\n").lines().map(each).collect::<String>());
    assert_reads_as(saved(&|line| format!("{line}\n")), &entries.map(|it| json!({"message": it}))).await;
    assert_reads_as(saved(&|line| format!("{TIME} {line}\n")), &entries.map(timed)).await;
    assert_reads_as(saved(&|line| format!("{TIME} stderr F {line}\n")), &entries.map(timed)).await;
    let docker = |line: &str| format!("{}\n", json!({"log": format!("{line}\n"), "stream": "stderr", "time": TIME}));
    assert_reads_as(saved(&docker), &entries.map(timed)).await;
    let own = format!("2026-03-14 13:59:10,250 {}\n{TIME}  INFO up", entries[0]);
    assert_reads_as(one("api.log", own), &[timed(entries[0]), timed("INFO up")]).await;
}

#[tokio::test]
async fn a_line_that_the_runtime_cut_is_whole_again() {
    let cri = format!("{TIME} stdout P no \n{TIME} stdout P sto\n{TIME} stdout F ck\n{TIME} stdout P cut off");
    assert_reads_as(one("api.log", cri), &[timed("no stock"), timed("cut off")]).await;
    let long = "x".repeat(16_384);
    let docker = [&long, "y\n"].map(|log| json!({"log": log, "stream": "stdout", "time": TIME}).to_string());
    assert_reads_as(one("api.log", docker.join("\n")), &[timed(&format!("{long}y"))]).await;
}

#[tokio::test]
async fn a_prefix_names_each_lines_pod() {
    let (web, db) = ("web-7d9c5b6f4-x2k9p", "db-0");
    let text = format!(
        "[pod/{web}/app] {TIME} ERROR a\n[pod/{db}/pg] {TIME} up\n[pod/{web}/app] {TIME} \tat b(B.java:1)\ncache-1  | {TIME} up"
    );
    let row = |service, pod, message| json!({"service": service, "pod": pod, "time": TIME, "message": message});
    let rows = [row("web", web, "ERROR a\n\tat b(B.java:1)"), row("db", db, "up"), row("cache", "cache-1", "up")];
    assert_reads_as(one("all.log", text), &rows).await;
}

#[tokio::test]
async fn a_files_name_leads_to_its_service() {
    let owned =
        json!({"kind": "Pod", "metadata": {"name": "odd", "ownerReferences": [{"kind": "Job", "name": "sweep"}]}});
    let metrics = format!("{METRICS_HEADER}{TIME},Front,web-abc,cpu_cores,1\n{TIME},shard-1,,cpu_cores,1\n");
    let of_node = format!("api-7d9c5b6f4-x2k9p_shop_app-{}.log", "0a".repeat(32));
    for (file, service, pod, previous) in [
        ("api.log", "api", None, false),
        ("logs/api.LOG", "api", None, false),
        ("api.log.1", "api", None, false),
        ("api.log-20260314", "api", None, false),
        ("api.log.2026-03-14", "api", None, false),
        ("api-2026-03-14.1.log", "api", None, false),
        ("api.2.log", "api", None, false),
        ("api (1).log.txt", "api", None, false),
        ("proxy-https.log", "proxy-https", None, false),
        ("front.log", "Front", None, false),
        ("shard-1.log", "shard-1", None, false),
        ("cart-api-7d9c5b6f4-x2k9p.log", "cart-api", Some("cart-api-7d9c5b6f4-x2k9p"), false),
        ("api-7d9c5b6f4-x2k9p.previous.log", "api", Some("api-7d9c5b6f4-x2k9p"), true),
        (&of_node, "api", Some("api-7d9c5b6f4-x2k9p"), false),
        ("agent-x2k9p.log", "agent", Some("agent-x2k9p"), false),
        ("front-xtkzp.log", "Front", Some("front-xtkzp"), false),
        ("db-0.log", "db", Some("db-0"), false),
        ("web-abc.log", "Front", Some("web-abc"), false),
        ("odd.log", "sweep", Some("odd"), false),
    ] {
        let files = one(file, "up").with("kubernetes.json", owned.to_string()).with("metrics.csv", &metrics);
        assert_reads_as(files, &[json!({"service": service, "pod": pod, "previous": previous, "message": "up"})]).await;
    }
}

#[tokio::test]
async fn files_add_up_in_any_encoding_and_a_copied_line_counts_once() {
    let utf16: Vec<u8> = format!("\u{feff}{TIME} c\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files = one("logs.jsonl", json!({"service": "api", "time": TIME, "message": "a"}).to_string())
        .with("api.log", format!("{TIME} a\n{TIME} b"))
        .with("api.log.gz", gzip(format!("{TIME} a\n{TIME} b")))
        .with("logs/api.log.1", utf16)
        .with("logs/api.log.2.gz", gzip([TIME.as_bytes(), b" d\xe9"].concat()))
        .with("._api.log", "a resource fork")
        .with("api.log.md", "notes")
        .with("after/api.log", "elsewhere");
    assert_reads_as(files, &["a", "b", "c", "dé"].map(timed)).await;
}

#[test]
fn what_could_only_be_guessed_at_is_refused() {
    let many = (0..=MAX_LOG_FILES).fold(Files::new(), |files, number| files.with(&format!("s{number}.log"), ""));
    for (files, expected) in [
        (
            one("api.log", "up\n03/04/2026 14:00:00 ERROR a"),
            "api.log, line 2: the time \"03/04/2026 14:00:00\" is not a time",
        ),
        (
            one("api.log", "2026-03-14 14:00:00 CET [1] LOG: a"),
            "line 1: the time \"2026-03-14 14:00:00 CET\" has a time zone",
        ),
        (one("api.log", "2026-03-14 2:00:00 PM a"), "has a time zone"),
        (one("api.log", r#"{"time": "2026-03-14 14:00:00 CET"}"#), "has a time zone"),
        (
            one("api.log.zst", [0x28, 0xb5, 0x2f, 0xfd]),
            "api.log.zst: cannot be read: it is compressed, but not with gzip",
        ),
        (one("api.log", "x".repeat(2 << 20)), "longer than the limit"),
        (one("api.log", "[\n  {}\n]"), "line 1: this starts a JSON array"),
        (many, "more than the limit of 1000 log files"),
    ] {
        let error = files.load().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_folder_on_disk_is_searched_for_them() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("incident.json"), &Files::new().0["incident.json"]).unwrap();
    std::fs::create_dir_all(folder.path().join("Logs/old.log")).unwrap();
    std::fs::write(folder.path().join("Logs/api.log"), format!("{} up", stamp(-5))).unwrap();
    assert_eq!(Bundle::load(&Directory(folder.path().into())).unwrap().newest_sample(), Some(at(-5)));
}
