use std::ops::ControlFlow;

use sentinel_domain::{lifecycle::Status, memory::Memory, model::Spend};
use sentinel_store::Commit;
use serde_json::json;

use crate::support::{Fixture, Owned, at};

async fn leave(store: &Fixture, owned: &Owned, service: Option<&str>, opened: i64, recallable: Option<i64>) {
    let memory = json!({
        "investigation_id": owned.id, "external_id": "", "title": "", "opened_at": at(opened), "service": service,
        "signature": [], "recallable_since": recallable.map(at), "confidence": "high", "gaps": [], "spend": Spend::default(),
    });
    let (memory, standing) = (serde_json::from_value(memory).unwrap(), owned.standing(Status::Completed, false, &[]));
    store.commit(Commit { memory, standing, events: Vec::new(), ..owned.commit(1) }).await.unwrap();
}

fn ids(memories: Vec<Memory>) -> Vec<String> {
    memories.into_iter().map(|it| it.case.investigation_id.to_string()).collect()
}

#[tokio::test]
async fn a_memory_is_recalled_by_its_service_once_it_may_be_and_goes_with_its_investigation() {
    let store = Fixture::new().await;
    let late = store.own("late").await;
    leave(&store, &store.own("early").await, Some("api"), 1, Some(5)).await;
    leave(&store, &store.own("nameless").await, None, 1, Some(5)).await;
    leave(&store, &late, Some("api"), 1, None).await;
    let recall = async |service: Option<&str>, before| {
        ids(store.recall(service.map(Into::into).as_ref(), at(before)).await.unwrap())
    };
    assert_eq!([recall(Some("api"), 9).await, recall(None, 9).await], [["early"], ["nameless"]]);

    leave(&store, &late, Some("api"), 1, Some(7)).await;
    assert_eq!(recall(Some("api"), 9).await, ["late", "early"]);
    assert_eq!(recall(Some("api"), 7).await, ["early"]);
    assert_eq!(store.forget(at(1_000_000)).await, Ok(3));
    assert_eq!(recall(Some("api"), 9).await, [""; 0]);
}

#[tokio::test]
async fn a_period_is_visited_whole_across_pages_of_memories_opened_at_one_moment() {
    let store = Fixture::new().await;
    for number in 0..503 {
        leave(&store, &store.own(&format!("{number:03}")).await, None, if number < 2 { 1 } else { 2 }, None).await;
    }
    let mut visited = Vec::new();
    let visit = |memory| {
        visited.push(memory);
        ControlFlow::Continue(())
    };
    store.visit_memories(at(2), visit).await.unwrap();
    assert_eq!(ids(visited), Vec::from_iter((2..503).rev().map(|number| format!("{number:03}"))));
}
