use futures_util::future::join_all;
use sentinel_domain::{
    ContextId,
    approval::Refusal,
    command::Verdict,
    event::{Event, Record},
    lifecycle::Status,
};
use sentinel_store::{Commit, StoreError, Urgency};

use crate::support::{Fixture, Owned, at, event, incident, with_status};

#[tokio::test]
async fn each_context_has_its_own_versions_and_history_keeps_commit_order() {
    let store = Fixture::new().await;
    let owned = store.own("a").await;
    store.own("bystander").await;
    // Neither the times nor the contexts' names are in commit order.
    let steps = [("zeta", 0, 9), ("parent", 1, 8), ("alpha", 0, 7), ("zeta", 1, 6)];
    for (context, version, n) in steps {
        let commit = Commit { context: context.into(), at: at(n), events: vec![event(n)], ..owned.commit(version) };
        store.commit(commit).await.unwrap();
    }

    let expected = steps.map(|(context, version, n)| Record {
        context_id: context.into(),
        version: version + 1,
        at: at(n),
        event: event(n),
    });
    assert_eq!(store.history(&owned.id).await.unwrap()[1..], expected);
    assert_eq!(store.load(&owned.id, &"zeta".into()).await, Ok(vec![expected[0].clone(), expected[3].clone()]));
    assert_eq!(store.load(&owned.id, &"unused".into()).await, Ok(vec![]));
}

#[tokio::test]
async fn one_commit_may_hold_more_events_than_one_statement_can() {
    let store = Fixture::new().await;
    let owned = store.own("a").await;
    store.commit(Commit { events: (2..=6000).map(event).collect(), ..owned.commit(1) }).await.unwrap();
    let records = store.load(&owned.id, &ContextId::parent()).await.unwrap();
    assert!(records.into_iter().skip(1).map(|r| (r.version as i64, r.event)).eq((2..=6000).map(|n| (n, event(n)))));
}

#[tokio::test]
async fn an_unknown_investigation_is_not_found() {
    let store = Fixture::new().await;
    let nobody = Owned { id: "nobody".into(), ..store.own("a").await };
    assert_eq!(store.claim(&nobody.id).await, None);
    assert_eq!(store.history(&nobody.id).await, Err(StoreError::NotFound));
    assert_eq!(store.commit(nobody.commit(0)).await, Err(StoreError::NotFound));
    assert_eq!(store.summary(&nobody.id).await, Ok(None));
}

#[tokio::test]
async fn any_version_but_the_current_one_conflicts_even_with_no_events() {
    let store = Fixture::new().await;
    let owned = store.own("a").await;
    for version in [0, 2, u64::MAX] {
        for events in [vec![], vec![event(1)]] {
            assert_eq!(store.commit(Commit { events, ..owned.commit(version) }).await, Err(StoreError::Conflict));
        }
    }
    assert_eq!(store.commit(owned.commit(1)).await, Ok(()));
}

#[tokio::test]
async fn a_claim_from_another_handle_fences_out_the_earlier_owner() {
    let store = Fixture::new().await;
    let old = store.own("a").await;
    let rival = store.open_again().await.unwrap();
    let new = Owned {
        id: old.id.clone(),
        epoch: rival.claim(&old.id, &"rival".into(), at(0), Urgency::Bulk).await.unwrap().unwrap(),
    };

    assert_eq!(store.commit(old.commit(1)).await, Err(StoreError::Conflict));
    assert_eq!(store.commit(Commit { context: "child".into(), ..old.commit(0) }).await, Err(StoreError::Conflict));
    assert_eq!(store.give_up(&old.id, old.epoch, "it crashed".into(), at(1)).await, Err(StoreError::Conflict));
    assert_eq!(rival.commit(new.commit(1)).await, Ok(()));
}

#[tokio::test]
async fn of_commits_that_race_for_one_version_exactly_one_lands() {
    let store = Fixture::new().await;
    let owned = store.own("a").await;
    let answers = join_all((0..20).map(|n| store.commit(Commit { events: vec![event(n)], ..owned.commit(1) }))).await;

    let winner = answers.iter().position(Result::is_ok).unwrap();
    assert_eq!(answers.iter().filter(|answer| **answer == Err(StoreError::Conflict)).count(), 19);
    let events: Vec<_> = store.history(&owned.id).await.unwrap().into_iter().skip(1).map(|r| r.event).collect();
    assert_eq!(events, [event(winner as i64)]);
}

#[tokio::test]
async fn a_commit_that_fails_at_its_last_statement_leaves_no_trace() {
    let store = Fixture::new().await;
    let owned = store.own("a").await;
    let entry = store.send(&owned.id, 0).await;
    let trigger = "CREATE TRIGGER t BEFORE UPDATE OF status ON investigations";
    let refuse = "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$";
    let [in_postgres, in_sqlite] = [
        format!("{refuse}; {trigger} EXECUTE FUNCTION refuse()"),
        format!("{trigger} BEGIN SELECT RAISE(ABORT, 'no'); END"),
    ];
    store.sql(if store.is_postgres() { &in_postgres } else { &in_sqlite }).await;
    let commit = Commit {
        events: vec![event(1)],
        settled: vec![(entry, Verdict::Accepted)],
        standing: owned.standing(Status::Completed, false, &[]),
        ..owned.commit(1)
    };

    assert_eq!(store.commit(commit).await, Err(StoreError::Database("no".into())));
    assert_eq!(store.history(&owned.id).await.unwrap().len(), 1);
    assert_eq!(store.unsettled(&owned.id).await, [entry]);
}

