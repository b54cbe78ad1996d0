//! Accepted action items, which become issues.

use sentinel_stand_ins::pagerduty;

use super::{webhook::advise, *};
use crate::preflight::site::Site;

/// Takes an Incident to its Post-Mortem on the stand-ins, and accepts its first action item.
fn accept(server: &Server, token: &str, incident: &str) -> String {
    let id = server.incident("triggered", incident);
    let item =
        eventually("a Post-Mortem", || server.status(&id)["post_mortem"]["proposed_action_items"].get(0).cloned());
    let route = format!("/investigations/{id}/action-items/{}/accept", text(&item["id"]));
    assert_eq!(server.post(&route, token, &json!({"owner": "@carol"})).status, 200);
    id
}

fn tracked_in(server: &Server, id: &str) -> String {
    let link = || server.status(id)["post_mortem"]["accepted_action_items"][0]["issue"].as_str().map(str::to_owned);
    eventually("its issue", link)
}

fn serve(desk: &Desk, settings: &str) -> Server {
    let table = format!("[issue_triage]\nfile_in = '{}'\n{settings}", desk.repository);
    let config =
        desk.file("serve.toml", format!("{}{table}\n[investigations]\ncollect_again_after_seconds = []", desk.config));
    desk.serve(&[("SENTINEL_CONFIG", &config)])
}

#[test]
fn an_accepted_item_is_filed_in_the_repository_of_the_cause_with_the_evidence_as_its_brief() {
    let site = Site::start();
    let paged = site.pagerduty.add_incident("Q1", pagerduty::SERVICE_ID, "checkout-service", "Checkout is slow");
    let server = site.serve("[issue_triage]\n[investigations]\ncollect_again_after_seconds = []", &[], &[]);
    let token = server.token("PALICE1");
    assert_eq!(server.post("/mode", &token, &json!({"mode": "advise"})).status, 200);
    assert_eq!(server.deliver(&paged).status, 202);
    let id = accept(&server, &token, "Q1");
    let link = tracked_in(&server, &id);

    let (issues, draft) = (site.github.tracker().issues.clone(), server.status(&id)["post_mortem"].clone());
    let [issue] = &issues[..] else { panic!("{issues:?}") };
    assert_eq!((issue.url(), issue.labels.join(" ")), (link.clone(), "Bug ready-for-human".into()));
    assert_eq!(issue.repository, "shop/payment-service");
    let (_, brief) = issue.body.split_once("\n## Agent Brief\n").unwrap();
    assert!(brief.contains(text(&draft["facts"][0]["evidence"])) && brief.contains("[source]("), "{brief}");
    assert!(issue.body.contains("carol") && !issue.body.contains("@carol"));
    assert!(server.get(&format!("/investigations/{id}/post-mortem")).text.contains(&format!("Tracked in {link}")));
}

#[test]
fn an_open_issue_that_covers_an_item_gets_a_comment_unless_that_is_turned_off() {
    for (settings, expected) in [("", (2, 1)), ("comment_on_open_issue = false", (3, 0))] {
        let desk = Desk::new();
        let server = serve(&desk, settings);
        advise(&server);
        let token = server.token("PBOB");
        // The first write is lost, and so is tried again.
        desk.spoil_write(0, false, unavailable());
        let first = tracked_in(&server, &accept(&server, &token, "Q1"));
        desk.github.tracker().issues[0].title = "Someone has renamed it".into();
        let second = tracked_in(&server, &accept(&server, &token, "Q2"));
        assert_eq!(second.starts_with(&format!("{first}#issuecomment-")), settings.is_empty(), "{second}");

        desk.github.tracker().issues.iter_mut().for_each(|it| it.closed = Some("completed".into()));
        tracked_in(&server, &accept(&server, &token, "Q3"));
        assert_eq!((desk.issues().len(), desk.github.comments().len()), expected);
    }
}

#[test]
fn nothing_is_filed_in_dry_run_in_a_public_repository_or_when_it_is_turned_off() {
    let filings = |server: &Server, id: &str| {
        let events = server.audit(id)["events"].clone();
        let is_one = |it: &&Value| it["event"] == "tool_finished" && it["tool"] == "comms.file_issue";
        items(&events).iter().filter(is_one).map(Value::to_string).collect::<Vec<_>>()
    };
    let desk = Desk::new();
    let server = serve(&desk, "");
    let token = server.token("PBOB");
    let id = accept(&server, &token, "Q1");
    assert!(eventually("its record", || filings(&server, &id).pop()).contains("dry_run"));

    advise(&server);
    desk.github.tracker().is_private = false;
    let id = accept(&server, &token, "Q2");
    assert!(eventually("its refusal", || filings(&server, &id).pop()).contains("is public"));

    let server = serve(&desk, "file_action_items = false");
    advise(&server);
    let id = accept(&server, &server.token("PBOB"), "Q3");
    assert!(!server.audit(&id).to_string().contains("comms.file_issue") && desk.writes().is_empty());
}
