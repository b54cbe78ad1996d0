//! `doctor --url` and `trigger`, against a real receiver and against ones that only look like it.

use sentinel_stand_ins::{Response, StandIn};
use serde_json::{Value, json};

use crate::support::*;

fn operator(url: &str, arguments: &[&str], environment: &[(&str, &str)]) -> Ran {
    let mut command = sentinel();
    command.env("SENTINEL_API_TOKEN", OPERATOR).env("PAGERDUTY_WEBHOOK_SECRET", WEBHOOK_SECRET);
    finish(command.envs(environment.iter().copied()).args(arguments).args(["--url", url]))
}

const DOCTOR: &[&str] = &["doctor", "--json"];
const TRIGGER: &[&str] = &["trigger", "--incident", "Q1", "--json"];

#[track_caller]
fn failure(ran: &Ran) -> String {
    assert_eq!(ran.code, 1, "{}{}", ran.stdout, ran.stderr);
    let document: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_ne!(document["status"], "ready");
    text(&document["failure"]["kind"]).to_owned()
}

fn ready() -> Value {
    json!({"status": "ready", "problems": []})
}

fn connected(providers: Value) -> Value {
    json!({"status": "ready", "problems": [], "providers": providers})
}

fn answering() -> Value {
    json!({"name": "datadog", "status": "ready", "detail": "read a metric"})
}

/// A receiver that passes the check, and gives these replies to a webhook and to a look at its status.
fn pretender(webhook: Value, status: Value) -> StandIn {
    StandIn::start(move |request| match request.path.as_str() {
        "/ready" => Response::json(200, &ready()),
        "/live/connectivity" => Response::json(200, &connected(json!([answering()]))),
        "/webhooks/pagerduty" => Response::json(202, &webhook),
        _ => Response::json(200, &status),
    })
}

#[test]
fn a_scenario_is_checked_triggered_once_and_followed_to_its_approval_request() {
    let server = Server::replaying("golden_path");
    let checked = operator(server.url(), DOCTOR, &[]).json();
    assert_eq!(checked["providers"], json!([{"name": "replay", "status": "replayed"}]));
    assert_eq!((&checked["status"], &checked["failure"]), (&json!("ready"), &Value::Null));

    let status = operator(server.url(), &[TRIGGER, &["--title", "Slow \"checkout\""]].concat(), &[]).json();
    assert_eq!([&status["status"], &status["external_id"]], ["waiting_for_approval", "Q1"]);
    assert_eq!(status["title"], "Slow \"checkout\"");
    let again = operator(server.url(), &["trigger", "--incident", "Q1", "--no-follow"], &[]);
    assert_eq!(again.stdout.trim(), status["id"]);
    let report = operator(server.url(), &["trigger", "--incident", "Q1"], &[]).stdout;
    assert!(report.contains(&format!("sentinel approve {}", text(&status["id"]))), "{report}");

    // The same status, from a receiver that was asked about another Incident.
    let confused = pretender(json!({"investigation_id": status["id"]}), status);
    assert_eq!(operator(&confused.url(), TRIGGER, &[]).code, 0);
    assert_eq!(failure(&operator(&confused.url(), &["trigger", "--incident", "Q2", "--json"], &[])), "malformed_reply");
}

#[test]
fn following_stops_at_an_answer_between_collections() {
    let server = Server::replaying("golden_path");
    let mut status = server.status_when(&server.incident("triggered", "Q1"), "waiting_for_approval");
    (status["status"], status["next_collection_at"]) = (json!("running"), json!("2026-03-14T14:09:00Z"));
    let ran = operator(&pretender(json!({"investigation_id": status["id"]}), status).url(), TRIGGER, &[]);
    assert_eq!(ran.json()["status"], "running");
    assert!(ran.stderr.contains("collects again at 14:09"), "{}", ran.stderr);
}

