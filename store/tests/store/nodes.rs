//! Leases, and who may claim what.

use std::time::Duration;

use futures_util::future::join_all;
use sentinel_domain::{NodeId, lifecycle::Status};
use sentinel_store::{Commit, Epoch, Need, StoreError, Urgency};

use crate::support::{Fixture, NODE, at, incident};

const LONG: Duration = Duration::from_secs(3000);

async fn claim(store: &Fixture, name: &str, node: &str) -> Option<Epoch> {
    store.store.claim(&name.into(), &node.into(), at(5), Urgency::Bulk).await.unwrap()
}

async fn needs(store: &Fixture, node: &str) -> Vec<Need> {
    store.due(&node.into(), at(5), 10).await.unwrap().iter().map(|due| due.need).collect()
}

#[tokio::test]
async fn work_stays_with_a_live_node_and_moves_when_its_lease_lapses_or_is_given_up() {
    let (store, owner) = (Fixture::new().await, NodeId::new(NODE));
    store.renew_lease(&owner, LONG).await.unwrap();
    let owned = store.own("a").await;
    store.send(&owned.id, 1).await;
    assert_eq!((needs(&store, "other").await, claim(&store, "a", "other").await), (vec![], None));
    assert_eq!(needs(&store, NODE).await, [Need::Mail]);

    store.renew_lease(&owner, Duration::ZERO).await.unwrap();
    let member = store.members().await.unwrap().remove(0);
    assert_eq!((member.id, member.is_live, member.owns), (owner.clone(), false, vec![owned.id.clone()]));
    assert_eq!(needs(&store, "other").await, [Need::Orphan]);
    store.renew_lease(&"other".into(), LONG).await.unwrap();
    assert!(claim(&store, "a", "other").await > Some(owned.epoch));

    // A node that wakes from a pause gets its lease back, but not its work.
    store.renew_lease(&owner, LONG).await.unwrap();
    assert_eq!(
        (store.commit(owned.commit(1)).await, claim(&store, "a", NODE).await),
        (Err(StoreError::Conflict), None)
    );
    store.leave_cluster(&"other".into()).await.unwrap();
    assert!(claim(&store, "a", NODE).await.is_some());
}

#[tokio::test]
async fn a_parked_investigation_is_nobodys_and_can_be_claimed_only_with_something_due() {
    let store = Fixture::new().await;
    store.renew_lease(&NODE.into(), LONG).await.unwrap();
    store.renew_lease(&"other".into(), LONG).await.unwrap();
    let owned = store.own("a").await;
    let standing = owned.standing(Status::WaitingForApproval, false, &[6]);
    store.commit(Commit { standing, ..owned.commit(1) }).await.unwrap();
    assert_eq!(claim(&store, "a", "other").await, None);

    store.send(&owned.id, 1).await;
    assert!(claim(&store, "a", "other").await.is_some());
    assert_eq!(claim(&store, "a", NODE).await, None);
}

#[tokio::test]
async fn of_nodes_that_race_for_an_investigation_one_gets_it() {
    let store = Fixture::new().await;
    let nodes = Vec::from_iter((0..8).map(|number| format!("node-{number}")));
    for node in &nodes {
        store.renew_lease(&node.as_str().into(), LONG).await.unwrap();
    }
    for name in (0..20).map(|number| number.to_string()) {
        store.admit(incident(&name, 0)).await.unwrap();
        let claims = join_all(nodes.iter().map(|node| claim(&store, &name, node))).await;
        assert_eq!(claims.iter().flatten().count(), 1);
    }
}

#[tokio::test]
async fn once_a_later_build_has_the_store_this_one_gets_no_lease_and_fails_nothing() {
    for (later, refusal) in [
        ("INSERT INTO seaql_migrations VALUES ('m9999_future', 0)", StoreError::LaterSchema("m9999_future".into())),
        ("INSERT INTO formats VALUES (9999)", StoreError::LaterFormat(9999)),
    ] {
        let store = Fixture::new().await;
        store.renew_lease(&NODE.into(), LONG).await.unwrap();
        let owned = store.own("a").await;
        store.sql(later).await;
        assert_eq!(store.renew_lease(&NODE.into(), LONG).await, Err(refusal.clone()));
        assert_eq!(store.ping().await, Err(refusal.clone()));
        assert_eq!(store.give_up(&owned.id, owned.epoch, "it cannot be read".into(), at(9)).await, Err(refusal));
        assert_eq!(store.summary(&owned.id).await.unwrap().unwrap().summary.status, Status::Running);
    }
}
