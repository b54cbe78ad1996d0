//! Getting an actor for an Investigation sooner than a sweep would. Every step here is a hint, and may be lost.

use std::sync::Arc;

use sentinel_domain::InvestigationId;
use sentinel_store::redis::Redis;
use tokio::sync::{mpsc, watch};

use crate::{
    child::AbortOnDrop,
    mailbox::Mailbox,
    node::{Mail, Node, Offered, Place, Wake},
    runtime::Shared,
};

const MOST_HINTS: usize = 1024;
/// Few, to spread a burst. A sweep may still bring all of it to one node that has the places.
const OFFERS_AT_ONCE: usize = 4;

pub(crate) struct Dispatch {
    node: Mailbox<Node>,
    /// How many more Investigations this node could start out of turn.
    room: watch::Receiver<usize>,
    hints: Option<mpsc::Sender<Hint>>,
    _tasks: Vec<AbortOnDrop>,
}

enum Hint {
    Offer(InvestigationId),
    Nudge(InvestigationId),
}

impl Dispatch {
    pub fn start(shared: &Arc<Shared>, node: Mailbox<Node>) -> Self {
        let room = shared.room.subscribe();
        let Some(redis) = shared.redis() else { return Self { node, room, hints: None, _tasks: Vec::new() } };
        let (hints, unsent) = mpsc::channel(MOST_HINTS);
        let tasks = [
            actix::spawn(send_hints(redis.clone(), unsent, node.clone())),
            actix::spawn(take_offers(Arc::clone(shared), redis.clone(), node.clone())),
            actix::spawn(hear_nudges(redis.clone(), node.clone())),
        ];
        Self { node, room, hints: Some(hints), _tasks: tasks.iter().map(|it| AbortOnDrop(it.abort_handle())).collect() }
    }

    /// While others are waiting it does nothing, since only the sweep knows whose turn it is.
    pub fn has_work(&self, id: &InvestigationId) {
        if *self.room.borrow() > 0 && !self.hint(Hint::Offer(id.clone())) {
            let _ = self.node.post(Wake(id.clone(), Place::Ordinary));
        }
    }

    pub fn has_mail(&self, id: &InvestigationId) {
        self.nudge(id);
        self.has_work(id);
    }

    /// A person is waiting, so it starts here and now unless it is running already.
    pub fn is_asked(&self, id: &InvestigationId) {
        self.hint(Hint::Nudge(id.clone()));
        let _ = self.node.post(Wake(id.clone(), Place::Reserved));
    }

    fn nudge(&self, id: &InvestigationId) {
        self.hint(Hint::Nudge(id.clone()));
        let _ = self.node.post(Mail(id.clone()));
    }

    fn hint(&self, hint: Hint) -> bool {
        self.hints.as_ref().is_some_and(|hints| hints.try_send(hint).is_ok())
    }
}

async fn send_hints(redis: Redis, mut unsent: mpsc::Receiver<Hint>, node: Mailbox<Node>) {
    let mut hints = Vec::new();
    while unsent.recv_many(&mut hints, MOST_HINTS).await > 0 {
        let (mut offers, mut nudges) = (Vec::new(), Vec::new());
        for hint in hints.drain(..) {
            match hint {
                Hint::Offer(id) => offers.push(id),
                Hint::Nudge(id) => nudges.push(id),
            }
        }
        let ((), is_offered) = tokio::join!(redis.nudge(&nudges), redis.offer(&offers));
        for id in offers.into_iter().filter(|_| !is_offered) {
            let _ = node.post(Wake(id, Place::Ordinary));
        }
    }
}

async fn take_offers(shared: Arc<Shared>, redis: Redis, node: Mailbox<Node>) {
    let (mut offers, mut room) = (redis.offers_for(&shared.id), shared.room.subscribe());
    while let Ok(most) = room.wait_for(|room| *room > 0).await.map(|room| OFFERS_AT_ONCE.min(*room)) {
        for offer in offers.next(most).await {
            // The reply is dropped once the claim has been tried. If this node dies first, another gets the offer.
            let (redis, node) = (redis.clone(), node.clone());
            actix::spawn(async move {
                let _ = node.ask(|tried| Offered(offer.id.clone(), tried)).await;
                redis.answer(offer).await;
            });
        }
    }
}

async fn hear_nudges(redis: Redis, node: Mailbox<Node>) {
    let mut nudges = redis.nudges();
    loop {
        for id in nudges.next().await {
            let _ = node.post(Mail(id));
        }
    }
}
