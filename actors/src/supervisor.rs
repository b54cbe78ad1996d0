//! One Investigation's Supervisor. A child that crashes is built again from the store, with backoff and a limit.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, WrapFuture};
use async_trait::async_trait;
use chrono::Utc;
use sentinel_domain::{
    ContextId, Failure, FailureKind, InvestigationId, Redacted,
    context::{Brief, Mission, Report},
    figure::count,
    text,
};
use sentinel_store::{Epoch, StoreError, Urgency};
use sentinel_tools::Spawner;
use tokio::sync::oneshot;

use crate::{
    child::{Child, Ending, Exit},
    investigator::Investigator,
    mailbox::{Letter, Mailbox},
    parent::{Nudge, Parent},
    runtime::Shared,
    seat::Seat,
    tally::Tally,
    tree::{ChildView, SupervisorView},
};

/// How long an Investigation keeps its place after the store has failed, so that the sweep does not spin on it.
const PAUSE_AFTER_STORE_FAILURE: Duration = Duration::from_secs(1);

pub(crate) struct Supervisor {
    id: InvestigationId,
    shared: Arc<Shared>,
    mailbox: Mailbox<Self>,
    urgency: Urgency,
    tried: Option<oneshot::Sender<()>>,
    /// `None` until the Investigation is claimed.
    epoch: Option<Epoch>,
    parent: Slot<Parent>,
    contexts: BTreeMap<ContextId, Spawned>,
    has_given_up: bool,
    ending: Ending<()>,
}

pub(crate) struct Claim {
    pub id: InvestigationId,
    pub urgency: Urgency,
    /// Dropped once the store has answered.
    pub tried: Option<oneshot::Sender<()>>,
}

struct Slot<A: Actor> {
    /// `None` between a crash and the restart.
    child: Option<Child<A>>,
    restarts: u32,
}

struct Spawned {
    brief: Arc<Brief>,
    slot: Slot<Investigator>,
    /// More than one if the Parent was restarted while the context ran.
    askers: Vec<oneshot::Sender<Result<Report, Failure>>>,
}

struct Spawn(Box<Brief>, oneshot::Sender<Result<Report, Failure>>);

pub(crate) struct Describe(pub oneshot::Sender<SupervisorView>);

impl<A: Actor<Context = Context<A>>> Slot<A> {
    fn empty() -> Self {
        Self { child: None, restarts: 0 }
    }

    /// Counts a crash, and gives the pause before the restart, or the reason for giving up.
    fn crashed(&mut self, shared: &Shared, cause: &Redacted) -> Result<Duration, Redacted> {
        self.child = None;
        if self.restarts >= shared.limits.restarts {
            return Err(text!("it crashed {}: {cause}", count(self.restarts + 1, "time")));
        }
        self.restarts += 1;
        shared.restarts.fetch_add(1, Ordering::Relaxed);
        Ok(shared.limits.restart_backoff * (1 << (self.restarts - 1).min(8)))
    }

    fn view(&self, context_id: ContextId, mission: Option<&Mission>) -> ChildView {
        let role = match mission {
            None => "parent",
            Some(Mission::Service { .. }) => "service_investigator",
            Some(Mission::BlastRadius { .. }) => "blast_radius",
            Some(Mission::RollbackReadiness { .. }) => "rollback_readiness",
        };
        let service = mission.and_then(Mission::service).cloned();
        let mailbox = self.child.as_ref().map_or(0, |child| child.mailbox.depth());
        ChildView {
            context_id,
            role: role.into(),
            service,
            mailbox,
            running: self.child.is_some(),
            restarts: self.restarts,
        }
    }
}

impl Supervisor {
    pub fn new(
        Claim { id, urgency, tried }: Claim,
        shared: Arc<Shared>,
        mailbox: Mailbox<Self>,
        ending: Ending<()>,
    ) -> Self {
        Self {
            id,
            shared,
            mailbox,
            urgency,
            tried,
            epoch: None,
            parent: Slot::empty(),
            contexts: BTreeMap::new(),
            has_given_up: false,
            ending,
        }
    }

