//! The root of the tree. The store is its queue: work that finds no place here waits there for the sweep.

use std::{collections::BTreeMap, mem, sync::Arc};

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, WrapFuture};
use chrono::Utc;
use sentinel_domain::InvestigationId;
use tokio::sync::oneshot;

use crate::{
    child::{Child, Exit},
    mailbox::{Letter, Mailbox},
    parent::Nudge,
    runtime::Shared,
    supervisor::Supervisor,
};

const SUPERVISOR_MAILBOX: usize = 32;

pub(crate) struct Node {
    shared: Arc<Shared>,
    running: BTreeMap<InvestigationId, Running>,
    sweeping: bool,
    /// Something was turned away for want of a place, so the next free one is worth a sweep.
    has_backlog: bool,
}

struct Running {
    supervisor: Child<Supervisor>,
    /// A command came while it ran. It may have been on its way out, so look again when it has gone.
    nudged: bool,
}

pub(crate) struct Wake(pub InvestigationId, pub Lane);

#[derive(Clone, Copy)]
pub(crate) enum Lane {
    Ordinary,
    /// A person is waiting for the answer.
    Reserved,
}

pub(crate) struct ListRunning(pub oneshot::Sender<Vec<Mailbox<Supervisor>>>);

impl Node {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, running: BTreeMap::new(), sweeping: false, has_backlog: false }
    }

    fn start(&mut self, id: InvestigationId, lane: Lane, context: &mut Context<Self>) {
        let limits = &self.shared.limits;
        let places = limits.running.get() + if matches!(lane, Lane::Reserved) { limits.reserved } else { 0 };
        if self.running.len() >= places {
            self.has_backlog = true;
            return;
        }
        let (own_id, shared) = (id.clone(), Arc::clone(&self.shared));
        let (supervisor, exit) =
            Child::start(SUPERVISOR_MAILBOX, |mailbox, ending| Supervisor::new(own_id, shared, mailbox, ending));
        self.running.insert(id.clone(), Running { supervisor, nudged: false });
        context.spawn(exit.into_actor(self).map(move |exit, node, context| {
            if let Exit::Crashed(cause) = exit {
                tracing::error!(investigation = %id, %cause, "a Supervisor crashed; the sweep will replace it");
            }
            let nudged = node.running.remove(&id).is_some_and(|running| running.nudged);
            if mem::take(&mut node.has_backlog) || nudged {
                node.sweep(context);
            }
        }));
    }

    fn sweep(&mut self, context: &mut Context<Self>) {
        if mem::replace(&mut self.sweeping, true) {
            return;
        }
        // Those that are running are due too, so ask for enough to fill every place and to learn if more are waiting.
        let (shared, most) = (Arc::clone(&self.shared), self.running.len().max(self.shared.limits.running.get()) + 1);
        let due = async move { shared.store.due(Utc::now(), most).await };
        context.spawn(due.into_actor(self).map(|due, node, context| {
            node.sweeping = false;
            for id in due.inspect_err(|error| tracing::warn!(%error, "the sweep failed")).unwrap_or_default() {
                if !node.running.contains_key(&id) {
                    node.start(id, Lane::Ordinary, context);
                }
            }
        }));
    }
}

impl Actor for Node {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.sweep(context);
        context.run_interval(self.shared.limits.sweep_every, Self::sweep);
    }
}

impl Handler<Letter<Wake>> for Node {
    type Result = ();

    fn handle(&mut self, Letter { message: Wake(id, lane), .. }: Letter<Wake>, context: &mut Context<Self>) {
        match self.running.get_mut(&id) {
            Some(running) => {
                running.nudged = true;
                let _ = running.supervisor.mailbox.post(Nudge);
            }
            None => self.start(id, lane, context),
        }
    }
}

impl Handler<Letter<ListRunning>> for Node {
    type Result = ();

    fn handle(&mut self, Letter { message: ListRunning(asker), .. }: Letter<ListRunning>, _: &mut Context<Self>) {
        let _ = asker.send(self.running.values().map(|running| running.supervisor.mailbox.clone()).collect());
    }
}
