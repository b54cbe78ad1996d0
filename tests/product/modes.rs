//! Showing and switching modes. A scenario starts in `live`.

use sentinel_domain::{
    approval::Principal,
    mode::{Mode, Switch},
};
use sentinel_store::Store;
use serde_json::{Value, json};

use crate::support::*;

fn mode(server: &Server, token: &str, arguments: &[&str]) -> Ran {
    finish(sentinel().env("SENTINEL_TOKEN", token).args(["mode", "--url", server.url()]).args(arguments))
}

fn switch(server: &Server, token: &str, mode: &str, service: Option<&str>) -> Reply {
    server.post("/mode", token, &json!({"mode": mode, "service": service}))
}

fn service<'a>(overview: &'a Value, name: &str) -> &'a Value {
    items(&overview["services"]).iter().find(|it| it["service"] == name).unwrap_or(&Value::Null)
}

#[test]
fn a_switch_names_who_made_it_and_outlasts_a_crash() {
    let mut server = Server::replaying("golden_path");
    let (alice, before) = (server.token("PALICE1"), server.get("/mode").body);
    assert_eq!((&before["mode"], &before["switches"]), (&json!("live"), &json!([])));
    assert_eq!(switch(&server, OPERATOR, "dry_run", None).body["mode"], "dry_run");
    assert_eq!(switch(&server, &alice, "advise", Some(" web ")).status, 200);

    server.restart();
    let after = server.get("/mode").body;
    assert_eq!((text(&after["mode"]), text(&service(&after, "web")["mode"])), ("dry_run", "advise"));
    let [newer, older] = items(&after["switches"]) else { panic!("{after}") };
    assert_eq!((text(&newer["by"]["name"]), text(&older["by"]["type"])), ("palice1", "operator"));
    assert!(text(&newer["at"]) > text(&older["at"]));
}

#[test]
fn the_operator_token_may_lower_and_only_a_person_may_raise() {
    let server = Server::replaying("golden_path");
    let alice = server.token("PALICE1");
    let steps = [
        // It would stay live when the installation is lowered.
        (OPERATOR, "live", Some("web"), 403),
        (OPERATOR, "advise", None, 200),
        (OPERATOR, "advise", None, 200),
        (OPERATOR, "live", None, 403),
        (OPERATOR, "dry_run", Some("web"), 200),
        (OPERATOR, "advise", Some("web"), 403),
        (OPERATOR, "follow", Some("web"), 403),
        (&alice, "follow", Some("web"), 200),
        (&alice, "live", Some("web"), 200),
        (OPERATOR, "follow", Some("web"), 200),
        (&alice, "live", None, 200),
    ];
    for (step, (token, mode, service, status)) in steps.iter().enumerate() {
        let reply = switch(&server, token, mode, *service);
        assert_eq!((reply.status, reply.body["reason"] == "needs_person"), (*status, *status == 403), "step {step}");
    }
    let end = server.get("/mode").body;
    assert_eq!((text(&end["mode"]), service(&end, "web"), items(&end["switches"]).len()), ("live", &Value::Null, 7));
}

#[test]
fn a_switch_that_cannot_be_meant_changes_nothing() {
    let server = Server::replaying("golden_path");
    let alice = server.token("PALICE1");
    for body in [
        json!({"mode": "read_only"}),
        json!({"mode": "follow"}),
        json!({"mode": null, "service": "web"}),
        json!({"service": "web"}),
        json!({"mode": "advise", "services": "web"}),
        json!({"mode": "advise", "service": " "}),
        json!({"mode": "advise", "service": "w\u{1b}eb"}),
        json!({"mode": "advise", "service": "w".repeat(256)}),
    ] {
        assert_eq!(server.post("/mode", &alice, &body).status, 400, "{body}");
    }
    assert_eq!(server.send("GET", "/mode", &[], "").status, 401);
    assert_eq!(switch(&server, "unknown", "dry_run", None).status, 401);
    assert_eq!(server.get("/mode").body["switches"], json!([]));
}

#[test]
fn the_command_shows_switches_and_warns_of_what_a_switch_has_missed() {
    let server = Server::replaying("golden_path");
    let typo = mode(&server, OPERATOR, &["advise", "--service", "wbe"]);
    assert!(typo.code == 0 && typo.stderr.contains("wbe is not in the service catalogue"), "{}", typo.stderr);
    let lowered = mode(&server, OPERATOR, &["dry-run"]);
    assert!(lowered.stderr.contains("keep a higher mode of their own: wbe"), "{}", lowered.stderr);

    let shown = mode(&server, OPERATOR, &[]).stdout;
    assert!(shown.starts_with("The installation is in dry_run.\n"), "{shown}");
    assert!(shown.contains("wbe to advise, by the operator token"), "{shown}");
    let other = mode(&server, OPERATOR, &["--service", "web", "--json"]).json();
    assert_eq!((text(&other["services"][0]["mode"]), items(&other["switches"]).len()), ("dry_run", 1));

    let raised = mode(&server, OPERATOR, &["live"]);
    assert!(raised.code == 1 && raised.stderr.contains("needs a personal token"), "{}", raised.stderr);
    assert!(raised.stderr.contains("`sentinel token create --name NAME`") && raised.stderr.contains("SENTINEL_TOKEN"));
    for wrong in [&["read_only"][..], &["follow"], &["live", "--service", ""]] {
        assert_eq!(mode(&server, OPERATOR, wrong).code, 2, "{wrong:?}");
    }
    assert_eq!(mode(&server, &server.token("PALICE1"), &["LIVE", "--json"]).json()["mode"], "live");
}

#[tokio::test]
async fn no_more_than_a_thousand_services_have_a_mode_of_their_own() {
    let server = Server::replaying("golden_path");
    let store = Store::open_scratch(&server.folder().join("sentinel.db")).await.unwrap();
    for number in 1..1000 {
        let (service, at) = (Some(number.to_string().into()), chrono::Utc::now());
        store.switch_mode(Switch { service, mode: Some(Mode::Live), by: Principal::Operator, at }).await.unwrap();
    }
    let steps = [("advise", "last"), ("advise", "more"), ("dry_run", "last"), ("follow", "1"), ("advise", "more")];
    assert_eq!(steps.map(|(mode, name)| switch(&server, OPERATOR, mode, Some(name)).status), [200, 409, 200, 200, 200]);
}
