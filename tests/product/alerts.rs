//! Alertmanager, Grafana and Datadog start Watches.

use hmac::{Hmac, KeyInit, Mac};
use sea_orm::{ConnectOptions, ConnectionTrait, Database, DatabaseConnection};
use sentinel_services::Alertmanager;
use serde_json::{Value, json};
use sha2::Sha256;

use crate::support::*;

const ALERTMANAGER: &str = "/webhooks/alertmanager";
const GRAFANA: &str = "/webhooks/grafana";
const DATADOG: &str = "/webhooks/datadog";
const ALERT_TOKEN: &str = "only-for-alerts";

fn serving() -> Server {
    Server::start(&[], &[("SENTINEL_ALERT_TOKEN", ALERT_TOKEN), ("GRAFANA_WEBHOOK_SECRET", "grafana-secret")])
}

/// `start` is a day of March and a time, such as `02T09:00`.
pub fn firing(service: &str, pod: &str, start: &str) -> Value {
    json!({
        "status": "firing", "labels": {"alertname": "HighErrorRate", "service": service, "pod": pod},
        "startsAt": format!("2026-03-{start}:00Z"), "endsAt": "0001-01-01T00:00:00Z",
    })
}

pub fn ended(alert: &Value, end: &str) -> Value {
    let mut alert = alert.clone();
    (alert["status"], alert["endsAt"]) = ("resolved".into(), format!("2026-03-{end}:00Z").into());
    alert
}

fn accepted(server: &Server, route: &str, body: &Value) -> Value {
    let reply = server.post(route, OPERATOR, body);
    assert_eq!(reply.status, 202, "{}", reply.text);
    reply.body
}

pub fn watch_for(server: &Server, alerts: &[&Value]) -> String {
    text(&accepted(server, ALERTMANAGER, &json!({"alerts": alerts}))["investigation_id"]).to_owned()
}

fn count(server: &Server) -> usize {
    items(&server.get("/investigations").body["investigations"]).len()
}

fn was_cleared(server: &Server, id: &str) -> bool {
    server.audit(id).to_string().contains("alert_cleared")
}

#[test]
fn a_firing_is_one_watch_however_it_is_repeated_or_regrouped() {
    let mut server = serving();
    let (first, second) = (firing("web", "a", "02T09:00"), firing("web", "b", "02T09:04"));
    let ids = at_once(8, |number| watch_for(&server, &[[&first, &second][number % 2]]));
    let id = &ids[0];
    assert!(ids.iter().all(|it| it == id), "{ids:?}");
    server.restart();

    let from_the_other_prometheus = firing("web", "a", "02T09:01");
    assert_eq!(watch_for(&server, &[&from_the_other_prometheus]), *id);
    let replacement = firing("web", "c", "02T11:00");
    assert_eq!(watch_for(&server, &[&replacement, &ended(&first, "02T11:02"), &ended(&second, "02T11:02")]), *id);
    assert_eq!(watch_for(&server, &[&replacement]), *id);
    assert_eq!((count(&server), server.status(id)["kind"].clone()), (1, json!("watch")));
    assert!(!was_cleared(&server, id));

    assert_eq!(accepted(&server, ALERTMANAGER, &json!({"alerts": [ended(&replacement, "02T11:03")]}))["ignored"], true);
    eventually("the end of the alert", || was_cleared(&server, id).then_some(()));
    assert_eq!(watch_for(&server, &[&first]), *id, "a late copy");
    let again = watch_for(&server, &[&ended(&replacement, "02T11:03"), &firing("web", "a", "02T11:05")]);
    let next_week = watch_for(&server, &[&firing("web", "a", "09T09:00")]);
    assert!(again != *id && next_week != again && count(&server) == 3);
}

