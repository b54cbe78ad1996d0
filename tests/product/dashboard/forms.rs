use crate::support::*;

const APPROVE: &str = "Yes, roll it back";

#[test]
fn only_a_signed_in_approver_is_offered_the_decision_and_only_theirs_counts() {
    let server = Server::replaying("golden_path");
    let id = server.incident("triggered", "Q1");
    let request = server.status_when(&id, "waiting_for_approval")["approval_request"].clone();
    let alice = Visitor::with_token(&server, &server.token("PALICE1"));
    let page = alice.page(&server, &page_of(&id));
    for shown in [text(&request["risk"]), "in cluster <strong>replay<", "<ins>+ v2.14.0</ins>", "data-left=", "Expires"]
    {
        assert!(page.contains(shown), "{shown}");
    }

    let oscar = Visitor::with_token(&server, &server.token("POSCAR1"));
    for other in [Visitor::with_token(&server, OPERATOR), Visitor::by_link(&server), oscar] {
        let own = other.page(&server, &page_of(&id));
        assert!(own.contains("cannot-decide") && !own.contains(APPROVE));
        let csrf = all_of(&own, r#"name="csrf" value="([^"]*)""#).remove(0);
        for approver in ["PALICE1", "POSCAR1"] {
            assert_eq!(
                other.submit(&server, &page, APPROVE, &[("csrf", &csrf), ("approver_id", approver)]).status,
                403
            );
        }
    }
    assert_eq!(server.status(&id)["status"], "waiting_for_approval");

    assert_eq!(alice.submit(&server, &page, APPROVE, &[]).header("location"), Some(&*page_of(&id)));
    let again = alice.submit(&server, &page, APPROVE, &[]);
    assert!(again.status == 409 && again.text.contains("the request has already been decided."), "{}", again.text);
    assert_eq!(server.status_when(&id, "completed")["remediation_result"]["outcome"], "mitigated");
}

#[test]
fn a_form_from_anywhere_but_the_readers_own_page_does_nothing() {
    let server = Server::replaying("golden_path");
    let (id, token) = (server.incident("triggered", "Q1"), server.token("PALICE1"));
    let [alice, elsewhere] = [(); 2].map(|()| Visitor::with_token(&server, &token));
    let decision = alice.page_with(&server, &page_of(&id), APPROVE);
    let supervision = alice.page(&server, "/ui/supervision");

    for (page, words) in
        [(&decision, APPROVE), (&decision, "Sign out"), (&supervision, "Switch"), (&supervision, "Read each")]
    {
        let typed = [("mode", "dry_run")];
        assert_eq!(alice.submit(&server, page, words, &[typed[0], ("csrf", "")]).status, 403, "{words}");
        assert_eq!(elsewhere.submit(&server, page, words, &typed).status, 403, "{words}");
        let (action, body) = form_in(page, words, &typed);
        for header in [("sec-fetch-site", "same-site"), ("origin", "http://127.0.0.1:1"), ("origin", "null")] {
            assert_eq!(
                server.send("POST", &action, &[("cookie", &alice.cookie), header], &body).status,
                403,
                "{header:?}"
            );
        }
        assert_eq!(server.send("POST", &action, &[], &body).header("location"), Some("/sign-in"));
    }
    assert_eq!([&server.status(&id)["status"], &server.get("/mode").body["mode"]], ["waiting_for_approval", "live"]);

    assert_eq!(alice.submit(&server, &decision, "Yes, reject", &[]).status, 303);
    alice.page_with(&server, &page_of(&id), "was rejected by PALICE1");
}

#[test]
fn a_dry_run_that_was_switched_on_shows_what_it_would_have_sent_and_only_a_person_goes_back_to_live() {
    let server = Server::replaying("golden_path");
    let (operator, alice) = (Visitor::by_link(&server), Visitor::with_token(&server, &server.token("PALICE1")));
    let switch = |who: &Visitor, mode| {
        who.submit(&server, &who.page(&server, "/ui/supervision"), "Switch", &[("mode", mode)]).status
    };
    assert_eq!([switch(&operator, "dry_run"), switch(&operator, "live")], [303, 403]);

    let id = server.incident("triggered", "Q1");
    server.status_when(&id, "completed");
    let page = alice.page(&server, &page_of(&id));
    let held = page.split_once("What a dry run would have sent").unwrap().1.split_once("</section>").unwrap().0;
    assert_eq!(held.matches("comms.show_card").count(), 1, "{held}");
    assert!(held.contains("orders.user_id") && !page.contains(APPROVE), "{held}");

    assert_eq!(switch(&alice, "live"), 303);
    assert_eq!(alice.submit(&server, &page, "Collect again", &[]).status, 303);
    let page = alice.page_with(&server, &page_of(&id), APPROVE);
    // A switch revokes the request, whatever a page still shows.
    assert_eq!([switch(&alice, "advise"), alice.submit(&server, &page, APPROVE, &[]).status], [303, 409]);
}

#[test]
fn an_action_item_is_accepted_with_an_owner() {
    let server = Server::replaying("innocent_deploy");
    let (id, alice) = (server.incident("triggered", "Q1"), Visitor::with_token(&server, &server.token("PALICE1")));
    let page = alice.page_with(&server, &format!("{}/post-mortem", page_of(&id)), "Accept<");
    let refused = alice.submit(&server, &page, "Accept<", &[("owner", " ")]);
    assert!(refused.status == 400 && refused.text.contains("needs an owner"), "{}", refused.text);
    assert_eq!(alice.submit(&server, &page, "Accept<", &[("owner", "Zoë & co")]).status, 303);

    let download = all_of(&page, r#"href="([^"]*)" download="#).remove(0);
    assert!(alice.page(&server, &download).contains(r"Owner: Zoë \& co. Accepted by palice1"));
}

#[test]
fn the_demo_runs_any_scenario_afresh_each_time_and_the_service_runs_none() {
    let (demo, service) = (Server::demo(&[]), Server::replaying("golden_path"));
    let newcomer = Visitor::by_link(&demo);
    let home = newcomer.page(&demo, "/");
    assert_eq!(home.matches("aria-label=\"Start ").count(), items(&run(&["eval", "--json"]).json()["scenarios"]).len());
    assert!(!home.contains("From the folder"));
    let start =
        |name| newcomer.submit(&demo, &home, "Start", &[("scenario", name)]).header("location").unwrap().to_owned();

    for run in [start("golden_path"), start("golden_path"), start("slow_burn")] {
        let page = newcomer.page_with(&demo, &run, APPROVE);
        assert_eq!(newcomer.submit(&demo, &page, APPROVE, &[]).status, 303);
        newcomer.page_with(&demo, &run, "<title>Mitigated");
    }
    assert_eq!(newcomer.page(&demo, "/").matches("Mitigated").count(), 3);
    assert_eq!(newcomer.submit(&demo, &home, "Start", &[("scenario", "/etc")]).status, 404);

    let visitor = Visitor::by_link(&service);
    let (_, body) = form_in(&visitor.page(&service, "/"), "Sign out", &[("scenario", "golden_path")]);
    assert_eq!(service.send("POST", "/ui/runs", &[("cookie", &visitor.cookie)], &body).status, 404);
}
