//! What Slack shows of a storm, with every source live.

use std::collections::BTreeSet;

use sentinel_stand_ins::{Response, Story, slack::Message};
use serde_json::{Value, json};

use crate::{preflight::site::Site, support::*};

const INCIDENTS: usize = 24;

/// With a cluster that would accept the rollback.
fn live() -> (Site, Server, ConfigFile) {
    let story = Story::built_in("golden_path");
    let (site, objects) = (Site::of(&story), story.json("kubernetes.json"));
    site.cluster.intercept(move |request, usual| {
        let is_named = |it: &&Value| request.path.ends_with(&format!("/deployments/{}", text(&it["metadata"]["name"])));
        match items(&objects["items"]).iter().filter(|it| it["kind"] == "Deployment").find(is_named) {
            Some(deployment) => Response::json(200, deployment),
            None if request.method == "POST" => Response::json(201, &json!({"status": {"allowed": true}})),
            None => usual(request),
        }
    });
    // The file outlives the start, so that the server can be restarted.
    let (pagerduty, datadog, slack) = (site.pagerduty.server.url(), site.datadog.server.url(), site.slack.url());
    let config = ConfigFile::of(&format!(
        "[changes]\ndeploys_from = ['datadog']\n[pagerduty]\nurl = '{pagerduty}'\n[datadog]\nurl = '{datadog}'\n\
         [slack]\nurl = '{slack}'\n[github]\nowner = 'shop'"
    ));
    let server = site.serve("", &[], &[("SENTINEL_CONFIG", config.path())]);
    assert_eq!(server.post("/mode", &server.token("PALICE1"), &json!({"mode": "live"})).status, 200);
    (site, server, config)
}

fn page(server: &Server, number: usize) -> String {
    let reply =
        server.deliver(&webhook("triggered", &format!("Q{number}")).replace("\"Checkout\"", "\"Checkout Service\""));
    text(&reply.body["investigation_id"]).to_owned()
}

fn all_reach(server: &Server, ids: &[String], status: &str) -> Vec<Value> {
    eventually(status, || {
        let listed = server.get(&format!("/investigations?limit=100&status={status}")).body;
        (items(&listed["investigations"]).len() == ids.len()).then_some(())
    });
    ids.iter().map(|id| server.status(id)).collect()
}

fn distinct<'a>(statuses: &'a [Value], pointer: &str) -> BTreeSet<&'a str> {
    statuses.iter().map(|status| text(status.pointer(pointer).unwrap())).collect()
}

fn card_once(site: &Site, words: &str) -> Message {
    eventually(words, || site.slack.messages().into_iter().find(|it| it.words().contains(words)))
}

#[test]
fn a_storm_has_one_card_one_thread_and_one_request_and_a_late_incident_takes_over_the_rejection() {
    let (site, mut server, _config) = live();
    let mut ids = vec![page(&server, 0)];
    card_once(&site, &ids[0]);
    ids.extend(at_once(INCIDENTS - 1, |number| page(&server, number + 1)));
    server.restart();

    let waiting = all_reach(&server, &ids, "waiting_for_approval");
    assert_eq!((distinct(&waiting, "/approval_request/id").len(), distinct(&waiting, "/link/lead").len()), (1, 1));
    assert!(waiting.iter().all(|it| it["link"]["incidents"] == INCIDENTS && it["confidence"] == "high"));
    let lead = text(&waiting[0]["link"]["lead"]);
    let card = card_once(&site, &format!("{} more Incidents with this cause", INCIDENTS - 1));
    assert!(card.thread_ts.is_none() && card.words().contains(lead) && card.buttons() == ["Approve", "Reject"]);
    let follower = ids.iter().find(|id| *id != lead).unwrap();
    let shown = finish(sentinel().env("SENTINEL_TOKEN", OPERATOR).args(["status", follower, "--url", server.url()]));
    assert!(shown.stdout.contains(&format!("{INCIDENTS} Incidents have this cause")), "{}", shown.stdout);

    let press = site.slack.press_on(&card, "Reject", &site.slack.user_id("alice"));
    assert_eq!(server.send("POST", "/webhooks/slack", &press.headers(), &press.body).status, 200);
    all_reach(&server, &ids, "completed");
    ids.push(page(&server, INCIDENTS));
    let ended = all_reach(&server, &ids, "completed");
    assert_eq!(distinct(&ended, "/approval_request/id"), distinct(&waiting, "/approval_request/id"));
    assert_eq!(distinct(&ended, "/approval_request/state"), BTreeSet::from(["rejected"]));
    assert_eq!(distinct(&ended, "/link/lead"), BTreeSet::from([lead]));

    card_once(&site, "The Post-Mortem draft is ready");
    let messages = site.slack.messages();
    let replies: Vec<_> = messages.iter().filter(|it| it.thread_ts.as_ref() == Some(&card.ts)).collect();
    assert_eq!(
        (messages.len(), replies.len()),
        (4, 3),
        "the card, the findings, the request and the close: {messages:#?}"
    );
    let patches: Vec<_> = site.cluster.requests().into_iter().filter(|it| it.method == "PATCH").collect();
    assert!(patches.iter().all(|it| it.parameter("dryRun").is_some()));
}

#[test]
fn every_investigation_of_a_storm_finishes_when_slack_refuses_everything() {
    let (site, server, _config) = live();
    site.slack.share_externally();
    let ids = at_once(6, |number| page(&server, number));
    let ended = all_reach(&server, &ids, "completed");
    assert!(ended.iter().all(|it| it["approval_request"]["state"] == "revoked" && it["audit"]["collections"] == 1));
    assert!(site.slack.messages().is_empty());
}
