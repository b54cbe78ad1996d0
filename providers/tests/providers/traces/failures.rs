//! No failure passes for an empty answer, and no part of one for the whole.

use sentinel_domain::{FailureKind::*, evidence::GapReason};
use sentinel_stand_ins::{Response, spans::legacy};

use super::*;
use crate::support::{about, all};

#[tokio::test]
async fn each_failure_has_its_kind_and_its_fix() {
    let text = |status, body: &str| Response::text(status, "text/plain", body);
    for (response, kind, fix) in [
        (text(401, "no org id"), Authorization, "_TOKEN"),
        (text(403, ""), Authorization, "_TOKEN"),
        (text(404, ""), Permanent, "`url`"),
        (text(429, ""), RateLimit, "Wait"),
        (text(503, ""), Retryable, "can be reached"),
        (text(200, "{\"data\": ["), MalformedOutput, "`url`"),
        (text(200, r#"{"data": null, "errors": [{"msg": "no shards"}], "error": "no shards"}"#), Retryable, "storage"),
        (Response::stalled(), Timeout, "can be reached"),
    ] {
        for vendor in [Vendor::Legacy, Vendor::Tempo] {
            let (response, gate) = (response.clone(), WatchedGate::default());
            let server = StandIn::start(move |_| response.clone());
            if kind == Timeout {
                gate.lose_patience();
            }
            let source = vendor.connect_with(&server.url(), json!({}), Catalogue::default(), &gate);
            let unready = source.prove().await.unwrap_err();
            let failures = [
                source.spans(&about("api", -60, 0)).await.unwrap_err(),
                source.spans(&all(-60, 0)).await.unwrap_err(),
                source.dependencies(None).await.unwrap_err(),
                unready.failure,
            ];
            assert_eq!(failures.map(|failure| failure.kind), [kind; 4], "{vendor:?}");
            assert!(unready.fix.contains(fix), "{}", unready.fix);
        }
    }
}

#[tokio::test]
async fn a_server_without_traces_is_not_ready() {
    for vendor in VENDORS {
        let (empty, used) =
            (vendor.serve(&[]), vendor.serve(&request(1, chrono::Utc::now() - TimeDelta::minutes(1), 300)));
        assert!(vendor.connect(&empty.url()).prove().await.unwrap_err().failure.message.contains("has no"));
        vendor.connect(&used.url()).prove().await.unwrap();
    }
}

#[tokio::test]
async fn errors_warnings_and_unreadable_traces_in_jaegers_reply_are_gaps() {
    let reply = json!({"data": [legacy(&request(1, at(-9), 300)), legacy(&request(2, at(-5), 300))], "errors": null});
    let warning = "/data/0/spans/1/warnings";
    for (place, value, traces, gap) in [
        ("/errors", json!([{"msg": "one shard"}]), vec![1, 2], Some((GapReason::Failed(Retryable), "one shard"))),
        (warning, json!(["invalid parent span IDs=9"]), vec![1, 2], Some((GapReason::Truncated, "invalid parent"))),
        (warning, json!(["clock skew adjustment disabled; not applying"]), vec![1, 2], None),
        ("/data/0/spans/3/duration", json!(-1), vec![2], Some((GapReason::Unreadable, "duration"))),
    ] {
        let (server, mut reply) = (Vendor::Legacy.serve(&[]), reply.clone());
        *reply.pointer_mut(place).unwrap() = value;
        server
            .intercept(move |it, usual| if it.path == "/api/traces" { Response::json(200, &reply) } else { usual(it) });
        let reading = Vendor::Legacy.connect(&server.url()).spans(&about("api", -60, 0)).await.unwrap();
        assert_eq!((trace_ids(&reading), reading.gaps.len()), (traces, gap.iter().len()));
        assert!(gap.is_none_or(|(reason, words)| reading.gaps[0].reason == reason && reading.gaps[0].detail.contains(words)));
    }
}

#[tokio::test]
async fn what_tempo_gives_only_in_part_is_a_gap() {
    let first = "0000000000000001";
    for (route, change, traces, words) in [
        (first, json!({"status": "PARTIAL", "message": "too large"}), vec![2], "too large"),
        (first, json!({"trace": {}}), vec![2], "could not be fetched"),
        ("search", json!({"metrics": {"completedJobs": 1, "totalJobs": 3}}), vec![1, 2], "1 of its 3 jobs"),
    ] {
        let server = Vendor::Tempo.serve(&two_requests());
        server.intercept(move |it, usual| {
            let mut body: Value = serde_json::from_str(&usual(it).body).unwrap();
            if it.path.ends_with(route) {
                body.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
            }
            Response::json(200, &body)
        });
        let reading = Vendor::Tempo.connect(&server.url()).spans(&about("api", -3600, 0)).await.unwrap();
        assert_eq!(trace_ids(&reading), traces);
        assert!(reading.gaps[0].detail.contains(words), "{:?}", reading.gaps);
    }
}

#[tokio::test]
async fn a_slice_that_fails_is_a_gap_and_the_answer_is_not_reused() {
    let server = Vendor::Legacy.serve(&traffic(at(0), 240, 1));
    let start = Some(at(-240).timestamp_micros().to_string());
    server.intercept(
        move |it, usual| if it.parameter("start") == start { Response::text(500, "text/plain", "") } else { usual(it) },
    );
    let source = Vendor::Legacy.connect(&server.url());
    assert_eq!(source.spans(&about("api", -3600, 0)).await.unwrap().gaps[0].reason, GapReason::Failed(Retryable));
    server.behave();
    assert_eq!(source.spans(&about("api", -3600, 0)).await.unwrap().gaps, []);
}

#[tokio::test]
async fn a_reply_that_is_too_large_is_asked_for_again_with_fewer_traces() {
    let server = Vendor::Legacy.serve(&two_requests());
    server.intercept(|it, usual| match it.parameter("limit").as_deref() {
        Some("50") => Response::text(200, "application/json", " ".repeat(17 << 20)),
        _ => usual(it),
    });
    assert_eq!(trace_ids(&Vendor::Legacy.connect(&server.url()).spans(&about("api", -3600, 0)).await.unwrap()), [1, 2]);
}
