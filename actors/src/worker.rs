//! What the Parent and the Investigators have in common: decide, commit, then act.

use std::{collections::HashSet, mem, sync::Arc};

use actix::{Actor, ActorFutureExt, ActorStreamExt, AsyncContext, Context, WrapFuture, WrapStream};
use chrono::Utc;
use sentinel_domain::CallId;
use sentinel_engine::{Effect, Input, Machine};
use sentinel_providers::errand::Errand;
use sentinel_store::StoreError;
use sentinel_tools::{Handle, Reach, Spawner};

use crate::{seat::Seat, sharing, thinking};

/// A worker's state between turns.
pub(crate) struct Desk<M> {
    /// `None` while a turn has it, so there is only ever one turn.
    idle: Option<(Seat, M)>,
    inputs: Vec<Input>,
    /// Calls that this incarnation has started. The next one starts all that are unfinished again.
    started: HashSet<CallId>,
    spawner: Option<Arc<dyn Spawner>>,
}

impl<M> Desk<M> {
    pub fn new(spawner: Option<Arc<dyn Spawner>>) -> Self {
        Self { idle: None, inputs: Vec::new(), started: HashSet::new(), spawner }
    }
}

pub(crate) type Turned<M> = Result<(Seat, M), StoreError>;

pub(crate) trait Worker: Actor<Context = Context<Self>> {
    type Machine: Machine;

    fn desk(&mut self) -> &mut Desk<Self::Machine>;

    /// Decides and commits.
    fn turn(
        &mut self,
        seat: Seat,
        machine: Self::Machine,
        inputs: Vec<Input>,
    ) -> impl Future<Output = Turned<Self::Machine>> + use<Self>;

    /// Whether it needs a turn even without a result to take in.
    fn is_summoned(&self) -> bool {
        false
    }

    /// It has calls in flight, and waits for them.
    fn waits(&mut self, _machine: &Self::Machine, _context: &mut Context<Self>) {}

    /// Nothing is in flight any more, or the store has refused.
    fn end(&mut self, outcome: Result<Self::Machine, StoreError>, context: &mut Context<Self>);

    /// Runs a turn's future, and goes on from its result.
    fn follow(&mut self, turn: impl Future<Output = Turned<Self::Machine>> + 'static, context: &mut Context<Self>) {
        context.spawn(turn.into_actor(self).map(|turned, worker, context| match turned {
            Ok((seat, machine)) => worker.act(seat, machine, context),
            Err(error) => worker.end(Err(error), context),
        }));
    }

    /// Starts the calls that the committed state asks for.
    fn act(&mut self, seat: Seat, machine: Self::Machine, context: &mut Context<Self>) {
        let effects = machine.effects(Utc::now(), &seat.policy);
        if effects.is_empty() && !self.is_summoned() {
            return self.end(Ok(machine), context);
        }
        for effect in effects {
            match effect {
                Effect::Call { call, scope, at } if self.desk().started.insert(call.call_id.clone()) => {
                    let errand =
                        sharing::errand(&call, &scope, machine.window_end()).filter(|_| seat.policy.is_one_of_many);
                    let reach =
                        Reach { sources: Arc::clone(&seat.shared.sources), spawner: self.desk().spawner.clone() };
                    let handle =
                        Handle { investigation_id: seat.id.clone(), context_id: seat.context_id.clone(), scope, reach };
                    let call =
                        Errand::run(errand, async move { Input::ToolFinished(Box::new(handle.call(&call, at).await)) });
                    context.spawn(call.into_actor(self).map(|input, worker, context| worker.take_in(input, context)));
                }
                Effect::Think { turn, prompt, until } if self.desk().started.insert(turn.clone()) => {
                    let inputs =
                        thinking::think(seat.shared.sources.models.clone(), turn, prompt, until).into_actor(self);
                    context.spawn(inputs.map(|input, worker, context| worker.take_in(input, context)).finish());
                }
                _ => {}
            }
        }
        self.waits(&machine, context);
        self.desk().idle = Some((seat, machine));
        self.take_turn(context);
    }

    fn take_in(&mut self, input: Input, context: &mut Context<Self>) {
        self.desk().inputs.push(input);
        self.take_turn(context);
    }

    /// Takes in all that has arrived since the last turn, unless one is under way.
    fn take_turn(&mut self, context: &mut Context<Self>) {
        if self.desk().inputs.is_empty() && !self.is_summoned() {
            return;
        }
        if let Some((seat, machine)) = self.desk().idle.take() {
            let inputs = mem::take(&mut self.desk().inputs);
            let turn = self.turn(seat, machine, inputs);
            self.follow(turn, context);
        }
    }
}