#[test]
fn a_group_starts_a_watch_for_each_service_and_a_storm_is_asked_for_again_until_all_have_one() {
    let server = serving();
    let pods = (0..50).map(|pod| firing("web", &format!("web-{pod}"), "02T09:01"));
    let others = [firing("api", "a", "02T09:00"), ended(&firing("batch", "a", "02T08:00"), "02T08:30")];
    let reply = accepted(&server, ALERTMANAGER, &json!({"alerts": pods.chain(others).collect::<Vec<_>>()}));
    let about = items(&reply["investigation_ids"]).iter().map(|id| server.status(text(id))["alert"]["service"].clone());
    assert_eq!(about.collect::<Vec<_>>(), ["api", "web"]);
    assert_eq!(reply["investigation_id"], reply["investigation_ids"][0]);

    let storm: Vec<_> = (0..43).map(|service| firing(&format!("s{service}"), "a", "03T09:00")).collect();
    for (waiting, stored) in [("23 more", 22), ("3 more", 42)] {
        let reply = server.post(ALERTMANAGER, OPERATOR, &json!({"alerts": storm}));
        assert!(reply.status == 503 && reply.text.contains(&format!("but {waiting}")), "{}", reply.text);
        assert_eq!(count(&server), stored);
    }
    let reply = accepted(&server, ALERTMANAGER, &json!({"alerts": storm}));
    assert_eq!(accepted(&server, ALERTMANAGER, &json!({"alerts": storm.iter().rev().collect::<Vec<_>>()})), reply);
    assert_eq!((items(&reply["investigation_ids"]).len(), count(&server)), (43, 45));
}

#[test]
fn a_new_alert_never_joins_a_watch_that_has_stopped() {
    let server = serving();
    for (service, is_sent_with_the_ended) in [("web", false), ("api", true)] {
        let (first, late) = (firing(service, "a", "02T09:00"), firing(service, "b", "02T09:03"));
        let (stopped, over) = (watch_for(&server, &[&first]), ended(&first, "02T09:04"));
        accepted(&server, ALERTMANAGER, &json!({"alerts": [over]}));
        let alerts = if is_sent_with_the_ended { vec![&over, &late] } else { vec![&late] };
        let id = watch_for(&server, &alerts);
        assert_ne!(id, stopped);
        assert_eq!(watch_for(&server, &[&over, &late]), id);
    }
}

#[test]
fn a_delivery_is_taken_up_to_its_limits_and_refused_beyond_them() {
    let server = serving();
    let pods = |count| json!({"alerts": (0..count).map(|pod| firing("web", &format!("p{pod}"), "02T09:00")).collect::<Vec<_>>()});
    let refused = [
        (pods(2001), 413, "2001 alerts"),
        (json!({"alerts": [], "message": "x".repeat(4 * 1024 * 1024)}), 413, "larger than"),
        (json!({"text": "a custom payload"}), 400, "default payload"),
        (json!({"alerts": [firing("web", "a", "02T09:00"), 7]}), 400, "alert 2 of"),
    ];
    for (body, status, words) in refused {
        let reply = server.post(ALERTMANAGER, OPERATOR, &body);
        assert!(reply.status == status && reply.text.contains(words), "{}", reply.text);
    }
    assert_eq!(count(&server), 0);
    assert_eq!(items(&accepted(&server, ALERTMANAGER, &pods(2000))["investigation_ids"]).len(), 1);
}

#[test]
fn the_alert_token_delivers_alerts_and_does_nothing_else() {
    let server = serving();
    let body = json!({"alerts": [], "alert_id": "1", "alert_transition": "No Data"});
    for route in [ALERTMANAGER, GRAFANA, DATADOG] {
        assert_eq!(server.send("POST", route, &[], &body.to_string()).status, 401);
        let statuses = ["wrong", ALERT_TOKEN, OPERATOR].map(|token| server.post(route, token, &body).status);
        assert_eq!(statuses, [401, 202, 202]);
    }
    for (method, route) in [("GET", "/investigations"), ("GET", "/me"), ("POST", "/watches"), ("POST", "/mode")] {
        let reply = server.send(method, route, &[("authorization", &format!("Bearer {ALERT_TOKEN}"))], "");
        assert_eq!(reply.status, 401, "{route}");
    }
}

