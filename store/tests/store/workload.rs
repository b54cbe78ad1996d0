use futures_util::future::join_all;
use sentinel_domain::{
    Digest,
    approval::{Action, ApprovalRequest, Closure, Snapshot},
    command::{Command, Release},
    lifecycle::Mode,
    remediation::{Revision, Workload},
};
use sentinel_store::{Commit, Lock, StoreError};

use crate::support::{Fixture, Owned, at};

pub fn request(id: &str, workload: &str) -> ApprovalRequest {
    let [cluster, namespace, name] = workload.split('/').collect::<Vec<_>>()[..] else { panic!("{workload}") };
    let revision = |number| Revision { number, version: None, template_hash: Digest::of(&number) };
    ApprovalRequest {
        id: id.into(),
        investigation_id: "any".into(),
        cluster: "main".into(),
        action: Action::Rollback,
        service: name.into(),
        evidence_summary: "It broke after the deploy".into(),
        citations: vec![],
        expected_effect: "It recovers".into(),
        risk: "Low".into(),
        undoes: vec![],
        difference: vec![],
        expires_at: at(900),
        authorized_approvers: vec![],
        chat_approvers: vec![],
        is_draft: false,
        snapshot: Snapshot {
            investigation_id: "any".into(),
            mode: Mode::Live,
            proposal_version: Digest::of(&id),
            // A UID of its own for each request, since the lock must not depend on it.
            workload: Workload {
                cluster: cluster.into(),
                namespace: namespace.into(),
                name: name.into(),
                uid: id.into(),
            },
            current: revision(2),
            target: revision(1),
        },
        idempotency_key: Digest::of(&id),
    }
}

pub const API: &str = "east/shop/api";

pub async fn lock(store: &Fixture, owned: &Owned, id: &str, workload: &str) -> Lock {
    store.lock_workload(&owned.id, owned.epoch, &request(id, workload)).await.unwrap()
}

fn held_by(id: &str) -> Lock {
    Lock::HeldBy(Box::new(request(id, API)))
}

fn expired(id: &str) -> Release {
    Release { request_id: id.into(), closure: Some(Closure::Expired), result: None }
}

fn abandoned(id: &str) -> Command {
    Command::WorkloadReleased(Release { request_id: id.into(), closure: None, result: None })
}

async fn leave(store: &Fixture, owned: &Owned, id: &str) {
    store.commit(Commit { leave_workload: Some(expired(id)), ..owned.commit(1) }).await.unwrap();
}

#[tokio::test]
async fn of_those_that_race_for_a_workload_one_holds_it_and_the_rest_hear_of_its_release_once() {
    let store = Fixture::new().await;
    let mut all = join_all(["a", "b", "c", "d", "e"].map(|name| store.own(name))).await;
    let mut locks = join_all(all.iter().map(|owned| lock(&store, owned, &owned.id, API))).await;
    let winner = locks.iter().position(|lock| *lock == Lock::Acquired).unwrap();
    let (holder, _) = (all.remove(winner), locks.remove(winner));
    assert_eq!(locks, vec![held_by(&holder.id); 4]);
    assert_eq!(lock(&store, &all[0], "again", API).await, held_by(&holder.id));

    leave(&store, &holder, &holder.id).await;
    assert_eq!(lock(&store, &holder, "later", API).await, Lock::Acquired);
    leave(&store, &holder, "later").await;
    for waiter in &all {
        assert_eq!(store.commands(&waiter.id).await, [Command::WorkloadReleased(expired(&holder.id))]);
    }
    assert_eq!(store.commands(&holder.id).await, []);
    assert_eq!(lock(&store, &all[0], "next", API).await, Lock::Acquired);
}

#[tokio::test]
async fn cluster_namespace_and_name_each_tell_workloads_apart() {
    let store = Fixture::new().await;
    for workload in [API, "west/shop/api", "east/test/api", "east/shop/web"] {
        assert_eq!(lock(&store, &store.own(workload).await, "r", workload).await, Lock::Acquired);
    }
}

#[tokio::test]
async fn the_holder_asking_again_replaces_its_request_and_keeps_its_waiters() {
    let store = Fixture::new().await;
    let [holder, early, late] = [store.own("a").await, store.own("b").await, store.own("c").await];
    lock(&store, &holder, "first", API).await;
    lock(&store, &early, "r", API).await;
    assert_eq!(lock(&store, &holder, "second", API).await, Lock::Acquired);
    assert_eq!(lock(&store, &late, "r", API).await, held_by("second"));

    store.give_up(&holder.id, holder.epoch, "it crashed".into(), at(1)).await.unwrap();
    assert_eq!(store.commands(&early.id).await, [abandoned("second")]);
    assert_eq!(lock(&store, &late, "r", API).await, Lock::Acquired);
}

#[tokio::test]
async fn a_waiter_that_leaves_frees_nothing_and_hears_nothing() {
    let store = Fixture::new().await;
    let [holder, quitter, other] = [store.own("a").await, store.own("b").await, store.own("c").await];
    lock(&store, &holder, "held", API).await;
    lock(&store, &quitter, "r", API).await;
    leave(&store, &quitter, "held").await;
    assert_eq!(lock(&store, &other, "r", API).await, held_by("held"));

    leave(&store, &holder, "held").await;
    assert_eq!(store.commands(&quitter.id).await, []);
}

#[tokio::test]
async fn asking_for_another_workload_leaves_the_first() {
    let store = Fixture::new().await;
    let [mover, waiter] = [store.own("a").await, store.own("b").await];
    lock(&store, &mover, "first", API).await;
    lock(&store, &waiter, "r", API).await;
    assert_eq!(lock(&store, &mover, "second", "east/shop/web").await, Lock::Acquired);
    assert_eq!(store.commands(&waiter.id).await, [abandoned("first")]);
    assert_eq!(lock(&store, &waiter, "r", API).await, Lock::Acquired);
}

#[tokio::test]
async fn a_lock_outlasts_its_owner_who_can_neither_take_nor_drop_one() {
    let store = Fixture::new().await;
    let [old, other] = [store.own("a").await, store.own("b").await];
    lock(&store, &old, "held", API).await;
    store.claim(&old.id).await.unwrap();

    assert_eq!(store.lock_workload(&old.id, old.epoch, &request("stale", API)).await, Err(StoreError::Conflict));
    let leaving = Commit { leave_workload: Some(expired("held")), ..old.commit(1) };
    assert_eq!(store.commit(leaving).await, Err(StoreError::Conflict));
    assert_eq!(lock(&store, &other, "r", API).await, held_by("held"));
}
