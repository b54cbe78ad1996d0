//! Refusals, faults and the preflight.

use chrono::{TimeDelta, Utc};
use sentinel_domain::{FailureKind::*, evidence::GapReason};
use sentinel_stand_ins::{Request, Response};

use super::*;
use crate::watched_gate::WatchedGate;

fn is_for_trouble(request: &Request) -> bool {
    request.parameter("query").is_some_and(|query| query.contains("} |~"))
}

#[tokio::test]
async fn each_failure_has_its_kind_and_the_servers_words() {
    let plain = |status, words| Response::text(status, "text/plain", words);
    for (reply, kind, words) in [
        (plain(400, "the query time range exceeds the limit"), Permanent, "exceeds the limit"),
        (plain(401, "no org id"), Authorization, "no org id"),
        (Response::json(403, &json!({"status": "error", "error": "bad scope"})), Authorization, "403: bad scope"),
        (plain(429, "too many outstanding requests"), RateLimit, "outstanding"),
        (plain(499, "cancelled"), Timeout, "cancelled"),
        (plain(500, "no ingesters"), Retryable, "no ingesters"),
        (plain(504, "timed out"), Timeout, "timed out"),
        (plain(200, "{\"status\": \"succ"), MalformedOutput, "not JSON"),
        (Response::json(200, &json!({})), MalformedOutput, "missing field"),
        (Response::json(200, &json!({"status": "error", "error": "no index"})), Permanent, "no index"),
    ] {
        for route in ["labels", "values", "query_range"] {
            let (server, reply) = (serve([line("api", 1, "ready")]), reply.clone());
            server.intercept(move |it, usual| if it.path.ends_with(route) { reply.clone() } else { usual(it) });
            let failure = connect(&server).lines(&all(0, 9)).await.unwrap_err();
            assert!(failure.kind == kind && failure.message.contains(words), "{route}: {failure}");
        }
    }
}

#[tokio::test]
async fn a_stalled_body_ends_at_the_gates_deadline() {
    let (server, gate) = (StandIn::start(|_| Response::stalled()), Arc::new(WatchedGate::default()));
    gate.lose_patience();
    let (url, keys, network) = (server.url().parse().unwrap(), Arc::new(Keys::default()), Network::default());
    let loki = Loki::connect(url, &Default::default(), keys, &network, Arc::default(), &|_| gate.clone()).unwrap();
    assert_eq!(loki.lines(&all(0, 9)).await.unwrap_err().kind, Timeout);
}

#[tokio::test]
async fn a_part_that_failed_is_a_gap_beside_the_rest() {
    let server = serve([line("api", 1, "ready"), line("api", 2, "ERROR lost")]);
    server
        .intercept(|it, usual| if is_for_trouble(it) { Response::text(504, "text/plain", "slow") } else { usual(it) });
    let reading = connect(&server).lines(&all(0, 9)).await.unwrap();
    assert_eq!(said(&reading), ["api: ready"]);
    assert_eq!((reading.gaps[0].reason, reading.newest), (GapReason::Failed(Timeout), None));
}

#[tokio::test]
async fn after_a_warning_no_line_has_a_known_past() {
    let server = serve([line("api", 2, "ERROR lost")]);
    server.intercept(|request, usual| {
        let mut body: Value = serde_json::from_str(&usual(request).body).unwrap();
        body["warnings"] = json!(["a store did not answer"]);
        Response::json(200, &body)
    });
    let reading = connect(&server).lines(&all(0, 9)).await.unwrap();
    assert!(gaps(&reading).contains("a store did not answer"));
    assert_eq!(reading.items[0].unread_since, Some(at(0)));
}

#[tokio::test]
async fn lines_that_are_too_long_for_one_reply_are_asked_for_in_fewer() {
    let server = serve([line("api", 2, "ERROR lost")]);
    server.intercept(|it, usual| match is_for_trouble(it) && it.parameter("limit").unwrap() == "2000" {
        true => Response::text(200, "application/json", " ".repeat(17 << 20)),
        false => usual(it),
    });
    let reading = connect(&server).lines(&all(0, 9)).await.unwrap();
    assert_eq!((said(&reading), gaps(&reading)), (vec!["api: ERROR lost".to_owned()], String::new()));
}

#[tokio::test]
async fn a_base_url_may_have_a_path() {
    for path in ["/logs", "/logs/"] {
        let server = serve([line("api", 1, "ready")]);
        let loki = connect_with(&(server.url() + path), json!({}), Catalogue::default());
        assert_eq!(said(&loki.lines(&all(0, 9)).await.unwrap()), ["api: ready"]);
        assert!(server.requests().iter().all(|it| it.path.starts_with("/logs/loki/api/v1/")));
    }
}

#[tokio::test]
async fn the_preflight_says_what_it_read_or_what_to_set() {
    let recent = Line { time: Utc::now() - TimeDelta::minutes(1), ..labelled(json!({"app": "api"}), "ERROR lost") };
    let Vendor { server } = Vendor::holding(vec![recent], Setup { tenant: Some("shop"), ..Setup::default() });
    for (table, words) in [
        (json!({"tenant": "shop"}), "read logs; the label app names 1 service"),
        (json!({}), "no org id Set `tenant`"),
        (json!({"tenant": "other"}), "no streams in the window; check `tenant`"),
        (json!({"tenant": "shop", "service_label": "unit"}), "set `service_label` to one of app"),
        (json!({"tenant": "shop", "labels": {"cluster": "eu"}}), "no label names a service in {cluster=\"eu\"}"),
    ] {
        let proof = connect_with(&server.url(), table, Catalogue::default()).prove().await;
        let said = proof.map_or_else(|it| format!("{} {}", it.failure, it.fix), |it| it.to_string());
        assert!(said.contains(words), "{said}");
    }
}
