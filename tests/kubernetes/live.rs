//! What people see and can do when every source is live.

use std::fs;

use sentinel_stand_ins::{Request, Response, StandIn, datadog::Datadog, github, pagerduty, slack, slack::Signed};
use serde_json::{Value, json};

use crate::{accounts::*, lab::*, support::*};

fn refusals(accounts: &Accounts, id: &str) -> Vec<String> {
    let audit = accounts.server.audit(id);
    let refused = items(&audit["events"]).iter().filter(|event| event["event"] == "command_refused");
    refused.map(|event| text(&event["refusal"]["reason"]).to_owned()).collect()
}

#[test]
#[ignore = "needs a real API server"]
fn one_card_tells_the_whole_story_and_the_post_mortem_follows_the_incident() {
    let accounts = Accounts::live(Stage::golden(), "");
    let waiting = accounts.ask();
    let (id, request) = (text(&waiting["id"]), text(&waiting["approval_request"]["id"]));
    let card = accounts.card_once("the card", |_| true).words();
    assert!([request, "orders.user_id", "alice", "runbooks.example.com"].iter().all(|it| card.contains(it)), "{card}");
    let findings = accounts.reply_with("*Evidence*").words();
    assert!(findings.contains("/pull/847") && findings.contains(&accounts.datadog.server.url()), "{findings}");
    let asked = accounts.reply_with("*Risk*");
    assert!(asked.buttons() == ["Approve", "Reject"] && asked.words().contains(&accounts.slack.user_id("alice")));
    assert!(["Nothing changes unless", "A reply in words is no approval"].iter().all(|it| asked.words().contains(it)));
    let note = eventually("the note", || accounts.pagerduty.notes().pop());
    assert!(note.contains(text(&waiting["diagnosis"]["summary"])), "{note}");

    accounts.pagerduty.acknowledge("alice");
    accounts.press("Approve", "alice");
    accounts.follow_the_cluster();
    accounts.server.status_when(id, "completed");
    accounts.card_once("the result", |card| card.words().contains("ended as mitigated"));
    assert_eq!(
        accounts.github.comments().iter().map(|it| it.place.as_str()).collect::<Vec<_>>(),
        ["shop/payment-service#847"]
    );

    accounts.pagerduty.escalate("alice", "bob");
    accounts.pagerduty.note("bob", "The index is being built.");
    accounts.pagerduty.resolve("bob");
    accounts.page("resolved");
    accounts.reply_with("time to resolve");
    let post_mortem = accounts.server.get(&format!("/investigations/{id}/post-mortem")).text;
    for words in ["acknowledged by alice", "was escalated", "by bob: The index is being built.", "resolved by bob"] {
        assert!(post_mortem.contains(words), "{words}: {post_mortem}");
    }
    let times = &accounts.server.status(id)["post_mortem"]["times"];
    let seconds =
        ["to_detect_seconds", "to_mitigate_seconds", "to_resolve_seconds"].map(|it| times[it].as_u64().unwrap());
    assert!(seconds[0] > 0 && seconds.is_sorted(), "{times}");

    let messages = accounts.slack.messages();
    assert_eq!(messages.iter().filter(|message| message.thread_ts.is_none()).count(), 1);
    let buttons: Vec<_> = messages.iter().flat_map(|message| message.buttons()).collect();
    assert_eq!(buttons, ["Diagnosis right", "Diagnosis wrong"]);
    assert_eq!((accounts.pagerduty.notes().len(), accounts.stage.namespace.patches()), (1, vec![200]));
}

