//! The Parent Investigation's actor. It lives only while something is in flight.

use std::{mem, sync::Arc};

use actix::{Actor, Context, Handler};
use chrono::Utc;
use sentinel_engine::{Effect, Input, Investigation, Machine};
use sentinel_store::{Lock, Standing, StoreError};
use sentinel_tools::Spawner;

use crate::{
    child::Ending,
    mailbox::Letter,
    seat::Seat,
    worker::{Desk, Turned, Worker},
};

pub(crate) struct Parent {
    seat: Seat,
    desk: Desk<Investigation>,
    has_mail: bool,
    ending: Ending<Result<(), StoreError>>,
}

/// The inbox has a new command. The command itself is in the store, so this can be lost without harm.
pub(crate) struct Nudge;

impl Parent {
    pub fn new(seat: Seat, spawner: Arc<dyn Spawner>, ending: Ending<Result<(), StoreError>>) -> Self {
        Self { seat, desk: Desk::new(Some(spawner)), has_mail: false, ending }
    }
}

impl Actor for Parent {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        let mut seat = self.seat.clone();
        let resume = async move {
            let records = seat.load().await?;
            let investigation = Investigation::load(seat.id.clone(), &records).ok_or(StoreError::NotFound)?;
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
        let (next, decided, at) = seat.decide(investigation, mem::take(&mut inputs)).await?;
        investigation = next;
        let effects = investigation.effects(Utc::now(), &shared.policy);
        let standing =
            Standing { summary: investigation.summary(), active: !effects.is_empty(), timers: investigation.timers() };
        seat.commit(decided, at, mem::take(&mut entries), Some(standing)).await?;

        // The lock is taken within the turn, so that it can never arrive after the commit that lets go of it.
        let Some(Effect::LockWorkload(request)) = effects.into_iter().find(|it| matches!(it, Effect::LockWorkload(_)))
        else {
            return Ok((seat, investigation));
        };
        inputs.push(match shared.store.lock_workload(&seat.id, seat.epoch, &request).await? {
            Lock::Acquired => Input::WorkloadLocked,
            Lock::HeldBy(request) => Input::WorkloadHeld(request),
        });
    }
}
