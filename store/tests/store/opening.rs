use std::thread;

use sentinel_domain::event::FORMAT_VERSION;
use sentinel_store::{Commit, StoreError};

use crate::support::{Fixture, briefly, event};

#[tokio::test]
async fn everything_is_there_after_reopening() {
    let mut store = Fixture::new().await;
    let owned = store.own("a").await;
    let entry = store.send(&owned.id, 0).await;
    store.commit(Commit { events: vec![event(1)], ..owned.commit(1) }).await.unwrap();
    assert_eq!(store.write_note_once("key", "first").await, Ok(true));
    let history = store.history(&owned.id).await.unwrap();
    store.close().await;

    store.store = store.open_again().await.unwrap();
    assert_eq!(store.history(&owned.id).await, Ok(history));
    assert_eq!(store.unsettled(&owned.id).await, [entry]);
    assert!(store.claim(&owned.id).await.unwrap() > owned.epoch);
    assert_eq!(store.write_note_once("key", "second").await, Ok(false));
    assert_eq!(store.read_note("key").await, Ok(Some("first".into())));
    assert_eq!(store.read_note("other").await, Ok(None));
}

#[test]
fn the_store_outlives_the_runtimes_that_open_and_call_it() {
    let store = briefly(Fixture::new());
    thread::scope(|scope| {
        for name in ["a", "b", "c", "d", "e", "f"] {
            let store = &store;
            scope.spawn(move || {
                let owned = briefly(store.own(name));
                for version in 1..10 {
                    briefly(store.commit(Commit { events: vec![event(0)], ..owned.commit(version) })).unwrap();
                    assert_eq!(briefly(store.history(&owned.id)).unwrap().len() as u64, version + 1);
                }
            });
        }
    });
}

#[tokio::test]
async fn a_later_format_is_refused_on_reading_and_on_opening() {
    let store = Fixture::new().await;
    let id = store.own("a").await.id;
    store.send(&id, 0).await;
    let later = i64::from(FORMAT_VERSION) + 1;
    for table in ["events", "inbox", "investigations"] {
        store.sql(&format!("UPDATE {table} SET format = format + 1")).await;
    }
    store.sql("UPDATE formats SET version = version + 1").await;

    assert_eq!(store.history(&id).await, Err(StoreError::LaterFormat(later)));
    assert_eq!(store.inbox(&id).await, Err(StoreError::LaterFormat(later)));
    assert_eq!(store.summary(&id).await, Err(StoreError::LaterFormat(later)));
    assert_eq!(store.open_again().await.unwrap_err(), StoreError::LaterFormat(later));
}

#[tokio::test]
async fn an_unknown_migration_is_refused_by_name() {
    let store = Fixture::new().await;
    store.sql("INSERT INTO seaql_migrations VALUES ('m9999_future', 0)").await;
    assert_eq!(store.open_again().await.unwrap_err(), StoreError::LaterSchema("m9999_future".into()));
}
