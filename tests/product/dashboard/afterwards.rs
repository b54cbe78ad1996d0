//! What a page says once its request is no longer open.

use serde_json::json;

use crate::support::*;

const APPROVE: &str = "Yes, roll it back";
const RENEW: &str = "Request approval again";

#[test]
fn an_expired_request_calls_for_a_person_and_leaves_them_the_command() {
    let config = ConfigFile::of("[rollback]\napproval_lifetime_seconds = 1");
    let server = Server::start(&["--scenario", "golden_path", "--config", config.path()], &[]);
    let id = server.incident("triggered", "Q1");
    let first = server.status_when(&id, "completed")["approval_request"]["id"].clone();
    let (alice, operator) = (Visitor::with_token(&server, &server.token("PALICE1")), Visitor::by_link(&server));
    assert!(alice.page(&server, "/").contains("Approval lapsed"));
    let page = alice.page(&server, &page_of(&id));
    assert!(page.contains("<title>Approval lapsed") && page.contains("<pre>kubectl rollout undo"), "{page}");

    let own = operator.page(&server, &page_of(&id));
    assert!(!own.contains(RENEW) && own.contains(&format!("/sign-in?next=%2Fui%2Finvestigations%2F{id}")));
    let report = server.run(&["status", &id, "--url", server.url()]).stdout;
    assert!(report.contains("APPROVAL LAPSED") && report.contains("kubectl rollout undo"), "{report}");

    assert_eq!(alice.submit(&server, &page, RENEW, &[]).status, 303);
    eventually("another request", || {
        let page = alice.page(&server, &page_of(&id));
        assert!(!(page.contains("is collecting again") && page.contains("<pre>kubectl")), "{page}");
        server.status(&id)["approval_request"]["id"].as_str().filter(|now| *now != first).map(drop)
    });
}

#[test]
fn a_rollback_under_way_shows_its_steps_and_those_that_await_it_offer_no_second_decision() {
    // The patch is tried again and again, which keeps the rollback at that step.
    let scenario = Copy::of("golden_path");
    std::fs::write(
        scenario.file("faults.json"),
        json!({"failures": [{"source": "cluster", "access": "write", "kind": "retryable"}]}).to_string(),
    )
    .unwrap();
    let server = Server::replaying(scenario.path());
    let alice = Visitor::with_token(&server, &server.token("PALICE1"));
    let [lead, follower] = ["Q1", "Q2"].map(|incident| {
        let path = page_of(&server.incident("triggered", incident));
        alice.page_with(&server, &path, APPROVE);
        path
    });
    let decided = alice.submit(&server, &alice.page(&server, &follower), APPROVE, &[]);
    assert_eq!(decided.header("location"), Some(&*lead));

    let page = alice.page_with(&server, &lead, "Patch the Deployment <span class=\"badge busy\">");
    assert!(page.contains("Rolling back payment-service") && page.matches("</svg>Done<").count() == 1, "{page}");
    let page = alice.page(&server, &follower);
    assert!(!page.contains(APPROVE) && page.contains(&format!("up to <a href=\"{lead}\"")), "{page}");
}
