//! Takes in inputs, then drives the Investigation as far as it can go.

use chrono::TimeDelta;
use sentinel_domain::{
    Time,
    event::Event,
    lifecycle::{Mode, Phase, Status, Timer, TimerKind},
    tool::Scope,
};

use super::{Investigation, Stage, Turn, memory::changes_memory, outbox::tells_of_failure};
use crate::{Decided, Effect, Input, Machine, Pace, Policy};

impl Machine for Investigation {
    fn decide(self, mut inputs: Vec<Input>, now: Time, policy: &Policy) -> (Self, Decided) {
        // Commands go before results, so that no result can lead to an intent which a command here would have stopped.
        inputs.sort_by_key(|input| match input {
            Input::Resumed | Input::WorkloadLocked | Input::WorkloadHeld(_) | Input::Linked(_) => 0,
            Input::Command(_) => 1,
            Input::ToolFinished(_) | Input::ModelSpoke(..) | Input::ModelReplied(_) => 2,
        });
        let mut turn = Turn::new(self, now, policy);
        turn.note_mode();
        if policy.model.is_none() {
            turn.state.ledger.counsel.abandoned(now).into_iter().for_each(|reply| _ = turn.take_reply(reply));
        }
        for input in inputs {
            match input {
                Input::Resumed => turn.write_off_rollback_in_flight(),
                Input::WorkloadLocked => turn.take_lock(),
                Input::WorkloadHeld(request) => turn.await_request(request),
                Input::Linked(reply) => turn.take_link_reply(reply),
                Input::Command(command) => {
                    turn.advance();
                    let verdict = turn.obey(*command);
                    turn.decided.verdicts.push(verdict);
                    turn.advance();
                }
                Input::ToolFinished(result) => turn.finish_call(*result),
                Input::ModelSpoke(id, text) => turn.hear(id, text),
                Input::ModelReplied(reply) => drop(turn.take_reply(*reply)),
            }
        }
        turn.advance();
        if turn.decided.events.iter().any(changes_memory) {
            turn.decided.memory = turn.state.memory().map(Box::new);
        }
        (turn.state, turn.decided)
    }

    fn effects(&self, now: Time, policy: &Policy) -> Vec<Effect> {
        let scope = match self.stage() {
            _ if !self.may_speak(policy) => Scope::Observer,
            _ if self.mode(policy) == Mode::DryRun => Scope::DryRun,
            Some(Stage::Intended(intent)) if self.may_roll_back(&intent.service, policy) => {
                Scope::Responder { intent: Some(Box::new(intent.clone())) }
            }
            _ => Scope::Responder { intent: None },
        };
        let mut effects = self.ledger.effects(&scope, self.source_time(now));
        for effect in &mut effects {
            if let Effect::Call { call, scope, .. } = effect
                && self.outbox.is_rehearsed(&call.call_id)
            {
                *scope = Scope::DryRun;
            }
        }
        if self.finished == Some(Status::Failed) {
            effects.retain(|it| matches!(it, Effect::Call { call, .. } if tells_of_failure(&call.request)));
            return effects;
        }
        effects.extend(self.thoughts(now, policy));
        effects.extend(self.links.query.clone().map(Effect::Link));
        let drafted = self.response.iter().filter(|response| response.stage == Stage::Drafted);
        effects.extend(drafted.map(|response| Effect::LockWorkload(Box::new(response.request.clone()))));
        effects
    }

    fn window_end(&self) -> Time {
        self.collection.window.end
    }

    fn is_about_to_collect(&self, now: Time) -> bool {
        self.phase == Phase::Received
            || self.timer.is_some_and(|it| it.kind == TimerKind::CollectAgain && it.due <= now)
    }
}

impl Turn<'_> {
    /// Takes steps until one has nothing to say.
    fn advance(&mut self) {
        loop {
            let before = self.decided.events.len();
            self.step();
            if self.decided.events.len() == before {
                self.keep_lookout();
            }
            if self.decided.events.len() == before {
                self.keep_informed();
            }
            if self.decided.events.len() == before {
                return;
            }
        }
    }

    fn step(&mut self) -> Option<()> {
        if self.state.finished.is_some() {
            return None;
        }
        match self.state.timer {
            Some(timer) if timer.kind == TimerKind::CollectAgain && self.state.is_moot() => self.close(),
            Some(timer) if timer.due <= self.now => self.fire(timer.kind),
            Some(_) => {}
            None => match self.state.phase {
                Phase::Received => self.receive(),
                Phase::Triage if let Some(signal) = self.state.signal().cloned() => self.triage_data(&signal)?,
                Phase::EvidenceCollection if let Some(signal) = self.state.signal().cloned() => {
                    self.collect_data(&signal)?
                }
                Phase::Triage => self.triage()?,
                Phase::EvidenceCollection => self.collect_evidence()?,
                Phase::ServiceInvestigation => self.run_investigators()?,
                Phase::Correlation => self.correlate(),
                Phase::ResponseProposal if self.state.response.is_none() => self.propose()?,
                Phase::ResponseProposal | Phase::Remediation => self.respond()?,
                Phase::PostMortem => self.write_post_mortem(),
            },
        }
        Some(())
    }

    fn receive(&mut self) {
        if let Pace::Replay { start } = self.policy.pace {
            self.emit(Event::ClockSet { to: start });
        }
        self.collect_with_others("the alert arrived");
    }

    fn respond(&mut self) -> Option<()> {
        let response = self.state.response.clone()?;
        match &response.stage {
            Stage::Drafted => {}
            Stage::Locked => self.present(&response)?,
            Stage::Open => self.keep_open(&response.request),
            Stage::Awaiting => self.keep_awaiting(&response.request),
            Stage::Approved(approver) => self.check_again(&response, approver)?,
            Stage::Intended(intent) => self.roll_back(&response, intent)?,
            Stage::Applied(intent) => self.follow_rollout(&response, intent)?,
            Stage::RolledOut { intent, at } => self.verify(&response, intent, *at)?,
            Stage::Ended(_) => self.close(),
        }
        Some(())
    }

    pub(super) fn enter(&mut self, phase: Phase) {
        self.emit(Event::PhaseEntered { phase });
    }

    pub(super) fn source_time(&self) -> Time {
        self.state.source_time(self.now)
    }

    /// Pauses the plan. Afterwards it runs in a new step, so its questions are asked afresh.
    pub(super) fn wait(&mut self, kind: TimerKind, length: TimeDelta) {
        match (self.state.replay_clock, kind) {
            (Some(clock), TimerKind::CollectAgain | TimerKind::Verify) => {
                self.emit(Event::ClockSet { to: clock + length });
                self.fire(kind);
            }
            _ => self.emit(Event::TimerSet(Timer { kind, due: self.now + length })),
        }
    }

    fn fire(&mut self, kind: TimerKind) {
        self.emit(Event::TimerFired { kind });
        if kind == TimerKind::CollectAgain {
            self.collect_with_others("the last collection left the case open");
        }
    }
}
