//! Traffic, errors and latency, by every convention and at every pace.

use sentinel_domain::evidence::Shortfall;
use sentinel_stand_ins::{Response, StandIn};

use super::*;

const SPAN: &str = r#"service_name="NAME",span_kind="SPAN_KIND_SERVER""#;
const SPAN_STATUS: [&str; 2] = [r#"status_code="STATUS_CODE_UNSET""#, r#"status_code="STATUS_CODE_ERROR""#];
const ISTIO: &str = "istio_request_duration_milliseconds";
const MESHED: &str = r#"destination_workload="NAME",reporter="destination",job="envoy",app="caller""#;
const JOB: &str = r#"job="NAME""#;

/// A histogram, the labels that name its service, and those of a good request and a failed one.
const SERVERS: [(&str, &str, [&str; 2]); 12] = [
    (OTEL, JOB, [r#"http_response_status_code="404",error_type="404""#, r#"http_response_status_code="503""#]),
    (OTEL, JOB, [r#"http_response_status_code="200""#, r#"error_type="timeout""#]),
    ("http_server_duration_milliseconds", JOB, [r#"http_status_code="200""#, r#"http_status_code="500""#]),
    ("rpc_server_call_duration_seconds", JOB, [r#"rpc_method="Get""#, r#"error_type="INTERNAL""#]),
    ("rpc_server_duration_milliseconds", JOB, [r#"rpc_grpc_status_code="5""#, r#"rpc_grpc_status_code="14""#]),
    ("traces_span_metrics_duration_milliseconds", SPAN, SPAN_STATUS),
    ("traces_span_metrics_duration_seconds", SPAN, SPAN_STATUS),
    ("traces_spanmetrics_latency", r#"service="NAME",span_kind="SPAN_KIND_CONSUMER""#, SPAN_STATUS),
    ("duration_milliseconds", SPAN, SPAN_STATUS),
    (ISTIO, MESHED, [r#"response_code="200""#, r#"response_code="503",grpc_response_status="14""#]),
    (ISTIO, MESHED, [r#"response_code="200""#, r#"response_code="200",grpc_response_status="13""#]),
    ("http_server_requests_seconds", r#"app="NAME",job="pods""#, [r#"status="200""#, r#"status="500""#]),
];

#[tokio::test]
#[ignore = "needs a real Prometheus and VictoriaMetrics"]
async fn every_convention_gives_the_known_values() {
    let (mut backfill, names) = (Backfill::new(), Vec::from_iter((0..SERVERS.len()).map(|row| format!("s{row}"))));
    for (name, (histogram, labels, [good, failed])) in names.iter().zip(SERVERS) {
        let labels = labels.replace("NAME", name);
        backfill.histogram(histogram, &format!("{labels},{good}"), 8.0);
        backfill.histogram(histogram, &format!("{labels},{failed}"), 2.0);
        // The same requests as their caller reports them, and the service's own calls.
        let other = labels.replace("\"destination\"", "\"source\"").replace("_SERVER", "_CLIENT");
        if other != labels {
            backfill.histogram(histogram, &format!("{other},{failed}"), 50.0);
        }
    }
    backfill.histogram("http_client_request_duration_seconds", r#"job="s0""#, 3.0);
    backfill.histogram("http_client_duration_milliseconds", r#"job="s5""#, 3.0);

    let each = |names: &[String], value: f64| Value::from_iter(names.iter().map(|name| (name.clone(), value)));
    let scanned = [("request_rate", 10.0), ("error_ratio", 0.2), ("latency_avg", 0.125), ("latency_p95", 0.195)];
    for url in backfill.serve().urls() {
        let prometheus = connect(url);
        let fleet = read(&prometheus, None).await;
        assert_eq!((gaps(&fleet), fleet.newest), (String::new(), Some(at(0))));
        scanned.iter().for_each(|(metric, value)| assert_eq!(levels(&fleet, metric), each(&names, *value), "{metric}"));
        assert_eq!(levels(&fleet, "client_latency_p95"), json!({"s0": 0.195, "s5": 0.195}));
        for name in names.chunks(1) {
            let own = read(&prometheus, Some(&name[0])).await;
            scanned.iter().for_each(|(metric, value)| assert_eq!(levels(&own, metric), each(name, *value), "{metric}"));
        }
        for (metric, value) in [("latency_p50", 0.15), ("latency_p90", 0.19), ("latency_p99", 0.199)] {
            let named = prometheus.series(&all(-600, 0), &Metrics::Named(metric.into()), Freshness::Fresh).await;
            assert_eq!(levels(&named.unwrap(), metric), each(&names, value));
        }
    }
}

#[tokio::test]
#[ignore = "needs a real Prometheus and VictoriaMetrics"]
async fn a_service_in_several_conventions_is_counted_once_by_the_best_that_still_has_it() {
    let mut backfill = Backfill::new();
    for name in ["both", "meshed", "moved"] {
        backfill.histogram(ISTIO, &MESHED.replace("NAME", name), 4.0);
    }
    backfill.requests(r#"job="both",instance="a""#, 1.0).requests(r#"job="both",instance="b""#, 2.0);
    backfill.scraped(-1800, -480, 15).requests(r#"job="moved""#, 9.0);
    for url in backfill.serve().urls() {
        let rates = levels(&read(&connect(url), None).await, "request_rate");
        assert_eq!(rates, json!({"both": 3.0, "meshed": 4.0, "moved": 4.0}));
    }
}

#[tokio::test]
#[ignore = "needs a real Prometheus and VictoriaMetrics"]
async fn no_failures_is_a_ratio_of_zero_and_no_traffic_is_no_ratio() {
    let mut backfill = Backfill::new();
    backfill.requests(r#"job="busy",http_response_status_code="200""#, 5.0);
    backfill.requests(r#"job="idle",http_response_status_code="200""#, 0.0);
    backfill.counter(&format!("{OTEL}_count"), r#"job="untimed""#, 1.0);
    for url in backfill.serve().urls() {
        let fleet = read(&connect(url), None).await;
        assert_eq!(levels(&fleet, "request_rate"), json!({"busy": 5.0, "idle": 0.0, "untimed": 1.0}));
        assert_eq!(levels(&fleet, "error_ratio"), json!({"busy": 0.0, "untimed": 0.0}));
        assert_eq!(
            [levels(&fleet, "latency_avg"), levels(&fleet, "latency_p95")],
            [0.125, 0.195].map(|it| json!({"busy": it}))
        );
        for reading in [fleet, read(&connect(url), Some("untimed")).await] {
            assert_eq!(reading.gaps, [Shortfall::no_latency(Some("untimed".into()), "no query for it gave a sample")]);
        }
    }
}

#[tokio::test]
#[ignore = "needs a real Prometheus and VictoriaMetrics"]
async fn a_dead_target_and_a_lagging_server_never_look_current() {
    let mut backfill = Backfill::new();
    backfill.requests(r#"job="alive""#, 5.0);
    backfill.scraped(-1800, -240, 15).requests(r#"job="dead""#, 5.0);
    containers::pod(&mut backfill, "shop", "dead-0", 1.0);
    for url in backfill.serve().urls() {
        let fleet = read(&connect(url), None).await;
        let dead: Vec<_> = fleet.iter().filter(|series| *series.service == *"dead").collect();
        assert_eq!(dead.len(), 12);
        for series in dead {
            let last = series.samples.last().unwrap().time;
            assert!((at(-270)..=at(-180)).contains(&last), "{} ends at {last}", series.metric);
        }
        // To a question that ends later, the whole server lags.
        let later = connect(url).series(&all(-600, 240), &Metrics::All, Freshness::Shared).await.unwrap();
        assert!((at(-30)..=at(60)).contains(&later.newest.unwrap()), "{:?}", later.newest);
    }
}

#[tokio::test]
#[ignore = "needs a real Prometheus and VictoriaMetrics"]
async fn the_step_follows_the_scrapes_and_leaves_no_hole() {
    let (mut backfill, paces) = (Backfill::new(), [(1, 5), (15, 30), (60, 120)]);
    for (every, _) in paces {
        backfill.scraped(-1207, 0, every).requests(&format!(r#"job="web",pace="{every}""#), 5.0);
    }
    for url in backfill.serve().urls() {
        for (every, step) in paces {
            let table = json!({"labels": {"pace": every.to_string()}});
            let reading = read(&connect_with(url, table, Catalogue::default()), Some("web")).await;
            assert_eq!((levels(&reading, "request_rate"), reading.items.len()), (json!({"web": 5.0}), 4));
            let times = Vec::from_iter((-600..=0).step_by(step).map(at));
            reading.iter().for_each(|it| assert_eq!(Vec::from_iter(it.samples.iter().map(|it| it.time)), times));
        }
    }
}

#[tokio::test]
#[ignore = "needs a real Prometheus and VictoriaMetrics"]
async fn two_hundred_services_cost_as_many_queries_as_two() {
    let mut backfill = Backfill::new();
    backfill.scraped(-900, 0, 60);
    for (size, number) in [2, 200].into_iter().flat_map(|size| (0..size).map(move |number| (size, number))) {
        backfill.requests(&format!(r#"job="s{number}",size="{size}""#), 1.0);
        let pod = format!(r#"pod="s{number}-0",container="app",size="{size}""#);
        backfill.counter("container_cpu_usage_seconds_total", &pod, 0.5);
    }
    let servers = backfill.serve();
    for size in [2, 200] {
        let real = servers.0.url.clone();
        let relay = StandIn::start(move |request| {
            let reply =
                sentinel_services::process::agent().post(format!("{real}{}", request.path)).send_form(request.form());
            Response::text(200, "application/json", reply.unwrap().body_mut().read_to_string().unwrap())
        });
        let table = json!({"labels": {"size": size.to_string()}});
        let fleet = read(&connect_with(&relay.url(), table, Catalogue::default()), None).await;
        // The survey, two scrape intervals, and five metrics.
        assert_eq!((fleet.items.len(), relay.requests().len()), (5 * size, 8));
    }
}

#[tokio::test]
#[ignore = "needs a real Prometheus and VictoriaMetrics"]
async fn the_busier_of_http_and_rpc_answers_for_a_service_and_a_material_rest_is_a_gap() {
    const RPC: &str = "rpc_server_duration_milliseconds";
    let mut backfill = Backfill::new();
    for (name, http, rpc) in [("grpc", 0.5, 100.0), ("mixed", 30.0, 10.0), ("web", 50.0, 0.5)] {
        backfill.requests(&format!(r#"job="{name}""#), http);
        backfill.histogram(RPC, &format!(r#"job="{name}",rpc_grpc_status_code="0""#), 0.4 * rpc);
        backfill.histogram(RPC, &format!(r#"job="{name}",rpc_grpc_status_code="13""#), 0.6 * rpc);
    }
    backfill.requests(r#"job="stalled""#, 0.5);
    backfill.series(&format!("{RPC}_count"), r#"job="stalled""#, |second| 100.0 * (second.min(-300) + 2000) as f64);
    for url in backfill.serve().urls() {
        let mut fleet = read(&connect(url), None).await;
        let stalled = fleet.iter().find(|it| *it.service == *"stalled" && *it.metric == *"request_rate").unwrap();
        assert_eq!([stalled.samples[0].value.round(), stalled.samples.last().unwrap().value], [100.0, 0.0]);
        fleet.items.retain(|it| *it.service != *"stalled");
        fleet.gaps.retain(|it| it.service != Some("stalled".into()));
        assert_eq!(levels(&fleet, "request_rate"), json!({"grpc": 100.0, "mixed": 30.0, "web": 50.0}));
        assert_eq!(levels(&fleet, "error_ratio"), json!({"grpc": 0.6, "mixed": 0.0, "web": 0.0}));
        assert_eq!(gaps(&fleet), "the metrics of mixed leave out its RPC requests, which are 25% of all");
        let own = read(&connect(url), Some("grpc")).await;
        assert_eq!((levels(&own, "error_ratio"), gaps(&own)), (json!({"grpc": 0.6}), String::new()));
    }
}

#[tokio::test]
#[ignore = "needs a real Prometheus and VictoriaMetrics"]
async fn a_request_that_never_reached_a_pod_of_the_mesh_is_counted_once() {
    let mut backfill = Backfill::new();
    for (reporter, address, workload, code, flags, rate) in [
        ("destination", "cart", "cart-v1", 200, "-", 5.0),
        ("source", "cart", "cart-v1", 200, "-", 5.0),
        // The pod's proxy could not reach the program, and both ends say so.
        ("destination", "cart", "cart-v1", 503, "UF", 1.0),
        ("source", "cart", "cart-v1", 503, "URX", 1.0),
        ("source", "cart", "cart-v1", 503, "UF,URX", 2.0),
        ("source", "cart", "unknown", 503, "UO", 2.0),
        ("source", "podless", "unknown", 503, "UH", 7.0),
        ("source", "proxyless", "proxyless", 200, "-", 3.0),
        ("source", "proxyless", "proxyless", 503, "UF", 1.0),
        ("source", "PassthroughCluster", "unknown", 503, "UF", 9.0),
    ] {
        for (namespace, rate) in [("shop", rate), ("staging", 100.0)] {
            let place = if workload == "unknown" { workload } else { namespace };
            let labels = format!(
                r#"reporter="{reporter}",response_code="{code}",response_flags="{flags}",destination_service_name="{address}",destination_service_namespace="{namespace}",destination_workload="{workload}",destination_workload_namespace="{place}""#
            );
            backfill.histogram(ISTIO, &labels, rate);
        }
    }
    let rates = json!({"cart-v1": 10.0, "podless": 7.0, "proxyless": 4.0});
    let ratios = json!({"cart-v1": 0.5, "podless": 1.0, "proxyless": 0.25});
    for url in backfill.serve().urls() {
        let prometheus = connect_with(url, json!({}), catalogue(json!([]), &["shop"]));
        let fleet = read(&prometheus, None).await;
        assert_eq!((levels(&fleet, "request_rate"), gaps(&fleet)), (rates.clone(), String::new()));
        assert_eq!(levels(&fleet, "error_ratio"), ratios);
        for (name, ratio) in ratios.as_object().unwrap() {
            let own = read(&prometheus, Some(name)).await;
            assert_eq!(levels(&own, "error_ratio"), json!({name: ratio}));
            assert_eq!(levels(&own, "latency_p95"), json!({name: 0.195}));
        }
    }
}
