//! What becomes of a line.

use chrono::{DateTime, TimeDelta};
use sentinel_domain::Window;
use sentinel_stand_ins::{Response, Story, contract};

use super::*;

#[tokio::test]
async fn a_scenario_is_read_whole_in_either_encoding() {
    let story = Story::built_in("golden_path");
    let window = Window::new(story.alert_at() - TimeDelta::days(1), story.alert_at() + TimeDelta::hours(1));
    let mut lines = Vendor::lines_of(&story);
    for (index, line) in lines.iter_mut().enumerate().step_by(2) {
        line.metadata.insert("trace_id".to_owned(), format!("t{index}"));
    }
    let written = lines.iter().map(|it| {
        let trace = it.metadata.get("trace_id").cloned();
        (it.time, it.labels["service_name"].clone(), it.labels.get("pod").cloned(), it.text.clone(), trace)
    });
    let mut written: Vec<_> = written.collect();
    written.sort();
    for categorizes in [true, false] {
        let Vendor { server } = Vendor::holding(lines.clone(), Setup { categorizes, ..Setup::default() });
        let reading = connect(&server).lines(&Question { service: None, window }).await.unwrap();
        let read = reading.iter().map(|it| {
            let (pod, trace) = (it.instance.as_deref().map(str::to_owned), it.trace_id.as_deref().map(str::to_owned));
            (it.time.unwrap(), it.service.to_string(), pod, it.message.clone(), trace)
        });
        let mut read: Vec<_> = read.collect();
        read.sort();
        assert_eq!(read, written);
        assert!(!reading.truncated && reading.gaps.is_empty() && reading.iter().all(|it| it.unread_since.is_none()));
        assert_eq!(reading.newest, written.last().map(|it| it.0));
        assert_eq!(server.requests().len(), 5);
    }
}

#[tokio::test]
async fn a_window_holds_both_its_ends_to_the_nanosecond() {
    let nanosecond = TimeDelta::nanoseconds(1);
    let times = [at(0) - nanosecond, at(0), at(0) + nanosecond, at(9), at(9) + nanosecond];
    let server = serve(times.map(|time| Line { time, ..line("api", 0, "ready") }));
    let reading = connect(&server).lines(&about("api", 0, 9)).await.unwrap();
    assert_eq!(reading.iter().map(|it| it.time.unwrap()).collect::<Vec<_>>(), times[1..4]);
}

#[tokio::test]
async fn level_message_and_trace_are_found_wherever_they_are_kept() {
    let otel = json!({"severity_text": "Error", "exception_message": "no stock", "trace_id": "a1"});
    for (text, metadata, message, trace) in [
        ("order lost\n", otel, json!("ERROR order lost: no stock"), Some("a1")),
        ("INFO 0 errors", json!({"detected_level": "error", "trace_id": "0000"}), json!("INFO 0 errors"), None),
        ("took=3ms and more", json!({"detected_level": "unknown"}), json!("took=3ms and more"), None),
        (r#"{"level":50,"msg":"lost","traceId":"b2"}"#, json!({}), json!(["ERROR", "lost"]), Some("b2")),
        (r#"{"msg":"slow"}"#, json!({"level": "warn"}), json!(["WARN", "slow"]), None),
        (
            r#"ts=1 a=b c=d lvl=error msg="lost \"it\"" traceID=c3"#,
            json!({}),
            json!(["ERROR", "lost \"it\""]),
            Some("c3"),
        ),
    ] {
        let server = serve([Line { metadata: serde_json::from_value(metadata).unwrap(), ..line("api", 1, text) }]);
        let reading = connect(&server).lines(&about("api", 0, 9)).await.unwrap();
        let [line] = reading.items.as_slice() else { panic!("{text}: {reading:?}") };
        let fields = serde_json::from_str(&line.message).map(|it: Value| json!([it["level"], it["msg"]]));
        assert_eq!((fields.unwrap_or(json!(line.message)), line.trace_id.as_deref()), (message, trace), "{text}");
    }
}

#[tokio::test]
#[ignore = "needs SENTINEL_SHARED"]
async fn the_replies_in_the_manual_are_read_or_refused() {
    let time = DateTime::from_timestamp_nanos(1_569_266_497_240_578_000);
    let question = Question { service: None, window: Window::new(time - TimeDelta::hours(1), time) };
    for (file, expected) in [("streams-3", true), ("matrix-2", false), ("vector-1", false)] {
        let server = serve([Line { time, ..labelled(json!({"job": "varlogs"}), "") }]);
        let reply = contract::document(&format!("loki/examples/{file}.docs.json"));
        server.intercept(move |request, usual| match request.parameter("query") {
            Some(query) if query.contains("| level!~") => Response::json(200, &reply),
            _ => usual(request),
        });
        let reading = connect(&server).lines(&question).await;
        // No metric query is sent, so the answer to one is never taken for an empty log.
        assert_eq!(reading.is_ok(), expected, "{file}");
        if let Ok(reading) = reading {
            assert_eq!(said(&reading), ["varlogs: INFO bar", "varlogs: INFO foo"]);
            assert_eq!(reading.newest, Some(time));
        }
    }
}
