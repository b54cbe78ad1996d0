//! The values that each source gives, held against the scenario's own files.

use std::{collections::BTreeSet, sync::Mutex, time::Duration};

use async_trait::async_trait;
use chrono::Utc;
use sentinel_domain::{
    Failure, FailureKind, Name, Time,
    catalogue::Entry,
    evidence::GapReason,
    metric::Meaning,
    observation::{ChangeKind, Listing, Reading, RuleState, Series},
};
use sentinel_providers::gate::{Access, Gate, Reply, Request};
use sentinel_stand_ins::Response;
use serde_json::{Value, json};

use super::*;

const PAYMENT: &str = "payment-service";

fn time(value: &Value) -> Time {
    value.as_str().unwrap().parse().unwrap()
}

fn only(metric: &str) -> Metrics {
    Metrics::Named(metric.into())
}

fn values(reading: &Reading<Series>) -> Vec<f64> {
    reading.iter().flat_map(|series| &series.samples).map(|sample| sample.value).collect()
}

#[tokio::test]
async fn every_sample_of_a_service_comes_back_in_its_own_unit() {
    for (scenario, service) in
        [("golden_path", PAYMENT), ("golden_path", "fraud-service"), ("shared_upstream", "identity")]
    {
        let stage = Stage::of(scenario);
        let window =
            Window::new(stage.window.end - TimeDelta::seconds(1830), stage.window.end - TimeDelta::seconds(30));
        let question = Question { window, ..stage.about(service) };
        let reading = stage.datadog.series(&question, &Metrics::All, Freshness::Shared).await.unwrap();
        let mut rows = stage.story.rows("metrics.csv");
        rows.retain(|row| row["service"] == service && window.contains(time(&row["time"])));
        assert!(rows.len() > 100);
        for row in &rows {
            let is_it =
                |it: &&Series| row["metric"] == *it.metric && row["instance"] == it.instance.as_deref().unwrap_or("");
            let series = reading.iter().find(is_it).unwrap_or_else(|| panic!("no series for {row}"));
            let found = series.samples.iter().find(|it| it.time == time(&row["time"])).unwrap().value;
            let right: f64 = row["value"].as_str().unwrap().parse().unwrap();
            assert!((found - right).abs() <= right * 1e-9, "{found} for {row}");
        }
        assert_eq!(reading.newest, rows.iter().map(|row| time(&row["time"])).max());
        assert_eq!((reading.gaps.len(), stage.server.requests().len()), (0, 3));
    }
}

#[tokio::test]
async fn all_services_take_three_requests_whatever_their_frameworks() {
    let stage = Stage::golden();
    let reading = stage.datadog.series(&stage.about_all(), &Metrics::All, Freshness::Shared).await.unwrap();
    for metric in ["latency_p95", "request_rate", "error_ratio", "cpu_cores", "memory_bytes"] {
        assert_eq!(reading.iter().filter(|it| &*it.metric == metric && it.instance.is_none()).count(), 5, "{metric}");
    }
    assert_eq!(stage.server.requests().len(), 3);
}

#[tokio::test]
async fn a_bucket_that_is_still_filling_is_no_fall_in_traffic() {
    let stage = Stage::golden();
    let question = Question {
        window: Window::new(stage.window.start, Utc::now() + TimeDelta::minutes(5)),
        ..stage.about(PAYMENT)
    };
    let rates = stage.datadog.series(&question, &only("request_rate"), Freshness::Shared).await.unwrap();
    assert!(values(&rates).len() > 40 && values(&rates).iter().all(|rate| *rate > 10.0), "{:?}", values(&rates));
    assert!(rates.newest.unwrap() <= Utc::now());
}

#[tokio::test]
async fn errors_that_could_not_be_read_are_not_zero() {
    let stage = Stage::golden();
    stage.server.intercept(|request, usual| match request.body.contains(".errors") {
        true => Response::json(500, &json!({"errors": ["Internal Server Error"]})),
        false => usual(request),
    });
    let wanted = Metrics::Meaning(&[Meaning::Traffic, Meaning::Errors]);
    let reading = stage.datadog.series(&stage.about(PAYMENT), &wanted, Freshness::Shared).await.unwrap();
    assert_eq!(reading.iter().map(|it| &*it.metric).collect::<Vec<_>>(), ["request_rate"]);
    assert_eq!(reading.gaps[0].reason, GapReason::Failed(FailureKind::Retryable));
}

