//! What a data incident leaves behind, and that it leaves each thing once.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, mpsc},
};

use super::*;

#[test]
fn a_second_incident_reads_the_first_from_the_catalog_and_comments_on_its_issue() {
    let warehouse = Warehouse::of("data_freshness");
    let first = warehouse.serve("live", "poll = false").investigate(&warehouse.run("FAILURE", -60));
    assert_eq!(written(&first), ["post_mortem", "assertion"]);
    let document = &first["data"]["write_backs"][0]["urn"];
    let published = warehouse.datahub.catalog().documents.values().next().unwrap().clone();
    assert_eq!((&published["state"], items(&published["relatedAssets"]).len()), (&"PUBLISHED".into(), 2));

    let second = warehouse.serve("live", "poll = false").investigate(&warehouse.failure());
    let is_cited = |it: &&Value| items(&second["diagnosis"]["citations"]).contains(&it["id"]);
    let earlier = items(&second["evidence"]).iter().filter(is_cited).find(|it| it["finding"]["document"] == *document);
    assert!(text(&earlier.unwrap()["claim"]).contains("raw.trips has not been updated"), "{earlier:?}");
    assert!(text(&second["data"]["issue"]).starts_with(&format!("{}#issuecomment-", text(&first["data"]["issue"]))));
    assert_eq!((warehouse.github.tracker().issues.len(), warehouse.github.comments().len()), (1, 1));
    assert_eq!((warehouse.documents().len(), warehouse.datahub.catalog().assertions.len()), (2, 1));
}

#[test]
fn a_renamed_column_gets_a_draft_on_a_new_branch_and_the_default_branch_stays() {
    let warehouse = Warehouse::of("data_schema");
    let before = warehouse.github.tracker().files.clone();
    let status = warehouse.serve("advise", "").investigate(&warehouse.failure());
    assert_eq!((&status["approval_request"], written(&status)), (&Value::Null, vec!["post_mortem", "assertion"]));

    let tracker = warehouse.github.tracker();
    let [pull] = &tracker.drafts.pulls[..] else { panic!("{status}") };
    assert_eq!((&pull["draft"], &pull["base"], &tracker.files), (&true.into(), &"main".into(), &before));
    let changed = Vec::from_iter(tracker.drafts.branches[text(&pull["head"])].iter().filter(|it| !before.contains(it)));
    let fixed = "select\n    id,\n    merchant_id,\n    fee_amount as fee\nfrom {{ source('raw', 'payments') }}\nwhere fee_amount >= 0\n";
    assert_eq!(changed, [&("models/staging/stg_payments.sql".to_owned(), fixed.to_owned())]);
    let has_links = |it: &slack::Message| {
        ["pull_request", "issue"].iter().all(|link| it.words().contains(text(&status["data"][link])))
    };
    eventually("the card", || warehouse.slack.messages().iter().any(has_links).then_some(()));
}

#[test]
fn a_crash_before_and_after_each_write_leaves_one_of_everything() {
    let warehouse = Warehouse::of("data_schema");
    let (stalled, stalls) = mpsc::channel();
    let seen = Arc::new(Mutex::new(HashMap::<String, usize>::new()));
    for server in [&warehouse.datahub.server, &warehouse.github.server] {
        let (stalled, seen) = (stalled.clone(), Arc::clone(&seen));
        server.intercept(move |request, usual| {
            if request.method == "GET" || request.body.contains("\"query ") {
                return usual(request);
            }
            let write =
                datahub::operation(request).unwrap_or_else(|| request.path.rsplit('/').next().unwrap().to_owned());
            let attempt = *seen.lock().unwrap().entry(write).and_modify(|it| *it += 1).or_insert(1);
            let reply = (attempt > 1).then(|| usual(request));
            reply.filter(|_| attempt > 2).unwrap_or_else(|| {
                stalled.send(()).unwrap();
                Response::stalled()
            })
        });
    }
    let mut service = warehouse.serve("live", "");
    let (id, token) = (service.signal(&warehouse.failure()), service.server.token(INGEST));
    let mut crashing_until = |kinds: usize, approve: Option<&Value>| {
        approve.inspect(|status| assert_eq!(service.server.decide(status, &token, INGEST, "approve").status, 200));
        eventually("every write", || {
            if stalls.try_iter().count() > 0 {
                service.server.kill();
                service.server.restart();
            }
            let has_all = |it: &Value| {
                written(it).len() == kinds && ["issue", "pull_request"].iter().all(|link| it["data"][link].is_string())
            };
            Some(service.server.status(&id)).filter(|it| it["status"] == "completed" && has_all(it))
        })
    };
    let status = crashing_until(2, None);
    crashing_until(3, Some(&status));

    let mut crashed_at = Vec::from_iter(seen.lock().unwrap().iter().filter(|it| *it.1 >= 2).map(|it| it.0.clone()));
    crashed_at.sort();
    assert_eq!(
        crashed_at.join(" "),
        "addTerm createDocument issues pulls refs stg_payments.sql updateDocument upsertAssertion"
    );
    let (catalog, tracker) = (warehouse.datahub.catalog(), warehouse.github.tracker());
    assert_eq!([catalog.documents.len(), catalog.assertions.len(), catalog.additions.len()], [1; 3]);
    assert_eq!([tracker.issues.len(), tracker.drafts.pulls.len(), tracker.drafts.commits], [1; 3]);
    assert_eq!(warehouse.github.comments(), []);
}

