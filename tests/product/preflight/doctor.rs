//! `sentinel doctor` proves one read of each provider, and fails closed.

use std::{
    collections::BTreeSet,
    sync::{Arc, Barrier, Once},
    thread,
};

use sentinel_stand_ins::{Response, StandIn, github, pagerduty};
use serde_json::{Value, json};

use super::site::*;
use crate::support::*;

const JSON: &[&str] = &["--json"];

fn in_use(report: &Value) -> impl Iterator<Item = &Value> {
    items(&report["providers"]).iter().filter(|it| it["status"] != "not_used")
}

#[test]
fn each_provider_is_read_at_the_same_time_and_nothing_is_written() {
    let site = Site::start();
    // No provider is answered until all five have asked.
    let (barrier, servers) = (Arc::new(Barrier::new(5)), site.vendors().map(|(_, server)| server));
    for server in servers.into_iter().chain([&site.cluster]) {
        let (barrier, first) = (Arc::clone(&barrier), Once::new());
        server.intercept(move |request, usual| {
            first.call_once(|| _ = barrier.wait());
            usual(request)
        });
    }
    let cluster = [("DATABASE_URL", "postgres://app@127.0.0.1:1/app"), ("REDIS_URL", "redis://127.0.0.1:1")];
    let ready = report(&site.doctor("", JSON, &[cluster[0], cluster[1], ("SENTINEL_ENV", "production")]), 0);
    let states: Vec<_> = in_use(&ready).map(|it| [text(&it["name"]), text(&it["status"])]).collect();
    assert_eq!(states, ["pagerduty", "datadog", "github", "slack", "kubernetes/prod"].map(|name| [name, "ready"]));
    assert_eq!((site.slack.messages().len(), site.pagerduty.notes().len()), (0, 0));
    assert!(site.doctor("", &[], &[]).stdout.ends_with("\nReady.\n"));
}

#[test]
fn with_nothing_configured_it_is_not_ready_and_says_how_to_begin() {
    let empty = report(&run(&["doctor", "--json"]), 1);
    assert!(items(&empty["providers"]).iter().all(|it| it["status"] == "not_used"));
    assert_eq!(empty["problems"], json!(["no provider is configured"]));
    let words = run(&["doctor"]).stdout;
    for variable in ["PAGERDUTY_API_KEY", "DD_APP_KEY", "GITHUB_TOKEN", "SLACK_BOT_TOKEN", "KUBECONFIG", "LOKI_URL"] {
        assert!(words.contains(variable), "{words}");
    }
}

#[test]
fn tokens_alone_configure_a_provider_and_only_production_needs_the_rest() {
    let (site, key) = (Site::start(), github::pkcs1_key());
    let (url, id) = (site.github.server.url(), github::APP_ID.to_string());
    let doctor = |variables: &[(&str, &str)]| {
        finish(sentinel().env("GITHUB_API_URL", &url).envs(variables.iter().copied()).args(["doctor", "--json"]))
    };
    let local = report(&doctor(&[("GITHUB_TOKEN", &format!("{}\r\n", github::TOKEN))]), 0);
    assert_eq!(named(&local["providers"], "slack")["status"], "not_used");
    let production = report(&doctor(&[("GITHUB_TOKEN", github::TOKEN), ("SENTINEL_ENV", "production")]), 1);
    assert_eq!((items(&production["problems"]).len(), &production["problems"]), (7, &local["warnings"]));

    report(&doctor(&[("GITHUB_APP_ID", &id), ("GITHUB_APP_PRIVATE_KEY", &key), ("GITHUB_TOKEN", "stale")]), 0);
    report(&site.doctor("", JSON, &[("PAGERDUTY_API_KEY", ""), ("PAGERDUTY_TOKEN", pagerduty::API_KEY)]), 0);
}

#[test]
fn the_configured_proxy_carries_every_request_to_a_vendor() {
    let (site, proxy) = (Site::start(), StandIn::start(|_| Response::text(407, "text/plain", "")));
    let barred = report(&site.doctor(&format!("[network]\nproxy = '{}'", proxy.url()), JSON, &[]), 1);
    assert_eq!((failed(&barred).len(), site.requests_to_vendors()), (4, 0));
    for (_, vendor) in site.vendors() {
        assert!(proxy.requests().iter().any(|request| request.path.starts_with(&vendor.url())));
    }
}

#[test]
fn the_european_site_is_asked_at_its_own_host() {
    let proxy = StandIn::start(|_| Response::text(403, "text/plain", ""));
    let config = ConfigFile::of(&format!("[network]\nproxy = '{}'", proxy.url()));
    let variables = [("DD_API_KEY", "api-key"), ("DD_APP_KEY", "app-key"), ("DD_SITE", "datadoghq.eu")];
    let arguments = ["doctor", "--json", "--config", config.path(), "--services", "web"];
    assert_eq!(failed(&report(&finish(sentinel().envs(variables).args(arguments)), 1)), ["datadog"]);
    let asked: BTreeSet<_> = proxy.requests().iter().map(|it| format!("{} {}", it.method, it.path)).collect();
    assert_eq!(Vec::from_iter(asked), ["CONNECT api.datadoghq.eu:443"]);
}

#[test]
fn a_wrong_credential_fails_only_its_provider_with_a_fix_that_names_the_variable() {
    let site = Site::start();
    let variables = ["PAGERDUTY_API_KEY", "DD_APP_KEY", "GITHUB_TOKEN", "SLACK_BOT_TOKEN"];
    for ((name, _), variable) in site.vendors().into_iter().zip(variables) {
        let refused = report(&site.doctor("", JSON, &[(variable, "not-the-right-one")]), 1);
        let check = named(&refused["providers"], name);
        assert_eq!((failed(&refused), text(&check["kind"])), (vec![name], "authorization"));
        assert!(text(&check["fix"]).contains(variable), "{check}");
    }
}

