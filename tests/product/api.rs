//! The routes around an Investigation: authentication, listing, limits and readiness.

use serde_json::json;

use crate::support::*;

#[test]
fn every_route_but_health_and_webhooks_needs_a_token() {
    let server = Server::start(&[], &[]);
    let reads = [
        "/me",
        "/supervision",
        "/live/connectivity",
        "/investigations",
        "/investigations/x",
        "/investigations/x/audit",
        "/investigations/x/post-mortem",
    ];
    let writes = [
        "/watches",
        "/investigations/x/approval",
        "/investigations/x/renew",
        "/investigations/x/promote",
        "/investigations/x/collect",
        "/investigations/x/action-items/y/accept",
    ];
    for (method, path) in reads.map(|path| ("GET", path)).into_iter().chain(writes.map(|path| ("POST", path))) {
        for credential in ["", "Bearer ", "Bearer wrong", OPERATOR] {
            assert_eq!(server.send(method, path, &[("authorization", credential)], "").status, 401, "{path}");
        }
        let known = server.send(method, path, &[("authorization", &format!("bearer {OPERATOR}"))], "");
        assert_eq!(known.status == 404, path.contains("/x"), "{path}: {}", known.text);
    }
    assert_eq!(["/health", "/ready", "/nothing"].map(|path| server.send("GET", path, &[], "").status), [200, 200, 404]);
    assert_eq!(server.get("/supervision").body["investigations"], json!([]));
}

#[test]
fn with_no_source_it_says_what_is_missing_and_the_list_pages_and_filters() {
    let server = Server::start(&[], &[]);
    let mut ids: Vec<_> = (0..5).map(|number| server.incident("triggered", &format!("Q{number}"))).collect();
    for id in &ids {
        let status = server.status_when(id, "insufficient_confidence");
        assert!(
            items(&status["evidence_gaps"])
                .iter()
                .any(|gap| gap["source"] == "metrics" && gap["reason"] == "not_configured")
        );
    }

    let (mut listed, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = server.get(&format!("/investigations?limit=2&cursor={after}&status=insufficient_confidence")).body;
        assert!(items(&page["investigations"]).len() <= 2);
        listed.extend(items(&page["investigations"]).iter().map(|row| text(&row["id"]).to_owned()));
        cursor = page["next_cursor"].as_str().map(str::to_owned);
    }
    ids.reverse();
    assert_eq!(listed, ids);
    assert_eq!(server.get("/investigations?status=completed").body["investigations"], json!([]));
    for query in ["limit=0", "limit=many", "status=done", "cursor=nonsense"] {
        assert_eq!(server.get(&format!("/investigations?{query}")).status, 400, "{query}");
    }
}

#[test]
fn a_body_that_is_too_large_too_deep_or_empty_is_refused_with_its_cause() {
    let server = Server::start(&[], &[]);
    assert_eq!(server.deliver(&" ".repeat(256 * 1024 + 1)).status, 413);
    assert_eq!(server.deliver(&"[".repeat(100_000)).status, 400);
    assert_eq!(server.post("/watches", OPERATOR, &json!({"title": "x".repeat(64 * 1024)})).status, 413);
    assert!(server.post("/watches", OPERATOR, &json!({})).text.contains("title"));
    assert_eq!(server.get("/investigations").body["investigations"], json!([]));
}

#[test]
fn without_a_webhook_secret_production_fails_closed_and_local_use_does_not() {
    let unsigned =
        |server: &Server| server.send("POST", "/webhooks/pagerduty", &[], &webhook("triggered", "Q1")).status;
    let production = Server::start(&[], &[("PAGERDUTY_WEBHOOK_SECRET", ""), ("SENTINEL_ENV", "production")]);
    let ready = production.get("/ready");
    assert_eq!((unsigned(&production), ready.status), (401, 503));
    assert!(ready.text.contains("PAGERDUTY_WEBHOOK_SECRET"));
    assert_eq!(unsigned(&Server::start(&[], &[("PAGERDUTY_WEBHOOK_SECRET", "")])), 202);
}
