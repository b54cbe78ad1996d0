//! The actor of an isolated context. It has its own events, a read-only handle, and no way to spawn.

use std::sync::Arc;

use actix::{Actor, Context};
use sentinel_domain::context::{Brief, Report};
use sentinel_engine::{self as engine, Input};
use sentinel_store::StoreError;

use crate::{
    child::Ending,
    seat::Seat,
    worker::{Desk, Turned, Worker},
};

pub(crate) struct Investigator {
    seat: Seat,
    brief: Arc<Brief>,
    desk: Desk<engine::Context>,
    ending: Ending<Result<Report, StoreError>>,
}

impl Investigator {
    pub fn new(seat: Seat, brief: Arc<Brief>, ending: Ending<Result<Report, StoreError>>) -> Self {
        Self { seat, brief, desk: Desk::new(None), ending }
    }
}

impl Actor for Investigator {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        let (mut seat, brief) = (self.seat.clone(), Arc::clone(&self.brief));
        let resume = async move {
            let machine = engine::Context::load(brief, &seat.load().await?);
            turn(seat, machine, vec![Input::Resumed]).await
        };
        self.follow(resume, context);
    }
}

impl Worker for Investigator {
    type Machine = engine::Context;

    fn desk(&mut self) -> &mut Desk<engine::Context> {
        &mut self.desk
    }

    fn turn(
        &mut self,
        seat: Seat,
        machine: engine::Context,
        inputs: Vec<Input>,
    ) -> impl Future<Output = Turned<engine::Context>> + use<> {
        turn(seat, machine, inputs)
    }

    fn end(&mut self, outcome: Result<engine::Context, StoreError>, context: &mut Context<Self>) {
        let report = outcome.map(|machine| machine.report().expect("a context with no call in flight has reported"));
        self.ending.end(report, context);
    }
}

async fn turn(mut seat: Seat, machine: engine::Context, inputs: Vec<Input>) -> Turned<engine::Context> {
    let (machine, decided, at) = seat.decide(machine, inputs).await;
    seat.commit(decided, at, Vec::new(), None).await?;
    Ok((seat, machine))
}
