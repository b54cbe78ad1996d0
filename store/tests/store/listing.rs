use chrono::TimeDelta;
use sentinel_domain::{
    Time,
    command::Verdict,
    lifecycle::{Status, Timer, TimerKind},
};
use sentinel_store::{Admission, Commit, Selection, Standing, StoreError};

use crate::{
    support::{Fixture, Owned, at, incident, with_status},
    workload::{API, lock},
};

async fn stand(store: &Fixture, owned: &Owned, second: i64, active: bool, timers: &[i64]) {
    let standing = owned.standing(Status::Running, active, timers);
    store.commit(Commit { standing, at: at(second), ..owned.commit(1) }).await.unwrap();
}

async fn parked(store: &Fixture, name: &str, timers: &[i64]) -> Owned {
    let owned = store.own(name).await;
    stand(store, &owned, 1, false, timers).await;
    owned
}

#[tokio::test]
async fn the_sweep_gives_workloads_then_inboxes_then_the_rest_oldest_first_and_each_once() {
    let store = Fixture::new().await;
    parked(&store, "idle", &[]).await;
    parked(&store, "timer-not-yet", &[101]).await;
    parked(&store, "timer-a", &[100]).await;
    parked(&store, "timer-b", &[500, 40]).await;
    let busy = parked(&store, "active-b", &[]).await;
    stand(&store, &busy, 10, true, &[]).await;
    stand(&store, &busy, 90, true, &[]).await;
    store.admit(incident("active-a", 20)).await.unwrap();
    let everything = store.own("inbox-a").await;
    stand(&store, &everything, 1, true, &[2]).await;
    let asked = parked(&store, "inbox-b", &[]).await;
    for (to, second) in [(&asked, 50), (&everything, 60), (&asked, 70)] {
        store.send(&to.id, second).await;
    }

    lock(&store, &parked(&store, "holder", &[100]).await, "request", API).await;

    let expected = ["holder", "inbox-b", "inbox-a", "active-b", "active-a", "timer-b", "timer-a"];
    assert_eq!(store.swept(100, usize::MAX).await, expected);
    for limit in 0..=expected.len() {
        assert_eq!(store.swept(100, limit).await[..limit.min(5)], expected[..limit.min(5)]);
    }
}

#[tokio::test]
async fn a_head_start_passes_only_those_who_came_within_it_and_mail_passes_nobody() {
    let store = Fixture::new().await;
    for (name, second, ahead) in
        [("long-waiting", 0, 0), ("recent", 50, 0), ("important", 100, 60), ("acknowledged", 110, 0)]
    {
        store.admit(Admission { head_start: TimeDelta::seconds(ahead), ..incident(name, second) }).await.unwrap();
    }
    store.send(&"acknowledged".into(), 111).await;
    assert_eq!(store.swept(200, 10).await, ["long-waiting", "important", "recent", "acknowledged"]);
}

#[tokio::test]
async fn one_that_has_paused_on_its_way_to_a_request_passes_those_that_are_yet_to_start() {
    let store = Fixture::new().await;
    store.admit(incident("queued", 0)).await.unwrap();
    for (name, kind) in [("recollects", TimerKind::CollectAgain), ("proposes", TimerKind::Links)] {
        let (owned, timers) = (store.own(name).await, vec![Timer { kind, due: at(10) }]);
        let standing = owned.standing(Status::Running, false, &[]).map(|standing| Standing { timers, ..standing });
        store.commit(Commit { standing, ..owned.commit(1) }).await.unwrap();
    }
    assert_eq!(store.swept(9, 10).await, ["queued"]);
    assert_eq!(store.swept(10, 10).await, ["proposes", "queued", "recollects"]);
}

#[tokio::test]
async fn an_investigation_leaves_the_sweep_when_its_timers_are_replaced_and_its_inbox_is_settled() {
    let store = Fixture::new().await;
    let owned = parked(&store, "a", &[10]).await;
    store.commit(owned.commit(1)).await.unwrap();
    assert_eq!(store.swept(10, 5).await, ["a"]);
    stand(&store, &owned, 11, false, &[20]).await;
    assert_eq!(store.swept(19, 5).await, [""; 0]);

    for entry in [store.send(&owned.id, 12).await, store.send(&owned.id, 13).await] {
        assert_eq!(store.swept(19, 5).await, ["a"]);
        store.commit(Commit { settled: vec![(entry, Verdict::Accepted)], ..owned.commit(1) }).await.unwrap();
    }
    assert_eq!(store.swept(19, 5).await, [""; 0]);
}