#[test]
fn grafana_may_sign_instead_and_its_sparse_test_alert_is_one_watch() {
    let body = include_str!("../fixtures/grafana-test-alert.json");
    let send = |server: &Server, secret: &str, seconds_ago: Option<i64>| {
        let timestamp = seconds_ago.map(|ago| (chrono::Utc::now().timestamp() - ago).to_string());
        let signed = timestamp.as_ref().map_or(body.to_owned(), |timestamp| format!("{timestamp}:{body}"));
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(signed);
        let signature = hex::encode(mac.finalize().into_bytes());
        let mut headers = vec![("X-Grafana-Alerting-Signature", signature.as_str())];
        headers.extend(timestamp.as_deref().map(|it| ("X-Grafana-Alerting-Timestamp", it)));
        server.send("POST", GRAFANA, &headers, body)
    };
    let server = serving();
    assert_eq!(send(&server, "another", None).body["reason"], "bad_signature");
    assert_eq!(send(&server, "grafana-secret", Some(600)).body["reason"], "bad_signature");
    assert_eq!(send(&Server::start(&[], &[]), "", None).status, 401);
    assert_eq!(count(&server), 0);

    let reply = send(&server, "grafana-secret", None).body;
    assert_eq!(send(&server, "grafana-secret", Some(0)).body, reply);
    assert_eq!(accepted(&server, GRAFANA, &serde_json::from_str(body).unwrap()), reply);
    let alert = json!({
        "title": "LedgerSlow: ledger is slow", "at": "2026-03-02T09:14:00Z", "service": "ledger", "namespace": null,
        "signal": "latency_p95",
    });
    assert_eq!((count(&server), &server.status(text(&reply["investigation_id"]))["alert"]), (1, &alert));
}

#[test]
fn a_datadog_alert_cycle_is_one_watch() {
    let server = serving();
    let send = |transition: &str, cycle: &str, host: &str, minute: i64| {
        let body = json!({
            "alert_id": "77", "alert_cycle_key": cycle, "alert_transition": transition,
            "date": (1_772_442_000_000 + minute * 60_000).to_string(), "alert_scope": format!("host:{host}"),
            "tags": "env:prod,service:web", "alert_title": format!("[{transition}] Errors are up"),
        });
        accepted(&server, DATADOG, &body)["investigation_id"].clone()
    };
    assert_eq!([send("No Data", "c0", "a", 0), send("Recovered", "c0", "a", 0)], [Value::Null, Value::Null]);
    let id = send("Warn", "c1", "a", 1);
    for (transition, cycle, host, minute) in [("Triggered", "c1", "a", 30), ("Triggered", "c2", "b", 2)] {
        assert_eq!(send(transition, cycle, host, minute), id);
    }
    assert_eq!(server.status(text(&id))["alert"]["at"], "2026-03-02T09:01:00Z");
    assert_ne!(send("Triggered", "c3", "a", 3), id);
    send("Recovered", "c1", "a", 40);
    send("Recovered", "c2", "b", 40);
    eventually("the end of the alert", || was_cleared(&server, text(&id)).then_some(()));
    assert_eq!(count(&server), 2);
}

/// Another process's connection to a server's store.
struct Outsider(tokio::runtime::Runtime, DatabaseConnection);

impl Outsider {
    fn of(server: &Server) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let mut options = ConnectOptions::new(format!("sqlite://{}", server.folder().join("sentinel.db").display()));
        options.max_connections(1);
        let connection = runtime.block_on(Database::connect(options)).unwrap();
        Self(runtime, connection)
    }

    fn run(&self, sql: &str) {
        self.0.block_on(self.1.execute_unprepared(sql)).unwrap();
    }
}

#[test]
fn a_store_that_is_locked_or_failing_gives_503_and_takes_the_delivery_afterwards() {
    let server = serving();
    let outsider = Outsider::of(&server);
    let body = json!({"alerts": [firing("web", "a", "02T09:00")]});
    // The lock comes last, since a write that is still waiting for it lands once it is lifted.
    let faults = [
        ("ALTER TABLE firings RENAME TO elsewhere", "ALTER TABLE elsewhere RENAME TO firings"),
        ("BEGIN IMMEDIATE", "ROLLBACK"),
    ];
    for (cause, mend) in faults {
        outsider.run(cause);
        let reply = server.post(ALERTMANAGER, ALERT_TOKEN, &body);
        assert_eq!(reply.status, 503, "{}", reply.text);
        assert_eq!(count(&server), 0);
        outsider.run(mend);
    }
    accepted(&server, ALERTMANAGER, &body);
    assert_eq!(count(&server), 1);
}

