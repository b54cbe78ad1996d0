//! Every way in which Slack can fail has its own kind, and none passes for success.

use std::time::Duration;

use sentinel_domain::{Failure, FailureKind};
use sentinel_providers::source::{Chat, Preflight};
use sentinel_stand_ins::{Request, Response, slack::BOT_TOKEN};
use serde_json::json;

use super::{Rig, card, refusal};

#[tokio::test]
async fn each_failure_has_its_kind_whichever_method_it_comes_from() {
    use FailureKind::*;
    let scope = Response::json(200, &json!({"ok": false, "error": "missing_scope", "needed": "chat:write"}));
    for (response, kind, words) in [
        (Response::text(401, "text/plain", ""), Authorization, "HTTP 401"),
        (Response::text(403, "text/html", "<html>"), Authorization, "HTTP 403"),
        (Response::text(429, "text/plain", ""), RateLimit, "HTTP 429"),
        (Response::text(500, "text/plain", BOT_TOKEN), Retryable, "HTTP 500"),
        (Response::json(503, &json!({"ok": true})), Retryable, "HTTP 503"),
        (refusal("token_revoked"), Authorization, "token_revoked"),
        (scope, Authorization, "it needs chat:write"),
        (refusal("rate_limited"), RateLimit, "rate_limited"),
        (refusal("internal_error"), Retryable, "internal_error"),
        (refusal("invented_later"), Permanent, "invented_later"),
        (Response::text(200, "application/json", "{\"ok\": tr"), MalformedOutput, "not JSON"),
        (Response::json(200, &json!({"channel": "C1", "ts": "1.2"})), MalformedOutput, ""),
    ] {
        for method in
            ["conversations.list", "conversations.info", "chat.postMessage", "chat.update", "ByEmail", "auth.test"]
        {
            let rig = Rig::new();
            let slack = rig.connect();
            rig.answer(method, response.clone());
            let everything = async {
                slack.show(&card("m1", "One")).await?;
                slack.show(&card("m1", "Two")).await?;
                slack.user(&"PALICE1".into(), Some("alice@example.com")).await?;
                slack.prove().await.map_err(|unready| unready.failure)
            };
            let failure: Failure = everything.await.unwrap_err();
            assert!(
                failure.kind == kind && failure.message.contains(words),
                "{method}: expected {kind}, got {failure}"
            );
            assert!(!failure.message.contains(BOT_TOKEN));
        }
    }
}

#[tokio::test]
async fn a_stalled_body_times_out() {
    let rig = Rig::new();
    rig.answer("", Response::stalled());
    rig.gate.lose_patience();
    assert_eq!(rig.post(&card("m1", "One")).await.unwrap_err().kind, FailureKind::Timeout);
    assert!(rig.connect().prove().await.unwrap_err().fix.contains("can reach 127.0.0.1"));
}

#[tokio::test]
async fn a_wrong_token_is_named_by_the_preflight() {
    let mut rig = Rig::new();
    rig.token = "xoxb-wrong";
    let unready = rig.connect().prove().await.unwrap_err();
    assert_eq!(&*unready.failure.message, "Slack answered invalid_auth");
    assert!(unready.fix.contains("SLACK_BOT_TOKEN"));
}

#[tokio::test]
async fn a_callers_error_trips_nothing() {
    let rig = Rig::new();
    rig.answer("chat.postMessage", refusal("not_in_channel"));
    assert!(rig.post(&card("m1", "One")).await.unwrap_err().message.contains("invite the app"));
    assert_eq!(rig.gate.failures(), 0);
}

#[tokio::test]
async fn a_rate_limit_holds_back_its_own_method_for_as_long_as_slack_asks() {
    let rig = Rig::new();
    let slack = rig.connect();
    slack.show(&card("m1", "One")).await.unwrap();
    rig.answer(
        "chat.update",
        Response::json(429, &json!({"ok": false, "error": "ratelimited"})).header("retry-after", 600),
    );
    assert_eq!(slack.show(&card("m1", "Two")).await.unwrap_err().retry_after, Some(Duration::from_secs(600)));
    rig.vendor.server.behave();
    assert_eq!(slack.show(&card("m1", "Two")).await.unwrap_err().kind, FailureKind::RateLimit);
    slack.post(&card("m2", "Other")).await.unwrap();
    assert_eq!(rig.calls("chat.update"), 1);
}

#[tokio::test]
async fn only_our_share_of_the_quota_is_used() {
    let mut rig = Rig::new();
    rig.settings.quota_percent = 2.try_into().unwrap();
    let slack = rig.connect();
    slack.post(&card("m1", "One")).await.unwrap();
    assert!(slack.post(&card("m2", "Two")).await.unwrap_err().message.contains("our share of its quota is spent"));
}

#[tokio::test]
async fn an_endless_list_of_channels_is_given_up() {
    for (step, kind, pages) in [("", FailureKind::MalformedOutput, 2), ("+", FailureKind::Permanent, 15)] {
        let rig = Rig::new();
        rig.vendor.server.intercept(move |request, _| {
            let cursor = request.parameter("cursor").unwrap_or("first".into()) + step;
            Response::json(200, &json!({"ok": true, "channels": [], "response_metadata": {"next_cursor": cursor}}))
        });
        assert_eq!((rig.post(&card("m1", "One")).await.unwrap_err().kind, rig.methods().len()), (kind, pages));
    }
}

#[tokio::test]
async fn a_base_url_keeps_its_path_with_or_without_a_closing_slash() {
    for path in ["/relay/api", "/relay/api/"] {
        let mut rig = Rig::new();
        rig.settings.url = Some(format!("{}{path}", rig.vendor.server.url()).parse().unwrap());
        (rig.vendor.server).intercept(|request, usual| {
            usual(&Request { path: request.path.replace("/relay", ""), ..request.clone() })
        });
        rig.post(&card("m1", "One")).await.unwrap();
        assert_eq!(rig.vendor.server.requests()[2].path, "/relay/api/chat.postMessage");
    }
}
