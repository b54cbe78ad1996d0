use std::collections::HashSet;

use futures_util::future::join_all;
use sentinel_domain::{
    ContextId,
    command::Command,
    event::{Event, Record},
    trigger::{Incident, Kind},
};
use sentinel_store::{Admission, Admitted, StoreError};

use crate::support::{Fixture, ROOMY, at, incident, watch};

fn adopting(name: &str, since: i64) -> Admission {
    Admission { adopt_watch_since: Some(at(since)), ..incident(name, 100) }
}

#[tokio::test]
async fn a_new_investigation_is_opened_active_and_findable() {
    let store = Fixture::new().await;
    let admission = Admission { id: "one".into(), ..incident("P1", 7) };
    assert_eq!(store.admit(admission.clone()).await, Ok(Admitted { id: "one".into(), created: true }));

    let event = Event::Opened { trigger: admission.trigger, alert: admission.alert };
    let opened = Record { context_id: ContextId::parent(), version: 1, at: at(7), event };
    assert_eq!(store.history(&admission.id).await, Ok(vec![opened]));
    assert_eq!(store.summary(&admission.id).await.unwrap().unwrap().summary, admission.summary);
    assert_eq!(store.swept(7, 10).await, ["one"]);
    assert_eq!(store.find(Kind::Incident, &"P1".into()).await, Ok(Some("one".into())));
    assert_eq!(store.find(Kind::Watch, &"P1".into()).await, Ok(None));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn racing_admissions_through_two_writers_create_one_investigation() {
    let fixture = Fixture::new().await;
    let stores = [fixture.store.clone(), fixture.open_again().await.unwrap()];
    let racing = (0..100).map(|n| {
        let store = stores[n % 2].clone();
        tokio::spawn(async move {
            store.admit(Admission { id: format!("try-{n}").into(), ..incident("P1", 0) }, ROOMY).await
        })
    });
    let answers: Vec<_> = join_all(racing).await.into_iter().map(|answer| answer.unwrap().unwrap()).collect();

    assert_eq!(answers.iter().filter(|answer| answer.created).count(), 1);
    assert_eq!(answers.iter().map(|answer| &answer.id).collect::<HashSet<_>>().len(), 1);
    assert_eq!(fixture.list(&Default::default(), None, 10).await.unwrap().investigations.len(), 1);
    assert_eq!(fixture.history(&answers[0].id).await.unwrap().len(), 1);
}

#[tokio::test]
async fn past_the_limit_a_new_incident_is_refused_and_a_repeat_is_not() {
    let store = Fixture::new().await;
    let admit = async |name: String| store.store.admit(incident(&name, 0), 10).await;
    let answers = join_all((0..25).map(|number| admit(number.to_string()))).await;
    assert!(answers[..10].iter().all(|answer| answer.as_ref().unwrap().created));
    assert_eq!(answers[10..], vec![Err(StoreError::Overloaded); 15]);
    assert_eq!(admit("3".into()).await, Ok(Admitted { id: "3".into(), created: false }));
    assert_eq!(store.active().await, Ok(10));
}

#[tokio::test]
async fn batches_that_overlap_in_opposite_orders_give_each_incident_one_investigation() {
    let fixture = Fixture::new().await;
    let other = fixture.open_again().await.unwrap();
    let admission =
        |number: i32, side| Admission { id: format!("{side}-{number}").into(), ..incident(&number.to_string(), 0) };
    let up = join_all((0..600).map(|number| fixture.admit(admission(number, "up"))));
    let down = join_all((0..600).rev().map(|number| other.admit(admission(number, "down"), ROOMY)));
    let (up, down) = tokio::join!(up, down);
    for (up, down) in up.into_iter().zip(down.into_iter().rev()).map(|(up, down)| (up.unwrap(), down.unwrap())) {
        assert!(up.id == down.id && up.created != down.created, "{up:?} {down:?}");
    }
    assert_eq!(fixture.active().await, Ok(600));
}

#[tokio::test]
async fn one_batch_may_hold_new_ones_repeats_copies_and_one_that_joins_a_watch() {
    let store = Fixture::new().await;
    store.admit(incident("old", 0)).await.unwrap();
    store.admit(watch("watch", 20)).await.unwrap();
    let copy = |of: &str| Admission { id: format!("copy of {of}").into(), ..incident(of, 0) };
    let batch = [incident("b", 0), copy("old"), adopting("joins", 10), incident("a", 0), copy("b"), incident("a", 0)];
    let answers = join_all(batch.map(|admission| store.admit(admission))).await;

    let expected = [("b", true), ("old", false), ("watch", false), ("a", true), ("b", false), ("a", false)];
    assert_eq!(answers, expected.map(|(id, created)| Ok(Admitted { id: id.into(), created })));
    assert_eq!(store.list(&Default::default(), None, 10).await.unwrap().investigations.len(), 4);
    for id in ["a", "b", "old"] {
        assert_eq!(store.history(&id.into()).await.unwrap().len(), 1);
    }
}

#[tokio::test]
async fn past_the_limit_an_incident_still_joins_a_watch() {
    let store = Fixture::new().await;
    store.admit(watch("watch", 20)).await.unwrap();
    assert_eq!(store.store.admit(adopting("P1", 10), 1).await, Ok(Admitted { id: "watch".into(), created: false }));
    assert_eq!(store.store.admit(adopting("P2", 10), 1).await, Err(StoreError::Overloaded));
}

#[tokio::test]
async fn a_watch_and_an_incident_may_have_the_same_external_id() {
    let store = Fixture::new().await;
    store.admit(watch("same", 0)).await.unwrap();
    let second = store.admit(Admission { id: "other".into(), ..incident("same", 0) }).await;
    assert_eq!(second, Ok(Admitted { id: "other".into(), created: true }));
}

#[tokio::test]
async fn an_admission_that_fails_leaves_its_key_free() {
    let store = Fixture::new().await;
    store.admit(incident("P1", 0)).await.unwrap();
    store.admit(Admission { id: "P1".into(), ..incident("P2", 0) }).await.unwrap_err();
    assert_eq!(store.find(Kind::Incident, &"P2".into()).await, Ok(None));
}

#[tokio::test]
async fn an_incident_joins_the_newest_watch_on_its_service_once() {
    let store = Fixture::new().await;
    store.admit(watch("older", 10)).await.unwrap();
    store.admit(watch("newer", 20)).await.unwrap();

    for _ in 0..2 {
        assert_eq!(store.admit(adopting("P1", 10)).await, Ok(Admitted { id: "newer".into(), created: false }));
    }
    let raised =
        Command::IncidentRaised { incident: Incident { id: "P1".into(), url: None }, alert: adopting("P1", 10).alert };
    assert_eq!(store.commands(&"newer".into()).await, [raised]);
    assert_eq!(store.commands(&"older".into()).await, []);
    assert_eq!(store.find(Kind::Incident, &"P1".into()).await, Ok(Some("newer".into())));
    assert_eq!(store.find(Kind::Watch, &"newer".into()).await, Ok(Some("newer".into())));

    assert_eq!(store.admit(adopting("P2", 10)).await, Ok(Admitted { id: "older".into(), created: false }));
    assert_eq!(store.admit(adopting("P3", 10)).await, Ok(Admitted { id: "P3".into(), created: true }));
}

#[tokio::test]
async fn an_incident_joins_nothing_but_a_recent_live_watch_on_its_service() {
    let store = Fixture::new().await;
    store.admit(watch("too-old", 9)).await.unwrap();
    store.admit(Admission { service: Some("web".into()), ..watch("elsewhere", 20) }).await.unwrap();
    store.admit(Admission { service: None, ..watch("nowhere", 20) }).await.unwrap();
    store.admit(incident("not-a-watch", 20)).await.unwrap();
    let failed = store.admit(watch("failed", 20)).await.unwrap().id;
    store.give_up(&failed, store.claim(&failed).await.unwrap(), "it crashed".into(), at(21)).await.unwrap();
    assert!(store.admit(adopting("P1", 10)).await.unwrap().created);

    store.admit(watch("adoptable", 20)).await.unwrap();
    assert!(store.admit(incident("did-not-ask", 100)).await.unwrap().created);
    assert!(store.admit(Admission { service: None, ..adopting("no-service", 10) }).await.unwrap().created);
    assert!(store.admit(Admission { adopt_watch_since: Some(at(10)), ..watch("W", 100) }).await.unwrap().created);
}
