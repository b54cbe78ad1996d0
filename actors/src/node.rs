//! The root of the tree. The store is its queue: work that finds no place here waits there for a sweep.

use std::{collections::BTreeMap, mem, sync::Arc};

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, WrapFuture};
use chrono::Utc;
use sentinel_domain::InvestigationId;
use sentinel_store::{Due, Need, StoreError, Urgency};
use tokio::sync::oneshot;

use crate::{
    child::{Child, Exit},
    mailbox::{Letter, Mailbox},
    parent::Nudge,
    runtime::Shared,
    supervisor::{Claim, Supervisor},
    upkeep::Standing,
};

const SUPERVISOR_MAILBOX: usize = 32;

pub(crate) struct Node {
    shared: Arc<Shared>,
    running: BTreeMap<InvestigationId, Running>,
    sweep: Sweep,
    /// The last sweep left something waiting, so free places go by the next sweep and not by hints.
    has_backlog: bool,
    has_store: bool,
    /// Those who wait for the last Investigation to end. While there are any, only a person's command starts one.
    draining: Option<Vec<oneshot::Sender<()>>>,
}

struct Running {
    supervisor: Child<Supervisor>,
    place: Place,
    /// A command came while it ran. It may have been on its way out, so look again when it has gone.
    nudged: bool,
}

#[derive(PartialEq, Eq)]
enum Sweep {
    Idle,
    UnderWay,
    /// It began too early to see what has happened since.
    Outdated,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Ordinary,
    /// For a person's command, and for whoever holds a workload.
    Reserved,
    /// For the work of a node that has gone. It does not wait for a place, since it had one.
    Inherited,
}

pub(crate) struct Wake(pub InvestigationId, pub Place);

/// It is of interest only if the Investigation runs here.
pub(crate) struct Mail(pub InvestigationId);

/// The sender is dropped once the claim has been tried.
pub(crate) struct Offered(pub InvestigationId, pub oneshot::Sender<()>);

pub(crate) struct Drain(pub oneshot::Sender<()>);

pub(crate) struct ListRunning(pub oneshot::Sender<Vec<Mailbox<Supervisor>>>);

