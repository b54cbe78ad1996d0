//! The Parent Investigation's actor. It lives only while something is in flight.

use std::{mem, sync::Arc, time::Duration};

use actix::{Actor, AsyncContext, Context, Handler, SpawnHandle};
use chrono::Utc;
use sentinel_domain::{
    event::{Event, Record},
    trigger::Trigger,
};
use sentinel_engine::{Effect, Input, Investigation, Machine};
use sentinel_store::{Lock, Standing, StoreError, Urgency};
use sentinel_tools::Spawner;

use crate::{
    child::Ending,
    incident,
    mailbox::Letter,
    seat::Seat,
    worker::{Desk, Turned, Worker},
};

/// A timer that is due, but cannot act until a call has ended, is looked at no more often than this.
const SHORTEST_ALARM: Duration = Duration::from_millis(250);

pub(crate) struct Parent {
    seat: Seat,
    desk: Desk<Investigation>,
    has_mail: bool,
    alarm: Option<SpawnHandle>,
    ending: Ending<Result<(), StoreError>>,
}

/// The inbox has a new command. The command itself is in the store, so this can be lost without harm.
pub(crate) struct Nudge;

impl Parent {
    pub fn new(seat: Seat, spawner: Arc<dyn Spawner>, ending: Ending<Result<(), StoreError>>) -> Self {
        Self { seat, desk: Desk::new(Some(spawner)), has_mail: false, alarm: None, ending }
    }
}

impl Actor for Parent {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        let mut seat = self.seat.clone();
        let resume = async move {
            let records = seat.load().await?;
            if let [Record { event: Event::Opened { trigger: Trigger::Incident(incident), .. }, .. }] = &records[..] {
                incident::catch_up(&seat.shared.store, &seat.id, incident).await?;
            }
            let investigation = Investigation::load(seat.id.clone(), &records).ok_or(StoreError::NotFound)?;
            // They are larger than the state, and all who await one Approval Request resume at the same moment.
            drop(records);
            turn(seat, investigation, vec![Input::Resumed], true).await
        };
        self.follow(resume, context);
    }
}

impl Handler<Letter<Nudge>> for Parent {
    type Result = ();

    fn handle(&mut self, _: Letter<Nudge>, context: &mut Context<Self>) {
        self.has_mail = true;
        self.take_turn(context);
    }
}

impl Worker for Parent {
    type Machine = Investigation;

    fn desk(&mut self) -> &mut Desk<Investigation> {
        &mut self.desk
    }

    fn turn(
        &mut self,
        seat: Seat,
        machine: Investigation,
        inputs: Vec<Input>,
    ) -> impl Future<Output = Turned<Investigation>> + use<> {
        turn(seat, machine, inputs, mem::take(&mut self.has_mail))
    }

    fn is_summoned(&self) -> bool {
        self.has_mail
    }

    /// The sweep does not look at the timers of an Investigation that is running, and a slow call must not hold back its timers.
    fn waits(&mut self, investigation: &Investigation, context: &mut Context<Self>) {
        self.alarm.take().map(|alarm| context.cancel_future(alarm));
        if let Some(due) = investigation.timers().iter().map(|timer| timer.due).min() {
            let pause = (due - Utc::now()).to_std().unwrap_or_default().max(SHORTEST_ALARM);
            self.alarm = Some(context.run_later(pause, |parent, context| {
                parent.has_mail = true;
                parent.take_turn(context);
            }));
        }
    }

    fn end(&mut self, outcome: Result<Investigation, StoreError>, context: &mut Context<Self>) {
        self.ending.end(outcome.map(drop), context);
    }
}

async fn turn(
    mut seat: Seat,
    mut investigation: Investigation,
    mut inputs: Vec<Input>,
    has_mail: bool,
) -> Turned<Investigation> {
    let shared = Arc::clone(&seat.shared);
    let mut entries = Vec::new();
    if has_mail {
        for entry in shared.store.inbox(&seat.id).await? {
            entries.push(entry.id);
            inputs.push(Input::Command(Box::new(entry.command)));
        }
    }
    loop {
        seat.urgency = urgency(&investigation, !entries.is_empty());
        // After the inbox, so that a switch is seen here or is still unread there, where it holds back an intent.
        seat.read_modes().await?;
        let (next, decided, at) = seat.decide(investigation, mem::take(&mut inputs)).await;
        investigation = next;
        let effects = investigation.effects(Utc::now(), &seat.policy);
        let standing =
            Standing { summary: investigation.summary(), active: !effects.is_empty(), timers: investigation.timers() };
        seat.urgency = urgency(&investigation, !entries.is_empty());
        seat.commit(decided, at, mem::take(&mut entries), Some(standing)).await?;

        // The lock is taken within the turn, so that it can never arrive after the commit that lets go of it.
        inputs.push(match effects.into_iter().find(|it| !matches!(it, Effect::Call { .. } | Effect::Think { .. })) {
            Some(Effect::LockWorkload(request)) => {
                match shared.store.lock_workload(&seat.id, seat.epoch, &request).await? {
                    Lock::Acquired => Input::WorkloadLocked,
                    Lock::HeldBy(request) => Input::WorkloadHeld(request),
                }
            }
            Some(Effect::Link(query)) => {
                Input::Linked(shared.store.link(&seat.id, seat.epoch, query, Utc::now()).await?)
            }
            Some(Effect::Call { .. } | Effect::Think { .. }) | None => return Ok((seat, investigation)),
        });
    }
}

fn urgency(investigation: &Investigation, has_commands: bool) -> Urgency {
    if has_commands || investigation.summary().phase.is_responding() { Urgency::Urgent } else { Urgency::Bulk }
}
