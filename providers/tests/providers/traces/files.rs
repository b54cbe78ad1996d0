//! Traces in a bundle, as each tool writes them.

use sentinel_stand_ins::spans::{Encoding, by_trace, legacy, otlp};

use super::*;
use crate::support::{Files, SPANS_HEADER, everything, gzip, items, one};

async fn spans(files: &Files) -> Vec<Span> {
    items(files.replay().spans(&everything()).await)
}

fn table(spans: &[Span]) -> String {
    let rows = spans.iter().map(|it| {
        let (parent, pod) = (it.parent_id.as_deref().unwrap_or_default(), it.instance.as_ref().unwrap());
        let Span { trace_id, span_id, service, operation, duration_us, .. } = it;
        let (start, error) = (it.start.to_rfc3339(), it.error.unwrap());
        format!("{trace_id},{span_id},{parent},{service},{pod},{operation},{start},{duration_us},{error}\n")
    });
    SPANS_HEADER.to_owned() + &rows.collect::<String>()
}

fn batch(spans: &[Sent]) -> Value {
    json!({"resourceSpans": otlp(spans, Encoding::Otlp)})
}

#[tokio::test]
async fn every_form_gives_the_spans_of_the_same_table() {
    let sent = two_requests();
    let traces = Vec::from_iter(by_trace(&sent).iter().map(|trace| legacy(trace)));
    let (whole, protobuf) = (batch(&sent).to_string(), otlp(&sent, Encoding::Protobuf));
    let jaeger = json!({"data": traces, "total": 0, "errors": null});
    let lines =
        String::from_iter(sent.chunks(3).rev().map(|it| format!("{}\r\n{{\"resourceMetrics\":[]}}\n", batch(it))));
    let mut grafana = json!({"batches": otlp(&sent, Encoding::Otlp)});
    for batch in grafana["batches"].as_array_mut().unwrap() {
        let mut scopes = batch.as_object_mut().unwrap().remove("scopeSpans").unwrap();
        let span = scopes[0]["spans"][0].as_object_mut().unwrap();
        span.entry("parentSpanId").or_insert("0000000000000000".into());
        for time in ["startTimeUnixNano", "endTimeUnixNano"] {
            span[time] = span[time].as_str().unwrap().parse::<f64>().unwrap().into();
        }
        batch["instrumentationLibrarySpans"] = scopes;
    }
    let padded = whole.replacen('{', &format!("{{\"more\":\"{}\",", "x".repeat(2 << 20)), 1);

    assert_eq!(spans(&one("spans.csv", table(&two_expected()))).await, two_expected());
    for (form, files) in [
        ("Jaeger's reply", one("traces.json", jaeger.to_string())),
        ("Jaeger's download", one("traces.json", format!("\u{feff}{jaeger:#}"))),
        ("a list of Jaeger's traces", one("traces.json", json!(traces).to_string())),
        ("Jaeger's v3", one("traces.json", json!({"result": batch(&sent)}).to_string())),
        ("Tempo's v1", one("traces.json", json!({"batches": protobuf}).to_string())),
        ("Tempo's v2", one("traces.json", json!({"trace": {"resourceSpans": protobuf}}).to_string())),
        ("Grafana's download", one("traces/Trace-1.json", format!("{grafana:#}"))),
        ("the collector's file", one("traces.json", &lines)),
        ("compressed", one("traces.jsonl.gz", gzip(&lines))),
        ("a long line", one("traces.jsonl", padded)),
        ("older attributes", one("traces.json", whole.replace("db.query.text", "db.statement"))),
        ("a file each", one("traces/1", traces[0].to_string()).with("traces/2.json.gz", gzip(traces[1].to_string()))),
        (
            "twice over",
            one("traces.json", &whole).with("traces/a.json", jaeger.to_string()).with("traces/.DS_Store", "\0"),
        ),
        (
            "beside a table",
            one("traces.json", batch(&sent[2..]).to_string()).with("spans.csv", table(&two_expected()[..5])),
        ),
    ] {
        assert_eq!(spans(&files).await, two_expected(), "{form}");
    }
}

