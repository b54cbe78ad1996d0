//! The tools that read telemetry, a database and the catalogue.

use std::sync::Arc;

use chrono::TimeDelta;
use sentinel_domain::{
    Window,
    catalogue::{Catalogue, Entry},
    finding::*,
    observation::ChangeKind,
    tool::inputs::*,
};
use sentinel_providers::source::Sources;

use crate::case::*;

const CHECKOUT: &str = "checkout-service";

pub fn cases() -> Vec<Case> {
    [metrics(), telemetry(), database(), catalogue()].into_iter().flatten().collect()
}

fn metrics() -> Vec<Case> {
    let own = || focus(&payment());
    let is_slow =
        |it: &MetricAnomaly| it.service == payment() && it.metric.starts_with("latency") && it.during.get() > 1.0;
    let is_steady = |prefix| move |it: &MetricsSteady| it.metrics.iter().any(|metric| metric.starts_with(prefix));
    let deploy = ChangeMade {
        service: payment(),
        kind: ChangeKind::Deploy,
        setting: None,
        time: at(-8) - TimeDelta::seconds(12),
        version: Some("v2.15.0".into()),
        previous_version: Some("v2.14.0".into()),
        instances: Vec::new(),
    };
    let unmitigated = VerifyRecovery {
        service: CHECKOUT.into(),
        metric: "latency_p95".into(),
        window: hour(),
        onset: at(-7),
        mitigated_at: at(-4),
        settled_at: at(-4),
    };
    vec![
        Case::of(QueryMetricsRange { focus: Focus { service: None, ..own() } }).finds(is_slow),
        Case::of(FetchApmData { focus: own() }).finds(is_slow),
        Case::of(GetErrorRateTimeseries { focus: focus("inventory-service") }).finds(is_steady("error_ratio")),
        Case::of(GetMemoryCpuUsage { focus: own() }).finds(is_steady("memory")),
        Case::of(GetNetworkLatency { focus: focus(CHECKOUT) })
            .claims(&["checkout-service client_latency_p95 rose from 83 ms to 2.6 s, starting at 14:25:00 UTC"]),
        Case::of(GetMemoryCpuUsage { focus: focus("billing") }).gap("no CPU or memory series with enough samples"),
        Case::of(GetNetworkLatency { focus: focus("billing") }).gap("no network or client latency series with"),
        Case::of(MeasureTraffic { service: CHECKOUT.into(), window: Window::new(at(-7), at(0)) })
            .claims(&["checkout-service took about 5,826 requests since 14:25:00 UTC, with about 24 failures"]),
        Case::of(CompareVersions { deploy, replaced_at: None, window: hour() })
            .finds(|it: &VersionComparison| it.regression.as_ref().is_some_and(|it| it.new.get() > 5.0 * it.old.get())),
        Case::of(unmitigated).claims(&["checkout-service latency_p95 was 129 ms before, 2.8 s during and 2.9 s after"]),
    ]
}

fn telemetry() -> Vec<Case> {
    let own = || focus(&payment());
    let calls_payment =
        |graph: &CallGraph| graph.dependencies.iter().any(|it| *it.caller == *CHECKOUT && it.callee == payment());
    vec![
        Case::of(FetchServiceLogs { focus: own() })
            .claims(&["payment-service logs a new message (8 lines): WARN pool has <*> connections busy, dsn=<*>"]),
        Case::of(GetDistributedTraces { focus: own() })
            .finds(|it: &SlowOperation| it.statement.as_ref().is_some_and(|sql| sql.0.contains("user_id"))),
        Case::of(GetServiceDependencies { focus: own() }).finds(calls_payment),
        Case::of(CheckPodHealth { focus: own() })
            .claims(&["every pod of payment-service is ready", "payment-service runs on node-b1 and node-c1"]),
    ]
}

fn database() -> Vec<Case> {
    let filter = |column: &str| TableFilter { schema: None, table: "orders".into(), columns: vec![column.into()] };
    let index = |column| Case::of(CheckDbIndexes { service: payment(), filter: filter(column), window: hour() });
    let locked = scenario("innocent_deploy");
    let window = Window::new(locked.alert.at - TimeDelta::hours(1), locked.alert.at);
    vec![
        Case::of(CheckDbSlowQueries {
            service: payment(),
            window: hour(),
            onset: Some(at(-7)),
            statements: Vec::new(),
        })
        .finds(move |it: &SlowStatement| it.is_new && it.filters == [filter("user_id")]),
        index("user_id").finds(|it: &IndexCheck| it.index.is_none() && it.rows > 10_000),
        index("id").finds(|it: &IndexCheck| it.index.is_some()),
        Case::of(CheckDbLocks { service: "dispatch".into(), window }).on(replayed(&locked)).finds(
            |it: &LockContention| {
                (&*it.holder, &*it.table, it.waiting_sessions) == ("archive-backfill", "shipments", 26)
            },
        ),
    ]
}

fn catalogue() -> Vec<Case> {
    let case = |service: &str, entries| {
        let catalogue = Some(Arc::new(Catalogue::new("production".into(), entries).unwrap()));
        let input = LookUpService { service: service.into(), namespace: None, window: hour() };
        Case::of(input).on(Sources { catalogue, ..replayed(&GOLDEN) })
    };
    let listed =
        Entry { priority: Some(1), runbook: Some("https://wiki.example.com/pay".into()), ..Entry::named(payment()) };
    let runs = "it runs as Deployment shop/payment-service in cluster replay; it has metrics";
    let alone = Sources { catalogue: Some(Arc::default()), ..Sources::default() };
    vec![
        case(&payment(), vec![listed]).claims(&[&format!(
            "payment-service is in the service catalogue with priority 1; {runs}; its runbook is https://wiki.example.com/pay"
        )]),
        case(&payment(), Vec::new()).claims(&[&format!("payment-service has no catalogue entry; {runs}")]),
        case("billing", Vec::new()).claims(&["billing has no catalogue entry; no metrics answer to its name"]).gap(
            "no Deployment or metric answers to that name; add a [[services]] entry with name = \"billing\", `namespace` and `deployment`, and `telemetry`",
        ),
        case("billing", vec![Entry::named("billing")]).gap("`telemetry` (its label) or `datadog` (its tag) in its [[services]] entry"),
        case("billing", Vec::new()).on(alone).claims(&["billing has no catalogue entry"]),
    ]
}