/// A counter of Alertmanager's about its webhooks.
fn counted(alertmanager: &Alertmanager, counter: &str) -> u32 {
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let page = agent.get(format!("{}/metrics", alertmanager.url)).call().unwrap().body_mut().read_to_string().unwrap();
    let prefix = format!("alertmanager_{counter}_total{{integration=\"webhook\"");
    page.lines()
        .filter(|line| line.starts_with(&prefix))
        .map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap())
        .sum()
}

#[test]
#[ignore = "needs a real Alertmanager"]
fn a_real_alertmanagers_repeats_and_regrouping_are_one_watch() {
    let server = serving();
    let pair = [(); 2].map(|()| Alertmanager::notifying(&format!("{}{ALERTMANAGER}", server.url()), ALERT_TOKEN));
    let pods = ["a", "b", "c"].map(|pod| json!({"labels": {"alertname": "Down", "service": "web", "pod": pod}}));
    for pod in &pods {
        pair.iter().for_each(|one| one.receive(&json!([pod])));
        let sent = counted(&pair[0], "notifications");
        eventually("repeats", || (counted(&pair[0], "notifications") >= sent + 2).then_some(()));
    }
    assert!(pair.iter().all(|one| counted(one, "notifications") >= 3));
    assert_eq!((count(&server), counted(&pair[0], "notification_requests_failed")), (1, 0));

    let id = text(&server.get("/investigations").body["investigations"][0]["id"]).to_owned();
    let over = pods.map(|pod| json!({"labels": pod["labels"], "endsAt": chrono::Utc::now()}));
    pair.iter().for_each(|one| one.receive(&json!(over)));
    eventually("the end of the alert", || was_cleared(&server, &id).then_some(()));
    assert_eq!(count(&server), 1);
}

#[test]
#[ignore = "needs a real Alertmanager"]
fn a_real_alertmanager_tries_again_after_a_503() {
    let server = serving();
    let url = format!("{}{ALERTMANAGER}", server.url());
    // The group is not sent again within the test, so only a retry can land.
    let alertmanager = Alertmanager::configured(&json!({
        "route": {"receiver": "it", "group_wait": "0s", "group_interval": "1h"},
        "receivers": [{"name": "it", "webhook_configs": [
            {"url": url, "http_config": {"authorization": {"credentials": ALERT_TOKEN}}},
        ]}],
    }));
    let outsider = Outsider::of(&server);
    outsider.run("BEGIN IMMEDIATE");
    alertmanager.receive(&json!([{"labels": {"alertname": "Down", "service": "web"}}]));
    eventually("a refusal", || (counted(&alertmanager, "notification_requests_failed") > 0).then_some(()));
    assert_eq!(count(&server), 0);
    outsider.run("ROLLBACK");
    eventually("the retry", || (count(&server) == 1).then_some(()));
    assert_eq!((counted(&alertmanager, "notifications"), counted(&alertmanager, "notifications_failed")), (1, 0));
}

#[test]
#[ignore = "needs a real Alertmanager"]
fn a_real_alertmanager_sends_a_storm_again_until_every_service_has_a_watch() {
    let server = serving();
    let url = format!("{}{ALERTMANAGER}", server.url());
    let alertmanager = Alertmanager::configured(&json!({
        "route": {"receiver": "it", "group_wait": "1s", "group_interval": "1h"},
        "receivers": [{"name": "it", "webhook_configs": [
            {"url": url, "http_config": {"authorization": {"credentials": ALERT_TOKEN}}},
        ]}],
    }));
    let storm = (0..43).map(|service| json!({"labels": {"alertname": "Down", "service": format!("s{service}")}}));
    alertmanager.receive(&storm.collect());
    eventually("a Watch for each", || (count(&server) == 43).then_some(()));
}
