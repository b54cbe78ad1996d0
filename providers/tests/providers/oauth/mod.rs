//! The vendors' OAuth flows.

mod contract;

use std::{sync::Arc, time::Duration};

use secrecy::{ExposeSecret, SecretString};
use sentinel_domain::{Failure, FailureKind::*};
use sentinel_providers::{
    datadog,
    gate::Ungated,
    http::Network,
    oauth::{Client, Flow, Grant, Hosts, Vendor},
};
use sentinel_stand_ins::{
    Response, StandIn,
    oauth::{CLIENT_ID, CLIENT_SECRET, OAuth},
};
use serde_json::json;

const SITE: Option<&str> = Some("datadoghq.com");

fn flow(vendor: Vendor, server: &StandIn) -> Flow {
    let url = server.url();
    let hosts = match vendor {
        Vendor::Slack => Hosts::slack(&format!("{url}/api").parse().unwrap()),
        Vendor::GitHub => Hosts::github(&format!("{url}/api/v3").parse().unwrap()),
        Vendor::Datadog => Hosts::datadog(&datadog::Settings { url: url.parse().ok(), ..Default::default() }),
    };
    let redirect_uri = "http://127.0.0.1/back?a=b&c=d".to_owned();
    let client = Client { id: CLIENT_ID.into(), secret: CLIENT_SECRET.into(), redirect_uri };
    Flow::connect(hosts, client, &Network::default(), &|_| Arc::new(Ungated)).unwrap()
}

fn code(stand_in: &OAuth, flow: &Flow, verifier: Option<&SecretString>) -> String {
    let callback = stand_in.consent(&flow.consent_url("state", verifier));
    form_urlencoded::parse(callback.as_bytes()).find(|(name, _)| name == "code").unwrap().1.into_owned()
}

async fn answered(vendor: Vendor, response: Response) -> Result<Grant, Failure> {
    let server = StandIn::start(move |_| response.clone());
    flow(vendor, &server).exchange("code", SITE, None).await
}

#[tokio::test]
async fn a_code_and_then_each_refresh_token_work_once() {
    for vendor in Vendor::ALL {
        let stand_in = OAuth::start();
        let (flow, verifier) = (flow(vendor, &stand_in.server), vendor.uses_pkce().then(|| "verifier".into()));
        let code = code(&stand_in, &flow, verifier.as_ref());
        let first = flow.exchange(&code, SITE, verifier.as_ref()).await.unwrap();
        assert_eq!(Some(first.access_token.expose_secret()), stand_in.access_token().as_deref());
        assert_eq!((first.lifetime, first.lacks(vendor)), (Some(Duration::from_secs(3600)), vec![]));
        assert_eq!(flow.exchange(&code, SITE, verifier.as_ref()).await.unwrap_err().kind, Authorization);

        let spent = first.refresh_token.unwrap();
        let second = flow.refresh(&spent).await.unwrap();
        assert_eq!(flow.refresh(&spent).await.unwrap_err().kind, Authorization);
        flow.refresh(&second.refresh_token.unwrap()).await.unwrap();
        assert!(stand_in.server.requests().iter().all(|request| request.query.is_empty()), "a URL is logged");
    }
}

#[test]
fn the_challenge_is_that_of_the_example_in_rfc_7636() {
    let verifier = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk".into();
    let url = flow(Vendor::Datadog, &OAuth::start().server).consent_url("state", Some(&verifier));
    assert!(url.ends_with("&code_challenge=E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM&code_challenge_method=S256"));
}

#[tokio::test]
async fn nothing_is_sent_for_a_datadog_account_on_another_site() {
    let stand_in = OAuth::start();
    let flow = flow(Vendor::Datadog, &stand_in.server);
    for domain in [None, Some(""), Some("datadoghq.eu"), Some("us3.datadoghq.com"), Some("datadoghq.com.invalid")] {
        assert_eq!(flow.exchange("code", domain, None).await.unwrap_err().kind, PermissionDenied);
    }
    assert!(stand_in.server.requests().is_empty());
}

#[tokio::test]
async fn a_failure_has_its_kind_whatever_the_status_and_never_repeats_the_secret() {
    let echo = format!("you sent {CLIENT_SECRET}");
    for (status, body, kind) in [
        (200, json!({"ok": false, "access_token": "a"}), Authorization),
        (200, json!({"error": "bad_verification_code", "error_description": echo}), Authorization),
        (200, json!({"error": echo}), Authorization),
        (200, json!({"ok": false, "error": "service_unavailable"}), Retryable),
        (200, json!({"ok": false, "error": "ratelimited"}), RateLimit),
        (200, json!({"ok": true, "access_token": ""}), MalformedOutput),
        (200, json!({"access_token": "a", "expires_in": echo}), MalformedOutput),
        (200, json!(echo), MalformedOutput),
        (400, json!({"errors": [echo]}), Authorization),
        (429, json!({}), RateLimit),
        (503, json!(echo), Retryable),
    ] {
        let failure = answered(Vendor::Slack, Response::json(status, &body)).await.unwrap_err();
        assert!(failure.kind == kind && !failure.message.contains("you sent"), "{body}: {failure}");
    }
}

#[tokio::test]
async fn scopes_are_checked_wherever_the_vendor_has_them() {
    for (vendor, token, scope, lacks) in [
        (Vendor::GitHub, "gho_a", "gist,repo", vec![]),
        (Vendor::GitHub, "gho_a", "public_repo", vec!["repo"]),
        (Vendor::GitHub, "gho_a", "", vec!["repo"]),
        (Vendor::GitHub, "ghu_a", "", vec![]),
        (Vendor::Datadog, "a", "apm_read timeseries_query monitors_read", vec!["events_read"]),
        (Vendor::Slack, "a", "", Vendor::Slack.scopes().to_vec()),
    ] {
        let grant = answered(vendor, Response::json(200, &json!({"access_token": token, "scope": scope}))).await;
        assert_eq!(grant.unwrap().lacks(vendor), lacks, "{vendor} {token} {scope}");
    }
}

#[tokio::test]
async fn a_refresh_keeps_a_token_that_was_not_rotated_and_bounds_a_lifetime() {
    let server = StandIn::start(|_| Response::json(200, &json!({"access_token": "new", "expires_in": u64::MAX})));
    let grant = flow(Vendor::Datadog, &server).refresh(&"kept".into()).await.unwrap();
    assert_eq!(grant.refresh_token.unwrap().expose_secret(), "kept");
    assert_eq!(grant.lifetime, Some(Duration::from_secs(366 * 24 * 3600)));
}
