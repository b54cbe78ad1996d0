//! `/ready` and `/live/connectivity`, and what `serve` does with the providers that it is given.

use sentinel_stand_ins::{Response, StandIn, github};
use serde_json::json;

use super::site::*;
use crate::support::*;

const PRODUCTION: (&str, &str) = ("SENTINEL_ENV", "production");

/// Production is not ready on SQLite, which these tests use. `tests/cluster` has the case that is.
const NO_CLUSTER: [&str; 2] = ["the store is not PostgreSQL; set DATABASE_URL", "there is no Redis; set REDIS_URL"];

fn ready(server: &Server) -> Reply {
    server.send("GET", "/ready", &[], "")
}

/// What a production node lacks besides a cluster.
fn other_problems(reply: &Reply) -> Vec<String> {
    let problems = items(&reply.body["problems"]).iter().map(|it| text(it).to_owned());
    let (cluster, others): (Vec<_>, _) = problems.partition(|it| NO_CLUSTER.contains(&it.as_str()));
    assert_eq!((reply.status, cluster), (503, NO_CLUSTER.map(String::from).to_vec()));
    others
}

#[test]
fn ready_asks_no_vendor_and_seldom_a_cluster_while_connectivity_reads_them_all_afresh() {
    let site = Site::start();
    let server = site.serve("", &[], &[PRODUCTION]);
    assert_eq!(at_once(40, |_| other_problems(&ready(&server)).len()), [0; 40]);
    assert_eq!(site.requests_to_vendors(), 0);
    assert!((1..20).contains(&site.cluster.requests().len()));

    let connectivity = server.get("/live/connectivity");
    assert_eq!((other_problems(&connectivity).len(), failed(&connectivity.body).len()), (0, 0));
    let adapters = server.get("/supervision").body["adapters"].clone();
    for vendor in ["pagerduty/", "datadog/", "github/", "slack/", "kubernetes/"] {
        assert!(items(&adapters).iter().any(|it| text(&it["endpoint"]).starts_with(vendor) && it["attempts"] != 0));
    }
    site.github.server.intercept(|_, _| Response::json(401, &json!({"message": format!("bad {}", github::TOKEN)})));
    let refused = server.get("/live/connectivity");
    assert_eq!((refused.status, failed(&refused.body)), (503, vec!["github"]));
    assert!(!refused.text.contains(github::TOKEN));
    assert_eq!(other_problems(&ready(&server)), [""; 0]);
}

#[test]
fn production_is_not_ready_without_any_one_thing_that_it_needs() {
    let site = Site::start();
    let needed = [
        "SENTINEL_API_TOKEN",
        "PAGERDUTY_WEBHOOK_SECRET",
        "PAGERDUTY_API_KEY",
        "DD_APP_KEY",
        "GITHUB_TOKEN",
        "SLACK_BOT_TOKEN",
        "SLACK_SIGNING_SECRET",
        "KUBECONFIG",
    ];
    for variable in needed {
        let reply = ready(&site.serve("", &[], &[PRODUCTION, (variable, "")]));
        assert_eq!(other_problems(&reply).len(), 1, "{}", reply.text);
        assert!(reply.text.contains(variable), "{}", reply.text);
    }
    let bare = ready(&Server::start(&[], &[PRODUCTION])).text;
    assert!(["PagerDuty", "metrics", "Kubernetes"].iter().all(|what| bare.contains(what)), "{bare}");
}

#[test]
fn a_half_configured_provider_is_a_problem_outside_production_too() {
    let server = Site::start().serve("", &[], &[("DD_APP_KEY", "")]);
    assert_eq!(ready(&server).body["problems"], json!(["datadog: half configured; set DD_APP_KEY"]));
    assert!(server.log().contains("datadog: half configured"));
}