#[tokio::test]
async fn the_halves_of_a_call_that_share_an_id_become_parent_and_child() {
    let mut sent = request(1, at(-5), 300);
    (sent[2].id, sent[2].parent, sent[3].parent) = (2, Some(1), Some(2));
    for text in [batch(&sent), legacy(&sent)] {
        let read = spans(&one("traces.json", text.to_string())).await;
        assert_eq!(Vec::from_iter(read.iter().map(|it| &*it.operation)), ["get /", "get", "get /items", SQL]);
        assert!(read.windows(2).all(|pair| pair[1].parent_id.as_ref() == Some(&pair[0].span_id)), "{read:#?}");
        assert_ne!(read[1].span_id, read[2].span_id);
    }
}

#[tokio::test]
async fn attributes_say_what_failed_and_what_ran() {
    let (server, client) = (2, 3);
    for (kind, attributes, failed, operation) in [
        (server, json!({"http.status_code": {"intValue": "503"}}), true, "get /"),
        (server, json!({"http.response.status_code": {"intValue": 500}}), true, "get /"),
        (server, json!({"http.status_code": {"stringValue": "404"}}), false, "get /"),
        (client, json!({"http.status_code": {"intValue": "503"}}), false, "get /"),
        (client, json!({"error": {"stringValue": ""}}), true, "get /"),
        (client, json!({"error": {"boolValue": false}}), false, "get /"),
        (client, json!({"otel.status_code": {"stringValue": "ERROR"}}), true, "get /"),
        (client, json!({"db.statement": {"stringValue": SQL}, "a": {"arrayValue": {}}, "b": {}}), false, SQL),
        (
            client,
            json!({"db.statement": {"stringValue": "SET k v"}, "db.system": {"stringValue": "redis"}}),
            false,
            "get /",
        ),
    ] {
        let mut text = batch(&request(1, at(-5), 300)[..1]);
        let span = &mut text["resourceSpans"][0]["scopeSpans"][0]["spans"][0];
        span["kind"] = kind.into();
        span["attributes"] =
            attributes.as_object().unwrap().iter().map(|(k, v)| json!({"key": k, "value": v})).collect();
        let read = spans(&one("traces.json", text.to_string())).await;
        assert_eq!((read[0].error, &*read[0].operation), (Some(failed), operation), "{attributes}");
    }
}

#[test]
fn a_file_that_cannot_be_used_is_named_with_the_cause() {
    let sent = &request(1, at(-5), 300)[..1];
    let with = |mut text: Value, place: &str, value: Value| {
        *text.pointer_mut(place).unwrap() = value;
        text.to_string()
    };
    let in_otlp = |key: &str, value| with(batch(sent), &format!("/resourceSpans/0/scopeSpans/0/spans/0/{key}"), value);
    for (text, cause) in [
        (in_otlp("traceId", json!("not an id")), "span \"0000000000000001\": \"traceId\" is not an id of 16 bytes"),
        (in_otlp("spanId", json!("")), "\"spanId\" is missing"),
        (in_otlp("startTimeUnixNano", json!(1_773_496_795)), "is no time in the unit"),
        (in_otlp("endTimeUnixNano", json!("1")), "it ends before it starts"),
        (in_otlp("endTimeUnixNano", json!(u64::MAX)), "too large"),
        (with(legacy(sent), "/spans/0/processID", json!("p9")), "not among the trace's \"processes\""),
        (with(legacy(sent), "/spans/0/startTime", json!(1_773_496_795_000_000_000_u64)), "is no time in the unit"),
        (r#"{"data": null, "errors": [{"code": 404, "msg": "trace not found"}]}"#.into(), "trace not found"),
        (r#"{"trace": {}, "status": "PARTIAL"}"#.into(), "left spans out"),
        (r#"{"traces": [{"traceID": "1"}]}"#.into(), "neither OTLP nor Jaeger JSON"),
        (r#"{"resourceSpans": [7]}"#.into(), "expected a resource with its spans"),
        (r#"{"resourceSpans": ["#.into(), "never closed"),
    ] {
        let error = one("traces/a.json", format!("{}\n{text}", batch(sent))).load().unwrap_err().to_string();
        assert!(error.starts_with("traces/a.json, line 2: ") && error.contains(cause), "{error}");
    }
    let many = (0..=5000).fold(Files::new(), |files, nth| files.with(&format!("traces/{nth}.json"), ""));
    assert!(many.load().unwrap_err().cause.contains("limit of 5000 trace files"));
}
