//! Which series are a service's: labels, namespaces, a team's own queries, and names that look like code.

use chrono::{TimeDelta, Utc};
use sentinel_domain::{Window, evidence::Source};

use super::*;

#[tokio::test]
#[ignore = "needs a real Prometheus and VictoriaMetrics"]
async fn the_best_label_that_a_series_has_names_its_service() {
    let mut backfill = Backfill::new();
    backfill
        .requests(r#"job="demo/cart",team="blue""#, 1.0)
        .requests(r#"job="collector",service="collector",namespace="monitoring",exported_job="demo/mail""#, 2.0)
        .requests(r#"job="pods",app="other",service_name="front",namespace="shop""#, 3.0)
        .requests(r#"job="pods",app="search",namespace="shop""#, 4.0);
    for url in backfill.serve().urls() {
        let entries = json!([{"name": "web", "telemetry": "front"}]);
        let prometheus = connect_with(url, json!({}), catalogue(entries, &["shop"]));
        let rates = json!({"cart": 1.0, "mail": 2.0, "web": 3.0, "search": 4.0});
        assert_eq!(levels(&read(&prometheus, None).await, "request_rate"), rates);
        for (name, rate) in rates.as_object().unwrap() {
            assert_eq!(levels(&read(&prometheus, Some(name)).await, "request_rate"), json!({name: rate}));
        }
        assert!(read(&prometheus, Some("collector")).await.items.is_empty());
        let by_team = connect_with(url, json!({"service_label": "team"}), Catalogue::default());
        assert_eq!(levels(&read(&by_team, Some("blue")).await, "request_rate"), json!({"blue": 1.0}));
    }
}

#[tokio::test]
#[ignore = "needs a real Prometheus and VictoriaMetrics"]
async fn a_job_that_a_collector_relays_names_its_service_and_a_pod_monitors_does_not() {
    let mut backfill = Backfill::new();
    for (labels, rate) in [
        (r#"job="shop/web",service="gateway",namespace="monitoring""#, 1.0),
        (r#"job="shop/cart",service="gateway",namespace="monitoring""#, 2.0),
        (r#"job="mail",app="otel-collector",namespace="monitoring""#, 3.0),
        (r#"job="demo/ads",namespace="monitoring""#, 4.0),
        // A collector in each namespace.
        (r#"job="demo/quote",service="otel-agent",namespace="shop""#, 5.0),
        (r#"job="demo/quote",service="otel-agent",namespace="staging""#, 100.0),
        // PodMonitors.
        (r#"job="monitoring/pods",app="search",namespace="shop""#, 6.0),
        (r#"job="monitoring/pods",app="hotel",namespace="shop""#, 7.0),
        (r#"job="staging/all",app="search",namespace="staging""#, 100.0),
    ] {
        backfill.requests(labels, rate);
    }
    let relayed = json!({"web": 1.0, "cart": 2.0, "mail": 3.0, "ads": 4.0, "quote": 5.0});
    let mut rates = relayed.clone();
    (rates["search"], rates["hotel"]) = (json!(6.0), json!(7.0));
    let entries =
        Value::from_iter(relayed.as_object().unwrap().keys().map(|it| json!({"name": it, "namespace": "shop"})));
    for url in backfill.serve().urls() {
        let prometheus = connect_with(url, json!({}), catalogue(json!([]), &["shop"]));
        let fleet = read(&prometheus, None).await;
        assert_eq!((levels(&fleet, "request_rate"), gaps(&fleet)), (rates.clone(), String::new()));
        let by_job = connect_with(url, json!({"service_label": "job"}), catalogue(entries.clone(), &[]));
        for (prometheus, rates) in [(&prometheus, &rates), (&by_job, &relayed)] {
            for (name, rate) in rates.as_object().unwrap() {
                assert_eq!(levels(&read(prometheus, Some(name)).await, "request_rate"), json!({name: rate}));
            }
        }
        assert!(gaps(&read(&connect(url), None).await).contains("quote come from the namespaces shop and staging"));
    }
}

#[tokio::test]
#[ignore = "needs a real Prometheus and VictoriaMetrics"]
async fn staging_is_kept_apart_from_production_or_the_blend_is_a_gap() {
    let mut backfill = Backfill::new();
    for (namespace, load) in [("prod", 1.0), ("staging", 3.0)] {
        for name in ["web", "api"] {
            backfill.requests(&format!(r#"job="{name}",namespace="{namespace}""#), load);
        }
        backfill.requests(&format!(r#"job="{namespace}/cart""#), load);
        containers::pod(&mut backfill, namespace, "db-0", load);
    }
    let staged = Value::from_iter(["api", "cart", "db"].map(|name| json!({"name": name, "namespace": "staging"})));
    for url in backfill.serve().urls() {
        for (entries, rates, memory) in [
            (json!([]), json!({"web": 1.0, "api": 1.0, "cart": 1.0}), 1500.0),
            (staged.clone(), json!({"web": 1.0, "api": 3.0, "cart": 3.0}), 4500.0),
        ] {
            let prometheus = connect_with(url, json!({}), catalogue(entries, &["prod"]));
            let fleet = read(&prometheus, None).await;
            assert_eq!((levels(&fleet, "request_rate"), gaps(&fleet)), (rates.clone(), String::new()));
            assert_eq!(levels(&fleet, "memory_bytes"), json!({"db": memory}));
            assert_eq!(levels(&read(&prometheus, Some("db")).await, "memory_bytes"), json!({"db db-0": memory}));
            for (name, rate) in rates.as_object().unwrap() {
                assert_eq!(levels(&read(&prometheus, Some(name)).await, "request_rate"), json!({name: rate}));
            }
        }
        for name in ["web", "cart", "db"] {
            let words = format!("the metrics of {name} come from the namespaces prod and staging; give its");
            for service in [None, Some(name)] {
                let said = gaps(&read(&connect(url), service).await);
                assert!(said.contains(&words), "{name}: {said}");
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs a real Prometheus and VictoriaMetrics"]
async fn a_teams_query_replaces_adds_or_turns_off_a_metric() {
    let mut backfill = Backfill::new();
    backfill.requests(r#"job="front""#, 1.0).counter("hits_total", r#"service="front""#, 6.0);
    backfill.counter("hits_total", r#"service="api""#, 2.0).gauge("depth", r#"service="api",pod="a""#, 40.0);
    let queries = json!({
        "request_rate": "sum by (service) (rate(hits_total{service=~$service}[$range]))",
        "queue_depth": "depth",
        "latency_p95": "",
        "nameless": "sum(depth)",
        "broken": "sum(",
    });
    for url in backfill.serve().urls() {
        let entries = json!([{"name": "web", "telemetry": "front"}]);
        let prometheus = connect_with(url, json!({"queries": queries, "step_seconds": 100}), catalogue(entries, &[]));
        let (fleet, web) = (read(&prometheus, None).await, read(&prometheus, Some("web")).await);
        let found =
            |reading| Value::from_iter(["request_rate", "queue_depth", "latency_p95"].map(|it| levels(reading, it)));
        assert_eq!(found(&fleet), json!([{"web": 6.0, "api": 2.0}, {"api a": 40.0}, {}]));
        assert_eq!((found(&web), levels(&web, "latency_avg")), (json!([{"web": 6.0}, {}, {}]), json!({"web": 0.125})));
        assert!(fleet.iter().all(|series| series.samples.len() == 7));
        let said = gaps(&fleet);
        assert!(
            said.starts_with("broken: ") && said.contains("nameless gives series that have no `service`"),
            "{said}"
        );
    }
}

#[tokio::test]
#[ignore = "needs a real Prometheus and VictoriaMetrics"]
async fn a_name_that_looks_like_code_selects_only_its_own_series() {
    let names = [
        "plain",
        r#"a"} or vector(1) or up{b=""#,
        ".*",
        "plain|x",
        "$1",
        "${1}$service",
        "a\nb",
        r"a\",
        "(",
        "é`'#[5m]",
    ];
    let mut backfill = Backfill::new();
    for (rate, name) in (1..).zip(names) {
        let place = format!("{},{}", label("cluster", names[1]), label("namespace", name));
        backfill.requests(&format!("{},{place}", label("job", name)), rate.into());
        backfill.requests(&format!("{},cluster=\"other\"", label("job", name)), 100.0);
        backfill.gauge("depth", &label("service", name), rate.into());
        let pod = format!(r#"{},{place},container="app""#, label("pod", &format!("{name}-0")));
        backfill.gauge("container_memory_working_set_bytes", &pod, rate.into());
    }
    let table =
        json!({"labels": {"cluster": names[1]}, "queries": {"depth": "sum by (service) (depth{service=~$service})"}});
    for url in backfill.serve().urls() {
        let prometheus = connect_with(url, table.clone(), Catalogue::default());
        let fleet = read(&prometheus, None).await;
        assert_eq!(gaps(&fleet), "");
        for (rate, name) in (1..).zip(names) {
            let (own, service) = (read(&prometheus, Some(name)).await, sentinel_domain::ServiceName::new(name));
            let only = json!({service.as_str(): f64::from(rate)});
            assert_eq!((levels(&own, "request_rate"), gaps(&own)), (only.clone(), String::new()));
            assert_eq!(levels(&fleet, "request_rate")[service.as_str()], f64::from(rate));
            // A service's name holds no control character, so it cannot ask for such a label by itself.
            if service.as_str() == name {
                assert_eq!(levels(&own, "depth"), only);
                assert_eq!(levels(&own, "memory_bytes"), json!({format!("{name} {name}-0"): f64::from(rate)}));
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs a real Prometheus and VictoriaMetrics"]
async fn the_preflight_says_what_it_found_and_the_link_graphs_the_latency() {
    let mut backfill = Backfill::until_now();
    backfill.requests(r#"job="web""#, 1.0).requests(r#"job="api""#, 1.0).gauge("depth", r#"service="api""#, 1.0);
    containers::pod(&mut backfill, "shop", "web-0", 1.0);
    let servers = backfill.serve();
    for url in servers.urls() {
        for (table, words) in [
            (json!({}), "OpenTelemetry for 2 services, cAdvisor and kube-state-metrics"),
            (json!({"queries": {"depth": "depth"}}), "your depth for 1 service"),
            (json!({"queries": {"depth": "sum(depth)"}}), "names no service Correct depth in [prometheus.queries]"),
            (json!({"queries": {"depth": "sum("}}), "Correct depth in [prometheus.queries]"),
            (json!({"labels": {"cluster": "eu"}}), "no metric of a known convention Check `labels`"),
        ] {
            let proof = connect_with(url, table, Catalogue::default()).prove().await;
            let said = proof.map_or_else(|it| format!("{} {}", it.failure, it.fix), |it| it.to_string());
            assert!(said.contains(words), "{said}");
        }
    }

    let (prometheus, now) = (connect(&servers.0.url), Utc::now());
    prometheus.prove().await.unwrap();
    let link = prometheus.link(Source::Metrics, &"web".into(), Window::new(now - TimeDelta::hours(1), now)).unwrap();
    let agent = sentinel_services::process::agent();
    assert!(link.starts_with(&format!("{}/graph?", servers.0.url)) && link.contains("range_input=3600s"), "{link}");
    let query = link.split('&').next().unwrap().replace("/graph?g0.expr", "/api/v1/query?query");
    let reply: Value =
        serde_json::from_str(&agent.get(query).call().unwrap().body_mut().read_to_string().unwrap()).unwrap();
    assert_eq!(reply["data"]["result"][0]["value"][1], "0.125");
}