#[test]
fn an_oauth_app_stands_in_for_a_token_and_is_not_ready_until_it_is_installed() {
    let (site, key) = (Site::start(), "ab".repeat(32));
    let app = [
        PRODUCTION,
        ("SLACK_CLIENT_ID", "1.2"),
        ("SLACK_CLIENT_SECRET", "client-secret"),
        ("SLACK_REDIRECT_URI", "http://127.0.0.1/oauth/slack/callback"),
        ("SENTINEL_ENCRYPTION_KEY", &key),
    ];
    assert_eq!(other_problems(&ready(&site.serve("", &[], &app))), [""; 0]);
    let uninstalled = site.serve("", &[], &[&app[..], &[("SLACK_BOT_TOKEN", "")]].concat());
    assert!(ready(&uninstalled).text.contains("/oauth/slack/install"));
    assert!(uninstalled.get("/live/connectivity").text.contains("it is not installed"));
    let half = site.serve("", &[], &[&app[..2], &[("SLACK_BOT_TOKEN", "")]].concat());
    assert!(ready(&half).text.contains("half configured; set SLACK_CLIENT_SECRET"));
}

#[test]
fn a_cluster_that_refuses_us_is_not_ready_and_an_outage_only_if_no_cluster_answers() {
    let site = Site::start();
    for (status, beside_another, expected) in [(403, false, 1), (500, false, 1), (403, true, 1), (500, true, 0)] {
        let broken = StandIn::start(move |_| Response::json(status, &json!({"kind": "Status", "message": "private"})));
        let kubeconfig = kubeconfig(&broken);
        let another = if beside_another { "[[clusters]]\nname = 'prod'" } else { "" };
        let clusters = format!("{another}\n[[clusters]]\nname = 'other'\nkubeconfig = '{}'", kubeconfig.path());
        let server = site.serve(&clusters, &[], &[PRODUCTION]);
        let reply = ready(&server);
        assert_eq!(other_problems(&reply).len(), expected, "{status}: {}", reply.text);
        assert!(!reply.text.contains("private") && !reply.text.contains("other"));
        assert_eq!(failed(&server.get("/live/connectivity").body), ["kubernetes/other"]);
    }
}

#[test]
fn a_scenario_ignores_the_vendors_and_the_ambient_cluster() {
    let site = Site::start();
    let server = site.serve("", &["--scenario", "golden_path"], &[PRODUCTION, ("DD_APP_KEY", ""), ("DD_SITE", "x")]);
    assert_eq!([ready(&server), server.get("/live/connectivity")].map(|it| other_problems(&it).len()), [0, 0]);
    server.status_when(&server.incident("triggered", "Q1"), "waiting_for_approval");
    assert_eq!((site.requests_to_vendors(), site.cluster.requests().len()), (0, 0));
}

#[test]
fn a_new_installation_investigates_a_page_on_its_live_sources_and_writes_nothing() {
    let site = Site::start();
    let server = site.serve("", &[], &[]);
    let trigger = ["trigger", "--incident", "Q1", "--service", "Checkout Service", "--url", server.url(), "--json"];
    let status = server.run(&trigger).json();
    assert_eq!(status["suspects"][0]["name"], "payment-service", "{}", status["evidence_gaps"]);
    let providers: Vec<_> = items(&status["evidence"]).iter().map(|it| text(&it["provenance"]["provider"])).collect();
    for provider in ["datadog", "github", "kubernetes+datadog+github"] {
        assert!(providers.contains(&provider), "{providers:?}");
    }
    assert!(status["approval_request"].is_null());
    assert_eq!((site.slack.messages().len(), site.pagerduty.notes().len(), site.github.comments().len()), (0, 0, 0));
}

#[test]
fn an_open_breaker_is_a_retryable_gap_in_a_live_investigation() {
    let site = Site::start();
    site.datadog.server.intercept(|_, _| Response::text(500, "text/plain", ""));
    let server = site.serve("[investigations]\ncollect_again_after_seconds = []", &[], &[]);
    let [_, status] = ["Q1", "Q2"].map(|it| crate::model::settled(&server, &server.incident("triggered", it)));
    let gaps = &status["evidence_gaps"];
    let is_breaker =
        |it: &serde_json::Value| it["reason"] == "retryable" && text(&it["detail"]).contains("keeps failing");
    assert!(items(gaps).iter().any(is_breaker), "{gaps}");
}