#[test]
fn each_way_of_failing_has_its_kind_and_never_repeats_a_secret() {
    let cases = [
        (Response::text(500, "text/plain", ""), "retryable"),
        (Response::text(429, "text/plain", "").header("retry-after", 600), "rate_limit"),
        (Response::text(200, "text/html", "<html>Sign in</html>"), "malformed_output"),
        (Response::text(403, "text/plain", ""), "authorization"),
        (Response::stalled(), "timeout"),
    ];
    thread::scope(|scope| {
        for (response, kind) in cases {
            scope.spawn(move || {
                let site = Site::start();
                for server in site.vendors().map(|(_, server)| server).into_iter().chain([&site.cluster]) {
                    let response = response.clone();
                    server.intercept(move |request, _| {
                        let mut response = response.clone();
                        response.body += &format!("{:?} ops@example.com", request.headers);
                        response
                    });
                }
                let down = report(&site.doctor("", JSON, &[]), 1);
                assert_eq!(failed(&down).len(), 5, "{down}");
                // An outage is tried again, and a stall is not. A refusal leads to a try in the context's namespace.
                let asked = match kind {
                    "retryable" => 3,
                    "authorization" => 2,
                    _ => 1,
                };
                assert_eq!(site.cluster.requests().len(), asked, "{kind}");
                assert_eq!(in_use(&down).filter(|it| it["kind"] == kind && it["fix"] != "").count(), 5, "{down}");
            });
        }
    });
}

#[test]
fn a_half_configured_provider_is_named_and_sent_nothing() {
    let cases = [
        ("pagerduty", ("PAGERDUTY_API_KEY", ""), "PAGERDUTY_API_KEY"),
        ("datadog", ("DD_APP_KEY", " "), "DD_APP_KEY"),
        ("datadog", ("DD_API_KEY", ""), "DD_API_KEY"),
        ("github", ("GITHUB_TOKEN", ""), "GITHUB_TOKEN"),
        ("github", ("GITHUB_APP_ID", "7"), "GITHUB_APP_PRIVATE_KEY"),
        ("slack", ("SLACK_BOT_TOKEN", ""), "SLACK_BOT_TOKEN"),
        ("slack", ("SLACK_CHANNEL", ""), "SLACK_CHANNEL"),
    ];
    for (name, change, lacking) in cases {
        let site = Site::start();
        let half = report(&site.doctor("", &["--json", "--services", "checkout-service"], &[change]), 1);
        assert_eq!(failed(&half), [name]);
        assert_eq!(named(&half["providers"], name)["detail"], format!("half configured; set {lacking}"));
        assert!(half["services"].to_string().contains(&format!("not authorized: half configured; set {lacking}")));
        assert!(site.vendors().iter().all(|(vendor, server)| server.requests().is_empty() == (*vendor == name)));
    }
}

#[test]
fn a_mistake_in_the_setup_is_unusable_input_that_names_its_cause() {
    let site = Site::start();
    let files = [
        ("[[services]]\nname = 'web'\ncluster = 'staging'", "web names the unknown cluster \"staging\" (known: prod)"),
        ("[[services]]\nname = 'web'\n[[services]]\nname = 'web'", "two services are named web"),
        ("[[services]]\nname = 'web'\nrepo = 'a/b'", "line 3: unknown field `repo`"),
        ("[[services]]\nname = 'web'\nrepository = 'shop'", "the `repository` of web must be OWNER/NAME"),
        ("[[services]]\nname = 'web'\nrepository = 'https://me:hunter2@github.com/a/b'", "must be OWNER/NAME"),
        ("[incidents]\nurgencies = ['urgent']", "line 2: unknown variant `urgent`"),
        ("[changes]\ndeploys_from = ['argo']", "expected one of `kubernetes`, `datadog`, `github`"),
        ("[network]\nca_file = 'no-such.pem'", "no-such.pem"),
        ("[network]\nproxy = 'http://me:hunter2@localhost'", "line 2: it must be an http or https URL"),
        ("environment = ' '", "`environment` is empty"),
    ];
    let variables = [("DD_SITE", "example.com"), ("GITHUB_API_URL", "github"), ("SENTINEL_CONFIG", "no-such.toml")];
    let runs = files.map(|(file, cause)| (site.doctor(file, &[], &[]), cause));
    let more = variables.map(|it| (site.doctor("", &[], &[it]), if it.0 == "SENTINEL_CONFIG" { it.1 } else { it.0 }));
    for (ran, cause) in runs.into_iter().chain(more) {
        assert_eq!((ran.code, ran.stdout.as_str()), (2, ""), "{cause}");
        assert!(ran.stderr.contains(cause) && !ran.stderr.contains("hunter2"), "{}", ran.stderr);
    }
    assert_eq!(site.requests_to_vendors(), 0);
}

#[test]
fn a_refused_connection_is_typed_and_names_the_setting_to_check() {
    // Bound, so that nothing else can have the port, but not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", closed.local_addr().unwrap());
    let ran =
        finish(sentinel().args(["doctor", "--json"]).env("GITHUB_API_URL", url).env("GITHUB_TOKEN", github::TOKEN));
    let github = named(&report(&ran, 1)["providers"], "github").to_string();
    assert!(github.contains(r#""kind":"retryable""#) && github.contains("GITHUB_API_URL"), "{github}");
}
