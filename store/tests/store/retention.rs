use chrono::{TimeDelta, Utc};
use sentinel_domain::{lifecycle::Status, trigger::Kind};
use sentinel_store::{Commit, StoreError};

use crate::{
    support::{Fixture, Owned, at, incident},
    workload::{API, lock},
};

async fn left(store: &Fixture, name: &str, status: Status, second: i64, timers: &[i64]) -> Owned {
    let owned = store.own(name).await;
    let standing = owned.standing(status, false, timers);
    store.commit(Commit { standing, at: at(second), ..owned.commit(1) }).await.unwrap();
    owned
}

#[tokio::test]
async fn only_what_is_finished_old_and_idle_is_forgotten_and_nothing_of_it_is_left() {
    let store = Fixture::new().await;
    for number in 0..45 {
        left(&store, &format!("old-{number}"), Status::Completed, 9, &[]).await;
    }
    left(&store, "recent", Status::Completed, 10, &[]).await;
    left(&store, "waiting", Status::WaitingForApproval, 1, &[]).await;
    left(&store, "watching", Status::Completed, 1, &[500]).await;
    store.send(&left(&store, "asked", Status::Completed, 1, &[]).await.id, 1).await;
    lock(&store, &left(&store, "holding", Status::Completed, 1, &[]).await, "request", API).await;

    assert_eq!(store.forget(at(10)).await, Ok(45));
    assert_eq!(store.list(&Default::default(), None, 100).await.unwrap().investigations.len(), 5);
    assert_eq!(store.history(&"old-0".into()).await, Err(StoreError::NotFound));
    assert_eq!(store.find(Kind::Incident, &"old-0".into()).await, Ok(None));
    assert!(store.admit(incident("old-0", 20)).await.unwrap().created);
}

#[tokio::test]
async fn a_note_is_forgotten_by_its_age() {
    let store = Fixture::new().await;
    store.write_note_once("key", "value").await.unwrap();
    for (hours, kept) in [(-1, Some("value".into())), (1, None)] {
        store.forget(Utc::now() + TimeDelta::hours(hours)).await.unwrap();
        assert_eq!(store.read_note("key").await, Ok(kept));
    }
}

#[tokio::test]
async fn a_note_stays_while_an_investigation_that_may_need_it_does() {
    let store = Fixture::new().await;
    store.admit(incident("running", (Utc::now() - at(60)).num_seconds())).await.unwrap();
    store.write_note_once("card", "posted").await.unwrap();
    store.forget(Utc::now() + TimeDelta::hours(1)).await.unwrap();
    assert_eq!(store.read_note("card").await, Ok(Some("posted".into())));
}
