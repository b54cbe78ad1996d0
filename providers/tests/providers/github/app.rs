//! A GitHub App's credentials, and the preflight.

use futures_util::future::join_all;
use sentinel_domain::FailureKind::*;
use sentinel_providers::{
    github::{App, AppError},
    source::{Preflight, RepositorySource},
};

use super::*;

pub fn app_with(key: &str, settings: &Settings, entries: Vec<Entry>) -> Result<App, AppError> {
    App::connect(stand_in::APP_ID, &key.to_owned().into(), settings, &Network::default(), catalogue(entries), &ungated)
}

pub fn as_app(settings: &Settings, entries: Vec<Entry>) -> GitHub {
    connect(settings, Arc::new(app_with(&stand_in::pkcs1_key(), settings, entries.clone()).unwrap()), entries)
}

#[tokio::test]
async fn a_key_works_however_it_was_saved() {
    let (rig, pkcs1, pkcs8) = (Rig::new(), stand_in::pkcs1_key(), stand_in::pkcs8_key());
    let quoted = format!("\"{}\"", pkcs8.replace('\n', "\\r\\n"));
    let saved = format!("\u{feff}{}", pkcs1.replace('\n', "\r\n"));
    for key in [&pkcs1, &pkcs8, &pkcs1.replace('\n', "\\n"), &pkcs1.replace('\n', " "), &quoted, &saved] {
        let github =
            connect(&rig.settings(), Arc::new(app_with(key, &rig.settings(), Vec::new()).unwrap()), vec![api()]);
        assert_eq!(github.prove().await.unwrap().as_str(), "read the commits of acme/web");
    }
    for key in ["", "app.pem", &pkcs1[..900], &pkcs1.replacen("MII", "AAA", 1)] {
        assert_eq!(app_with(key, &rig.settings(), Vec::new()).err(), Some(AppError::Key));
    }
}

#[tokio::test]
async fn the_installation_is_given_or_found() {
    let rig = Rig::new();
    let read = async |settings: Settings, entries| as_app(&settings, entries).repository(&web()).await;
    read(Settings { installation_id: Some(stand_in::INSTALLATION_ID), ..rig.settings() }, vec![api()]).await.unwrap();
    assert_eq!(rig.asked("installation"), 1);
    read(rig.settings(), vec![api()]).await.unwrap();
    assert_eq!(rig.asked("/web/installation"), 1);

    fails(
        read(Settings { installation_id: Some(5), ..rig.settings() }, vec![]).await,
        Authorization,
        "no installation 5",
    );
    fails(
        read(Settings { owner: Some("else".into()), ..rig.settings() }, vec![]).await,
        Authorization,
        "not installed on else",
    );
    let spanning = app_with(&stand_in::pkcs1_key(), &rig.settings(), vec![in_repository("a", "else/a")]);
    assert_eq!(spanning.err(), Some(AppError::Owners("acme and else".to_owned())));
}

#[tokio::test]
async fn one_token_serves_every_caller_and_is_replaced_once_when_refused() {
    let (rig, web) = (Rig::new(), web());
    let github = as_app(&rig.settings(), Vec::new());
    for bought in [1, 2] {
        assert!(join_all((0..8).map(|_| github.repository(&web))).await.iter().all(Result::is_ok));
        assert_eq!(rig.asked("/access_tokens"), bought);
        rig.stand_in.revoke_tokens();
    }
    fails(github.repository(&web).await, Authorization, "Bad credentials");
    assert_eq!(rig.asked("/access_tokens"), 2);
}

#[tokio::test]
async fn a_token_is_renewed_before_it_expires_and_kept_while_that_fails() {
    let rig = Rig::new();
    let github = as_app(&rig.settings(), Vec::new());
    // By GitHub's clock, which is years from ours, it has two minutes to live.
    let grant = json!({"token": "a-short-lived-token", "expires_at": "2099-01-01T00:02:00Z"});
    rig.stand_in.accept("a-short-lived-token");
    rig.reply([("/access_tokens", Response::json(201, &grant).header("date", "Thu, 01 Jan 2099 00:00:00 GMT"))]);
    github.repository(&web()).await.unwrap();
    rig.reply([("/access_tokens", refusal(500, "down"))]);
    github.repository(&web()).await.unwrap();
    rig.stand_in.server.behave();
    for _ in 0..2 {
        github.repository(&web()).await.unwrap();
    }
    assert_eq!(rig.asked("/access_tokens"), 3);
}

#[tokio::test]
async fn callers_share_a_renewal_that_fails() {
    let (rig, web) = (Rig::new(), web());
    let github = as_app(&rig.settings(), Vec::new());
    rig.reply([("/access_tokens", refusal(500, "down"))]);
    for answer in join_all((0..8).map(|_| github.repository(&web))).await {
        fails(answer, Retryable, "down");
    }
    assert_eq!(rig.asked("/access_tokens"), 1);
}

#[tokio::test]
async fn the_preflight_reads_code_and_says_how_to_mend_what_fails() {
    let rig = Rig::new();
    let fix = async |github: GitHub| github.prove().await.unwrap_err().fix;
    assert!(rig.with(vec![Entry::named("gone"), Entry::named("web")]).prove().await.unwrap().ends_with("acme/web"));
    assert!(rig.with(Vec::new()).prove().await.unwrap().contains("no service names a repository"));
    assert!(fix(connect(&rig.settings(), token("wrong"), Vec::new())).await.contains("GITHUB_TOKEN"));
    assert!(fix(rig.with(vec![Entry::named("gone")])).await.contains("[[services]]"));
    rig.reply([("/commits", refusal(403, "Resource not accessible"))]);
    assert!(fix(rig.github()).await.contains("contents"));
    rig.reply([("/web", Response::text(200, "text/html", "<html>"))]);
    assert!(fix(rig.github()).await.contains("/api/v3"));
}