#[tokio::test]
async fn a_timer_at_either_end_of_time_keeps_its_meaning() {
    let store = Fixture::new().await;
    for (name, due) in [("never", Time::MAX_UTC), ("long-ago", Time::MIN_UTC)] {
        let owned = store.own(name).await;
        let timers = vec![Timer { kind: TimerKind::Verify, due }];
        let standing = owned.standing(Status::Running, false, &[]).map(|standing| Standing { timers, ..standing });
        store.commit(Commit { standing, ..owned.commit(1) }).await.unwrap();
    }
    assert_eq!(store.swept(0, 5).await, ["long-ago"]);
}

async fn page(
    store: &Fixture,
    status: Option<Status>,
    cursor: Option<String>,
    limit: usize,
) -> (String, Option<String>) {
    let page = store.list(&with_status(status), cursor.as_deref(), limit).await.unwrap();
    (page.investigations.iter().map(|listed| listed.id.as_str()).collect(), page.next_cursor)
}

#[tokio::test]
async fn pages_run_newest_first_through_ties_and_new_arrivals() {
    let store = Fixture::new().await;
    assert_eq!(page(&store, None, None, 2).await, (String::new(), None));
    for (name, second) in [("z", 1), ("b", 2), ("é", 2), ("c", 2), ("d", 2), ("a", 3)] {
        store.admit(incident(name, second)).await.unwrap();
    }

    let (first, cursor) = page(&store, None, None, 2).await;
    store.admit(incident("n", 4)).await.unwrap();
    let (second, cursor) = page(&store, None, cursor, 2).await;
    let (third, cursor) = page(&store, None, cursor, 2).await;
    assert_eq!([first, second, third], ["aé", "dc", "bz"]);
    assert_eq!(cursor, None);
    assert_eq!(page(&store, None, None, usize::MAX).await, ("naédcbz".into(), None));
    assert_eq!(page(&store, None, None, 0).await.0, "n");
}

#[tokio::test]
async fn a_listing_can_be_narrowed_to_one_status() {
    let store = Fixture::new().await;
    let completed = Some(Status::Completed);
    for (name, status) in [("a", Status::Completed), ("b", Status::Running), ("c", Status::Completed)] {
        let owned = store.own(name).await;
        store.commit(Commit { standing: owned.standing(status, false, &[]), ..owned.commit(1) }).await.unwrap();
    }
    let (first, cursor) = page(&store, completed, None, 1).await;
    assert_eq!(first, "c");
    assert_eq!(page(&store, completed, cursor, 1).await, ("a".into(), None));
}

#[tokio::test]
async fn every_status_is_listed_in_one_order_unless_it_is_left_out() {
    use Status::{Completed, Failed, InsufficientConfidence, Running, WaitingForApproval};

    let store = Fixture::new().await;
    let statuses = [Completed, Running, Failed, Completed, WaitingForApproval, InsufficientConfidence, Running];
    for ((name, second), status) in "cfagbde".chars().zip([1, 2, 3, 3, 4, 4, 4]).zip(statuses) {
        let id = store.admit(incident(&name.to_string(), second)).await.unwrap().id;
        let owned = Owned { epoch: store.claim(&id).await.unwrap(), id };
        store.commit(Commit { standing: owned.standing(status, false, &[]), ..owned.commit(1) }).await.unwrap();
    }
    for limit in 1..=8 {
        let (mut all, mut cursor) = page(&store, None, None, limit).await;
        while cursor.is_some() {
            let (more, next) = page(&store, None, cursor, limit).await;
            (all, cursor) = (all + &more, next);
        }
        assert_eq!(all, "edbgafc");
    }
    for (status, expected) in [(None, "edbaf"), (Some(Running), "ef"), (Some(Completed), "")] {
        let selection = Selection { status, except: Some(Completed), ..Default::default() };
        let listed = store.list(&selection, None, 10).await.unwrap().investigations;
        assert_eq!(listed.iter().map(|it| it.id.as_str()).collect::<String>(), expected);
    }
}

#[tokio::test]
async fn a_cursor_that_was_made_up_or_cut_short_is_refused() {
    let store = Fixture::new().await;
    store.own("first").await;
    store.own("second").await;
    let real = page(&store, None, None, 1).await.1.unwrap();
    for cursor in (0..real.len()).map(|end| &real[..end]).chain(["page-2", "é", "ff", "7820790a"]) {
        assert_eq!(store.list(&Default::default(), Some(cursor), 1).await, Err(StoreError::BadCursor), "{cursor}");
    }
}