#[test]
#[ignore = "needs a real API server"]
fn only_a_signed_press_by_someone_still_on_call_can_roll_back() {
    let accounts = Accounts::live(Stage::bare(), "");
    let waiting = accounts.ask();
    let (id, alice) = (text(&waiting["id"]), accounts.slack.user_id("alice"));
    let genuine = accounts.slack.press("Approve", &alice);
    assert_eq!(accounts.send(&Signed { signature: format!("v0={}", "0".repeat(64)), ..genuine.clone() }), 401);
    assert_eq!(accounts.send(&Signed::at(chrono::Utc::now().timestamp() - 600, genuine.body.clone())), 401);
    let event =
        json!({"type": "message", "user": alice, "text": format!("approve {}", waiting["approval_request"]["id"])});
    accounts.send(&Signed::now(json!({"type": "event_callback", "event": event}).to_string()));

    // Oscar is on call too, but under another escalation policy.
    for person in [slack::BYSTANDER, "oscar"] {
        accounts.press("Approve", person);
        let told = accounts.reply_with(&format!("<@{}>", accounts.slack.user_id(person))).words();
        assert!(told.contains("did not count") && told.contains("Who can approve: alice"), "{told}");
    }
    assert_eq!(accounts.server.status(id)["status"], "waiting_for_approval");

    accounts.pagerduty.set_on_call(&[("PBOBBY2", "bob")]);
    assert_eq!(accounts.send(&genuine), 200);
    assert_eq!(accounts.server.status_when(id, "completed")["remediation_result"]["outcome"], "refused");
    accounts.card_once("the reason", |card| {
        card.words().contains("not on call") && card.request_buttons() == ["Request again"]
    });
    assert_eq!(refusals(&accounts, id), ["not_an_approver", "not_an_approver", "not_on_call"]);
    accounts.assert_cluster_untouched();
}

#[test]
#[ignore = "needs a real API server"]
fn a_press_that_was_acknowledged_outlives_a_kill_and_a_replay_of_it_changes_nothing() {
    let mut accounts = Accounts::live(Stage::bare(), "");
    let id = text(&accounts.ask()["id"]).to_owned();
    let press = accounts.slack.press("Approve", &accounts.slack.user_id("bob"));
    assert_eq!(accounts.send(&press), 200);
    accounts.server.restart();
    assert_eq!(accounts.send(&press), 200);
    accounts.follow_the_cluster();
    assert_eq!(accounts.server.status_when(&id, "completed")["remediation_result"]["outcome"], "mitigated");
    assert_eq!(accounts.slack.messages().iter().filter(|message| message.thread_ts.is_none()).count(), 1);
    assert_eq!((accounts.stage.namespace.effective_patches(), refusals(&accounts, &id)), (1, vec![]));
}

#[test]
#[ignore = "needs a real API server"]
fn an_expired_card_can_be_requested_again() {
    let accounts = Accounts::live(Stage::bare(), "approval_lifetime_seconds = 1");
    let id = accounts.page("triggered");
    accounts.card_once("the expiry", |card| card.request_buttons() == ["Request again"]);
    let first = accounts.server.status(&id)["approval_request"]["id"].clone();
    accounts.press("Request again", "alice");
    let is_fresh = |it: &Value| it["approval_request"]["id"].is_string() && it["approval_request"]["id"] != first;
    let second = eventually("a fresh request", || Some(accounts.server.status(&id)).filter(is_fresh));
    accounts.reply_with(text(&second["approval_request"]["id"]));
    accounts.assert_cluster_untouched();
}

#[test]
#[ignore = "needs a real API server"]
fn after_a_handover_the_person_now_on_call_can_request_again_by_button_or_by_token() {
    let accounts = Accounts::live(Stage::bare(), "approval_lifetime_seconds = 1");
    let id = accounts.page("triggered");
    let lapsed_for = |user: &str| {
        let is_it = |it: &Value| it["authorized_approvers"][0] == user && it["status"] == "completed";
        let status = eventually(user, || Some(accounts.server.status(&id)).filter(is_it));
        let request = text(&status["approval_request"]["id"]);
        accounts.reply_with(&format!("Request {request}."))
    };
    let expired = lapsed_for(ON_CALL);
    accounts.pagerduty.set_on_call(&[("PCAROL3", "carol")]);
    let carol = accounts.slack.add_user("carol");
    assert_eq!(accounts.send(&accounts.slack.press_on(&expired, "Request again", &carol)), 200);
    lapsed_for("PCAROL3");

    let token = accounts.server.token("PDAVID4");
    let renew = || accounts.server.post(&format!("/investigations/{id}/renew"), &token, &json!({})).status;
    assert_eq!(renew(), 403);
    accounts.pagerduty.set_on_call(&[("PDAVID4", "david")]);
    assert_eq!(renew(), 200);
    lapsed_for("PDAVID4");
    accounts.assert_cluster_untouched();
}

