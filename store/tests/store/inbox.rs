use futures_util::future::join_all;
use sentinel_domain::{
    Digest,
    approval::{Principal, Refusal},
    command::{Command, Verdict},
    trigger::{Incident, Kind},
};
use sentinel_store::{Admission, Commit, Entry, MAX_UNSETTLED, StoreError};

use crate::support::{Fixture, Owned, at, collect_again, event, incident, watch};

fn promote(by: Principal, incident: &str) -> Command {
    Command::Promote { by, incident: Some(Incident { id: incident.into(), url: None }) }
}

fn person() -> Principal {
    Principal::Person { name: "ana".into(), approver: None }
}

#[tokio::test]
async fn an_entry_waits_in_order_of_arrival_until_it_is_settled() {
    let store = Fixture::new().await;
    let owned = store.own("a").await;
    let first = store.send(&owned.id, 9).await;
    let second = store.send(&owned.id, 5).await;
    assert_eq!(store.unsettled(&owned.id).await, [first, second]);
    assert_eq!(store.verdict(first).await, Ok(None));

    let refused = Verdict::Refused { refusal: Refusal::NotOnCall };
    store.commit(Commit { settled: vec![(first, refused.clone())], ..owned.commit(1) }).await.unwrap();
    assert_eq!(store.verdict(first).await, Ok(Some(refused)));
    let left = Entry { id: second, received_at: at(5), command: collect_again() };
    assert_eq!(store.inbox(&owned.id).await, Ok(vec![left]));
}

#[tokio::test]
async fn delivery_to_an_unknown_investigation_is_refused() {
    let store = Fixture::new().await;
    assert_eq!(store.deliver(&"nobody".into(), collect_again(), None, at(0)).await, Err(StoreError::NotFound));
}

#[tokio::test]
async fn a_dedupe_key_counts_once_for_each_investigation_even_after_settling() {
    let store = Fixture::new().await;
    let (a, b) = (store.own("a").await, store.own("b").await);
    let deliver = async |to: &Owned| {
        store.deliver(&to.id, collect_again(), Some(Digest::of_bytes("delivery")), at(0)).await.unwrap()
    };
    let copies = join_all((0..20).map(|_| deliver(&a))).await;
    let first = copies[0];
    assert_eq!(copies, [first; 20]);
    assert_eq!(store.unsettled(&a.id).await, [first]);
    assert_ne!(deliver(&b).await, first);

    store.commit(Commit { settled: vec![(first, Verdict::Accepted)], ..a.commit(1) }).await.unwrap();
    assert_eq!(deliver(&a).await, first);
    assert_eq!(store.unsettled(&a.id).await, []);
}

#[tokio::test]
async fn a_full_inbox_refuses_new_commands_but_not_a_repeat_or_its_incident() {
    let store = Fixture::new().await;
    let id = store.admit(watch("w", 0)).await.unwrap().id;
    let owned = Owned { epoch: store.claim(&id).await.unwrap(), id: id.clone() };
    let key = Some(Digest::of_bytes("first"));
    let first = store.deliver(&id, collect_again(), key.clone(), at(0)).await.unwrap();
    join_all((1..MAX_UNSETTLED).map(|_| store.send(&id, 0))).await;

    assert_eq!(store.deliver(&id, collect_again(), None, at(0)).await, Err(StoreError::InboxFull));
    assert_eq!(store.deliver(&id, collect_again(), key, at(0)).await, Ok(first));
    store.commit(Commit { settled: vec![(first, Verdict::Accepted)], ..owned.commit(1) }).await.unwrap();
    store.send(&id, 0).await;

    store.admit(Admission { adopt_watch_since: Some(at(0)), ..incident("P1", 1) }).await.unwrap();
    assert_eq!(store.unsettled(&id).await.len(), 1001);
}

#[tokio::test]
async fn a_verdict_never_changes_and_only_its_own_investigation_gives_it() {
    let store = Fixture::new().await;
    let (a, b) = (store.own("a").await, store.own("b").await);
    let entry = store.send(&a.id, 0).await;
    let refuse = vec![(entry, Verdict::Refused { refusal: Refusal::Expired })];

    assert_eq!(store.commit(Commit { settled: refuse.clone(), ..b.commit(1) }).await, Err(StoreError::Conflict));
    store.commit(Commit { settled: vec![(entry, Verdict::Accepted)], ..a.commit(1) }).await.unwrap();
    assert_eq!(store.commit(Commit { settled: refuse, ..a.commit(1) }).await, Err(StoreError::Conflict));
    assert_eq!(store.verdict(entry).await, Ok(Some(Verdict::Accepted)));
}

#[tokio::test]
async fn a_commit_that_needs_an_empty_inbox_must_settle_all_of_it() {
    let store = Fixture::new().await;
    let (owned, other) = (store.own("a").await, store.own("b").await);
    store.send(&other.id, 0).await;
    let entries = [store.send(&owned.id, 0).await, store.send(&owned.id, 0).await];
    let settling = |count: usize| Commit {
        events: vec![event(1)],
        settled: entries[..count].iter().map(|entry| (*entry, Verdict::Accepted)).collect(),
        require_empty_inbox: true,
        ..owned.commit(1)
    };

    assert_eq!(store.commit(settling(1)).await, Err(StoreError::InboxNotEmpty));
    assert_eq!(store.unsettled(&owned.id).await, entries);
    assert_eq!(store.history(&owned.id).await.unwrap().len(), 1);
    assert_eq!(store.commit(settling(2)).await, Ok(()));
}

#[tokio::test]
async fn only_a_persons_first_promotion_binds_the_incidents_key() {
    let store = Fixture::new().await;
    let id = store.admit(watch("w", 0)).await.unwrap().id;
    for command in [promote(Principal::Operator, "P0"), promote(person(), "P1"), promote(person(), "P2")] {
        store.deliver(&id, command, None, at(1)).await.unwrap();
    }
    for (incident, holder) in [("P0", None), ("P1", Some(id.clone())), ("P2", None)] {
        assert_eq!(store.find(Kind::Incident, &incident.into()).await, Ok(holder));
    }
    assert_eq!(store.unsettled(&id).await.len(), 3);
    assert!(store.admit(Admission { adopt_watch_since: Some(at(0)), ..incident("P3", 2) }).await.unwrap().created);

    store.deliver(&"P3".into(), promote(person(), "P4"), None, at(3)).await.unwrap();
    assert_eq!(store.find(Kind::Incident, &"P4".into()).await, Ok(None));
}

#[tokio::test]
async fn promotion_to_an_incident_that_has_an_investigation_stores_nothing() {
    let store = Fixture::new().await;
    let holder = store.own("P1").await.id;
    let id = store.admit(watch("w", 0)).await.unwrap().id;
    assert_eq!(store.deliver(&id, promote(person(), "P1"), None, at(1)).await, Err(StoreError::KeyTaken(holder)));
    assert_eq!(store.unsettled(&id).await, []);
}
