//! Every way in which PagerDuty can fail has its own kind, and none passes for an empty answer.

use std::time::Duration;

use sentinel_domain::{Failure, FailureKind};
use sentinel_providers::{
    pagerduty::Settings,
    source::{PagingSource, Preflight},
};
use sentinel_stand_ins::{Request, Response, pagerduty::API_KEY};
use serde_json::{Value, json};

use super::{INCIDENT, Rig, note};

/// The failure of each kind of call, on a connection of its own.
async fn failures(rig: &Rig) -> [Failure; 6] {
    let incident = &INCIDENT.into();
    [
        rig.connect().on_call(incident).await.unwrap_err(),
        rig.connect().on_call_for(&"web".into()).await.unwrap_err(),
        rig.connect().services().await.unwrap_err(),
        rig.connect().log(incident).await.unwrap_err(),
        rig.connect().add_note(incident, &note("m1", &["One"])).await.unwrap_err(),
        rig.connect().prove().await.unwrap_err().failure,
    ]
}

#[tokio::test]
async fn each_failure_has_its_kind_and_pagerdutys_words() {
    use FailureKind::*;
    let error =
        |status, code| Response::json(status, &json!({"error": {"message": "No", "code": code, "errors": ["why"]}}));
    for (response, kind, words) in [
        (Response::text(401, "text/plain", ""), Authorization, "HTTP 401"),
        (error(403, 2010), Authorization, "HTTP 403: No; why"),
        (error(404, 2100), Permanent, "HTTP 404: No; why"),
        (Response::text(429, "text/html", "<html>"), RateLimit, ""),
        (Response::text(500, "text/plain", format!("bad key {API_KEY}")), Retryable, "bad key [redacted]"),
        (Response::text(503, "text/html", "<html>"), Retryable, "HTTP 503"),
        (error(200, 2001), Permanent, "No; why"),
        (error(200, 2020), RateLimit, "No; why"),
        (Response::text(200, "application/json", "{\"incident\": "), MalformedOutput, "not JSON"),
        (Response::json(200, &json!({})), MalformedOutput, "the reply has no"),
    ] {
        let rig = Rig::new();
        rig.answer("", response);
        for failure in failures(&rig).await {
            assert!(failure.kind == kind && failure.message.contains(words), "expected {kind}: {words}, got {failure}");
        }
    }
}

#[tokio::test]
async fn a_stalled_body_times_out() {
    let rig = Rig::new();
    rig.answer("", Response::stalled());
    rig.gate.lose_patience();
    assert_eq!(failures(&rig).await.map(|failure| failure.kind), [FailureKind::Timeout; 6]);
}

#[tokio::test]
async fn the_preflights_fix_fits_the_failure() {
    let mut rig = Rig::new();
    rig.key = "not-the-right-key";
    assert!(rig.connect().prove().await.unwrap_err().fix.contains("PAGERDUTY_API_KEY"));
    rig.key = API_KEY;
    for (status, fix) in [(403, "on-calls"), (404, "`url`"), (429, "Wait"), (502, "can reach 127.0.0.1")] {
        rig.answer("/oncalls", Response::text(status, "text/plain", ""));
        assert!(rig.connect().prove().await.unwrap_err().fix.contains(fix), "{status}");
    }
}

#[tokio::test]
async fn nothing_is_sent_until_a_rate_limit_resets() {
    let rig = Rig::new();
    let pagerduty = rig.connect();
    let limited = Response::json(429, &json!({"error": {"message": "Rate Limit Exceeded", "code": 2020}}));
    rig.answer(
        "",
        limited.header("ratelimit-limit", 960).header("ratelimit-remaining", 0).header("ratelimit-reset", 600),
    );
    assert_eq!(pagerduty.services().await.unwrap_err().retry_after, Some(Duration::from_secs(600)));
    rig.vendor.server.behave();
    assert_eq!(pagerduty.services().await.unwrap_err().kind, FailureKind::RateLimit);
    assert_eq!(rig.vendor.server.requests().len(), 1);
}

#[tokio::test]
async fn only_our_share_of_the_quota_is_used() {
    let mut rig = Rig::new();
    rig.settings.quota_percent = 1.try_into().unwrap();
    let pagerduty = rig.connect();
    for _ in 0..9 {
        pagerduty.services().await.unwrap();
    }
    assert!(pagerduty.services().await.unwrap_err().message.contains("our share of its quota is spent"));
}

#[tokio::test]
async fn paging_that_goes_nowhere_is_malformed() {
    let one = json!([{"id": "P1", "name": "One"}]);
    for (page, requests) in [
        (json!({"services": one, "more": true}), 2),
        (json!({"services": one, "more": true, "offset": 0}), 2),
        (json!({"services": [], "more": true}), 1),
        (json!({"services": one, "more": "yes"}), 1),
    ] {
        let rig = Rig::new();
        rig.answer("", Response::json(200, &page));
        assert_eq!(rig.connect().services().await.unwrap_err().kind, FailureKind::MalformedOutput, "{page}");
        assert_eq!(rig.vendor.server.requests().len(), requests, "{page}");
    }
}

#[tokio::test]
async fn paging_that_never_ends_is_cut_and_proves_no_absence() {
    let rig = Rig::new();
    rig.vendor.server.intercept(|request, usual| {
        let Some(offset) = request.parameter("offset") else { return usual(request) };
        let item =
            json!({"id": offset, "name": "Other", "type": "resolve_log_entry", "created_at": "2026-01-01T00:00:00Z"});
        Response::json(200, &json!({request.path.rsplit('/').next().unwrap(): [item], "more": true}))
    });
    let (services, log) = (rig.connect().services().await.unwrap(), rig.connect().log(&INCIDENT.into()).await.unwrap());
    assert_eq!((services.items.len(), services.truncated, log.items.len(), log.truncated), (100, true, 20, true));
    assert!(rig.connect().on_call_for(&"web".into()).await.unwrap_err().message.contains("which are not all"));
    assert_eq!(rig.approvers().await.unwrap_err().kind, FailureKind::MalformedOutput);
}

#[tokio::test]
async fn a_base_url_keeps_its_path_with_or_without_a_closing_slash() {
    for path in ["/relay/pd", "/relay/pd/"] {
        let mut rig = Rig::new();
        rig.settings.url = Some(format!("{}{path}", rig.vendor.server.url()).parse().unwrap());
        (rig.vendor.server).intercept(|request, usual| {
            usual(&Request { path: request.path.replace("/relay/pd", ""), ..request.clone() })
        });
        assert_eq!(rig.approvers().await.unwrap().len(), 2);
        assert_eq!(rig.vendor.server.requests()[1].path, "/relay/pd/oncalls");
    }
}

#[test]
fn the_region_chooses_the_host_unless_a_url_is_given() {
    let base =
        |table: Value| serde_json::from_value::<Settings>(table).map(|settings| settings.base().to_string()).ok();
    assert_eq!(base(json!({})).unwrap(), "https://api.pagerduty.com");
    assert_eq!(base(json!({"region": "eu"})).unwrap(), "https://api.eu.pagerduty.com");
    assert_eq!(base(json!({"region": "EU", "url": "http://127.0.0.1/pd/"})).unwrap(), "http://127.0.0.1/pd");
    assert_eq!((base(json!({"region": "mars"})), base(json!({"api_key": "x"}))), (None, None));
}
