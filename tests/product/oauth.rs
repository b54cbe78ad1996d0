//! OAuth installs, with every vendor's address on one stand-in.

use std::fs;

use sentinel_stand_ins::oauth::{CLIENT_ID, CLIENT_SECRET, MARK, OAuth};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const KEY: (&str, &str) = ("SENTINEL_ENCRYPTION_KEY", "0123456789abcdef0123456789abcdef");
const PROVIDERS: [(&str, &str); 3] = [("slack", "SLACK"), ("github", "GITHUB"), ("datadog", "DD")];

struct Rig {
    vendor: OAuth,
    folder: TempDir,
}

impl Rig {
    fn new() -> Self {
        let (vendor, folder) = (OAuth::start(), TempDir::new().unwrap());
        let url = vendor.server.url();
        let config =
            format!("[slack]\nurl = '{url}/api'\nchannel = 'C1'\n[github]\nurl = '{url}'\n[datadog]\nurl = '{url}'");
        fs::write(folder.path().join("sentinel.toml"), config).unwrap();
        Self { vendor, folder }
    }

    fn path(&self, file: &str) -> String {
        self.folder.path().join(file).display().to_string()
    }

    fn environment(&self, changes: &[(&str, &str)]) -> Vec<(String, String)> {
        let mut all = vec![("DATABASE_URL".to_owned(), format!("sqlite://{}", self.path("sentinel.db")))];
        for (provider, prefix) in PROVIDERS {
            all.push((format!("{prefix}_CLIENT_ID"), CLIENT_ID.to_owned()));
            all.push((format!("{prefix}_CLIENT_SECRET"), format!("{CLIENT_SECRET}\n")));
            all.push((format!("{prefix}_REDIRECT_URI"), format!("http://127.0.0.1/oauth/{provider}/callback")));
        }
        all.extend([KEY].iter().chain(changes).map(|(name, value)| (name.to_string(), value.to_string())));
        all
    }

    /// Every server of one rig has the same store.
    fn serve(&self, changes: &[(&str, &str)]) -> Server {
        let environment = self.environment(changes);
        let environment: Vec<_> = environment.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        Server::start(&["--config", &self.path("sentinel.toml")], &environment)
    }

    fn doctor(&self, changes: &[(&str, &str)]) -> String {
        let arguments = ["doctor", "--json", "--config", &self.path("sentinel.toml")];
        let ran = finish(sentinel().envs(self.environment(changes)).args(arguments));
        ran.stdout + &ran.stderr
    }

    /// The query that the person's browser would bring back.
    fn consent(&self, server: &Server, provider: &str) -> String {
        self.vendor.consent(text(&begin(server, provider, OPERATOR).1["url"]))
    }

    /// How many requests have carried the latest access token.
    fn uses(&self) -> usize {
        let bearer = format!("Bearer {}", self.vendor.access_token().unwrap());
        self.vendor.server.requests().iter().filter(|it| it.header("authorization") == Some(&bearer)).count()
    }

    fn exchanges(&self) -> usize {
        self.vendor.server.requests().iter().filter(|it| it.parameter("client_secret").is_some()).count()
    }
}

/// Follows no redirect, as `curl` does not.
fn begin(server: &Server, provider: &str, token: &str) -> (u16, Value) {
    let agent: ureq::Agent =
        ureq::Agent::config_builder().http_status_as_error(false).proxy(None).max_redirects(0).build().into();
    let request = agent.get(format!("{}/oauth/{provider}/install", server.url()));
    let mut response = request.header("authorization", format!("Bearer {token}")).call().unwrap();
    let body: Value = serde_json::from_str(&response.body_mut().read_to_string().unwrap()).unwrap();
    assert_eq!(response.headers().get("location").map(|it| it.to_str().unwrap()), body["url"].as_str());
    (response.status().as_u16(), body)
}

fn call_back(server: &Server, provider: &str, query: &str) -> Reply {
    server.send("GET", &format!("/oauth/{provider}/callback?{query}"), &[], "")
}

fn refusal(reply: &Reply) -> (u16, &str) {
    (reply.status, text(&reply.body["reason"]))
}

fn state_in(query: &str) -> &str {
    query.split('&').find_map(|pair| pair.strip_prefix("state=")).unwrap()
}

#[test]
fn an_install_counts_at_once_and_leaves_no_secret_in_the_store_or_the_log() {
    for (provider, _) in PROVIDERS {
        let rig = Rig::new();
        let server = rig.serve(&[("RUST_LOG", "sentinel=trace")]);
        let before = rig.doctor(&[]);
        assert!(before.contains(&format!("GET /oauth/{provider}/install")), "{before}");

        let (status, consent) = begin(&server, provider, &server.token("PALICE1"));
        let query = rig.vendor.consent(text(&consent["url"]));
        let installed = call_back(&server, provider, &query);
        assert_eq!((status, installed.status), (302, 200), "{}", installed.text);
        assert_eq!((text(&installed.body["installed"]), text(&installed.body["by"]["name"])), (provider, "palice1"));
        let connectivity = server.get("/live/connectivity").text;
        assert!(rig.uses() > 0, "{connectivity}");

        let verifier = rig.vendor.server.requests().iter().find_map(|it| it.parameter("code_verifier"));
        assert_eq!(verifier.is_some(), provider == "datadog");
        let stored = ["sentinel.db", "sentinel.db-wal"].map(|file| fs::read(rig.path(file)).unwrap()).concat();
        let stored = String::from_utf8_lossy(&stored);
        assert!(stored.contains("palice1") && server.log().contains("installed"));
        for secret in [MARK, CLIENT_SECRET, KEY.1, state_in(&query)].into_iter().chain(verifier.as_deref()) {
            for place in [&*stored, &server.log(), &installed.text, &connectivity] {
                assert!(!place.contains(secret), "{provider}: {secret}");
            }
        }
    }
}