    fn seat(&self, context_id: ContextId) -> Option<Seat> {
        let (shared, policy) = (Arc::clone(&self.shared), Arc::clone(&self.shared.policy));
        Some(Seat {
            shared,
            policy,
            id: self.id.clone(),
            epoch: self.epoch?,
            context_id,
            version: 0,
            urgency: self.urgency,
        })
    }

    fn start_parent(&mut self, context: &mut Context<Self>) {
        let Some(seat) = self.seat(ContextId::parent()) else { return };
        let spawner = Arc::new(self.mailbox.clone());
        let (child, exit) = Child::start(1, |_, ending| Parent::new(seat, spawner, ending));
        self.parent.child = Some(child);
        context.spawn(exit.into_actor(self).map(|exit, this, context| match exit {
            // A command arrived just before an intent. Starting again reads it, and reads the workload afresh.
            Exit::Ended(Err(StoreError::InboxNotEmpty)) => this.start_parent(context),
            Exit::Ended(outcome) => this.leave(outcome, context),
            Exit::Crashed(cause) => this.parent_crashed(&cause, context),
        }));
    }

    fn parent_crashed(&mut self, cause: &Redacted, context: &mut Context<Self>) {
        // Without an epoch this Supervisor is leaving, and stopped the Parent itself.
        let Some(epoch) = self.epoch else { return };
        tracing::error!(%cause, "the Parent crashed");
        match self.parent.crashed(&self.shared, cause) {
            Ok(pause) => drop(context.run_later(pause, Self::start_parent)),
            Err(reason) => {
                self.contexts.clear();
                let (shared, id) = (Arc::clone(&self.shared), self.id.clone());
                let is_first = !std::mem::replace(&mut self.has_given_up, true);
                let give_up = async move { shared.store.give_up(&id, epoch, reason, Utc::now()).await };
                context.spawn(give_up.into_actor(self).map(move |outcome, this, context| match outcome {
                    // A failed Investigation does nothing but say so on its card, which gets one try.
                    Ok(()) if is_first => {
                        this.shared.tally.record([Tally::FAILED]);
                        this.start_parent(context);
                    }
                    outcome => this.leave(outcome, context),
                }));
            }
        }
    }

    fn start_context(&mut self, context_id: ContextId, context: &mut Context<Self>) {
        let (Some(seat), Some(spawned)) = (self.seat(context_id.clone()), self.contexts.get_mut(&context_id)) else {
            return;
        };
        let brief = Arc::clone(&spawned.brief);
        let is_for_a_request = matches!(brief.mission, Mission::RollbackReadiness { .. });
        let seat = Seat { urgency: if is_for_a_request { Urgency::Urgent } else { Urgency::Bulk }, ..seat };
        let span = tracing::error_span!("context", %context_id);
        let (child, exit) = span.in_scope(|| Child::start(1, |_, ending| Investigator::new(seat, brief, ending)));
        spawned.slot.child = Some(child);
        context.spawn(exit.into_actor(self).map(|exit, this, context| match exit {
            Exit::Ended(Ok(report)) => this.answer(&context_id, &Ok(report)),
            Exit::Ended(Err(error)) => this.leave(Err(error), context),
            Exit::Crashed(cause) => this.context_crashed(context_id, &cause, context),
        }));
    }

    fn context_crashed(&mut self, context_id: ContextId, cause: &Redacted, context: &mut Context<Self>) {
        let Some(spawned) = self.contexts.get_mut(&context_id) else { return };
        tracing::error!(%context_id, %cause, "a context crashed");
        match spawned.slot.crashed(&self.shared, cause) {
            Ok(pause) => drop(context.run_later(pause, |this, context| this.start_context(context_id, context))),
            Err(reason) => self.answer(&context_id, &Err(Failure::new(FailureKind::Permanent, reason.as_str()))),
        }
    }