impl Node {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            running: BTreeMap::new(),
            sweep: Sweep::Idle,
            has_backlog: false,
            has_store: true,
            draining: None,
        }
    }

    fn free(&self, place: Place) -> usize {
        let limits = &self.shared.limits;
        let reserved = self.running.values().filter(|running| running.place == Place::Reserved).count();
        let (ordinary, others) = (limits.running.get(), self.running.len() - reserved);
        match place {
            // Another node would take at once whatever this one claimed without a lease.
            _ if *self.shared.standing.borrow() == Standing::Out => 0,
            Place::Reserved => limits.reserved.saturating_sub(reserved),
            _ if self.draining.is_some() => 0,
            Place::Ordinary => ordinary.saturating_sub(others),
            Place::Inherited => {
                (ordinary + limits.reserved).saturating_mul(self.shared.most_nodes()).saturating_sub(others)
            }
        }
    }

    /// Says whether there was a place.
    fn start(
        &mut self,
        id: InvestigationId,
        wanted: Place,
        tried: Option<oneshot::Sender<()>>,
        context: &mut Context<Self>,
    ) -> bool {
        let fallback = (wanted == Place::Reserved).then_some(Place::Ordinary);
        let Some(place) = [wanted].into_iter().chain(fallback).find(|place| self.free(*place) > 0) else {
            return false;
        };
        let urgency = if wanted == Place::Ordinary { Urgency::Bulk } else { Urgency::Urgent };
        let (claim, shared) = (Claim { id: id.clone(), urgency, tried }, Arc::clone(&self.shared));
        let (supervisor, exit) = tracing::error_span!("investigation", investigation_id = %id).in_scope(|| {
            Child::start(SUPERVISOR_MAILBOX, |mailbox, ending| Supervisor::new(claim, shared, mailbox, ending))
        });
        self.running.insert(id.clone(), Running { supervisor, place, nudged: false });
        context.spawn(exit.into_actor(self).map(move |exit, node, context| {
            if let Exit::Crashed(cause) = exit {
                tracing::error!(investigation_id = %id, %cause, "a Supervisor crashed; the sweep will replace it");
            }
            let was_full = node.free(Place::Ordinary) == 0;
            let nudged = node.running.remove(&id).is_some_and(|running| running.nudged);
            // Whatever came while it was full was given no hint.
            node.has_backlog |= was_full;
            if node.has_backlog || nudged {
                node.sweep(context);
            }
            node.report();
        }));
        self.report();
        true
    }

    /// Says whether the Investigation runs here.
    fn nudge(&mut self, id: &InvestigationId) -> bool {
        let Some(running) = self.running.get_mut(id) else { return false };
        running.nudged = true;
        let _ = running.supervisor.mailbox.post(Nudge);
        true
    }

    fn report(&mut self) {
        let room = if self.has_backlog { 0 } else { self.free(Place::Ordinary) };
        self.shared.room.send_if_modified(|told| mem::replace(told, room) != room);
        if let Some(waiting) = self.draining.as_mut().filter(|_| self.running.is_empty()) {
            waiting.clear();
        }
    }

    fn sweep(&mut self, context: &mut Context<Self>) {
        if self.sweep != Sweep::Idle {
            self.sweep = Sweep::Outdated;
            return;
        }
        self.sweep = Sweep::UnderWay;
        // Those that are running are due too, so ask for enough to fill every place and to learn if more are waiting.
        let (shared, most) = (Arc::clone(&self.shared), self.running.len().max(self.shared.limits.running.get()) + 1);
        let due = async move { shared.store.due(&shared.id, Utc::now(), most).await };
        context.spawn(due.into_actor(self).map(|due, node, context| {
            let is_outdated = mem::replace(&mut node.sweep, Sweep::Idle) == Sweep::Outdated;
            node.take_up(due, context);
            if is_outdated && node.has_store {
                node.sweep(context);
            }
        }));
    }

    fn take_up(&mut self, due: Result<Vec<Due>, StoreError>, context: &mut Context<Self>) {
        let had_store = mem::replace(&mut self.has_store, due.is_ok());
        let Ok(due) = due.inspect_err(|error| {
            if had_store {
                tracing::warn!(%error, "the sweep failed, and is tried until it works");
            }
        }) else {
            return;
        };
        self.has_backlog = false;
        for Due { id, need, has_mail } in due {
            if has_mail && self.nudge(&id) || self.running.contains_key(&id) {
                continue;
            }
            let place = match need {
                Need::Rollback if self.draining.is_none() => Place::Reserved,
                Need::Orphan => Place::Inherited,
                Need::Rollback | Need::Mail | Need::Turn => Place::Ordinary,
            };
            let is_started = self.start(id.clone(), place, None, context)
                || (place == Place::Reserved && self.start(id, Place::Inherited, None, context));
            self.has_backlog |= !is_started;
        }
        self.report();
    }
}

impl Actor for Node {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.report();
        self.sweep(context);
        context.run_interval(self.shared.limits.sweep_every, Self::sweep);
    }
}

impl Handler<Letter<Wake>> for Node {
    type Result = ();

    fn handle(&mut self, Letter { message: Wake(id, place), .. }: Letter<Wake>, context: &mut Context<Self>) {
        let is_out_of_turn = place == Place::Ordinary && self.has_backlog;
        if !self.nudge(&id) && !is_out_of_turn {
            self.start(id, place, None, context);
        }
    }
}

impl Handler<Letter<Offered>> for Node {
    type Result = ();

    fn handle(&mut self, Letter { message: Offered(id, tried), .. }: Letter<Offered>, context: &mut Context<Self>) {
        if !self.running.contains_key(&id) && !self.has_backlog {
            self.start(id, Place::Ordinary, Some(tried), context);
        }
    }
}

impl Handler<Letter<Mail>> for Node {
    type Result = ();

    fn handle(&mut self, Letter { message: Mail(id), .. }: Letter<Mail>, _: &mut Context<Self>) {
        self.nudge(&id);
    }
}

impl Handler<Letter<Drain>> for Node {
    type Result = ();

    fn handle(&mut self, Letter { message: Drain(asker), .. }: Letter<Drain>, _: &mut Context<Self>) {
        self.draining.get_or_insert_default().push(asker);
        self.report();
    }
}

impl Handler<Letter<ListRunning>> for Node {
    type Result = ();

    fn handle(&mut self, Letter { message: ListRunning(asker), .. }: Letter<ListRunning>, _: &mut Context<Self>) {
        let _ = asker.send(self.running.values().map(|running| running.supervisor.mailbox.clone()).collect());
    }
}
