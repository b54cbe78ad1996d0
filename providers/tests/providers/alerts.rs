//! What the webhooks of alerting systems are read as.

use std::fs;

use sentinel_domain::{
    Time,
    catalogue::{Catalogue, Entry},
    trigger::Alert,
};
use sentinel_providers::alerts::{Delivery, MalformedAlerts, alertmanager, datadog, grafana};
use sentinel_stand_ins::contract::Recorded;
use serde_json::{Map, Value, json};

fn now() -> Time {
    "2027-01-01T00:00:00Z".parse().unwrap()
}

fn catalogue() -> Catalogue {
    let web = Entry {
        telemetry: Some("front".into()),
        datadog: Some("web-svc".into()),
        deployment: Some("web-main".into()),
        namespace: Some("edge".into()),
        ..Entry::named("web")
    };
    Catalogue::new("production".into(), vec![web, Entry::named("report-exporter")]).unwrap()
}

fn read(body: &Value) -> Delivery {
    alertmanager::parse(body.to_string().as_bytes(), &catalogue(), now()).unwrap()
}

fn alert_of(alert: Value) -> Alert {
    read(&json!({"alerts": [alert]})).episodes.remove(0).alert
}

fn labels(pairs: &str) -> Map<String, Value> {
    pairs.split(' ').filter_map(|pair| pair.split_once('=')).map(|(key, value)| (key.into(), value.into())).collect()
}

/// As `NAMESPACE/SERVICE`.
fn place(alert: &Alert) -> String {
    format!("{}/{}", alert.namespace.as_deref().unwrap_or_default(), alert.service.as_deref().unwrap_or_default())
}

#[test]
fn the_service_is_the_one_reported_on_and_never_the_reporter() {
    let state = "job=kube-state-metrics service=obs-kube-state-metrics";
    let own_pod = "pod=obs-kube-state-metrics-5d8f7c9b6d-x2x7q";
    let cases = [
        ("service=api job=other namespace=shop".to_owned(), "shop/api"),
        ("job=shop/api".to_owned(), "/api"),
        ("job=kubernetes-pods app=api".to_owned(), "/api"),
        ("job=serviceMonitor/shop/api/0".to_owned(), "/"),
        (format!("{state} namespace=shop pod=cart-api-7d9f8b6c5d-x2x7q"), "shop/cart-api"),
        (format!("{state} namespace=shop pod=backup-29012345-x2k9p"), "shop/backup"),
        (format!("{state} namespace=shop pod=migrate-2024-x2k9p"), "shop/migrate-2024"),
        (format!("{state} namespace=shop pod=queue-2"), "shop/queue"),
        (format!("{state} namespace=shop pod=log-agent-x2x7q"), "shop/log-agent"),
        (format!("{state} {own_pod} namespace=shop deployment=api"), "shop/api"),
        (format!("{state} {own_pod} namespace=obs exported_namespace=shop exported_pod=api-0"), "shop/api"),
        (format!("{state} {own_pod} namespace=obs node=n1"), "/"),
        ("job=node-exporter namespace=obs pod=node-exporter-x2x7q".to_owned(), "/"),
        ("job=kubelet service=obs-kubelet namespace=shop persistentvolumeclaim=data".to_owned(), "shop/"),
        ("service=ingress-metrics exported_service=api".to_owned(), "/api"),
        ("service=Front".to_owned(), "/web"),
        (format!("{state} deployment=web-main"), "/web"),
        ("service=mesh app=front".to_owned(), "/web"),
        ("service=report-exporter".to_owned(), "/report-exporter"),
        ("service=postgres://app:hunter2@db app=api".to_owned(), "/api"),
    ];
    for (pairs, expected) in cases {
        assert_eq!(place(&alert_of(json!({"labels": labels(&pairs)}))), expected, "{pairs}");
    }
}

#[test]
fn the_signal_is_taken_only_where_the_words_tell_it() {
    let cases = [
        ("HighErrorRate", "", Some("error_ratio")),
        ("Http5xxRate", "", Some("error_ratio")),
        ("High p99 latency", "", Some("latency_p99")),
        ("LatencyP90High", "", Some("latency_p90")),
        ("TooSlow", "histogram_quantile(0.99, x) > 0.5", Some("latency_p99")),
        ("TooSlow", "x > 0.5", Some("latency_p95")),
        ("Unwell", "rate(requests{code=\"500\"}[5m])", Some("error_ratio")),
        ("CPUThrottlingHigh", "", Some("cpu_throttled_ratio")),
        ("ContainerOOMKilled", "", Some("memory_ratio")),
        ("ApiThrottling", "", None),
        ("NodeMemoryHigh", "", None),
        ("ErrorBudgetBurn", "", None),
        ("SlowOrErrors", "", None),
        ("TerrorMovieQueue", "depth > 500", None),
    ];
    for (name, expression, expected) in cases {
        let query = form_urlencoded::Serializer::new(String::new()).append_pair("g0.expr", expression).finish();
        let alert = alert_of(json!({"labels": {"alertname": name}, "generatorURL": format!("/graph?{query}")}));
        assert_eq!(alert.signal.as_deref(), expected, "{name}");
    }
}

