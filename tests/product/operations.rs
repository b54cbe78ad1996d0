//! What an operator relies on: metrics, logs, shutdown, and a refusal when nothing more can be stored.

use std::collections::BTreeMap;

use sea_orm::{ConnectionTrait, Database, TransactionTrait};
use sentinel_stand_ins::{Story, datadog::Datadog};
use serde_json::{Value, json};

use crate::support::*;

const GOLDEN: &[&str] = &["--scenario", "golden_path"];

fn samples(server: &Server) -> BTreeMap<String, f64> {
    let page = server.get("/metrics").text;
    assert!(page.ends_with("# EOF\n"), "{page}");
    let samples = page.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
}

#[test]
fn metrics_count_requests_by_route_and_follow_investigations_and_adapters() {
    let server = Server::replaying("golden_path");
    assert_eq!(server.send("GET", "/metrics", &[], "").status, 401);
    server.status_when(&server.incident("triggered", "Q1"), "waiting_for_approval");
    for path in ["/investigations/a", "/investigations/b", "/made-up"] {
        server.get(path);
    }

    let samples = eventually("the Investigation to be parked", || {
        Some(samples(&server)).filter(|it| it["sentinel_investigations_running"] == 0.0)
    });
    for (series, value) in [
        (r#"sentinel_http_requests_total{route="/webhooks/pagerduty",status="202"}"#, 1.0),
        (r#"sentinel_http_requests_total{route="/investigations/{id}",status="404"}"#, 2.0),
        (r#"sentinel_http_requests_total{route="none",status="404"}"#, 1.0),
        (r#"sentinel_http_request_duration_seconds_count{route="/webhooks/pagerduty"}"#, 1.0),
        (r#"sentinel_milestones_total{milestone="approval_requested"}"#, 1.0),
        (r#"sentinel_adapter_breaker_open{endpoint="replay/metrics"}"#, 0.0),
        ("sentinel_investigations_active", 0.0),
        ("sentinel_store_up", 1.0),
    ] {
        assert_eq!(samples.get(series), Some(&value), "{series} in {samples:#?}");
    }
    assert!(samples[r#"sentinel_adapter_attempts_total{endpoint="replay/metrics"}"#] > 0.0);
}

#[test]
fn a_json_log_leads_from_a_request_to_its_investigation_and_through_it() {
    let server = Server::start(GOLDEN, &[("SENTINEL_LOG_FORMAT", "JSON")]);
    let body = webhook("triggered", "Q1");
    let headers = [("x-pagerduty-signature", &*signature(WEBHOOK_SECRET, &body)), ("x-request-id", "edge-17")];
    let reply = server.send("POST", "/webhooks/pagerduty", &headers, &body);
    assert_eq!(reply.header("x-request-id"), Some("edge-17"));
    let id = &reply.body["investigation_id"];

    let log = eventually("the request to be logged", || Some(server.log()).filter(|log| log.contains("approval_req")));
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let about = |key: &str, value: &str| lines.iter().find(|line| line[key] == value).map(|it| &it["investigation_id"]);
    assert_eq!([about("request_id", "edge-17"), about("milestone", "approval_requested")], [Some(id); 2], "{log}");

    let replaced = server.send("GET", "/health", &[("x-request-id", "\" level=ERROR")], "");
    assert!(replaced.header("x-request-id").unwrap().bytes().all(|byte| byte.is_ascii_hexdigit()));
    let refused = finish(sentinel().env("SENTINEL_LOG_FORMAT", "xml").arg("tools"));
    assert!(refused.code == 2 && refused.stderr.contains("text or json"), "{}", refused.stderr);
}

#[test]
fn a_node_that_is_told_to_stop_ends_cleanly_and_its_successor_finishes_the_work() {
    let mut server = Server::replaying("golden_path");
    let ids = ["Q1", "Q2", "Q3"].map(|incident| server.incident("triggered", incident));
    server.signal("TERM");
    assert_eq!(server.exit_code(), Some(0), "{}", server.log());

    server.restart();
    for id in ids {
        server.status_when(&id, "waiting_for_approval");
    }
}

#[test]
fn a_node_that_drains_is_not_ready_and_stores_a_delivery_without_starting_it() {
    let source = Datadog::start(&Story::built_in("golden_path"));
    source.server.hang();
    let config = ConfigFile::of(&format!("[datadog]\nurl = {:?}", source.server.url()));
    let keys = [("DD_API_KEY", Datadog::API_KEY), ("DD_APP_KEY", Datadog::APP_KEY)];
    let mut server = Server::start(&["--config", config.path()], &keys);
    let running = |server: &Server| {
        let tree = server.get("/supervision").body;
        Vec::from_iter(items(&tree["investigations"]).iter().map(|it| text(&it["id"]).to_owned()))
    };
    let first = server.incident("triggered", "Q1");
    eventually("its source to be asked", || source.server.arrivals().pop());

    server.signal("TERM");
    let ready = eventually("the drain", || Some(server.send("GET", "/ready", &[], "")).filter(|it| it.status == 503));
    assert_eq!(ready.body["problems"], json!(["it is shutting down"]));
    let second = server.incident("triggered", "Q2");
    assert_eq!(running(&server), [first]);
    assert_eq!(server.exit_code(), Some(0), "{}", server.log());

    server.restart();
    eventually("the second to start", || running(&server).contains(&second).then_some(()));
}

#[tokio::test]
async fn past_the_limit_a_new_incident_is_told_to_come_back_and_a_repeat_is_answered() {
    let config = ConfigFile::of("[investigations]\nmost_active = 2");
    let mut server = Server::start(&["--config", config.path()], &[]);
    server.kill();
    // Nothing can be claimed, so whatever is admitted stays in the queue.
    let store = Database::connect(server.database_url()).await.unwrap();
    let stall = "CREATE TRIGGER stall BEFORE UPDATE OF epoch ON investigations BEGIN SELECT RAISE(IGNORE); END";
    store.execute_unprepared(stall).await.unwrap();
    server.restart();

    let ids = ["Q1", "Q2"].map(|incident| server.incident("triggered", incident));
    let refused = server.deliver(&webhook("triggered", "Q3"));
    assert!(is_told_to_come_back(&refused) && refused.body["reason"] == "busy", "{}", refused.text);
    assert_eq!(server.incident("triggered", "Q1"), ids[0]);

    store.execute_unprepared("DROP TRIGGER stall").await.unwrap();
    eventually("room", || (server.deliver(&webhook("triggered", "Q3")).status == 202).then_some(()));
}

#[tokio::test]
async fn a_locked_database_is_a_503_and_loses_nothing() {
    let server = Server::replaying("golden_path");
    let before = server.incident("triggered", "Q1");
    let locker = Database::connect(server.database_url()).await.unwrap().begin().await.unwrap();
    locker.execute_unprepared("DELETE FROM tokens").await.unwrap();

    let replies = at_once(20, |number| server.deliver(&webhook("triggered", &format!("L{number}"))));
    assert!(replies.iter().all(|it| is_told_to_come_back(it) && it.body["reason"] == "store_unavailable"));
    assert_eq!(server.send("GET", "/ready", &[], "").status, 503);
    assert_eq!(server.status(&before)["external_id"], "Q1");

    locker.rollback().await.unwrap();
    for id in [before, server.incident("triggered", "L0")] {
        server.status_when(&id, "waiting_for_approval");
    }
    assert_eq!(items(&server.get("/investigations").body["investigations"]).len(), 2);
}

#[test]
fn a_full_disk_is_a_503_and_loses_nothing_that_was_acknowledged() {
    let mut server = Server::start(&[], &[]);
    server.restart_with_files_of_at_most(1 << 20);
    let deliver_until_refused = |sender| {
        let replies = (0..).map(|number| server.deliver(&webhook("triggered", &format!("Q{sender}-{number}"))));
        let replies = replies.inspect(|it| assert!(it.status == 202 || is_told_to_come_back(it), "{}", it.text));
        let acknowledged = replies.take(100_000).take_while(|reply| reply.status == 202);
        acknowledged.map(|reply| text(&reply.body["investigation_id"]).to_owned()).collect::<Vec<_>>()
    };
    let acknowledged = at_once(8, deliver_until_refused).concat();
    assert!((1..100_000).contains(&acknowledged.len()));
    assert_eq!(server.send("GET", "/health", &[], "").status, 200);

    server.restart();
    for id in &acknowledged {
        server.status_when(id, "insufficient_confidence");
    }
}

#[tokio::test]
async fn retention_deletes_an_old_investigation_and_keeps_a_recent_one() {
    let config = ConfigFile::of("[investigations]\nretention_days = 30\ncollect_again_after_seconds = []");
    let mut server = Server::start(&["--config", config.path()], &[]);
    let [old, recent] = [("Q1", 31), ("Q2", 29)].map(|(incident, days)| {
        let id = server.incident("triggered", incident);
        server.status_when(&id, "insufficient_confidence");
        (id, days * 86_400 * 1_000_000_000_i64)
    });
    eventually("both to rest", || (server.get("/supervision").body["investigations"] == json!([])).then_some(()));
    server.kill();
    let store = Database::connect(server.database_url()).await.unwrap();
    for (id, age) in [&old, &recent] {
        let times = format!("created_at = created_at - {age}, updated_at = updated_at - {age}");
        store.execute_unprepared(&format!("UPDATE investigations SET {times} WHERE id = '{id}'")).await.unwrap();
    }

    server.restart();
    eventually("the old one to go", || (server.get(&format!("/investigations/{}", old.0)).status == 404).then_some(()));
    assert_eq!(server.status(&recent.0)["external_id"], "Q2");
}