#[test]
#[ignore = "needs a real API server"]
fn nothing_goes_to_an_externally_shared_channel_and_so_no_approval_counts() {
    let accounts = Accounts::live(Stage::bare(), "");
    accounts.slack.share_externally();
    let status = accounts.investigate();
    let request = &status["approval_request"];
    assert!(request["state"] == "revoked" && text(&request["reason"]).contains("shared"), "{request}");
    let reply = accounts.server.decide(&status, &accounts.token, ON_CALL, "approve");
    assert_eq!((reply.status, text(&reply.body["reason"])), (409, "revoked"));
    assert!(accounts.slack.messages().is_empty() && !items(&status["undelivered_messages"]).is_empty());
    accounts.assert_cluster_untouched();
}

#[test]
#[ignore = "needs a real API server"]
fn with_nobody_confirmed_on_call_the_findings_are_posted_and_nothing_is_asked() {
    let accounts = Accounts::live(Stage::bare(), "");
    accounts.pagerduty.set_on_call(&[]);
    let status = accounts.investigate();
    assert_eq!((text(&status["status"]), &status["approval_request"]), ("insufficient_confidence", &Value::Null));
    let card = accounts.card_once("the reason", |card| card.words().contains("no one could be confirmed as on call"));
    assert!(card.words().contains("orders.user_id") && card.request_buttons().is_empty());
}

#[test]
#[ignore = "needs a real API server"]
fn a_plan_without_past_incidents_or_a_service_map_still_gets_its_request() {
    let accounts = Accounts::live(Stage::bare(), "");
    for (server, part, code) in
        [(&accounts.pagerduty.server, "past_incidents", 402), (&accounts.datadog.server, "service_dependencies", 404)]
    {
        server.intercept(
            move |request, usual| {
                if request.path.contains(part) { Response::json(code, &json!({})) } else { usual(request) }
            },
        );
    }
    let status = accounts.ask();
    let lacking = items(&status["evidence_gaps"]).iter().filter(|gap| gap["reason"] == "not_offered");
    assert_eq!(lacking.map(|gap| text(&gap["source"])).collect::<Vec<_>>(), ["topology", "paging"]);
}

#[test]
#[ignore = "needs a real API server"]
fn a_service_that_no_source_knows_is_a_gap_that_says_what_to_add() {
    let accounts = Accounts::live(Stage::bare(), "");
    accounts.server.incident("triggered", INCIDENT);
    let findings = accounts.reply_with("*What could not be seen*").words();
    assert!(findings.contains("catalogue for checkout: no Deployment or metric answers"), "{findings}");
}

#[test]
#[ignore = "needs a real API server"]
fn trust_grows_from_dry_run_through_advise_to_live_and_can_be_taken_back() {
    let accounts = Accounts::open(Stage::bare(), "");
    let recorded = accounts.investigate();
    let id = text(&recorded["id"]);
    assert_eq!((text(&recorded["mode"]), text(&recorded["confidence"])), ("dry_run", "high"));
    assert!(recorded.to_string().contains("dry_run::comms.request_approval"));
    assert!(
        !["live::comms.show_card", "live::comms.request_approval"].iter().any(|it| recorded.to_string().contains(it))
    );
    let writes = |requests: Vec<Request>| {
        requests.iter().filter(|it| it.method != "GET" && !it.path.ends_with("graphql")).count()
    };
    assert_eq!((writes(accounts.pagerduty.server.requests()), writes(accounts.github.server.requests())), (0, 0));
    assert!(!accounts.slack.server.requests().iter().any(|it| it.path.contains("chat.")));
    assert!(!accounts.stage.namespace.requests().iter().any(|it| it.verb == "patch"));

    let collect_in = |mode, collections: u64, wanted: &str| {
        accounts.switch_to(mode);
        assert_eq!(accounts.server.post(&format!("/investigations/{id}/collect"), OPERATOR, &json!({})).status, 200);
        let is_there = |it: &Value| it["audit"]["collections"] == collections && it["status"] == wanted;
        eventually(wanted, || Some(accounts.server.status(id)).filter(is_there))
    };
    assert_eq!(collect_in("advise", 2, "completed")["approval_request"], Value::Null);
    accounts.reply_with("*Evidence*");
    assert!(
        accounts.card_once("advice", |card| card.words().contains("kubectl rollout undo")).request_buttons().is_empty()
    );

    collect_in("live", 3, "waiting_for_approval");
    let asked = accounts.reply_with("*Risk*");
    accounts.switch_to("advise");
    assert_eq!(accounts.server.status_when(id, "completed")["approval_request"]["state"], "revoked");
    assert_eq!(accounts.send(&accounts.slack.press_on(&asked, "Approve", &accounts.slack.user_id("alice"))), 200);
    accounts.reply_with("did not count: the request was revoked");
    accounts.assert_cluster_untouched();
}