#[tokio::test]
async fn an_entry_gives_a_service_its_tag_and_its_operation() {
    let stage = Stage::golden();
    let settings = Settings { operations: vec!["job.run".into()], ..settings(&stage.server.url()) };
    let read = async |operation: Option<&str>| {
        let entry = Entry { datadog: Some(PAYMENT.into()), operation: operation.map(Name::new), ..Entry::named("Pay") };
        let datadog = connect_with(&settings, valid_keys(), Catalogue::new("production".into(), vec![entry]).unwrap());
        datadog.series(&stage.about("Pay"), &only("latency_p95"), Freshness::Shared).await.unwrap()
    };
    assert_eq!(&*read(Some("flask.request")).await.items[0].service, "Pay");
    let unknown = read(None).await;
    assert!(unknown.items.is_empty() && unknown.gaps[0].detail.contains("`operation`"));
}

#[derive(Default)]
struct Watching(Mutex<Vec<Access>>);

#[async_trait]
impl Gate for Watching {
    async fn run(&self, request: Request) -> Result<Reply, Failure> {
        self.0.lock().unwrap().push(request.access.clone());
        (request.attempt)().await
    }
}

#[tokio::test]
async fn a_recovery_shows_within_seconds_on_fresh_reads() {
    let (stage, gate) = (Stage::golden(), Arc::new(Watching::default()));
    let (settings, keys) = (settings(&stage.server.url()), Arc::new(valid_keys()));
    let datadog = Datadog::connect(&settings, keys, &Network::default(), Arc::default(), &|_| gate.clone()).unwrap();
    stage.story.recover();
    let mut after = Vec::new();
    for _ in 0..100 {
        let window = Window::new(stage.story.recovered_at().unwrap() + TimeDelta::milliseconds(1), Utc::now());
        let question = Question { window, ..stage.about(PAYMENT) };
        after = values(&datadog.series(&question, &only("latency_p95"), Freshness::Fresh).await.unwrap());
        if after.len() >= 2 {
            break;
        }
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
    let rows = stage.story.rows("after/metrics.csv");
    let own = rows.iter().filter(|row| row["service"] == PAYMENT && row["metric"] == "latency_p95");
    let right: Vec<f64> = own.map(|row| row["value"].as_str().unwrap().parse().unwrap()).collect();
    assert_eq!(after[..2], right[..2]);
    assert!(gate.0.lock().unwrap().iter().all(|access| *access == Access::FreshRead));
}

#[tokio::test]
async fn a_quiet_service_has_all_its_lines_read() {
    let stage = Stage::golden();
    let reading = stage.datadog.lines(&stage.about(PAYMENT)).await.unwrap();
    let mut rows = stage.story.rows("logs.jsonl");
    rows.retain(|row| row["service"] == PAYMENT && stage.window.contains(time(&row["time"])));
    let found = reading.iter().map(|it| (it.time.unwrap(), json!(it.message), json!(it.instance)));
    let right = rows.iter().map(|row| (time(&row["time"]), row["message"].clone(), row["instance"].clone()));
    assert_eq!(found.collect::<Vec<_>>(), right.collect::<Vec<_>>());
    assert!(rows.len() > 20 && !reading.truncated);
}

#[tokio::test]
async fn a_services_spans_come_with_their_callers_and_its_statements() {
    let stage = Stage::golden();
    let reading = stage.datadog.spans(&stage.about(PAYMENT)).await.unwrap();
    let slow = reading.iter().find(|span| span.operation.contains("WHERE user_id = ?")).unwrap();
    assert_eq!((&*slow.service, slow.error), (PAYMENT, Some(false)));
    let row = stage.story.rows("spans.csv").into_iter().find(|row| row["span_id"] == *slow.span_id).unwrap();
    assert_eq!(row["duration_us"], slow.duration_us.to_string());
    let trace = reading.iter().filter(|span| span.trace_id == slow.trace_id);
    let mut rows = stage.story.rows("spans.csv");
    rows.retain(|row| row["trace_id"] == *slow.trace_id);
    let right: BTreeSet<_> =
        rows.iter().map(|row| ["span_id", "service"].map(|key| row[key].as_str().unwrap())).collect();
    assert_eq!(trace.clone().map(|span| [&*span.span_id, &*span.service]).collect::<BTreeSet<_>>(), right);
    assert_eq!(trace.filter(|span| span.parent_id.is_none()).count(), 1);
    assert_eq!(stage.server.requests().len(), 2);
}

#[tokio::test]
async fn dependencies_have_the_service_at_either_end() {
    let stage = Stage::golden();
    let reading = stage.datadog.dependencies(Some(&PAYMENT.into())).await.unwrap();
    let pairs: Vec<_> = reading.iter().map(|it| (&*it.caller, &*it.callee)).collect();
    assert_eq!(pairs, [("checkout-service", PAYMENT), (PAYMENT, "fraud-service")]);
}

#[tokio::test]
async fn changes_come_in_time_order_with_their_versions() {
    let stage = Stage::golden();
    let reading = stage.datadog.changes(&stage.about_all()).await.unwrap();
    let kinds: Vec<_> = reading.iter().map(|it| it.kind).collect();
    assert_eq!(kinds, [ChangeKind::Deploy, ChangeKind::Flag, ChangeKind::Deploy]);
    let (deploy, row) = (&reading.items[2], &stage.story.rows("changes.jsonl")[3]);
    let found = json!([deploy.service, deploy.version, deploy.previous_version, deploy.instances]);
    assert_eq!(found, json!([PAYMENT, "v2.15.0", "v2.14.0", row["instances"]]));
    assert_eq!(deploy.time, time(&row["time"]));

    let unchanged = stage.datadog.changes(&stage.about("cart-service")).await.unwrap();
    assert_eq!((unchanged.items.len(), unchanged.newest, unchanged.gaps), (0, Some(deploy.time), vec![]));
}

#[tokio::test]
async fn a_deploy_without_a_previous_version_replaced_the_one_before_it() {
    let stage = Stage::golden();
    let window = Window::new(stage.window.end - TimeDelta::days(3), stage.window.end);
    stage.server.intercept(|request, usual| {
        let mut response = usual(request);
        response.body = response.body.replace("previous_version:", "other:");
        response
    });
    let reading = stage.datadog.changes(&Question { window, ..stage.about(PAYMENT) }).await.unwrap();
    assert_eq!(reading.iter().map(|it| it.previous_version.as_deref()).collect::<Vec<_>>(), [None, Some("v2.14.0")]);
}

#[tokio::test]
async fn statements_have_their_text_calls_and_mean_time() {
    let stage = Stage::golden();
    let reading = stage.datadog.statements(&PAYMENT.into(), stage.window).await.unwrap();
    assert_eq!(reading.items.len(), 3);
    let found = reading.iter().find(|it| it.text.contains("WHERE user_id = ?")).unwrap().samples[1];
    let right = &stage.story.json("database.json")["statements"][1]["samples"][1];
    assert_eq!((found.time, found.calls), (time(&right["time"]), right["calls"].as_u64().unwrap()));
    assert!((found.mean_seconds * 1e3 - right["mean_ms"].as_f64().unwrap()).abs() < 1e-6);
}

#[tokio::test]
async fn a_table_is_known_only_by_its_metrics_and_plans() {
    let stage = Stage::golden();
    let table = stage.datadog.table(&"api".into(), None, &"orders".into(), stage.window).await.unwrap().unwrap();
    assert_eq!(table.rows, 18_420_316);
    assert_eq!(table.indexes.iter().map(|it| &*it.name).collect::<Vec<_>>(), ["orders_pkey"]);
    assert_eq!(table.listing, Listing::FromPlans { scanned_by: vec![vec!["user_id".into()]] });
    assert!([5150, 5881].contains(&table.sequential_scans.unwrap()), "with or without the last minute: {table:?}");
    let unseen = stage.datadog.table(&"api".into(), None, &"elsewhere".into(), stage.window).await.unwrap_err();
    assert!(unseen.kind == FailureKind::Permanent && unseen.message.contains("`relations`"));
}

#[tokio::test]
async fn only_a_lock_that_is_still_waited_for_is_given() {
    let stage = Stage::of("innocent_deploy");
    let reading = stage.datadog.lock_waits(&"dispatch".into(), stage.window).await.unwrap();
    let locks = stage.story.json("database.json")["locks"].take();
    let held = locks.as_array().unwrap().iter().find(|lock| lock["until"].is_null()).unwrap();
    let found: Vec<_> = reading.iter().map(|it| (json!([it.table, it.waiting_sessions]), it.since)).collect();
    assert_eq!(found, [(json!([held["table"], held["waiting_sessions"]]), time(&held["since"]))]);
}

#[tokio::test]
async fn monitors_tests_and_objectives_are_those_of_this_environment() {
    let Stage { datadog, window, server: _server, .. } = Stage::golden();
    let (alerting, well) = (&"checkout-service".into(), &"cart-service".into());
    for (service, state, attained) in [(alerting, RuleState::Alerting, 0.875), (well, RuleState::Ok, 1.0)] {
        assert_eq!(datadog.alert_rules(service).await.unwrap().iter().map(|it| it.state).collect::<Vec<_>>(), [state]);
        let objectives = datadog.objectives(service, window).await.unwrap();
        assert_eq!(objectives.iter().map(|it| (it.target, it.attained)).collect::<Vec<_>>(), [(0.995, Some(attained))]);
        let checks = datadog.uptime_checks(service, window).await.unwrap();
        let runs = &checks.items[0].runs;
        assert_eq!((checks.items.len(), runs[0].passed, runs.last().unwrap().passed), (1, true, service == well));
        let edge = datadog.edge_requests(service, window).await.unwrap();
        assert_eq!(edge.iter().any(|it| it.status == 504 && it.count == 90), service == alerting);
    }
}

#[tokio::test]
async fn a_dashboards_graphs_and_a_queue_are_read() {
    let (stage, service) = (Stage::golden(), "checkout-service".into());
    let panels = stage.datadog.panels(&service, stage.window).await.unwrap();
    let firsts: Vec<_> = panels.iter().map(|it| (&*it.dashboard, &*it.title, it.samples[0].value)).collect();
    assert_eq!(
        firsts,
        [("checkout-service overview", "Latency", 0.128), ("checkout-service overview", "Requests", 12.0)]
    );
    let queues = stage.datadog.queues(&service, stage.window).await.unwrap();
    assert_eq!(
        queues.iter().map(|it| (&*it.name, it.samples[0].value)).collect::<Vec<_>>(),
        [("checkout-service-jobs", 2.0)]
    );
}

#[tokio::test]
async fn another_environment_has_nothing_and_says_so() {
    let stage = Stage::golden();
    let elsewhere = Catalogue::new("qa".into(), Vec::new()).unwrap();
    let datadog = connect_with(&settings(&stage.server.url()), valid_keys(), elsewhere);
    for (source, count) in ask_all(&datadog, PAYMENT, stage.window).await {
        assert_eq!(count, Ok(0), "{source}");
    }
    let gaps = [
        datadog.series(&stage.about(PAYMENT), &Metrics::All, Freshness::Shared).await.unwrap().gaps,
        datadog.lines(&stage.about(PAYMENT)).await.unwrap().gaps,
        datadog.spans(&stage.about(PAYMENT)).await.unwrap().gaps,
        datadog.changes(&stage.about(PAYMENT)).await.unwrap().gaps,
        datadog.statements(&PAYMENT.into(), stage.window).await.unwrap().gaps,
    ];
    for gaps in gaps {
        assert!(gaps[0].reason == GapReason::Empty && gaps[0].detail.contains("env:qa"), "{gaps:?}");
    }
}
