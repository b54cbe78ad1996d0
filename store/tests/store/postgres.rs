//! PostgreSQL: the same tests as SQLite has, and what only a server can do.

use std::{env, process::Command, time::Duration};

use futures_util::future::join_all;
use sea_orm::{ConnectionTrait, Database, TransactionTrait};
use sentinel_services::Postgres;
use sentinel_store::{Store, StoreError};
use tokio::time::sleep;

use crate::support::{ROOMY, SERVER, incident};

async fn open(url: &str) -> Result<Store, StoreError> {
    Store::open_postgres(url.parse().unwrap()).await
}

async fn until_it_answers(store: &Store) {
    for _ in 0..1200 {
        if store.ping().await.is_ok() {
            return;
        }
        sleep(Duration::from_millis(100)).await;
    }
    panic!("{:?}", store.ping().await);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_test_that_is_not_about_a_file_passes_on_postgres() {
    let server = Postgres::with_settings(&["max_connections=300"]);
    let mut tests = Command::new(env::current_exe().unwrap());
    let tests = tests.args(["--skip", "sqlite::"]).env(SERVER, &server.address).output().unwrap();
    assert!(tests.status.success(), "{}", String::from_utf8_lossy(&tests.stdout));
    let databases: u32 = server.execute("postgres", "SELECT count(*) FROM pg_database").parse().unwrap();
    assert!(databases > 50, "only {databases} tests ran there");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn nodes_that_start_together_migrate_once() {
    let server = Postgres::with_settings(&[]);
    for round in 0..5 {
        server.execute("postgres", &format!("CREATE DATABASE d{round}"));
        let url = server.url("postgres", &format!("d{round}"));
        let open_and_write = async || open(&url).await?.write_note_once("key", "mine").await;
        let firsts = join_all((0..6).map(|_| open_and_write())).await;
        assert_eq!(firsts.into_iter().filter(|first| first.clone().unwrap()).count(), 1);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_server_that_is_down_is_waited_for_and_a_restart_loses_nothing() {
    let mut server = Postgres::with_settings(&[]);
    server.stop();
    let store = open(&server.url("postgres", "postgres")).await.unwrap();
    assert!(matches!(store.admit(incident("a", 0), ROOMY).await, Err(StoreError::Unreachable(_))));

    server.start_again();
    until_it_answers(&store).await;
    let id = store.admit(incident("a", 0), ROOMY).await.unwrap().id;
    server.stop();
    let refusals = join_all((0..500).map(|_| store.write_note_once("key", "value"))).await;
    assert!(refusals.iter().all(|it| it.as_ref().is_err_and(StoreError::is_unavailable)), "{refusals:?}");

    server.start_again();
    until_it_answers(&store).await;
    assert_eq!(store.history(&id).await.unwrap().len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_server_that_turns_us_away_is_quoted() {
    let server = Postgres::with_settings(&[]);
    for (url, reason) in [
        (server.url("postgres", "absent"), "database \"absent\" does not exist"),
        (server.url("nobody", "postgres"), "role \"nobody\" does not exist"),
        (server.url("postgres", "postgres?sslmode=require"), "does not support TLS"),
    ] {
        let message = open(&url).await.unwrap_err().to_string();
        assert!(message.starts_with("cannot use PostgreSQL") && message.contains(reason), "{message}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_locked_table_refuses_writes_as_busy() {
    let server = Postgres::with_settings(&[]);
    let url = server.url("postgres", "postgres");
    let store = open(&url).await.unwrap();
    let locker = Database::connect(&url).await.unwrap().begin().await.unwrap();
    locker.execute_unprepared("LOCK TABLE investigations").await.unwrap();

    assert_eq!(store.admit(incident("a", 0), ROOMY).await, Err(StoreError::Busy));
    locker.rollback().await.unwrap();
    assert!(store.admit(incident("a", 0), ROOMY).await.unwrap().created);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_waits_for_the_disk_whatever_the_server_prefers() {
    let server = Postgres::with_settings(&["synchronous_commit=off", "default_transaction_isolation=serializable"]);
    let store = open(&server.url("postgres", "postgres")).await.unwrap();
    let settings = "current_setting('synchronous_commit') || ', ' || current_setting('transaction_isolation')";
    server.execute("postgres", &format!("ALTER TABLE notes ADD settings TEXT DEFAULT {settings}"));
    store.write_note_once("key", "value").await.unwrap();
    assert_eq!(server.execute("postgres", "SELECT settings FROM notes"), "on, read committed");
}
