//! Requests against Datadog's specification, and its recorded replies through the provider.

use std::collections::BTreeSet;

use chrono::DateTime;
use sentinel_domain::{
    FailureKind,
    evidence::GapReason,
    observation::{Listing, RuleState, Series},
};
use sentinel_stand_ins::{
    Request, Response,
    contract::{Recorded, Spec},
};
use serde_json::{Value, json};

use super::*;

const OUTSIDE_THE_SPECIFICATION: [(&str, &str); 3] = [
    ("/api/v1/logs-analytics/list", "documented in the Database Monitoring guide"),
    ("/api/v1/service_dependencies", "documented in the API reference"),
    ("/api/v2/validate_keys", "in Datadog's own client, which is newer than the specification"),
];

const NOT_APPLICABLE: [(&str, &str); 14] = [
    ("catalog_*", "the Software Catalog is not read"),
    ("service_definition", "the Software Catalog is not read"),
    ("service_dependencies_one.example", "the whole map is read"),
    ("metrics_v2_scalar*", "only time series are asked for"),
    ("spans_aggregate", "spans are searched, not counted"),
    ("logs_aggregate_buckets.assembled", "it has totals by service, and we ask for series by status"),
    ("monitor_get", "monitors are listed"),
    ("monitor_groups_search", "monitors are listed"),
    ("monitors_search", "monitors are listed"),
    ("synthetics_api_result_failure", "results are listed"),
    ("synthetics_uptimes", "results are listed"),
    ("error_404_monitor", "monitors are listed"),
    ("error_404_service_definition", "the Software Catalog is not read"),
    ("metrics_v2_timeseries_events", "only metrics are queried"),
];