#[test]
fn each_way_in_which_a_real_receiver_turns_us_away_has_its_kind_and_starts_nothing() {
    let (server, bare) = (Server::replaying("golden_path"), Server::start(&[], &[]));
    for command in [DOCTOR, TRIGGER] {
        for token in ["wrong", ""] {
            assert_eq!(failure(&operator(server.url(), command, &[("SENTINEL_API_TOKEN", token)])), "operator_auth");
        }
        let unready = operator(bare.url(), command, &[]);
        assert_eq!(failure(&unready), "not_ready");
        assert!(unready.stdout.contains("no provider is configured"));
    }
    for (secret, advice) in [("wrong", "differs"), ("", "is not set")] {
        let refused = operator(server.url(), TRIGGER, &[("PAGERDUTY_WEBHOOK_SECRET", secret)]);
        assert_eq!(failure(&refused), "refused");
        assert!(refused.stderr.contains(advice), "{}", refused.stderr);
    }
    for server in [&server, &bare] {
        assert_eq!(server.get("/investigations").body["investigations"], json!([]));
    }
}

#[test]
fn a_receiver_that_hangs_up_or_hides_behind_a_failing_proxy_is_unreachable() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let hanging_up = std::thread::spawn(move || drop(listener.accept()));
    assert_eq!(failure(&operator(&url, DOCTOR, &[])), "unreachable");
    hanging_up.join().unwrap();
    let proxy = StandIn::start(|_| Response::text(502, "text/html", "<h1>Bad Gateway</h1>"));
    assert_eq!(failure(&operator(&proxy.url(), TRIGGER, &[])), "unreachable");
}

#[test]
fn a_2xx_that_is_malformed_empty_or_contradicts_itself_is_refused_before_anything_is_sent() {
    let failed = json!({"name": "slack", "status": "failed", "kind": "timeout", "detail": "no answer", "fix": "wait"});
    let unused = json!({"name": "slack", "status": "not_used", "fix": "set it up"});
    let junk = ["", "ok", "<html></html>", "{}", "[]", "null", r#"{"status": "ready"}"#, r#"["ready", []]"#];
    let unready = [
        json!({"status": "ready", "problems": ["the store cannot be written"]}),
        json!({"status": "not_ready", "problems": ["the store cannot be written"]}),
        json!({"status": "not_ready", "problems": []}),
    ];
    let unconnected = [
        connected(json!([])),
        connected(json!([unused])),
        connected(json!([answering(), failed])),
        connected(json!([{"name": "datadog", "status": "ready"}])),
        connected(json!([{"name": "", "status": "ready", "detail": ""}])),
        connected(json!([{"name": "datadog", "status": "fine"}])),
        json!({"status": "ready", "problems": ["no cluster"], "providers": [answering()]}),
        json!({"status": "not_ready", "problems": [], "providers": [answering()]}),
    ];
    for (path, documents) in [("/ready", &unready[..]), ("/live/connectivity", &unconnected[..])] {
        for body in documents.iter().map(Value::to_string).chain(junk.map(String::from)) {
            let (receiver, served) = (pretender(json!({"investigation_id": "I1"}), Value::Null), body.clone());
            receiver.intercept(move |request, usual| {
                if request.path == path { Response::text(200, "application/json", &served) } else { usual(request) }
            });
            for command in [DOCTOR, TRIGGER] {
                assert_eq!(failure(&operator(&receiver.url(), command, &[])), "malformed_reply", "{path}: {body}");
            }
            assert!(receiver.requests().iter().all(|request| request.method == "GET"), "{path}: {body}");
        }
    }
}

#[test]
fn a_webhook_is_signed_carries_no_token_and_counts_only_with_an_investigation_id() {
    for reply in [json!({}), json!({"investigation_id": ""}), json!({"ignored": false, "reason": "none"})] {
        let receiver = pretender(reply, Value::Null);
        assert_eq!(failure(&operator(&receiver.url(), &[TRIGGER, &["--no-follow"]].concat(), &[])), "malformed_reply");
        let sent = receiver.requests().pop().unwrap();
        assert_eq!(sent.header("x-pagerduty-signature").unwrap(), signature(WEBHOOK_SECRET, &sent.body));
        assert_eq!(sent.header("authorization"), None);
    }
}

#[test]
fn an_incident_that_the_filters_leave_out_is_a_failure_with_the_reason() {
    let config = ConfigFile::of("[incidents]\nurgencies = ['high']");
    let server = Server::start(&["--scenario", "golden_path", "--config", config.path()], &[]);
    let ran = operator(server.url(), &[TRIGGER, &["--urgency", "LOW"]].concat(), &[]);
    assert_eq!(failure(&ran), "ignored");
    assert!(ran.stderr.contains("`urgencies`"), "{}", ran.stderr);
}
