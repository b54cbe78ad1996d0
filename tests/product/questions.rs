//! Follow-up questions, from a terminal, the API, the dashboard and Slack.

use sentinel_stand_ins::{
    model::{Model, Says},
    slack::Signed,
};
use serde_json::{Value, json};

use crate::{model::serve, preflight::site::Site, support::*};

fn ask(server: &Server, id: &str, question: &str) -> Value {
    let reply = server.post(&format!("/investigations/{id}/questions"), OPERATOR, &json!({"question": question}));
    assert_eq!(reply.status, 200, "{}", reply.text);
    reply.body["answer"].clone()
}

#[test]
fn without_a_model_the_answer_is_the_matching_evidence_and_nothing_changes() {
    let server = Server::replaying("golden_path");
    let id = server.incident("triggered", "Q1");
    let waiting = server.status_when(&id, "waiting_for_approval");
    for (question, found) in [
        ("Is there an index on orders?", "orders.user_id"),
        ("which PR was it", "#847"),
        ("What was deployed?", "payment-service had a deploy"),
    ] {
        let answer = ask(&server, &id, question);
        assert!(answer["evidence"].to_string().contains(found) && answer["model"].is_null(), "{question}: {answer}");
        assert!(
            items(&answer["citations"]).iter().all(|id| items(&waiting["evidence"]).iter().any(|it| it["id"] == *id))
        );
    }
    assert!(text(&ask(&server, &id, "why?")["summary"]).ends_with(text(&waiting["diagnosis"]["summary"])));
    assert_eq!(ask(&server, &id, "zebras")["citations"], json!([]));
    ask(&server, &id, "approve the rollback");
    assert_eq!(
        server.post(&format!("/investigations/{id}/questions"), OPERATOR, &json!({"question": " "})).status,
        400
    );

    let asked =
        finish(sentinel().env("SENTINEL_TOKEN", OPERATOR).args(["ask", &id, "any", "index?", "--url", server.url()]));
    assert!(
        asked.code == 0 && asked.stdout.contains("orders.user_id") && asked.stdout.contains("[database, ev-"),
        "{}",
        asked.stdout
    );
    let visitor = Visitor::with_token(&server, OPERATOR);
    visitor.submit(&server, &visitor.page(&server, &page_of(&id)), "Question", &[("question", "<i>logs</i>?")]);
    assert!(visitor.page(&server, &page_of(&id)).contains("&lt;i&gt;logs&lt;/i&gt;?"));

    let later = server.status(&id);
    assert!(["status", "approval_request", "diagnosis"].iter().all(|key| later[key] == waiting[key]));
    assert_eq!(items(&later["questions"]).len(), 8);
}

#[test]
fn a_models_answer_stands_only_on_citations_that_hold() {
    let model = Model::start(|told| {
        let cited =
            if told.0.contains("invent") { "ev-000000000000" } else { told.evidence("archive-backfill").unwrap() };
        (Says::default().and_calls("observe_check_db_locks", json!({"service": "portal"})))
            .and_calls("answer_question", json!({"summary": "A backfill holds it.", "citations": [cited]}))
    });
    let (server, _config) = serve("innocent_deploy", &model.entry("m", "anthropic"));
    let id = server.incident("triggered", "Q1");
    server.status_when(&id, "completed");

    let answer = ask(&server, &id, "Who holds the lock?");
    assert_eq!([&answer["summary"], &answer["model"]], ["A backfill holds it.", "m-1"]);
    assert!(model.told()[0].0.starts_with("QUESTION\n- Who holds the lock?"));
    server.post(
        &format!("/investigations/{id}/rating"),
        OPERATOR,
        &json!({"verdict": "wrong", "cause": "A power cut."}),
    );
    let finished = server.status(&id);
    let invented = ask(&server, &id, "invent a lock");
    assert!(model.told()[1].0.contains("Corrected by the operator token: A power cut."));
    model.server.fail();
    for answer in [invented, ask(&server, &id, "the lock")] {
        assert!(answer["model"].is_null() && answer["evidence"].to_string().contains("archive-backfill"), "{answer}");
    }
    let later = server.status(&id);
    assert_eq!(
        (&later["status"], &later["audit"]["tool_calls"]),
        (&finished["status"], &finished["audit"]["tool_calls"])
    );
    assert_eq!(later["model"]["turns"][1]["calls"][1]["overruled_because"], "there is no Evidence ev-000000000000");
    assert_eq!(server.get("/report").body["cost"]["input_tokens"], 2000);
}

#[test]
fn in_slack_a_mention_is_answered_once_in_the_thread_and_the_card_takes_a_rating() {
    let site = Site::start();
    let server = site.serve("[changes]\ndeploys_from = ['datadog']", &[], &[]);
    assert_eq!(server.post("/mode", &server.token("PALICE1"), &json!({"mode": "advise"})).status, 200);
    let id = server.deliver(&webhook("triggered", "Q1").replace("\"Checkout\"", "\"Checkout Service\"")).body["investigation_id"].clone();
    let send = |signed: &Signed| server.send("POST", "/webhooks/slack", &signed.headers(), &signed.body);
    let message =
        |words: &str| eventually(words, || site.slack.messages().into_iter().find(|it| it.words().contains(words)));
    let card = eventually("the card", || {
        site.slack.messages().into_iter().find(|it| it.buttons().contains(&"Diagnosis right"))
    });
    let alice = site.slack.user_id("alice");

    let mention = site.slack.mention(
        &card,
        &alice,
        "is there an index on <http://orders.user_id|orders.user_id> &lt;!channel&gt;?",
    );
    assert_eq!([send(&mention).status, send(&mention).status], [200; 2]);
    let answer = message("You asked: is there an index");
    assert_eq!(answer.thread_ts.as_ref(), Some(&card.ts));
    assert!(
        [&format!("<@{alice}>"), "(database, ev-"].iter().all(|it| answer.words().contains(it)),
        "{}",
        answer.words()
    );
    assert!(!answer.words().contains("<!channel>"));

    send(&site.slack.press("Diagnosis right", &alice));
    message(&format!("Marked right by Slack user {alice}"));
    send(&site.slack.mention(&card, &alice, "Cause: payment-service lost its cache"));
    message("payment-service lost its cache");
    let status = server.status(text(&id));
    assert_eq!(
        (items(&status["questions"]).len(), &status["review"]["correction"]["service"]),
        (1, &"payment-service".into())
    );

    send(&site.slack.mention(&card, &alice, ""));
    message("That was not taken");
    assert_eq!(send(&site.slack.mention(&answer, &alice, "in no thread of ours")).status, 200);
    assert_eq!(send(&Signed::now(r#"{"type": "url_verification", "challenge": "abc"}"#)).body["challenge"], "abc");
    assert_eq!(server.send("POST", "/webhooks/slack", &[], &mention.body).status, 401);
}
