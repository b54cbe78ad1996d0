//! A Datadog that refuses, breaks, stalls or never ends.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use async_trait::async_trait;
use sentinel_domain::{Failure, FailureKind, evidence::GapReason};
use sentinel_providers::gate::{Gate, Reply, Request};
use sentinel_stand_ins::Response;
use serde_json::{Value, json};

use super::*;

const SERVICE: &str = "payment-service";

fn hour() -> Window {
    Window::new("2026-01-01T11:00:00Z".parse().unwrap(), "2026-01-01T12:00:00Z".parse().unwrap())
}

fn question() -> Question {
    Question { service: Some(SERVICE.into()), window: hour() }
}

async fn assert_all_fail(datadog: &Datadog, kind: FailureKind, words: &str) {
    let mut answers = ask_all(datadog, SERVICE, hour()).await;
    answers.push(("table", datadog.table(&"api".into(), None, &"items".into(), hour()).await.map(|_| 0)));
    for (source, answer) in answers {
        let failure = answer.expect_err(source);
        assert!(failure.kind == kind && failure.message.contains(words), "{source}: {failure}");
    }
}

#[tokio::test]
async fn every_source_names_each_kind_of_failure() {
    let errors = |status, errors: Value| Response::json(status, &json!({"errors": errors}));
    for (response, kind, words) in [
        (errors(401, json!(["Unauthorized"])), FailureKind::Authorization, "it needs"),
        (errors(403, json!(["Forbidden"])), FailureKind::Authorization, "(Forbidden)"),
        (errors(422, json!([{"title": "Generic", "detail": "bad range"}])), FailureKind::Permanent, "bad range"),
        (errors(429, json!(["Too many requests"])), FailureKind::RateLimit, "Too many"),
        (Response::text(502, "text/html", "<h1>Bad gateway</h1>"), FailureKind::Retryable, "HTTP 502"),
        (Response::text(200, "application/json", r#"{"cut": "#), FailureKind::MalformedOutput, "cannot be read"),
        (errors(200, json!("no such function")), FailureKind::Permanent, "no such function"),
        (
            Response::json(200, &json!({"status": "error", "error": "cannot parse"})),
            FailureKind::Permanent,
            "cannot parse",
        ),
    ] {
        let server = StandIn::start(move |_| response.clone());
        assert_all_fail(&connect(&server), kind, words).await;
    }
}

struct Deadline;

#[async_trait]
impl Gate for Deadline {
    async fn run(&self, request: Request) -> Result<Reply, Failure> {
        let attempt = tokio::time::timeout(Duration::from_millis(60), (request.attempt)()).await;
        attempt.unwrap_or_else(|_| Err(Failure::new(FailureKind::Timeout, "past the deadline")))
    }
}

#[tokio::test]
async fn a_stalled_body_ends_at_the_gates_deadline() {
    let (server, keys) = (StandIn::start(|_| Response::stalled()), Arc::new(valid_keys()));
    let datadog =
        Datadog::connect(&settings(&server.url()), keys, &Network::default(), Arc::default(), &|_| Arc::new(Deadline));
    assert_all_fail(&datadog.unwrap(), FailureKind::Timeout, "past the deadline").await;
}

#[tokio::test]
async fn a_rate_limit_holds_back_its_own_product_until_the_reset() {
    let stage = Stage::golden();
    stage.server.intercept(|request, usual| match request.path.contains("/spans/") {
        true => Response::json(429, &json!({"errors": ["Too many requests"]})).header("x-ratelimit-reset", 2400),
        false => usual(request),
    });
    let first = stage.datadog.spans(&stage.about_all()).await.unwrap_err();
    assert_eq!((first.kind, first.retry_after), (FailureKind::RateLimit, Some(Duration::from_secs(2400))));
    assert!(stage.datadog.spans(&stage.about_all()).await.unwrap_err().message.starts_with("not asked"));
    assert_eq!(stage.server.requests().len(), 1);
    assert!(!stage.datadog.lines(&stage.about_all()).await.unwrap().items.is_empty());
}

#[tokio::test]
async fn only_our_share_of_the_hourly_span_searches_is_used() {
    let server = StandIn::start(|_| Response::json(200, &json!({"data": []})));
    let settings = Settings { quota_percent: 1.try_into().unwrap(), ..settings(&server.url()) };
    let datadog = connect_with(&settings, valid_keys(), Catalogue::default());
    for allowed in [true, true, true, false] {
        assert_eq!(datadog.spans(&question()).await.is_ok(), allowed);
    }
    assert_eq!(server.requests().len(), 3);
}

#[tokio::test]
async fn a_product_that_the_account_lacks_is_named_and_is_no_outage() {
    let stage = Stage::golden();
    stage.server.intercept(|request, usual| match request.path.contains("logs-analytics") {
        true => Response::json(403, &json!({"errors": ["Forbidden"]})),
        false => usual(request),
    });
    for (source, answer) in ask_all(&stage.datadog, SERVICE, stage.window).await {
        match answer {
            Err(failure) => assert!(!failure.kind.is_transient() && failure.message.contains("Database Monitoring")),
            Ok(count) => assert!(count > 0 && !["statements", "lock_waits"].contains(&source), "{source}"),
        }
    }
}

#[tokio::test]
async fn a_search_that_ran_out_of_time_is_a_gap_or_with_nothing_found_a_failure() {
    let stage = Stage::golden();
    stage.server.intercept(|request, usual| {
        let mut response = usual(request);
        response.body = response.body.replace(r#""status":"done""#, r#""status":"timeout""#);
        response
    });
    let (datadog, all) = (&stage.datadog, &stage.about_all());
    let gaps = [
        datadog.lines(all).await.unwrap().gaps,
        datadog.spans(all).await.unwrap().gaps,
        datadog.changes(all).await.unwrap().gaps,
    ];
    assert_eq!(gaps.map(|gaps| gaps[0].reason), [GapReason::Failed(FailureKind::Timeout); 3]);
    assert_eq!(datadog.changes(&stage.about("unknown")).await.unwrap_err().kind, FailureKind::Timeout);
}

#[tokio::test]
async fn series_whose_columns_do_not_match_are_malformed() {
    let series = |index: usize| json!([{"query_index": index, "group_tags": ["service:a"]}]);
    for attributes in [
        json!({"series": series(0), "times": [1000, 2000], "values": [[1]]}),
        json!({"series": series(999), "times": [1000], "values": [[1]]}),
        json!({"series": series(0), "times": [2000, 1000], "values": [[1, 1]]}),
        json!({"series": series(0), "times": [1e300], "values": [[1]]}),
    ] {
        let server = StandIn::start(move |_| Response::json(200, &json!({"data": {"attributes": attributes}})));
        let failure = connect(&server).series(&question(), &Metrics::All, Freshness::Shared).await.unwrap_err();
        assert_eq!(failure.kind, FailureKind::MalformedOutput);
    }
}

/// Every list and search has another page, which is new or is the same again.
fn endless(is_new: bool) -> StandIn {
    let pages = AtomicUsize::new(0);
    StandIn::start(move |request| {
        let page = if is_new { pages.fetch_add(1, Ordering::SeqCst) } else { 0 };
        let items: Value = (0..100).map(|at| json!({"id": page * 100 + at, "public_id": page * 100 + at})).collect();
        let event =
            json!({"attributes": {"timestamp": hour().end, "tags": ["change:flag", format!("service:{SERVICE}")]}});
        let body = match request.path.rsplit('/').next().unwrap() {
            "monitor" => items,
            "tests" => json!({"tests": items}),
            "slo" => json!({"data": items}),
            "dashboard" => json!({"dashboards": items}),
            _ => json!({"data": [event], "meta": {"page": {"after": page.to_string()}}}),
        };
        Response::json(200, &body)
    })
}

async fn walks(datadog: &Datadog) -> [Result<bool, FailureKind>; 5] {
    let service = &SERVICE.into();
    let walks = [
        datadog.changes(&question()).await.map(|it| it.truncated),
        datadog.alert_rules(service).await.map(|it| it.truncated),
        datadog.uptime_checks(service, hour()).await.map(|it| it.truncated),
        datadog.objectives(service, hour()).await.map(|it| it.truncated),
        datadog.panels(service, hour()).await.map(|it| it.truncated),
    ];
    walks.map(|walk| walk.map_err(|failure| failure.kind))
}

#[tokio::test]
async fn endless_paging_is_cut_and_repeated_paging_is_malformed() {
    let (new, same) = (endless(true), endless(false));
    assert_eq!(walks(&connect(&new)).await, [Ok(true); 5]);
    assert_eq!(new.requests().len(), 5 + 5 * 20);
    assert_eq!(walks(&connect(&same)).await, [Err(FailureKind::MalformedOutput); 5]);
}

#[tokio::test]
async fn a_name_that_would_change_a_query_is_refused_unsent() {
    let stage = Stage::golden();
    for name in ["a OR b", "a,env:other", "a}", "*", "-a", "a\"b", "$env"] {
        for (source, answer) in ask_all(&stage.datadog, name, stage.window).await {
            let failure = answer.expect_err(source);
            assert!(failure.kind == FailureKind::Permanent && failure.message.contains("[[services]]"), "{failure}");
        }
        assert!(stage.datadog.table(&"api".into(), None, &name.into(), stage.window).await.is_err());
        let catalogue = Catalogue::new(name.into(), Vec::new()).unwrap();
        let datadog = connect_with(&settings(&stage.server.url()), valid_keys(), catalogue);
        assert!(datadog.lines(&stage.about_all()).await.unwrap_err().message.contains("environment"));
    }
    assert!(stage.server.requests().is_empty());

    stage.datadog.spans(&stage.about("Team:web/api")).await.unwrap();
    let query = stage.server.requests()[0].json()["data"]["attributes"]["filter"]["query"].take();
    assert_eq!(query, r"env:production service:team\:web\/api");
}

#[tokio::test]
async fn requests_without_their_latency_are_a_gap_for_that_service() {
    let stage = Stage::golden();
    stage.server.intercept(|request, usual| {
        usual(&sentinel_stand_ins::Request { body: request.body.replace("p95:", "p94:"), ..request.clone() })
    });
    for (question, services) in [(stage.about_all(), 5), (stage.about(SERVICE), 1)] {
        let gaps = stage.datadog.series(&question, &Metrics::All, Freshness::Shared).await.unwrap().gaps;
        assert!(gaps.iter().all(|gap| gap.reason == GapReason::Empty && gap.detail.contains("latency is missing")));
        assert!(gaps.len() == services && gaps.iter().any(|gap| gap.service == Some(SERVICE.into())), "{gaps:?}");
    }
}
