//! The commands that talk to a running service.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::Command,
    thread::{self, JoinHandle},
};

use serde_json::{Value, json};

use crate::support::*;

const ON_CALL: &str = "PALICE1";

fn client(url: &str, token: &str) -> Command {
    let mut command = sentinel();
    command.env("SENTINEL_URL", url).env("SENTINEL_TOKEN", token);
    command
}

fn ask(server: &Server, token: &str, arguments: &[&str]) -> Ran {
    finish(client(server.url(), token).args(arguments))
}

#[track_caller]
fn assert_stops(ran: &Ran, code: i32, why: &str) {
    assert_eq!((ran.code, ran.stdout.as_str()), (code, ""), "{}", ran.stderr);
    assert!(ran.stderr.contains(why), "{}", ran.stderr);
}

fn waiting(server: &Server) -> (String, String) {
    let id = server.incident("triggered", "Q1");
    let request = text(&server.status_when(&id, "waiting_for_approval")["approval_request"]["id"]).to_owned();
    (id, request)
}

/// Answers one GET with each reply in turn. Gives its address, and the request lines that it saw.
fn mock(replies: Vec<(&'static str, String)>) -> (String, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let answer = move |(head, body): (&str, String)| {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        // The client hangs up on a reply that is too large.
        let _ = write!(stream, "HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        request[0].clone()
    };
    (url, thread::spawn(move || replies.into_iter().map(answer).collect()))
}

fn page(id: &str, next_cursor: Value) -> (&'static str, String) {
    let at = "2026-03-14T14:02:10Z";
    let row = json!({"id": id, "kind": "watch", "external_id": "W", "title": "slow\u{1b}[2J\u{7}", "status": "running",
        "phase": "triage", "created_at": at, "updated_at": at});
    ("200 OK", json!({"investigations": [row], "next_cursor": next_cursor}).to_string())
}

#[test]
fn an_incident_is_found_approved_and_followed_up_from_the_command_line() {
    let server = Server::replaying("golden_path");
    let (token, (id, request)) = (server.token(ON_CALL), waiting(&server));
    let table = ask(&server, &token, &["list", "--status", "waiting_for_approval"]).stdout;
    let row = table.lines().nth(1).unwrap();
    assert!(row.starts_with(&id) && row.ends_with("Checkout is slow"), "{table}");
    assert_eq!(ask(&server, &token, &["list", "--status", "completed", "--json"]).json(), json!([]));
    assert_eq!(ask(&server, &token, &["status", &id, "--json"]).json()["approval_request"]["id"], request);
    assert_stops(&ask(&server, &token, &["post-mortem", &id]), 1, "has no Post-Mortem");

    let report = ask(&server, &token, &["status", &id]).stdout;
    let mut copied: Vec<_> = report.lines().last().unwrap().split_whitespace().collect();
    assert_eq!(copied, ["sentinel", "approve", id.as_str(), "--request", request.as_str()]);
    copied.push("--wait");
    let approved = ask(&server, &token, &copied[1..]);
    assert_eq!(
        (approved.code, approved.stdout.lines().nth(1)),
        (0, Some("MITIGATED: high confidence")),
        "{}",
        approved.stderr
    );
    assert_stops(&ask(&server, &token, &copied[1..]), 1, "(duplicate)");

    let markdown = server.get(&format!("/investigations/{id}/post-mortem")).text;
    assert_eq!(ask(&server, &token, &["post-mortem", &id]).stdout.trim_end(), markdown.trim_end());
    let draft = || ask(&server, &token, &["post-mortem", &id, "--json"]).json();
    let item = draft()["proposed_action_items"][0]["id"].clone();
    assert_stops(&ask(&server, &token, &["post-mortem", &id, "--accept", text(&item)]), 2, "--owner");
    assert_eq!(ask(&server, &token, &["post-mortem", &id, "--accept", text(&item), "--owner", "Dana"]).code, 0);
    let accepted = &draft()["accepted_action_items"][0];
    assert_eq!((&accepted["id"], &accepted["owner"]), (&item, &json!("Dana")));
}

#[test]
fn a_decision_that_does_not_count_is_refused_with_the_reason_and_audited() {
    let server = Server::replaying("golden_path");
    let (token, (id, request)) = (server.token(ON_CALL), waiting(&server));
    assert_stops(&ask(&server, &token, &["approve", &id]), 2, "--request");
    assert_stops(&ask(&server, &token, &["approve", &id, "--request", "other"]), 1, "(unknown_request)");
    assert_stops(&ask(&server, &token, &["approve", &id, "--yes", "--approver", "PBOB"]), 1, "(another_approver)");
    let mut operator = client(server.url(), "");
    operator.env("SENTINEL_API_TOKEN", OPERATOR).args(["approve", &id, "--request", &request]);
    assert_stops(&finish(&mut operator), 1, "(no_approver_credential)");
    let audit = server.audit(&id);
    assert_eq!(items(&audit["events"]).iter().filter(|event| event["event"] == "command_refused").count(), 3);

    let mut person = client(server.url(), &token);
    let rejected =
        finish(person.env("SENTINEL_API_TOKEN", OPERATOR).args(["reject", &id, "--yes", "--wait", "--json"]));
    assert_eq!(rejected.json()["approval_request"]["state"], "rejected");
    for label in ["Cluster", "Workload", "From", "To", "Undoes", "Risk", "Expires"] {
        assert!(rejected.stderr.contains(&format!("\n{label} ")), "{}", rejected.stderr);
    }
    assert!(!rejected.stdout.contains(&token) && !rejected.stderr.contains(&token));
}

#[test]
fn an_expired_request_is_renewed() {
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "[rollback]\napproval_lifetime_seconds = 1\n").unwrap();
    let server = Server::start(&["--scenario", "golden_path", "--config", config.path().to_str().unwrap()], &[]);
    let (token, id) = (server.token(ON_CALL), server.incident("triggered", "Q1"));
    let expired = server.status_when(&id, "completed")["approval_request"]["id"].clone();
    assert_stops(&ask(&server, &token, &["approve", &id, "--yes"]), 1, "(expired)");

    assert_eq!(ask(&server, &token, &["renew", &id, "--json"]).json()["accepted"], true);
    eventually("a fresh request", || {
        let request = &server.status(&id)["approval_request"]["id"];
        (request.is_string() && *request != expired).then_some(())
    });
}