#[tokio::test]
#[ignore = "needs SENTINEL_SHARED"]
async fn every_kind_of_request_fits_the_specification() {
    let stage = Stage::golden();
    stage.server.intercept(|request, usual| {
        let mut response = usual(request);
        if request.path == "/api/v2/events" && request.parameter("page[cursor]").is_none() {
            response.body = response.body.replace(r#""status":"done""#, r#""page":{"after":"at-1000"}"#);
        }
        response
    });
    ask_all(&stage.datadog, "payment-service", stage.window).await;
    stage.datadog.table(&"api".into(), None, &"orders".into(), stage.window).await.unwrap();
    let refused = connect_with(&settings(&stage.server.url()), Keys::default(), Catalogue::default());
    refused.prove().await.unwrap_err();
    stage.server.intercept(|request, usual| {
        let mut response = usual(request);
        response.body = response.body.replace(r#""type":"api""#, r#""type":"browser""#);
        response
    });
    stage.datadog.uptime_checks(&"cart-service".into(), stage.window).await.unwrap_err();

    let specs = ["datadog/openapi-v1.json", "datadog/openapi-v2.json"].map(Spec::load);
    let requests = stage.server.requests();
    for request in &requests {
        let spec = &specs[usize::from(request.path.starts_with("/api/v2"))];
        match OUTSIDE_THE_SPECIFICATION.iter().any(|(path, _)| *path == request.path) {
            true => assert!(!spec.has_route(request), "{} is in the specification", request.path),
            false => spec.check(request),
        }
    }
    assert_eq!(requests.iter().map(|it| &it.path).collect::<BTreeSet<_>>().len(), 18);
    assert!(requests.iter().any(|it| it.parameter("page[cursor]").is_some()));
}

/// Answers with the first reply whose mark is in the request.
fn serving(replies: Vec<(&'static str, Response)>) -> (Datadog, StandIn) {
    let server = StandIn::start(move |request: &Request| {
        let whole = format!("{} {:?} {}", request.path, request.query, request.body);
        replies.iter().find(|(mark, _)| whole.contains(mark)).unwrap_or_else(|| panic!("{whole}")).1.clone()
    });
    (connect(&server), server)
}

fn ok(body: Value) -> Response {
    Response::json(200, &body)
}

/// The recordings are of an account with none of our tags, so a test may put them in.
fn retagged(mut response: Response, from: &str, to: &str) -> Response {
    assert!(response.body.contains(from), "{from}");
    response.body = response.body.replace(from, to);
    response
}

fn between(start: i64, end: i64) -> Window {
    Window::new(DateTime::from_timestamp(start, 0).unwrap(), DateTime::from_timestamp(end, 0).unwrap())
}

fn ever() -> Window {
    between(1_500_000_000, 1_750_000_000)
}

fn about_api() -> Question {
    Question { service: Some("api".into()), window: ever() }
}

#[tokio::test]
#[ignore = "needs SENTINEL_SHARED"]
async fn every_applicable_recording_parses_to_the_right_values() {
    let recorded = &Recorded::of("datadog");
    graphs(recorded).await;
    series(recorded).await;
    searches(recorded).await;
    monitors(recorded).await;
    others(recorded).await;
    failures(recorded).await;
    recorded.assert_all_used(&NOT_APPLICABLE);
}

async fn graphs(recorded: &Recorded) {
    let drawn = async |request: Value, reply: &str, window| {
        let (datadog, _server) = serving(vec![
            ("/query", recorded.response(reply)),
            ("/dashboard/5vp-fxm-s4j", ok(json!({"widgets": [{"definition": {"requests": [request]}}]}))),
            ("/dashboard", recorded.response("dashboards_list_page1")),
        ]);
        let panels = datadog.panels(&"pcf".into(), window).await.unwrap();
        let samples = panels.iter().flat_map(|panel| &panel.samples);
        samples.map(|it| (it.time.timestamp(), it.value)).collect::<Vec<_>>()
    };
    let (classic, day) = (json!({"q": "avg:a{*}"}), between(1_641_343_852, 1_641_430_252));
    let whole = drawn(classic.clone(), "metrics_v1_query", day).await;
    assert_eq!((whole.len(), whole[0]), (287, (1_641_344_400, 91.4583840476142)), "the last bucket is cut");
    let holed = drawn(classic.clone(), "metrics_v1_query_null_points.assembled", day).await;
    assert_eq!(holed.iter().map(|(time, _)| time - 1_641_344_400).collect::<Vec<_>>(), [0, 300, 900, 1200]);
    assert_eq!(drawn(classic, "metrics_v1_query_ratelimit_headers", ever()).await, [(1_580_746_700, 1.0)]);
    let (modern, hour) = (
        json!({"queries": [{"data_source": "metrics", "name": "a", "query": "avg:a{*}"}]}),
        between(1_711_977_601, 1_711_981_201),
    );
    let sparse = drawn(modern.clone(), "metrics_v2_timeseries", hour).await;
    assert_eq!(sparse, [(1_711_977_705, 1.0), (1_711_977_765, 1.0), (1_711_980_285, 87.0)]);
    assert_eq!(drawn(modern, "metrics_v2_timeseries_profiles_empty", hour).await, []);

    let (datadog, _server) = serving(vec![
        ("/dashboard/ja7-nhx-7zs", recorded.response("dashboard_get")),
        ("/dashboard", recorded.response("dashboards_list_page2")),
    ]);
    let of_profiles = datadog.panels(&"openstack-controller".into(), hour).await.unwrap();
    assert_eq!((of_profiles.items.len(), of_profiles.gaps[0].reason), (0, GapReason::Unreadable));
}

/// The recording stands for the first query of each request: the hits of one operation, and then their latency.
async fn series(recorded: &Recorded) {
    let question = Question { window: between(1_711_977_601, 1_711_981_201), ..about_api() };
    let counted =
        retagged(recorded.response("metrics_v2_timeseries"), r#""group_tags":[]"#, r#""group_tags":["service:api"]"#);
    let empty = recorded.response("metrics_v2_timeseries_profiles_empty");
    let read = async |hits: &Response, latency: &Response| {
        let (datadog, _server) = serving(vec![("p95:", latency.clone()), (".hits", hits.clone()), ("", empty.clone())]);
        let reading = datadog.series(&question, &Metrics::All, Freshness::Shared).await.unwrap();
        let samples = |it: &Series| it.samples.iter().map(|it| (it.time.timestamp(), it.value)).collect::<Vec<_>>();
        let series: Vec<_> = reading.iter().map(|it| (it.metric.to_string(), samples(it))).collect();
        (series, reading.gaps)
    };
    let named = |metric: &str, values: [f64; 3]| {
        (metric.to_owned(), [1_711_977_705, 1_711_977_765, 1_711_980_285].into_iter().zip(values).collect::<Vec<_>>())
    };
    let right = [
        named("request_rate", [1.0, 1.0, 87.0]),
        named("error_ratio", [0.0; 3]),
        named("latency_p95", [1.0, 1.0, 87.0]),
    ];
    assert_eq!(read(&counted, &counted).await, (right.to_vec(), vec![]));
    let (series, gaps) = read(&counted, &empty).await;
    assert!(series == right[..2] && gaps[0].detail.contains("latency is missing"), "{series:?} {gaps:?}");
    let (series, gaps) = read(&empty, &empty).await;
    assert!(series.is_empty() && gaps[0].detail.contains("no APM metrics"));
}

async fn searches(recorded: &Recorded) {
    let mut lines = Vec::new();
    for page in ["logs_search_page1", "logs_search_page2", "logs_search_page3", "logs_search_empty"] {
        let (datadog, _server) = serving(vec![("-status", recorded.response(page)), ("", ok(json!({"data": []})))]);
        lines.extend(datadog.lines(&about_api()).await.unwrap().items);
    }
    assert_eq!(lines.iter().map(|it| it.time.unwrap().timestamp_subsec_millis()).collect::<Vec<_>>(), [0, 401, 402]);
    assert!(lines[1].message.ends_with("INFO -- : Index page hit"));
    assert_eq!(lines[1].instance.as_deref(), Some("05f9b9df-ae45-4c8b-66bf-e24c"));

    let mut spans = Vec::new();
    for page in ["spans_search_page1", "spans_search_page2", "spans_search_page3"] {
        let (datadog, _server) = serving(vec![("", recorded.response(page))]);
        spans.extend(datadog.spans(&Question { service: None, window: ever() }).await.unwrap().items);
    }
    assert_eq!(spans.iter().map(|it| it.duration_us).collect::<Vec<_>>(), [4219, 5038, 5749]);
    let first = &spans[0];
    assert_eq!((&*first.span_id, &first.parent_id, &*first.operation), ("12174885344805365765", &None, "GET /"));
    assert_eq!(
        (&*first.service, first.start.timestamp_millis()),
        ("python-sample-app-spartancrimson", 1_688_035_029_217)
    );

    let page = |name| retagged(recorded.response(name), r#""tags":["#, r#""tags":["change:config","service:api","#);
    let cursor = |name| &*recorded.file(name)["request"]["body"]["page"]["cursor"].as_str().unwrap().to_owned().leak();
    let (datadog, _server) = serving(vec![
        (cursor("events_search_page3"), recorded.response("events_search_page3")),
        (cursor("events_search_page2"), page("events_search_page2")),
        ("", page("events_search_page1")),
    ]);
    let changes = datadog.changes(&about_api()).await.unwrap();
    assert_eq!(changes.iter().map(|it| it.time.timestamp() - 1_655_744_800).collect::<Vec<_>>(), [37, 50, 52]);
}

async fn monitors(recorded: &Recorded) {
    let api = &"api".into();
    let (datadog, _server) = serving(vec![
        ("monitor_tags", recorded.response("monitors_list_page1")),
        ("/monitor", recorded.response("monitors_list_page2")),
        ("/history", recorded.response("slo_history_no_data")),
        ("/slo", recorded.response("slo_list")),
    ]);
    let rules = datadog.alert_rules(api).await.unwrap();
    let found: Vec<_> = rules.iter().map(|it| (it.state, it.muted)).collect();
    assert_eq!(
        (found, &*rules.items[0].name),
        (vec![(RuleState::NoData, false); 3], "SLO Monitor: aws_alb_latency_p95 for splunk")
    );
    assert_eq!(rules.items[0].changed_at, "2021-05-03T13:06:23Z".parse().ok());
    let objectives = datadog.objectives(api, ever()).await.unwrap();
    assert_eq!((objectives.items[0].target, objectives.items[0].attained), (0.95, None));
    assert!(objectives.gaps[0].detail.contains("denominator is zero"));

    for (page, results) in
        [("synthetics_tests_page1", "synthetics_browser_results"), ("synthetics_tests_page2", "synthetics_api_results")]
    {
        let route =
            if page.ends_with('1') { "/tests/browser/i9r-v4f-v3u/results" } else { "/tests/p34-3up-y6p/results" };
        let tests = retagged(recorded.response(page), r#""tags":["#, r#""tags":["service:api","#);
        let (datadog, _server) = serving(vec![(route, recorded.response(results)), ("page_number", tests)]);
        let checks = datadog.uptime_checks(api, ever()).await.unwrap();
        let right = recorded.file(results)["response"]["body"]["results"].take();
        let (runs, newest) = (&checks.items[0].runs, checks.items[0].runs.last().unwrap());
        assert_eq!((checks.items.len(), runs.len()), (1, right.as_array().unwrap().len()));
        assert_eq!((json!(newest.time.timestamp_millis()), newest.passed), (right[0]["check_time"].clone(), true));
    }
}

async fn others(recorded: &Recorded) {
    for empty in ["logs_aggregate_empty", "logs_aggregate_no_compute"] {
        let (datadog, _server) = serving(vec![("", recorded.response(empty))]);
        assert!(datadog.edge_requests(&"api".into(), ever()).await.unwrap().items.is_empty());
    }
    let series = json!([{"query_index": 0}, {"query_index": 2, "group_tags": ["query_signature:44c22fe3377aff9b"]}]);
    let metrics =
        json!({"data": {"attributes": {"series": series, "times": [1_711_977_601_000_i64], "values": [[7], [1]]}}});
    let plan = recorded.response("dbm_plans.assembled");
    let filtered = retagged(plan.clone(), r#"\"Total Cost\""#, r#"\"Filter\": \"(user_id = ?)\", \"Total Cost\""#);
    for (plan, scanned_by) in [(plan, vec![]), (filtered, vec![vec!["user_id".into()]])] {
        let (datadog, _server) = serving(vec![("/timeseries", ok(metrics.clone())), ("", plan)]);
        let table = datadog.table(&"api".into(), None, &"orders".into(), ever()).await.unwrap().unwrap();
        assert_eq!(table.listing, Listing::FromPlans { scanned_by });
    }
    let (datadog, _server) = serving(vec![("", recorded.response("service_dependencies.example"))]);
    let calls = datadog.dependencies(Some(&"service_c".into())).await.unwrap();
    let calls: Vec<_> = calls.iter().map(|it| (&*it.caller, &*it.callee)).collect();
    assert_eq!(calls, [("servica_a", "service_c"), ("service_c", "service_o")]);
}

async fn failures(recorded: &Recorded) {
    for (name, kind, words) in [
        ("error_400_events_cursor", FailureKind::Permanent, "invalid cursor"),
        ("error_400_monitors", FailureKind::Permanent, "Invalid group_state filters."),
        ("error_400_timeseries", FailureKind::Permanent, "API input validation failed"),
        ("error_422_spans", FailureKind::Permanent, "should be anterior to"),
        ("error_429.assembled", FailureKind::RateLimit, "Too many requests"),
    ] {
        let (datadog, _server) = serving(vec![("", recorded.response(name))]);
        let failure = datadog.spans(&about_api()).await.unwrap_err();
        assert!(failure.kind == kind && failure.message.contains(words), "{failure}");
        assert_eq!(failure.retry_after.map(|it| it.as_secs()), (kind == FailureKind::RateLimit).then_some(2462));
    }
    let (datadog, _server) =
        serving(vec![("/v1/validate", recorded.response("validate")), ("", recorded.response("error_403_validate"))]);
    assert!(datadog.prove().await.unwrap_err().fix.starts_with("DD_API_KEY is valid"));
}
