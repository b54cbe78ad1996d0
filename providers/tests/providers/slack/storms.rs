//! Approval Requests go first, on one node and on several.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use sentinel_domain::{Failure, FailureKind, message::Message};
use sentinel_providers::{
    gate::{Budget, Gate, Reply, Request},
    source::Chat,
};
use sentinel_stand_ins::Response;

use super::{Rig, card, reply, request};

/// What nodes share, in a period that never ends.
#[derive(Default)]
struct SharedBudgets(Mutex<HashMap<String, u64>>);

#[async_trait]
impl Gate for SharedBudgets {
    async fn run(&self, request: Request) -> Result<Reply, Failure> {
        (request.attempt)().await
    }

    async fn draw(&self, budget: Budget) -> Result<(), Duration> {
        let mut budgets = self.0.lock().unwrap();
        let used = budgets.entry(budget.name).or_default();
        (*used < budget.most).then(|| *used += 1).ok_or(budget.period)
    }
}

fn request_under(card: &str) -> Message {
    Message { marker: format!("request-{card}").into(), place: reply(card, "", "").place, ..request(Vec::new()) }
}

#[tokio::test]
async fn other_messages_of_all_nodes_leave_room_for_requests_and_their_cards() {
    let (rig, budgets) = (Rig::new(), Arc::new(SharedBudgets::default()));
    let nodes = [(); 3].map(|()| {
        rig.connect_through(&|name| match name {
            "conversations.info" => budgets.clone(),
            _ => Arc::new(SharedBudgets::default()),
        })
    });
    for number in 0..60 {
        let outcome = nodes[number % 3].show(&card(&format!("c{number}"), "Investigating")).await;
        assert_eq!(outcome.err().map(|it| it.kind), (number >= 30).then_some(FailureKind::RateLimit));
    }
    nodes[0].ask(&request_under("c59"), Some(&card("c59", "About to ask"))).await.unwrap();
    let messages = rig.vendor.messages();
    let [.., root, asked] = &messages[..] else { panic!() };
    assert_eq!((messages.len(), asked.thread_ts.as_ref(), asked.buttons().len()), (32, Some(&root.ts), 2));
}

#[tokio::test]
async fn while_many_requests_are_posted_nothing_else_is() {
    let rig = Rig::new();
    let slack = rig.connect();
    for name in (0..15).map(|number| format!("c{number}")) {
        slack.ask(&request_under(&name), Some(&card(&name, "About to ask"))).await.unwrap();
    }
    assert_eq!(slack.post(&reply("c0", "findings", "Found")).await.unwrap_err().kind, FailureKind::RateLimit);
    slack.ask(&request_under("c15"), Some(&card("c15", "About to ask"))).await.unwrap();
}

#[tokio::test]
async fn a_request_passes_an_update_that_hangs_and_the_replies_behind_it() {
    let rig = Rig::new();
    let (slack, root, findings) = (rig.connect(), card("card", "Investigating"), reply("card", "findings", "Found"));
    slack.show(&root).await.unwrap();
    rig.answer("chat.update", Response::stalled());
    let ask = async {
        while rig.calls("chat.update") == 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        slack.ask(&request_under("card"), Some(&root)).await
    };
    tokio::select! {
        _ = async { tokio::join!(slack.show(&root), slack.post(&findings)) } => panic!("the request waited"),
        asked = ask => asked.unwrap(),
    };
    assert_eq!(rig.texts(), ["Investigating", "Approve a rollback?"]);
}

#[tokio::test]
async fn a_reply_waits_for_a_card_that_was_put_off() {
    let (rig, root, findings) = (Rig::new(), card("card", "Investigating"), reply("card", "findings", "Found"));
    rig.answer("conversations.info", Response::text(429, "text/plain", ""));
    rig.show(&root).await.unwrap_err();
    rig.vendor.server.behave();
    assert_eq!(rig.post(&findings).await.unwrap_err().kind, FailureKind::RateLimit);
    rig.show(&root).await.unwrap();
    rig.post(&findings).await.unwrap();
    let messages = rig.vendor.messages();
    assert_eq!((messages.len(), messages[1].thread_ts.as_ref()), (2, Some(&messages[0].ts)));
}