#[test]
fn a_proposal_is_held_until_its_owner_approves_and_is_applied_once() {
    let warehouse = Warehouse::of("data_schema");
    let service = warehouse.serve("live", "");
    let (status, server) = (service.investigate(&warehouse.failure()), &service.server);
    assert_eq!(
        (&status["approval_request"]["action"], &status["authorized_approvers"]),
        (&"add_term".into(), &json!([INGEST]))
    );
    let (owner, other) = (server.token(INGEST), server.token(ANALYTICS));
    for (token, approver) in [(OPERATOR, INGEST), (&other, INGEST), (&other, ANALYTICS)] {
        assert_eq!(server.decide(&status, token, approver, "approve").status, 403);
    }
    assert!(!warehouse.heard().contains("addTerm"));

    let mut replies = at_once(4, |_| server.decide(&status, &owner, INGEST, "approve").status);
    replies.sort();
    assert_eq!(replies, [200, 409, 409, 409]);
    service.once(&status["id"], "its write", |it| written(it).contains(&"term"));
    let sent = warehouse.datahub.server.requests().into_iter().filter(|it| is_about(it, "addTerm", "raw.payments"));
    let columns = Vec::from_iter(sent.map(|it| it.json()["variables"]["input"]["subResource"].clone()));
    assert_eq!(columns, ["[version=2.0].[type=string].fee_amount"]);
}

#[test]
fn a_proposal_that_is_rejected_or_whose_approver_no_longer_owns_the_asset_is_not_applied() {
    for decision in ["reject", "approve"] {
        let warehouse = Warehouse::of("data_schema");
        warehouse.datahub.catalog().asset("raw.payments")["owners"] = json!(["urn:li:corpGroup:ingest"]);
        let service = warehouse.serve("live", "approvers = { 'urn:li:corpGroup:ingest' = ['PBOB'] }");
        let status = service.investigate(&warehouse.failure());
        warehouse.datahub.catalog().asset("raw.payments")["owners"] = json!([ANALYTICS]);
        assert_eq!(service.server.decide(&status, &service.server.token("PBOB"), "PBOB", decision).status, 200);
        let is_refused = |it: &Value| it["undelivered_messages"].to_string().contains("no longer speaks for an owner");
        let status = service.once(&status["id"], "its end", |it| decision == "reject" || is_refused(it));
        assert!(status["approval_request"].is_null() && !warehouse.heard().contains("addTerm"));
    }
}

#[test]
fn the_dashboard_shows_the_lineage_and_each_write_back_in_full_and_takes_an_owners_approval() {
    let warehouse = Warehouse::of("data_pii");
    warehouse.datahub.catalog().asset("looker")["name"] = MARKUP.into();
    let service = warehouse.serve("live", "");
    let (status, server) = (service.investigate(&warehouse.failure()), &service.server);
    let (visitor, path) = (Visitor::with_token(server, &server.token(ANALYTICS)), page_of(text(&status["id"])));
    let page = visitor.page(server, &path);
    for words in ["id=\"map\"", "raw.signups", "Refusal record", "- Marks: PII on the column birth_date"] {
        assert!(page.contains(words), "{words}");
    }
    assert!(page.contains("&lt;img") && !page.contains("<img src=x"));
    assert!(visitor.submit(server, &page, "Approve", &[]).status < 400);
    visitor.page_with(server, &path, "Post-Mortem (redacted): marts.customers");
}

#[test]
fn failures_that_come_together_from_one_cause_meet_in_one_issue() {
    let warehouse = Warehouse::of("data_freshness");
    let service = warehouse.serve("advise", "");
    at_once(4, |number| service.investigate(&warehouse.incident(number)));
    assert_eq!((warehouse.github.tracker().issues.len(), warehouse.github.comments().len()), (1, 3));
}

#[test]
fn each_correction_reaches_the_catalog_and_marks_that_cannot_be_read_then_only_put_it_off() {
    let warehouse = Warehouse::of("data_freshness");
    let service = warehouse.serve("advise", "");
    let id = service.investigate(&warehouse.failure())["id"].clone();
    let (route, token) = (format!("/investigations/{}/rating", text(&id)), service.server.token(ANALYTICS));
    let published = || json!(warehouse.datahub.catalog().documents).to_string();
    warehouse.datahub.server.intercept(|request, usual| match is_about(request, "labels", "") {
        true => Response::json(200, &datahub::refusal(429, "Slow down")),
        false => usual(request),
    });
    for (place, cause) in
        ["The scheduler was paused.", "A disk was full.", "The scheduler was paused."].iter().enumerate()
    {
        assert_eq!(service.server.post(&route, &token, &json!({"verdict": "wrong", "cause": cause})).status, 200);
        if place == 0 {
            service.once(&id, "its failure", |it| it["undelivered_messages"].to_string().contains("guardrail refuses"));
            warehouse.datahub.server.behave();
        }
        eventually(&format!("correction {place}"), || published().contains(cause).then_some(()));
    }
    assert_eq!(warehouse.documents(), ["Post-Mortem"]);
}
