//! The catalogue and the filters at the door, and presses from Slack.

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use crate::support::*;

const CATALOGUE: &str = "[[services]]\nname = 'web'\npagerduty = ['PWEB', 'Storefront']\ndatadog = 'web-svc'\n";

fn serving(config: &str) -> Server {
    Server::start(&[], &[("SENTINEL_CONFIG", ConfigFile::of(config).path())])
}

fn page(server: &Server, event: &str, incident: &str, [id, name]: [&str; 2], urgency: Option<&str>) -> Value {
    let data = json!({"id": incident, "urgency": urgency, "service": {"id": id, "summary": name}});
    let reply =
        server.deliver(&json!({"event": {"event_type": format!("incident.{event}"), "data": data}}).to_string());
    assert_eq!(reply.status, 202, "{}", reply.text);
    reply.body
}

#[test]
fn incidents_and_watches_are_about_the_service_that_the_catalogue_names() {
    let server = serving(CATALOGUE);
    let about = |reply: Value| server.status(text(&reply["investigation_id"]))["alert"]["service"].clone();
    assert_eq!(about(page(&server, "triggered", "Q1", ["PWEB", "Renamed"], None)), "web");
    assert_eq!(about(page(&server, "triggered", "Q2", ["P2", "storefront"], None)), "web");
    assert_eq!(about(page(&server, "triggered", "Q3", ["P3", "Search API"], None)), "search-api");
    for (name, meant) in [("web", "web"), ("Storefront", "web"), ("web-svc", "web"), ("Search API", "search-api")] {
        assert_eq!(about(server.post("/watches", OPERATOR, &json!({"service": name})).body), meant);
    }
}

#[test]
fn filters_choose_what_starts_and_never_cut_off_what_has_started() {
    let filters = "[incidents]\nservices = ['web', 'PAPI', 'batch']\nexcept_services = ['Batch']\nurgencies = ['high']";
    let server = serving(&format!("{CATALOGUE}{filters}"));
    let left_out = [
        (["P1", "Other"], "high", "other is not in `services`"),
        (["", ""], "high", "is not in `services`"),
        (["P2", "batch"], "high", "`except_services`"),
        (["PWEB", "Renamed"], "low", "`urgencies`"),
    ];
    for (service, urgency, reason) in left_out {
        for event in ["triggered", "acknowledged"] {
            let reply = page(&server, event, "Q1", service, Some(urgency));
            assert!(reply["ignored"] == true && text(&reply["reason"]).contains(reason), "{reply}");
        }
        assert!(server.log().contains(reason));
    }
    assert_eq!(page(&server, "resolved", "Q9", ["P1", "Other"], Some("high"))["ignored"], true);
    assert_eq!(server.get("/investigations").body["investigations"], json!([]));

    assert!(page(&server, "triggered", "Q2", ["PAPI", "Public API"], None)["investigation_id"].is_string());
    let started = page(&server, "escalated", "Q1", ["PWEB", "Renamed"], Some("high"));
    for event in ["acknowledged", "resolved"] {
        assert_eq!(page(&server, event, "Q1", ["P1", "Other"], Some("low")), started);
    }
    let id = text(&started["investigation_id"]);
    eventually("the resolve", || (server.status(id)["incident_resolved"] == true).then_some(()));
}

const SIGNING_SECRET: &str = "signing-secret";

fn from_slack(server: &Server, secret: &str, seconds_ago: i64, body: &str) -> u16 {
    let timestamp = (chrono::Utc::now().timestamp() - seconds_ago).to_string();
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(format!("v0:{timestamp}:{body}"));
    let signature = format!("v0={}", hex::encode(mac.finalize().into_bytes()));
    let headers = [("x-slack-request-timestamp", timestamp.as_str()), ("x-slack-signature", &signature)];
    server.send("POST", "/webhooks/slack", &headers, body).status
}

fn press(investigation: &str) -> String {
    let value = json!([investigation, "no-such-request"]).to_string();
    let action = json!({"type": "button", "action_id": "sentinel.approve", "value": value});
    let payload = json!({"type": "block_actions", "user": {"id": "UPRESSER"}, "actions": [action]}).to_string();
    format!("payload={}", payload.bytes().map(|byte| format!("%{byte:02X}")).collect::<String>())
}

#[test]
fn a_press_counts_only_if_slack_signed_it_and_once_acknowledged_outlives_a_kill() {
    let mut server = Server::start(&["--scenario", "golden_path"], &[("SLACK_SIGNING_SECRET", SIGNING_SECRET)]);
    let id = server.incident("triggered", "Q1");
    server.status_when(&id, "waiting_for_approval");
    let forged = press(&id).replace("%55%50%52", "%55%58%58");
    assert_eq!(server.send("POST", "/webhooks/slack", &[], &forged).status, 401);
    assert_eq!(from_slack(&server, "another-secret", 0, &forged), 401);
    assert_eq!(from_slack(&server, SIGNING_SECRET, 600, &forged), 401);
    assert_eq!(from_slack(&server, SIGNING_SECRET, 0, &"x".repeat(512 * 1024 + 1)), 413);
    assert_eq!(from_slack(&server, SIGNING_SECRET, 0, "payload=%7B"), 400);
    assert_eq!(from_slack(&server, SIGNING_SECRET, 0, "command=%2Fapprove&text=yes"), 200);
    assert_eq!(from_slack(&server, SIGNING_SECRET, 0, &press("nothing")), 200);
    assert!(server.log().contains("unknown Investigation"));

    assert_eq!(from_slack(&server, SIGNING_SECRET, 0, &press(&id)), 200);
    server.restart();
    let audit = eventually("the press", || Some(server.audit(&id).to_string()).filter(|it| it.contains("UPRESSER")));
    assert!(!audit.contains("UXXESSER"));
    assert_eq!(server.status(&id)["status"], "waiting_for_approval");
}

#[test]
fn without_a_signing_secret_no_press_is_taken_even_locally() {
    let server = Server::replaying("golden_path");
    assert_eq!(from_slack(&server, "", 0, &press("any")), 401);
    assert_eq!(server.send("POST", "/webhooks/slack", &[], &press("any")).status, 401);
}