#[tokio::test]
async fn only_the_parent_sets_the_standing() {
    let store = Fixture::new().await;
    let owned = store.own("a").await;
    let standing = owned.standing(Status::Completed, false, &[]);
    let from_child = Commit { context: "child".into(), standing: standing.clone(), ..owned.commit(0) };
    assert_eq!(store.commit(from_child).await, Err(StoreError::NotTheParent));

    store.commit(Commit { standing: standing.clone(), at: at(30), ..owned.commit(1) }).await.unwrap();
    let listed = store.summary(&owned.id).await.unwrap().unwrap();
    assert_eq!((listed.summary, listed.created_at, listed.updated_at), (standing.unwrap().summary, at(0), at(30)));
}

#[tokio::test]
async fn giving_up_works_when_events_and_commands_are_unreadable() {
    let store = Fixture::new().await;
    let owned = store.own("a").await;
    store.commit(Commit { standing: owned.standing(Status::Running, true, &[5]), ..owned.commit(1) }).await.unwrap();
    let entry = store.send(&owned.id, 0).await;
    store.sql("UPDATE events SET event = '{' || event; UPDATE inbox SET command = '{'").await;
    assert!(matches!(store.history(&owned.id).await, Err(StoreError::Corrupt { what: "event", .. })));
    assert!(matches!(store.inbox(&owned.id).await, Err(StoreError::Corrupt { what: "command", .. })));

    store.give_up(&owned.id, owned.epoch, "it crashed".into(), at(9)).await.unwrap();
    assert_eq!(store.summary(&owned.id).await.unwrap().unwrap().summary.status, Status::Failed);
    assert_eq!(store.list(&with_status(Some(Status::Failed)), None, 10).await.unwrap().investigations.len(), 1);
    assert_eq!(store.swept(100, 10).await, [""; 0]);
    assert!(matches!(store.verdict(entry).await, Ok(Some(Verdict::Refused { refusal: Refusal::WrongState { .. } }))));

    store.sql("UPDATE events SET event = substr(event, 2) WHERE version = 1").await;
    let event = Event::Failed { reason: "it crashed".into() };
    let failed = Record { context_id: ContextId::parent(), version: 2, at: at(9), event };
    assert_eq!(store.history(&owned.id).await.unwrap().last(), Some(&failed));
}

#[tokio::test]
async fn a_follower_gets_what_was_committed_since_in_any_context_and_nothing_of_others() {
    let store = Fixture::new().await;
    let (owned, other) = (store.own("a").await, store.own("b").await);
    let seen = store.events_after(&owned.id, 0).await.unwrap()[0].0;
    store.commit(Commit { context: "z".into(), events: vec![event(1)], ..owned.commit(0) }).await.unwrap();
    store.commit(Commit { events: vec![event(2)], ..other.commit(1) }).await.unwrap();
    store.commit(Commit { events: vec![event(3)], ..owned.commit(1) }).await.unwrap();

    let since = store.events_after(&owned.id, seen).await.unwrap();
    assert_eq!(Vec::from_iter(since.iter().map(|(_, record)| record.event.clone())), [event(1), event(3)]);
    assert_eq!(store.events_after(&owned.id, since[1].0).await, Ok(vec![]));
}

#[tokio::test]
async fn the_first_event_is_the_same_and_in_the_same_place_before_and_after_claims() {
    let store = Fixture::new().await;
    store.own("earlier").await;
    let id = store.admit(incident("a", 7)).await.unwrap().id;
    let queued = store.events_after(&id, 0).await.unwrap();
    let [(seen, first)] = &queued[..] else { panic!("{queued:?}") };
    for _ in 0..3 {
        assert_eq!(store.events_after(&id, 0).await.as_ref(), Ok(&queued));
        assert_eq!(store.events_after(&id, *seen).await, Ok(vec![]));
        assert_eq!(store.load(&id, &ContextId::parent()).await, Ok(vec![first.clone()]));
        assert_eq!(store.load(&id, &"child".into()).await, Ok(vec![]));
        store.claim(&id).await.unwrap();
    }
}

#[tokio::test]
async fn a_reader_that_races_the_first_claim_finds_the_first_event_once() {
    let store = Fixture::new().await;
    for number in 0..100 {
        let id = store.admit(incident(&number.to_string(), 0)).await.unwrap().id;
        let read = async |_| {
            for _ in 0..3 {
                assert_eq!(store.history(&id).await.map(|events| events.len()), Ok(1));
            }
        };
        tokio::join!(store.claim(&id), join_all((0..4).map(read)));
    }
}

#[tokio::test]
async fn a_first_event_keeps_the_format_of_the_build_that_admitted_it() {
    let store = Fixture::new().await;
    let id = store.admit(incident("a", 0)).await.unwrap().id;
    store.sql("UPDATE investigations SET format = 99").await;
    assert_eq!(store.history(&id).await, Err(StoreError::LaterFormat(99)));
    store.claim(&id).await.unwrap();
    assert_eq!(store.history(&id).await, Err(StoreError::LaterFormat(99)));
}
