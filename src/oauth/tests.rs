//! The stored credential, on a real store. A second `Installed` on a second `Store` is what another process has.

use std::sync::{Arc, Mutex, mpsc};

use chrono::{TimeDelta, Utc};
use futures_util::future::join_all;
use sentinel_domain::{FailureKind, approval::Principal};
use sentinel_providers::{
    gate::Ungated,
    http::{Api, Call, Dialect, Link, Response, Share},
};
use sentinel_stand_ins::oauth::{CLIENT_ID, CLIENT_SECRET, OAuth};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

const KEY: &str = "0123456789abcdef0123456789abcdef";

struct Rig {
    vendor: OAuth,
    folder: TempDir,
}

struct Process {
    app: Arc<App>,
    api: Api,
}

struct Plain;

impl Dialect for Plain {
    fn failure(&self, _: &Response) -> Option<Failure> {
        None
    }
}

impl Rig {
    fn new() -> Self {
        Self { vendor: OAuth::start(), folder: TempDir::new().unwrap() }
    }

    async fn process(&self, key: &str) -> Process {
        let store = Store::open_scratch(&self.folder.path().join("db")).await.unwrap();
        let (base, network) = (self.vendor.server.url().parse().unwrap(), Network::default());
        let client =
            Client { id: CLIENT_ID.into(), secret: CLIENT_SECRET.into(), redirect_uri: "http://[::1]/".into() };
        let flow = Flow::connect(Hosts::github(&base), client, &network, &|_| Arc::new(Ungated)).unwrap();
        let app = Arc::new(App { flow, vault: Arc::new(Vault::new(key).unwrap()), store });
        let credential = Arc::new(Installed::new(Arc::clone(&app)));
        let link = Link { transport: network.to(base).unwrap(), credential, share: Share::default() };
        Process { app, api: Api::new(&link, Arc::new(Ungated), Plain) }
    }

    async fn callback(&self, process: &Process, begun_at: sentinel_domain::Time) -> Callback {
        let query = self.vendor.consent(&process.app.begin(Principal::Operator, begun_at).await.unwrap().url);
        actix_web::web::Query::<Callback>::from_query(&query).unwrap().into_inner()
    }

    /// Installs tokens that last an hour, as if some minutes ago.
    async fn installed(minutes_ago: i64) -> (Self, Process) {
        let (rig, then) = (Self::new(), Utc::now() - TimeDelta::minutes(minutes_ago));
        let process = rig.process(KEY).await;
        process.app.finish(rig.callback(&process, then).await, then).await.unwrap();
        (rig, process)
    }

    /// Keeps the answer to a refresh back until the sender is dropped. The receiver hears when one has been granted.
    fn hold_refreshes(&self) -> (mpsc::Sender<()>, tokio::sync::mpsc::UnboundedReceiver<()>) {
        let ((release, released), (tell, granted)) = (mpsc::channel(), tokio::sync::mpsc::unbounded_channel());
        let released = Mutex::new(released);
        self.vendor.server.intercept(move |request, usual| {
            let response = usual(request);
            if request.parameter("refresh_token").is_some() {
                let _ = tell.send(());
                let _ = released.lock().unwrap().recv();
            }
            response
        });
        (release, granted)
    }
}

impl Process {
    async fn ask(&self) -> Result<(), Failure> {
        self.api.json::<Value>(Call::get(["user"])).await.map(drop)
    }
}

#[tokio::test]
async fn before_an_install_it_says_to_install_and_afterwards_it_works_with_no_restart() {
    let rig = Rig::new();
    let (process, other) = (rig.process(KEY).await, rig.process(KEY).await);
    let failure = process.ask().await.unwrap_err();
    assert_eq!(failure.kind, FailureKind::Authorization);
    assert_eq!(failure.message.as_str(), "it is not installed; install GitHub with GET /oauth/github/install");
    assert!(rig.vendor.server.requests().is_empty());

    other.app.finish(rig.callback(&other, Utc::now()).await, Utc::now()).await.unwrap();
    assert_eq!((process.ask().await, rig.vendor.refreshes()), (Ok(()), 0));
}

#[tokio::test]
async fn a_state_lasts_ten_minutes() {
    let (rig, now) = (Rig::new(), Utc::now());
    let process = rig.process(KEY).await;
    let late = process.app.finish(rig.callback(&process, now).await, now + TimeDelta::minutes(10)).await;
    assert!(matches!(late, Err(InstallError::BadState)) && rig.vendor.server.requests().is_empty());
    process.app.finish(rig.callback(&process, now).await, now + TimeDelta::seconds(599)).await.unwrap();
}

#[tokio::test]
async fn a_token_is_refreshed_near_its_end_once_for_all_callers_and_never_sent_stale() {
    for (minutes_ago, refreshes) in [(45, 0), (56, 1), (61, 1)] {
        let (rig, process) = Rig::installed(minutes_ago).await;
        assert_eq!(join_all((0..10).map(|_| process.ask())).await, vec![Ok(()); 10]);
        assert_eq!((rig.vendor.refreshes(), rig.vendor.server.requests().len()), (refreshes, 1 + refreshes + 10));
    }
}