    fn answer(&mut self, context_id: &ContextId, outcome: &Result<Report, Failure>) {
        for asker in self.contexts.remove(context_id).into_iter().flat_map(|spawned| spawned.askers) {
            // An asker that is gone was a Parent that crashed. Its successor asks again.
            let _ = asker.send(outcome.clone());
        }
    }

    /// Stops everything. Whatever is unfinished is in the store, where the sweep finds it.
    fn leave(&mut self, outcome: Result<(), StoreError>, context: &mut Context<Self>) {
        // Dropping the Parent first keeps it from taking a context's end for that context's failure.
        self.parent.child = None;
        self.epoch = None;
        self.contexts.clear();
        match outcome {
            Ok(()) | Err(StoreError::Closed) => self.ending.end((), context),
            Err(StoreError::Conflict) => {
                tracing::info!("another node has taken the Investigation over");
                // Two processes on one SQLite file have no leases, and would take it from each other before either
                // could commit anything.
                let pause = if self.shared.cluster.is_some() { Duration::ZERO } else { PAUSE_AFTER_STORE_FAILURE };
                context.run_later(pause, |this, context| this.ending.end((), context));
            }
            Err(error) => {
                tracing::error!(%error, "the store failed; the Investigation will be resumed");
                context.run_later(PAUSE_AFTER_STORE_FAILURE, |this, context| this.ending.end((), context));
            }
        }
    }
}

impl Actor for Supervisor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        sentinel_tools::prepare();
        let (shared, id, urgency, tried) = (Arc::clone(&self.shared), self.id.clone(), self.urgency, self.tried.take());
        let claim = async move {
            let claimed = shared.store.claim(&id, &shared.id, Utc::now(), urgency).await;
            drop(tried);
            claimed
        };
        context.spawn(claim.into_actor(self).map(|claimed, this, context| match claimed {
            // Another node has it, or has dealt with it.
            Ok(None) => this.leave(Ok(()), context),
            Ok(Some(epoch)) => {
                this.epoch = Some(epoch);
                this.start_parent(context);
            }
            Err(error) => this.leave(Err(error), context),
        }));
    }
}

impl Handler<Letter<Nudge>> for Supervisor {
    type Result = ();

    fn handle(&mut self, _: Letter<Nudge>, _: &mut Context<Self>) {
        // A Parent that is yet to start reads its inbox then, and a full mailbox already holds a nudge.
        if let Some(parent) = &self.parent.child {
            let _ = parent.mailbox.post(Nudge);
        }
    }
}

impl Handler<Letter<Spawn>> for Supervisor {
    type Result = ();

    fn handle(&mut self, Letter { message: Spawn(brief, asker), .. }: Letter<Spawn>, context: &mut Context<Self>) {
        let context_id = brief.context_id.clone();
        if let Some(spawned) = self.contexts.get_mut(&context_id) {
            return spawned.askers.push(asker);
        }
        self.contexts
            .insert(context_id.clone(), Spawned { brief: brief.into(), slot: Slot::empty(), askers: vec![asker] });
        self.start_context(context_id, context);
    }
}

impl Handler<Letter<Describe>> for Supervisor {
    type Result = ();

    fn handle(&mut self, Letter { message: Describe(asker), .. }: Letter<Describe>, _: &mut Context<Self>) {
        let contexts = self.contexts.iter().map(|(id, it)| it.slot.view(id.clone(), Some(&it.brief.mission)));
        let children = [self.parent.view(ContextId::parent(), None)].into_iter().chain(contexts).collect();
        let _ = asker.send(SupervisorView {
            id: self.id.clone(),
            mailbox: self.mailbox.depth().saturating_sub(1),
            children,
        });
    }
}

#[async_trait]
impl Spawner for Mailbox<Supervisor> {
    async fn spawn(&self, brief: Brief) -> Result<Report, Failure> {
        let answer = self.ask(|asker| Spawn(Box::new(brief), asker)).await;
        answer.unwrap_or_else(|_| Err(Failure::new(FailureKind::Retryable, "its Supervisor is stopping")))
    }
}