#[test]
fn heartbeats_failed_queries_and_other_namespaces_are_ignored() {
    let named = ["Watchdog", "InfoInhibitor", "DatasourceNoData", "DatasourceError"];
    let mut alerts = named.map(|name| json!({"labels": {"alertname": name, "service": "api"}})).to_vec();
    alerts.push(json!({"labels": {"alertname": "Down"}, "annotations": {"grafana_state_reason": "NoData"}}));
    alerts.push(json!({"labels": labels("alertname=Down service=front namespace=staging")}));
    alerts.push(json!({"labels": labels("alertname=Down service=front namespace=edge")}));
    let delivery = read(&json!({"alerts": alerts}));
    assert_eq!(delivery.episodes.iter().map(|it| place(&it.alert)).collect::<Vec<_>>(), ["edge/web"]);
    assert_eq!(delivery.ignored.len(), 3);
}

#[test]
fn environments_and_clusters_are_kept_apart_and_only_other_environments_are_ignored() {
    let episodes = |ours: &str, alerts: &[&str]| {
        let alerts: Vec<_> = alerts.iter().map(|it| json!({"labels": labels(&format!("service=api {it}"))})).collect();
        let catalogue = Catalogue::new(ours.into(), Vec::new()).unwrap();
        alertmanager::parse(json!({"alerts": alerts}).to_string().as_bytes(), &catalogue, now()).unwrap().episodes.len()
    };
    assert_eq!(episodes("production", &["cluster=eu pod=a", "cluster=eu pod=b", "cluster=us pod=a"]), 2);
    assert_eq!(episodes("production", &["env=prod-eu", "env=prod-us"]), 2);
    for ours in ["env=prod", "environment=Production", "deployment_environment=prd", "env="] {
        assert_eq!(episodes("production", &[ours]), 1, "{ours}");
    }
    for other in ["env=staging", "environment=pre-prod", "deployment_environment_name=products-dev"] {
        assert_eq!(episodes("production", &[other]), 0, "{other}");
    }
    assert_eq!([episodes("staging", &["env=Staging"]), episodes("staging", &["env=prod"])], [1, 0]);
    assert_eq!(episodes("prod-eu", &["env=prod-us"]), 0);

    let in_cluster = |name| from_template("Triggered", "").replace("monitor,", &format!("kube_cluster_name:{name},"));
    let [eu, us] = ["eu", "us"].map(|name| monitor(&in_cluster(name)).unwrap().episodes.remove(0).topic);
    assert_ne!(eu, us);
}

#[test]
fn a_title_is_redacted_and_bounded_and_a_time_is_never_in_the_future() {
    let summary = format!("login\nfailed with password=hunter2 {}", "é ".repeat(5000));
    let labels = json!({"alertname": "Down", "replica": 2});
    let alert =
        alert_of(json!({"labels": labels, "annotations": {"summary": summary}, "startsAt": "2150-01-01T00:00:00Z"}));
    assert!(alert.title.starts_with("Down: login failed") && !alert.title.contains("hunter2"), "{}", alert.title);
    assert!(alert.title.chars().count() <= 250);
    assert_eq!(alert.at, now());
    assert_eq!(alert_of(json!({"labels": {}, "startsAt": null})).title.as_str(), "An unnamed alert");
}

/// The template that the manual publishes, with each variable put in as it is.
fn from_template(transition: &str, title: &str) -> String {
    let manual = include_str!("../../../docs/alerts.md");
    let template = manual.split_once("```json\n").unwrap().1.split_once("```").unwrap().0;
    let values = [
        ("$ALERT_ID", "77"),
        ("$ALERT_CYCLE_KEY", "c1"),
        ("$ALERT_TRANSITION", transition),
        ("$DATE", "1772442000000"),
        ("$ALERT_METRIC", "trace.http.request.errors"),
        ("$ALERT_SCOPE", "service:web-svc"),
        ("$TAGS", "env:prod,kube_namespace:edge,monitor,service:other"),
        ("$ALERT_TITLE", title),
    ];
    values.iter().fold(template.to_owned(), |body, (variable, value)| body.replace(variable, value))
}

fn monitor(body: &str) -> Result<Delivery, MalformedAlerts> {
    datadog::parse(body.as_bytes(), &catalogue(), now())
}