#[tokio::test]
async fn a_refused_token_is_refreshed_once_and_the_rotated_one_survives_a_restart() {
    let (rig, process) = Rig::installed(0).await;
    rig.vendor.revoke_access_token();
    assert_eq!(join_all((0..10).map(|_| process.ask())).await, vec![Ok(()); 10]);
    assert_eq!(rig.vendor.refreshes(), 1);

    process.app.store.close().await;
    rig.vendor.revoke_access_token();
    assert_eq!((rig.process(KEY).await.ask().await, rig.vendor.refreshes()), (Ok(()), 2));
}

#[tokio::test]
async fn a_refusal_that_no_token_mends_does_not_refresh_again_and_again() {
    let (rig, process) = Rig::installed(0).await;
    let forbidden = sentinel_stand_ins::Response::json(403, &json!({}));
    rig.vendor
        .server
        .intercept(move |request, usual| if request.path == "/user" { forbidden.clone() } else { usual(request) });
    for _ in 0..5 {
        assert_eq!(process.ask().await.unwrap_err().kind, FailureKind::Authorization);
    }
    assert_eq!(rig.vendor.refreshes(), 1);
}

#[tokio::test]
async fn a_second_process_waits_for_the_refresh_of_the_first() {
    let (rig, first) = Rig::installed(61).await;
    let (second, (release, mut granted)) = (rig.process(KEY).await, rig.hold_refreshes());
    let meanwhile = async {
        granted.recv().await;
        let let_go = async {
            tokio::time::sleep(std::time::Duration::from_millis(300)).await;
            drop(release);
        };
        tokio::join!(second.ask(), let_go).0
    };
    assert_eq!(tokio::join!(first.ask(), meanwhile), (Ok(()), Ok(())));
    assert_eq!(rig.vendor.refreshes(), 1);
}

#[tokio::test]
async fn a_caller_that_gives_up_does_not_lose_the_rotated_token() {
    let (rig, process) = Rig::installed(61).await;
    let (release, mut granted) = rig.hold_refreshes();
    tokio::select! {
        _ = process.ask() => panic!("it did not wait for the refresh"),
        _ = granted.recv() => drop(release),
    }
    assert_eq!((process.ask().await, rig.vendor.refreshes()), (Ok(()), 1));
}

#[tokio::test]
async fn a_new_access_token_is_not_used_until_the_store_has_taken_it() {
    use sea_orm::{ConnectionTrait, Database};

    let (rig, process) = Rig::installed(61).await;
    let beside = Database::connect(format!("sqlite://{}", rig.folder.path().join("db").display())).await.unwrap();
    let refuse = "CREATE TRIGGER refuse BEFORE UPDATE OF tokens ON oauth_installs BEGIN SELECT RAISE(ABORT, 'no'); END";
    beside.execute_unprepared(refuse).await.unwrap();
    assert_eq!(process.ask().await.unwrap_err().kind, FailureKind::Retryable);
    assert!(rig.vendor.server.requests().iter().all(|request| request.path != "/user"));

    beside.execute_unprepared("DROP TRIGGER refuse").await.unwrap();
    assert_eq!((process.ask().await, rig.vendor.refreshes()), (Ok(()), 1));
}

#[tokio::test]
async fn a_failed_refresh_leaves_a_token_that_still_works_in_use() {
    let (rig, process) = Rig::installed(56).await;
    rig.vendor.revoke_refresh_token();
    assert_eq!(join_all((0..5).map(|_| process.ask())).await, vec![Ok(()); 5]);
    assert_eq!(rig.vendor.refreshes(), 1);
}

#[tokio::test]
async fn a_revoked_install_says_to_install_again_and_that_mends_it() {
    let (rig, process) = Rig::installed(61).await;
    rig.vendor.revoke_refresh_token();
    let Failure { kind, message, .. } = process.ask().await.unwrap_err();
    assert_eq!(kind, FailureKind::Authorization);
    assert!(message.contains("bad_refresh_token") && message.ends_with("/oauth/github/install"), "{message}");

    process.app.finish(rig.callback(&process, Utc::now()).await, Utc::now()).await.unwrap();
    assert_eq!(process.ask().await, Ok(()));
}

#[tokio::test]
async fn a_token_without_an_end_is_never_refreshed() {
    let (rig, long_ago) = (Rig::new(), Utc::now() - TimeDelta::days(999));
    let process = rig.process(KEY).await;
    rig.vendor.last_for(None);
    process.app.finish(rig.callback(&process, long_ago).await, long_ago).await.unwrap();
    assert_eq!(process.ask().await, Ok(()));
    rig.vendor.revoke_access_token();
    assert_eq!((process.ask().await.unwrap_err().kind, rig.vendor.refreshes()), (FailureKind::Authorization, 0));
}

#[tokio::test]
async fn a_wrong_key_is_named_and_loses_nothing() {
    let (rig, process) = Rig::installed(61).await;
    let failure = rig.process(&KEY.to_uppercase()).await.ask().await.unwrap_err();
    assert_eq!(failure.kind, FailureKind::Authorization);
    assert!(failure.message.starts_with("SENTINEL_ENCRYPTION_KEY does not open what is stored"), "{failure}");
    assert_eq!(process.ask().await, Ok(()));
}
