//! Runs that GitHub's webhook starts.

use super::*;
use crate::openapi::assert_fits;

const SECRET: &str = "github-webhook-secret";

fn opted_in(model: &Model) -> (Desk, Server) {
    let mut desk = Desk::new().with(model);
    desk.config +=
        &format!("[issue_triage]\nrepositories = ['https://github.com/{}']\n", desk.repository.to_uppercase());
    let server = desk.serve(&[("GITHUB_WEBHOOK_SECRET", SECRET)]);
    (desk, server)
}

pub fn advise(server: &Server) {
    assert_eq!(server.post("/mode", &server.token("PALICE1"), &json!({"mode": "advise"})).status, 200);
}

fn event(action: &str, issue: &Issue) -> Value {
    json!({"action": action, "issue": issue.shown(), "label": {"name": "needs-triage"},
        "repository": {"full_name": issue.repository}, "sender": {"login": "reporter"}})
}

fn signed(server: &Server, secret: &str, name: &str, body: &str) -> Reply {
    let signature = signature(secret, body).replace("v1=", "sha256=");
    server.send("POST", "/webhooks/github", &[("x-hub-signature-256", &signature), ("x-github-event", name)], body)
}

fn deliver(server: &Server, event: &Value) -> String {
    let reply = signed(server, SECRET, "issues", &event.to_string());
    assert_eq!(reply.status, 202, "{}", reply.text);
    text(&reply.body["triage_run_id"]).to_owned()
}

fn ended(server: &Server, id: &str) -> Value {
    eventually("the run to end", || {
        Some(server.get(&format!("/triage-runs/{id}")).body).filter(|it| it["status"] != "pending")
    })
}

#[test]
fn a_new_issue_is_triaged_once_and_only_recommended_on_in_dry_run() {
    let model = scripted(|_| recommends(&one("ready-for-agent")));
    let (desk, server) = opted_in(&model);
    let held = ended(&server, &deliver(&server, &event("opened", &desk.add("First", &[]))));
    assert_eq!([&held["status"], &held["recommendation"]["state"]], ["recommended", "ready-for-agent"]);
    assert_eq!((desk.writes().len(), desk.slack.messages().len()), (0, 0));

    advise(&server);
    let issue = desk.add("Second", &["needs-triage"]);
    let ids = at_once(8, |copy| deliver(&server, &event(["opened", "labeled"][copy % 2], &issue)));
    let run = ended(&server, &ids[0]);
    assert_eq!((&run["status"], items(&run["published"]).len()), (&"published".into(), 1), "{run}");
    assert!(ids.iter().all(|id| *id == ids[0]) && deliver(&server, &event("opened", &issue)) == ids[0]);
    assert_eq!(desk.issues()[1].labels, ["Bug", "ready-for-human"]);

    let mut late = event("labeled", &issue);
    late["issue"]["updated_at"] = "2026-01-01T00:00:01Z".into();
    assert_eq!(ended(&server, &deliver(&server, &late))["reason"], "the issue already has a state");
    assert_eq!((model.told().len(), desk.github.comments().len(), desk.slack.messages().len()), (2, 1, 1));
    let document = server.get("/openapi.json").body;
    assert_fits(&document, &document["paths"]["/triage-runs/{id}"]["get"]["responses"]["200"], &run, "a run");
    assert_eq!(items(&server.get("/triage-runs").body["triage_runs"]).len(), 3);
    assert_eq!(server.get("/investigations").body["investigations"], json!([]));
}