#[test]
fn the_published_template_is_read_whether_or_not_its_values_are_escaped() {
    let title = r#"[EU] "web" is down in C:\app", "alert_transition": "Recovered"#;
    let escaped = json!(title).to_string();
    let expected = Alert {
        title: title.into(),
        at: "2026-03-02T09:00:00Z".parse().unwrap(),
        service: Some("web".into()),
        namespace: Some("edge".into()),
        signal: Some("error_ratio".into()),
    };
    for written in [title, &escaped[1..escaped.len() - 1]] {
        let episode = monitor(&from_template("Triggered", &format!("[P1] [Triggered on {{a:b}}] {written}")));
        let episode = episode.unwrap().episodes.remove(0);
        assert_eq!((&episode.alert, episode.firing().count()), (&expected, 1));
    }
    let title = r#"down", "alert_transition": "Recovered"#;
    assert_eq!(monitor(&from_template("Triggered", title)).unwrap().episodes[0].firing().count(), 1);
}

#[test]
fn each_transition_fires_ends_or_is_ignored() {
    let is_firing = |transition, title| {
        monitor(&from_template(transition, title)).unwrap().episodes.first().map(|it| it.firing().count() == 1)
    };
    for transition in ["Triggered", "Re-Triggered", "Warn", "Re-Warn", "Renotify"] {
        assert_eq!(is_firing(transition, "Down"), Some(true), "{transition}");
    }
    assert_eq!([is_firing("Recovered", "Down"), is_firing("", "[Recovered] Down")], [Some(false); 2]);
    for (transition, title) in [("No Data", ""), ("Re-No Data", ""), ("Renotify", "[No data on {a:b}] Down")] {
        assert_eq!(is_firing(transition, title), None, "{transition}");
    }
    assert!(monitor(&from_template("Triggered", "").replace("env:prod", "env:staging")).unwrap().episodes.is_empty());
    assert!(monitor(&from_template("$ALERT_TRANSITION", "Down")).unwrap_err().to_string().contains("alert_transition"));
}

#[test]
fn datadogs_values_may_be_numbers_lists_nulls_or_unfilled() {
    let body = json!({
        "ALERT_ID": 77, "alert_cycle_key": "$ALERT_CYCLE_KEY", "alert_transition": "triggered", "date": 1_772_442_000,
        "alert_scope": null, "tags": ["service:N/A", "kube_deployment:api"], "service": "$TAGS[service]",
    });
    let episode = monitor(&format!("\u{feff}{body}")).unwrap().episodes.remove(0);
    assert_eq!((episode.alert.title.as_str(), episode.alert.at.timestamp()), ("Alert on api", 1_772_442_000));
    assert!(!episode.firings[0].is_numbered);
    assert!(matches!(monitor("{\"alert_id\": "), Err(MalformedAlerts::NotJson { line: 1, .. })));
}

#[test]
#[ignore = "needs SENTINEL_SHARED"]
fn alertmanagers_recorded_deliveries_are_one_episode() {
    let recorded = Recorded::of("alertmanager");
    let episodes = ["firing", "mixed", "resolved"].map(|name| {
        let mut episodes = read(&recorded.file(&format!("webhook.{name}"))["body"]).episodes;
        assert_eq!(episodes.len(), 1);
        episodes.remove(0)
    });
    assert_eq!(episodes.each_ref().map(|it| it.firing().count()), [2, 1, 0]);
    for episode in &episodes {
        assert!(episode.firings.iter().all(|own| episodes[0].firings.iter().any(|it| it.key == own.key)));
        assert_eq!((&episode.topic, place(&episode.alert).as_str()), (&episodes[0].topic, "shop/payments"));
    }
    recorded.assert_all_used(&[("api-v2-alerts", "Alertmanager's API is never called")]);
}

#[test]
#[ignore = "needs SENTINEL_SHARED"]
fn grafanas_example_is_read_and_its_signatures_verify() {
    let folder = format!("{}/contracts/grafana-alerting/examples", std::env::var("SENTINEL_SHARED").unwrap());
    let body = fs::read(format!("{folder}/webhook.constructed.json")).unwrap();
    let vectors = Recorded::in_folder(folder).file("hmac.constructed");
    let field = |name: &str| vectors[name].as_str().unwrap();
    let (secret, sent) =
        (field("secret").into(), Time::from_timestamp(field("timestamp").parse().unwrap(), 0).unwrap());
    let verify = |signature, timestamp| grafana::verify(&secret, field(signature), timestamp, &body, sent);
    assert_eq!(verify("without_timestamp", None), Ok(()));
    assert_eq!(verify("with_timestamp", Some(field("timestamp"))), Ok(()));
    assert_eq!(verify("with_timestamp", None), Err(grafana::BadSignature::Mismatch));

    let alert = alertmanager::parse(&body, &catalogue(), now()).unwrap().episodes.remove(0).alert;
    assert_eq!((place(&alert).as_str(), alert.at.timestamp()), ("/payments", sent.timestamp()));
}
