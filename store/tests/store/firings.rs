//! Which Watch an alert joins, and when alerts give way.

use sentinel_domain::{
    Digest,
    trigger::{Episode, Firing, Kind},
};
use sentinel_store::{Admission, StoreError};

use crate::support::{Fixture, at, incident, watch};

pub fn episode(name: &str) -> (Episode, Admission) {
    let (digest, admission) = (Digest::of(&name), watch(name, 0));
    let firing = Firing { key: digest.clone(), member: digest.clone(), since: at(0), until: None, is_numbered: false };
    (Episode { topic: digest, alert: admission.alert.clone(), firings: vec![firing] }, admission)
}

#[tokio::test]
async fn a_backlog_refuses_a_whole_delivery_but_neither_a_repeat_nor_an_incident() {
    let store = Fixture::new().await;
    let first = store.follow_episodes(vec![episode("a")], 2).await.unwrap().watches.remove(0);
    assert_eq!(store.follow_episodes(vec![episode("b"), episode("c")], 2).await, Err(StoreError::Overloaded));
    assert_eq!(store.find(Kind::Watch, &"b".into()).await, Ok(None));

    assert!(store.follow_episodes(vec![episode("b")], 2).await.unwrap().watches[0].created);
    assert_eq!(store.follow_episodes(vec![episode("a")], 2).await.unwrap().watches[0].id, first.id);
    assert!(store.admit(incident("P1", 1)).await.unwrap().created);
}

#[tokio::test]
async fn an_incident_prefers_a_watch_that_still_fires_to_a_newer_one_that_has_cleared() {
    let store = Fixture::new().await;
    let (mut newer, admission) = episode("newer");
    let admission = Admission { at: at(20), ..admission };
    store.follow_episodes(vec![episode("older"), (newer.clone(), admission.clone())], 10).await.unwrap();
    newer.firings[0].until = Some(at(30));
    store.follow_episodes(vec![(newer, admission)], 10).await.unwrap();

    for (name, promoted) in [("P1", "older"), ("P2", "newer")] {
        let paged = Admission { adopt_watch_since: Some(at(0)), ..incident(name, 40) };
        assert_eq!(store.admit(paged).await.unwrap().id, promoted.into());
    }
}
