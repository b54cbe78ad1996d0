//! cAdvisor, kube-state-metrics, and the two kinds of service graph.

use sentinel_domain::evidence::GapReason;

use super::*;

/// With an application, a sidecar that has no limits, and the series that would count either twice.
pub fn pod(backfill: &mut Backfill, namespace: &str, name: &str, load: f64) {
    let pod = format!(r#"namespace="{namespace}",pod="{name}""#);
    for (container, share) in [("app", 1.0), ("proxy", 0.5), ("POD", 9.0), ("", 1.5)] {
        for job in ["kubelet", "cadvisor"] {
            let labels = format!(r#"{pod},container="{container}",job="{job}""#);
            backfill.counter("container_cpu_usage_seconds_total", &labels, load * share * 0.25);
            backfill.gauge("container_memory_working_set_bytes", &labels, load * share * 1000.0);
        }
    }
    let (app, interface) = (format!(r#"{pod},container="app""#), format!(r#"{pod},interface="eth0""#));
    backfill
        .counter("container_cpu_cfs_periods_total", &app, 10.0)
        .counter("container_cpu_cfs_throttled_periods_total", &app, load)
        .counter("container_network_receive_bytes_total", &interface, load * 100.0)
        .counter("container_network_transmit_bytes_total", &interface, load * 10.0)
        .gauge("kube_pod_container_resource_limits", &format!(r#"{app},resource="cpu""#), 2.0)
        .gauge("kube_pod_container_resource_limits", &format!(r#"{app},resource="memory""#), 4000.0)
        .gauge("kube_pod_container_status_restarts_total", &app, 7.0);
}

#[tokio::test]
#[ignore = "needs a real Prometheus and VictoriaMetrics"]
async fn a_service_has_a_series_for_each_pod_and_the_fleet_has_their_mean() {
    let mut backfill = Backfill::new();
    let (first, second) = ("web-7d4b9c8f6d-x2v9k", "web-7d4b9c8f6d-24567");
    for (name, load) in [(first, 1.0), (second, 3.0), ("web-api-0", 4.0), ("agent-q7w2z", 1.0)] {
        pod(&mut backfill, "shop", name, load);
    }
    for url in backfill.serve().urls() {
        let prometheus =
            connect_with(url, json!({}), catalogue(json!([{"name": "api", "deployment": "web-api"}]), &[]));
        let (web, fleet) = (read(&prometheus, Some("web")).await, read(&prometheus, None).await);
        let api = read(&prometheus, Some("api")).await;
        for (metric, unit) in [
            ("cpu_cores", 375.0),
            ("cpu_ratio", 125.0),
            ("cpu_throttled_ratio", 100.0),
            ("memory_bytes", 1_500_000.0),
            ("memory_ratio", 250.0),
            ("network_rx_bytes", 3_000_000.0),
            ("network_tx_bytes", 300_000.0),
            ("recent_restarts", 0.0),
        ] {
            let [one, two, three, four] = [1.0, 2.0, 3.0, 4.0].map(|load| load * unit / 1000.0);
            assert_eq!(levels(&web, metric), json!({format!("web {first}"): one, format!("web {second}"): three}));
            assert_eq!(levels(&api, metric), json!({"api web-api-0": four}), "{metric}");
            assert_eq!(levels(&fleet, metric), json!({"web": two, "api": four, "agent": one}), "{metric}");
        }
        // Nothing is made up about requests, which nobody counts.
        assert_eq!((web.items.len(), fleet.items.len(), gaps(&fleet)), (16, 24, String::new()));
    }
}

#[tokio::test]
#[ignore = "needs a real Prometheus and VictoriaMetrics"]
async fn a_restart_counts_for_ten_minutes() {
    let mut backfill = Backfill::new();
    let restarts = |second| if second < -900 { 7.0 } else { 8.0 };
    backfill.series("kube_pod_container_status_restarts_total", r#"pod="web-0",container="app""#, restarts);
    for url in backfill.serve().urls() {
        let reading = connect(url).series(&about("web", -1080, 0), &Metrics::All, Freshness::Shared).await.unwrap();
        let value = |second| reading.items[0].samples.iter().find(|it| it.time == at(second)).unwrap().value;
        assert_eq!([-960, -840, -360, -240].map(value), [0.0, 1.0, 1.0, 0.0]);
    }
}

#[tokio::test]
#[ignore = "needs a real Prometheus and VictoriaMetrics"]
async fn dependencies_come_from_the_service_graph_and_from_istio() {
    let mut backfill = Backfill::until_now();
    for (client, server) in [("user", "front"), ("front", "api"), ("api", "api")] {
        backfill.counter("traces_service_graph_request_total", &format!(r#"client="{client}",server="{server}""#), 1.0);
    }
    for (from, to, namespace) in [("unknown", "api", "shop"), ("api", "db-v2", "shop"), ("api", "mock", "staging")] {
        let ends = format!(r#"source_workload="{from}",destination_workload="{to}""#);
        backfill.counter(
            "istio_requests_total",
            &format!(r#"{ends},destination_workload_namespace="{namespace}""#),
            1.0,
        );
    }
    let entries = json!([{"name": "web", "telemetry": "front"}, {"name": "db", "deployment": "db-v2"}]);
    for url in backfill.serve().urls() {
        let prometheus = connect_with(url, json!({}), catalogue(entries.clone(), &["shop"]));
        for (service, calls) in [(None, &["api db", "web api"][..]), (Some("db".into()), &["api db"])] {
            let found = prometheus.dependencies(service.as_ref()).await.unwrap();
            assert_eq!(Vec::from_iter(found.iter().map(|it| format!("{} {}", it.caller, it.callee))), calls);
        }
        let elsewhere = connect_with(url, json!({"labels": {"cluster": "eu"}}), Catalogue::default());
        assert_eq!(elsewhere.dependencies(None).await.unwrap().gaps[0].reason, GapReason::NotOffered);
    }
}

#[tokio::test]
#[ignore = "needs a real Prometheus and VictoriaMetrics"]
async fn an_older_graph_answers_only_where_the_last_hour_has_none() {
    const GRAPH: &str = "traces_service_graph_request_total";
    let mut backfill = Backfill::until_now();
    backfill.counter(GRAPH, r#"client="web",server="new",cluster="live""#, 1.0).scraped(-180_000, -179_000, 60);
    for cluster in ["live", "gone"] {
        backfill.counter(GRAPH, &format!(r#"client="web",server="old",cluster="{cluster}""#), 1.0);
    }
    for url in backfill.serve().urls() {
        for (cluster, callee) in [("live", "new"), ("gone", "old")] {
            let prometheus = connect_with(url, json!({"labels": {"cluster": cluster}}), Catalogue::default());
            let found = prometheus.dependencies(None).await.unwrap();
            assert_eq!(
                (Vec::from_iter(found.iter().map(|it| it.callee.as_str())), gaps(&found)),
                (vec![callee], "".into())
            );
        }
    }
}
