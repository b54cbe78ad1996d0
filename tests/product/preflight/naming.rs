//! A mode, a trigger and a page all mean the same service, whichever of its names each gives.

use sentinel_stand_ins::Response;
use serde_json::{Value, json};

use super::site::*;
use crate::support::*;

const BY_ID: &str = "[[services]]\nname = 'web'\npagerduty = 'PSERVI1'\nrepository = 'shop/checkout-service'";

fn run_at(server: &Server, arguments: &[&str]) -> Ran {
    server.run(&[arguments, &["--url", server.url(), "--json"]].concat())
}

fn go_live(server: &Server) {
    assert_eq!(server.post("/mode", &server.token("PALICE1"), &json!({"mode": "live"})).status, 200);
}

fn page(server: &Server, incident: &str, service: Value) -> String {
    let event = json!({"event_type": "incident.triggered", "data": {"id": incident, "service": service}});
    let reply = server.deliver(&json!({"event": event}).to_string());
    assert_eq!(reply.status, 202, "{}", reply.text);
    text(&reply.body["investigation_id"]).to_owned()
}

fn about(server: &Server, id: &str) -> Value {
    server.status(id)["alert"]["service"].clone()
}

/// The service of the Investigation that a trigger starts, or the words of its refusal.
fn trigger(server: &Server, incident: &str, service: Option<&str>) -> Result<Value, String> {
    let mut arguments = vec!["trigger", "--no-follow", "--incident", incident];
    arguments.extend(service.into_iter().flat_map(|service| ["--service", service]));
    let ran = run_at(server, &arguments);
    if ran.code == 0 { Ok(about(server, text(&ran.json()["investigation_id"]))) } else { Err(ran.stderr) }
}

fn answer_incidents_with(site: &Site, response: Response) {
    site.pagerduty.server.intercept(move |request, usual| {
        if request.path.starts_with("/incidents/") { response.clone() } else { usual(request) }
    });
}

#[test]
fn a_mode_is_switched_shown_and_dropped_by_any_name_of_its_service() {
    for (catalogue, meant) in [("", "checkout-service"), (BY_ID, "web")] {
        let site = Site::start();
        let server = site.serve(catalogue, &[], &[]);
        for typed in ["Checkout Service", "CHECKOUT-SERVICE", "PSERVI1", "pservi1", meant] {
            let ran = run_at(&server, &["mode", "dry_run", "--service", typed]);
            assert_eq!((text(&ran.json()["service"]), &ran.json()["warning"]), (meant, &Value::Null), "{typed}");
            assert_eq!(ran.stderr.contains(&format!("{typed} is the service {meant}.")), typed != meant);
            let row = |arguments: &[&str]| {
                let shown = run_at(&server, &[arguments, &["--service", typed]].concat()).json();
                (shown["services"][0]["service"].clone(), shown["services"][0]["follows_installation"].clone())
            };
            assert_eq!(row(&["mode"]), (json!(meant), json!(false)));
            assert_eq!(items(&server.get("/mode").body["services"]).len(), 1);
            assert_eq!(row(&["mode", "follow"]), (json!(meant), json!(true)));
        }
    }
}

#[test]
fn only_a_name_that_nothing_knows_is_warned_of_and_an_unknown_id_is_refused() {
    let site = Site::start();
    let server = site.serve("", &[], &[]);
    let switch = |name| run_at(&server, &["mode", "dry_run", "--service", name]);
    assert_eq!(switch("payment-service").json()["warning"], Value::Null);
    assert!(text(&switch("chekout-service").json()["warning"]).contains("no PagerDuty service or Deployment"));
    let unknown = switch("PNOSUCH");
    assert!(unknown.code == 1 && unknown.stderr.contains("unknown_service"), "{}", unknown.stderr);

    let cut_off = site.serve("", &[], &[("PAGERDUTY_API_KEY", "not-the-right-one")]);
    let lowered = run_at(&cut_off, &["mode", "dry_run", "--service", "Search API"]).json();
    assert!(text(&lowered["warning"]).starts_with("search-api is not in the service catalogue, and could not be"));
}

#[test]
fn a_services_dry_run_holds_for_a_trigger_that_names_none_and_for_the_page_that_follows() {
    let site = Site::start();
    let server = site.serve("", &[], &[]);
    go_live(&server);
    run_at(&server, &["mode", "dry_run", "--service", "Checkout Service"]).json();
    let status = run_at(&server, &["trigger", "--incident", "Q7"]).json();
    assert_eq!([&status["alert"]["service"], &status["mode"]], ["checkout-service", "dry_run"]);
    assert_eq!(page(&server, "Q7", json!({"id": "PSERVI1", "summary": "Checkout Service"})), status["id"]);
    assert!(status["approval_request"].is_null());
    assert_eq!((site.slack.messages().len(), site.pagerduty.notes().len()), (0, 0));
}

#[test]
fn a_trigger_is_about_the_service_that_pagerduty_gives_its_incident() {
    let site = Site::start();
    let server = site.serve(BY_ID, &[], &[]);
    let wrong = trigger(&server, "Q0", Some("search")).unwrap_err();
    assert!(wrong.contains("is about web, not search; give --service web"), "{wrong}");
    assert_eq!(server.get("/investigations").body["investigations"], json!([]));
    for (incident, typed) in [("Q1", None), ("Q2", Some("PSERVI1")), ("Q3", Some("Checkout Service"))] {
        assert_eq!(trigger(&server, incident, typed), Ok(json!("web")));
    }
}

#[test]
fn a_trigger_of_an_incident_that_pagerduty_lacks_needs_a_service_that_can_be_resolved() {
    let site = Site::start();
    let server = site.serve("", &[], &[]);
    answer_incidents_with(&site, Response::json(404, &json!({"error": {"message": "Not Found"}})));
    for typed in [None, Some("PNOSUCH")] {
        assert!(trigger(&server, "Q1", typed).unwrap_err().contains("--service"));
    }
    assert_eq!(trigger(&server, "Q1", Some("PSERVI1")), Ok(json!("checkout-service")));
    answer_incidents_with(&site, Response::text(500, "text/plain", ""));
    assert!(trigger(&server, "Q2", Some("search")).unwrap_err().contains("try again"));
}

#[test]
fn without_pagerduty_a_trigger_needs_a_name_or_a_listed_id() {
    let site = Site::start();
    let (config, kubeconfig) = (ConfigFile::of(BY_ID), kubeconfig(&site.cluster));
    let server = Server::start(&["--config", config.path()], &[("KUBECONFIG", kubeconfig.path())]);
    for typed in [None, Some("PNOSUCH")] {
        assert!(trigger(&server, "Q1", typed).unwrap_err().contains("--service"));
    }
    assert_eq!(trigger(&server, "Q1", Some("PSERVI1")), Ok(json!("web")));
    assert_eq!(trigger(&server, "Q2", Some("Search API")), Ok(json!("search-api")));
}

#[test]
fn a_delivery_that_names_no_service_is_looked_up_and_never_refused() {
    let site = Site::start();
    let server = site.serve("", &[], &[]);
    assert_eq!(about(&server, &page(&server, "Q1", json!({"id": "PSERVI1"}))), "checkout-service");
    answer_incidents_with(&site, Response::stalled());
    assert_eq!(about(&server, &page(&server, "Q2", Value::Null)), Value::Null);
    assert!(server.log().contains("no answer within 2s"), "{}", server.log());
}