#[test]
fn a_bad_signature_or_an_event_of_no_concern_starts_nothing() {
    let model = scripted(|_| recommends(&one("wontfix")));
    let (desk, server) = opted_in(&model);
    let issue = desk.add("Cart?", &[]);
    let body = event("opened", &issue).to_string();
    assert_eq!(signed(&server, "another", "issues", &body).status, 401);
    assert_eq!(server.send("POST", "/webhooks/github", &[("x-github-event", "issues")], &body).status, 401);
    assert_eq!(signed(&desk.serve(&[]), "", "issues", &body).status, 401);
    assert_eq!(signed(&server, SECRET, "issues", "{}").status, 400);

    let ours = Issue { body: "<!-- sentinel:1 -->\nText".into(), ..issue.clone() };
    for (name, event, words) in [
        ("ping", json!({"zen": "Hello"}), "not an issues event"),
        ("issues", event("edited", &issue), "was not opened"),
        ("issues", event("opened", &Issue { repository: "rival/shop".into(), ..issue.clone() }), "not among those"),
        ("issues", event("opened", &Issue { labels: vec!["wontfix".into()], ..issue.clone() }), "already has a state"),
        ("issues", event("opened", &ours), "SENTINEL filed"),
        ("issues", event("labeled", &ours), "SENTINEL filed"),
    ] {
        let reply = signed(&server, SECRET, name, &event.to_string());
        assert!(reply.status == 202 && text(&reply.body["reason"]).contains(words), "{}", reply.text);
    }
    assert_eq!(server.get("/triage-runs").body["triage_runs"], json!([]));

    let off = Desk::new().serve(&[("GITHUB_WEBHOOK_SECRET", SECRET)]);
    assert_eq!(signed(&off, SECRET, "issues", &body).body["ignored"], true);
    let as_a_form: String = body.bytes().map(|byte| format!("%{byte:02X}")).collect();
    assert!(signed(&server, SECRET, "issues", &format!("payload={as_a_form}")).body["triage_run_id"].is_string());
}

#[test]
fn a_run_outlives_kill_9_and_an_outage_of_github_and_asks_the_model_once() {
    let model = scripted(|turn| {
        recommends(&serde_json::from_str(&one("wontfix").to_string().replace("Keep", &format!("{turn}"))).unwrap())
    });
    let (desk, mut server) = opted_in(&model);
    advise(&server);
    let issue = desk.add("Cart?", &["needs-triage"]);
    desk.spoil_write(0, true, Response::stalled());
    let id = deliver(&server, &event("opened", &issue));
    eventually("the comment", || desk.github.comments().pop());
    server.kill();
    desk.spoil_write(1, false, unavailable());
    server.restart();

    let run = ended(&server, &id);
    assert_eq!((&run["status"], &run["reason"]), (&"published".into(), &Value::Null));
    assert_eq!((model.told().len(), desk.github.comments().len(), desk.slack.messages().len()), (1, 1, 1));
    assert_eq!((desk.issues()[0].labels.join(" "), desk.issues()[0].closed.is_some()), ("Bug wontfix".into(), true));
}

#[test]
fn a_state_that_a_person_gives_while_the_model_works_stays() {
    let desk = Desk::new();
    let tracker = desk.github.shared_tracker();
    let model = scripted(move |_| {
        tracker.lock().unwrap().issues[0].labels = vec!["ready-for-human".into()];
        recommends(&one("wontfix"))
    });
    let mut desk = desk.with(&model);
    desk.config += &format!("[issue_triage]\nrepositories = ['{}']\n", desk.repository);
    let server = desk.serve(&[("GITHUB_WEBHOOK_SECRET", SECRET)]);
    advise(&server);
    assert_eq!(ended(&server, &deliver(&server, &event("opened", &desk.add("Cart?", &[]))))["status"], "skipped");
    assert_eq!(desk.writes().len(), 0);
}

#[test]
fn a_state_that_a_person_gives_between_two_attempts_stays() {
    let model = scripted(|_| recommends(&one("wontfix")));
    let (desk, server) = opted_in(&model);
    advise(&server);
    let tracker = desk.github.shared_tracker();
    desk.github.server.intercept(move |request, usual| {
        if request.method == "GET" {
            return usual(request);
        }
        tracker.lock().unwrap().issues[0].labels = vec!["ready-for-human".into()];
        unavailable()
    });
    let run = ended(&server, &deliver(&server, &event("opened", &desk.add("Cart?", &["needs-triage"]))));
    assert_eq!([&run["status"], &run["reason"]], ["skipped", "someone has made the issue ready-for-human meanwhile"]);
    assert_eq!(desk.writes().len(), 1);
}