#[test]
#[ignore = "needs a real API server"]
fn a_stalled_source_is_pending_on_the_card_and_then_a_gap() {
    let accounts = Accounts::live(Stage::bare(), "");
    accounts
        .datadog
        .server
        .intercept(|request, usual| if request.path.contains("/logs/") { Response::stalled() } else { usual(request) });
    let id = accounts.page("triggered");
    let card = accounts.card_once("the interim", |card| card.words().contains("*Pending*")).words();
    assert!(card.contains("*So far*") && card.contains(BLAMED), "{card}");
    let status = accounts.server.status_when(&id, "waiting_for_approval");
    assert!(items(&status["evidence_gaps"]).iter().any(|gap| gap["source"] == "logs" && gap["reason"] == "timeout"));
    accounts.card_once("the final card", |card| !card.words().contains("*Pending*"));
}

#[test]
#[ignore = "needs a real API server"]
fn planted_secrets_reach_neither_the_store_nor_the_log_nor_the_status_nor_people() {
    // Letters only, since a log template drops any word that has a digit.
    let plant = |place: &str| {
        format!(
            "canary{place} password=planted{place} postgres://app:planted{place}dsn@db/app planted{place}@example.org \
             ghp_planted{place}TokenTokenTokenToken 4111 1111 1111 1111 SELECT a FROM t WHERE b = 'planted{place}literal'"
        )
    };
    let stage = Stage::bare();
    stage
        .scenario
        .edit("logs.jsonl", |logs| logs.replace("WARN pool has", &format!("ERROR {} pool has", plant("log"))));
    stage.scenario.edit("code.json", |code| {
        let message = plant("diff").replace("SELECT", "then SELECT");
        code.replace("load recent purchases: %w", &message).replace("(#847)", &plant("commit"))
    });
    let accounts = Accounts::live(stage, "");
    let refuse = |server: &StandIn, part: &'static str, place: &'static str| {
        server.intercept(move |request, usual| {
            let keys =
                ["authorization", "dd-api-key", "dd-application-key"].map(|it| request.header(it).unwrap_or_default());
            let words =
                format!("{} we got {}", plant(place), keys.map(|it| it.rsplit([' ', '=']).next().unwrap()).join(" "));
            let body = json!({"errors": [words], "message": words, "error": {"message": words}});
            if request.path.contains(part) { Response::json(400, &body) } else { usual(request) }
        });
    };
    refuse(&accounts.datadog.server, "service_dependencies", "dd");
    refuse(&accounts.github.server, "/actions/", "gh");
    refuse(&accounts.pagerduty.server, "past_incidents", "pd");

    let id = text(&accounts.ask()["id"]).to_owned();
    accounts.pagerduty.note("bob", &plant("note"));
    accounts.press("Approve", "alice");
    accounts.follow_the_cluster();
    accounts.server.status_when(&id, "completed");
    accounts.page("resolved");
    accounts.reply_with("time to resolve");

    let routes =
        ["", "/audit", "/post-mortem"].map(|route| accounts.server.get(&format!("/investigations/{id}{route}")).text);
    let files = files_in(accounts.server.folder())
        .into_iter()
        .map(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned());
    let stand_ins = [&accounts.slack.server, &accounts.pagerduty.server, &accounts.github.server];
    let sent = stand_ins.into_iter().flat_map(|it| it.requests()).map(|request| request.body);
    let own = [
        Datadog::API_KEY,
        Datadog::APP_KEY,
        github::TOKEN,
        pagerduty::API_KEY,
        slack::BOT_TOKEN,
        slack::SIGNING_SECRET,
    ];
    for content in routes.iter().cloned().chain(files).chain(sent) {
        for secret in ["planted", "hunter2", "4111 1111", "@example.com\"", &pagerduty::email("alice"), &accounts.token]
            .into_iter()
            .chain(own)
        {
            let around =
                content.find(secret).map(|at| &content[content.floor_char_boundary(at.saturating_sub(200))..at]);
            assert_eq!(around, None, "{secret} follows this");
        }
    }
    // Each plant did arrive, so that it is redaction which kept the rest out.
    for place in ["log", "diff", "commit", "dd", "gh", "pd", "note"] {
        assert!(routes[1].contains(&format!("canary{place}")), "{place}");
    }
}