#[test]
fn an_odd_id_reaches_no_other_route_and_an_unreachable_service_is_named() {
    let server = Server::replaying("golden_path");
    for id in ["../health", "a/audit", "a?b#c", "50% é"] {
        assert_stops(&ask(&server, OPERATOR, &["status", id]), 1, "(not_found)");
    }
    for id in ["", "..", "a\tb"] {
        assert_stops(&ask(&server, OPERATOR, &["status", id]), 2, "printable");
    }
    assert_stops(&ask(&server, "wrong", &["list"]), 1, "(unauthorized)");
    assert_stops(&ask(&server, "", &["list"]), 2, "SENTINEL_TOKEN");
    assert_stops(&ask(&server, OPERATOR, &["list", "--status", "late"]), 2, "waiting_for_approval");
    assert_stops(&ask(&server, OPERATOR, &["list", "--url", "not an address"]), 2, "--url must be");

    // Bound, so that nothing else can have the port, but not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", closed.local_addr().unwrap());
    assert_stops(&ask(&server, OPERATOR, &["list", "--url", &url]), 1, &format!("cannot reach SENTINEL at {url}"));
}

#[test]
fn pages_are_followed_to_the_limit_under_a_base_path_without_certificates_or_a_proxy() {
    let empty = tempfile::TempDir::new().unwrap();
    for base in ["/ops", "/ops/"] {
        let (url, seen) = mock(vec![page("one", "c1".into()), page("two", "c2".into())]);
        let mut command = client(&format!("{url}{base}"), OPERATOR);
        // Through a proxy, a request line would hold the whole address.
        command
            .env("HTTP_PROXY", &url)
            .env("SSL_CERT_DIR", empty.path())
            .env("SSL_CERT_FILE", empty.path().join("none"));
        let ran = finish(command.args(["list", "--limit", "2"]));
        let ids: Vec<_> = ran.stdout.lines().filter_map(|line| line.split(' ').next()).collect();
        assert_eq!(ids, ["ID", "one", "two"], "{}", ran.stderr);
        assert!(!ran.stdout.contains(['\u{1b}', '\u{7}']));
        let asked = ["GET /ops/investigations?limit=2 HTTP/1.1", "GET /ops/investigations?limit=1&cursor=c1 HTTP/1.1"];
        assert_eq!(seen.join().unwrap(), asked);
    }
}

#[test]
fn a_reply_that_is_not_ours_is_reported_and_not_shown() {
    for (head, body, why) in [
        ("200 OK", "<html>\u{1b}[2J".to_owned(), "is not one of this version of SENTINEL"),
        ("502 Bad Gateway", "{}".to_owned(), "502 Bad Gateway"),
        ("302 Found\r\nlocation: /login", String::new(), "redirects"),
        ("200 OK", " ".repeat(33 << 20), "larger than 32 MiB"),
        ("409 Conflict", json!({"error": "no\u{1b}[31m way", "reason": "odd\u{1b}"}).to_string(), "no way (odd)"),
    ] {
        let ran = finish(client(&mock(vec![(head, body)]).0, OPERATOR).args(["status", "one"]));
        assert_stops(&ran, 1, why);
        assert!(!ran.stderr.contains('\u{1b}'));
    }
}

#[test]
fn a_token_that_cannot_approve_is_told_how_to_get_one_that_can() {
    let server = Server::replaying("golden_path");
    let id = server.incident("triggered", "Q1");
    server.status_when(&id, "waiting_for_approval");
    let Ran { code, stderr, .. } = server.run(&["approve", &id, "--yes", "--url", server.url()]);
    assert!(code == 1 && stderr.contains("`sentinel token create --name NAME --approver"), "{stderr}");
    assert!(stderr.contains("SENTINEL_TOKEN"), "{stderr}");
}

#[test]
fn creating_a_token_says_when_it_has_created_the_store_too() {
    let folder = tempfile::tempdir().unwrap();
    let create = || finish(sentinel().current_dir(&folder).args(["token", "create", "--name", "alice"]));
    let (first, second) = (create(), create());
    assert!(first.stderr.contains("new, empty store") && first.stderr.contains("/sentinel.db"), "{}", first.stderr);
    assert_eq!((first.stdout.lines().count(), second.code, second.stderr.as_str()), (1, 0, ""));
}