#[test]
fn an_install_is_refreshed_by_another_process_and_outlasts_a_crash_and_a_wrong_key() {
    let rig = Rig::new();
    let mut server = rig.serve(&[]);
    let query = rig.consent(&server, "slack");
    server.restart();
    assert_eq!(call_back(&server, "slack", &query).status, 200);
    server.kill();

    let wrong = rig.doctor(&[(KEY.0, &KEY.1.to_uppercase())]);
    assert!(wrong.contains("SENTINEL_ENCRYPTION_KEY does not open") && rig.uses() == 0, "{wrong}");
    rig.vendor.revoke_access_token();
    rig.doctor(&[]);
    let by_doctor = rig.uses();
    server.restart();
    server.get("/live/connectivity");
    assert!(by_doctor > 0 && rig.uses() > by_doctor);
    assert_eq!(rig.vendor.refreshes(), 1);
}

#[test]
fn no_state_is_issued_without_a_token_or_with_anything_missing() {
    let rig = Rig::new();
    let server = rig.serve(&[(KEY.0, ""), ("SLACK_CLIENT_SECRET", " "), ("DD_CLIENT_ID", ""), ("DD_REDIRECT_URI", "")]);
    for (provider, missing) in
        [("slack", "SLACK_CLIENT_SECRET and "), ("github", ""), ("datadog", "DD_CLIENT_ID and DD_REDIRECT_URI and ")]
    {
        let error = format!("the OAuth install needs {missing}SENTINEL_ENCRYPTION_KEY to be set");
        assert_eq!(begin(&server, provider, OPERATOR), (409, json!({"error": error, "reason": "not_configured"})));
        assert_eq!(refusal(&call_back(&server, provider, "code=a&state=b")), (400, "bad_state"));
    }
    assert_eq!((begin(&server, "slack", "unknown").0, begin(&server, "pagerduty", OPERATOR).0), (401, 404));

    let (status, replayed) = begin(&Server::replaying("golden_path"), "slack", OPERATOR);
    assert!(status == 409 && text(&replayed["error"]).starts_with("a scenario stands in"), "{replayed}");
}

#[test]
fn a_key_or_an_address_that_cannot_be_used_is_named_and_not_quoted() {
    for name in [KEY.0, "DD_REDIRECT_URI"] {
        let said = Rig::new().doctor(&[(name, "hunter2")]);
        assert!(said.contains(&format!("error: {name} ")) && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn a_state_works_once_and_for_its_own_provider_even_when_two_servers_race() {
    let rig = Rig::new();
    let servers = [rig.serve(&[]), rig.serve(&[])];
    let query = rig.consent(&servers[0], "slack");
    for (provider, query) in [("github", query.as_str()), ("slack", "code=a"), ("slack", "code=a&state=guess")] {
        assert_eq!(refusal(&call_back(&servers[0], provider, query)), (400, "bad_state"));
    }
    let mut statuses = at_once(8, |number| call_back(&servers[number % 2], "slack", &query).status);
    statuses.sort_unstable();
    assert_eq!((statuses, rig.exchanges()), ([vec![200], vec![400; 7]].concat(), 1));
}

#[test]
fn a_callback_that_fails_spends_its_state_repeats_nothing_and_keeps_the_earlier_install() {
    let rig = Rig::new();
    let server = rig.serve(&[]);
    assert_eq!(call_back(&server, "slack", &rig.consent(&server, "slack")).status, 200);
    let markup = "%3Cscript%3E";
    for (provider, rest, expected, sent) in [
        ("slack", "error=access_denied&code=a".to_owned(), (403, "denied"), 0),
        ("slack", format!("error={markup}&error_description={markup}"), (403, "denied"), 0),
        ("slack", "code=".to_owned(), (400, "malformed"), 0),
        ("datadog", format!("code=a&domain={markup}"), (400, "wrong_site"), 0),
        ("datadog", "code=a&domain=datadoghq.eu".to_owned(), (400, "wrong_site"), 0),
        ("slack", format!("code={markup}"), (502, "exchange_failed"), 1),
        ("github", format!("code={markup}"), (502, "exchange_failed"), 1),
    ] {
        let (good, before) = (rig.consent(&server, provider), rig.exchanges());
        let reply = call_back(&server, provider, &format!("state={}&{rest}", state_in(&good)));
        assert_eq!((refusal(&reply), rig.exchanges() - before), (expected, sent), "{rest}");
        assert!(!reply.text.contains("script"), "{}", reply.text);
        assert_eq!(refusal(&call_back(&server, provider, &good)), (400, "bad_state"));
    }
    server.get("/live/connectivity");
    assert!(rig.uses() > 0);
}

#[test]
fn an_install_with_too_few_scopes_is_not_kept() {
    let rig = Rig::new();
    let server = rig.serve(&[]);
    rig.vendor.grant_only("chat:write,users:read");
    let reply = call_back(&server, "slack", &rig.consent(&server, "slack"));
    assert_eq!(refusal(&reply), (403, "missing_scopes"));
    assert!(reply.text.contains("users:read.email") && !reply.text.contains("chat:write"), "{}", reply.text);
    assert!(rig.doctor(&[]).contains("GET /oauth/slack/install") && rig.uses() == 0);
}

#[test]
fn the_hundred_and_first_open_state_is_refused() {
    let rig = Rig::new();
    let server = rig.serve(&[]);
    let statuses: Vec<_> = (0..101).map(|_| begin(&server, "github", OPERATOR).0).collect();
    assert_eq!(statuses, [vec![302; 100], vec![429]].concat());
}
