//! Messages on their way. None holds up the work, and one that fails for a passing reason is tried again.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use sentinel_domain::{
    CallId, ContextId, Digest,
    event::Event,
    lifecycle::{Mode, Timer, TimerKind},
    tool::{
        FailedCall, Outcome, ToolCall, ToolInput, ToolRequest, ToolResult,
        inputs::{AddIncidentNote, CloseApprovalRequest, CommentOnPullRequest, PostToSlack, RequestApproval, ShowCard},
    },
};

use super::Turn;

/// The pause after each failure in a row. After the last, the message is given up.
const PAUSES_SECONDS: [i64; 6] = [2, 5, 15, 60, 120, 300];

const MESSAGES: [&str; 6] = [
    ShowCard::NAME,
    PostToSlack::NAME,
    RequestApproval::NAME,
    CloseApprovalRequest::NAME,
    AddIncidentNote::NAME,
    CommentOnPullRequest::NAME,
];

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Outbox {
    /// Those that have not been delivered. Every version of the card has the same key.
    letters: BTreeMap<Digest, Letter>,
    pub timer: Option<Timer>,
    /// The fingerprint of the card that was last asked for, and how many have been.
    pub card: Option<Digest>,
    pub cards: u32,
}

#[derive(Debug, Clone, PartialEq)]
struct Letter {
    call: ToolCall,
    /// Written in `dry_run` mode, and so never to be sent, whatever the mode has become.
    is_rehearsed: bool,
    failures: usize,
    failure: Option<FailedCall>,
    state: State,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum State {
    UnderWay,
    Resting,
    Due,
    GivenUp,
}

fn key(request: &ToolRequest) -> Digest {
    if request.is::<ShowCard>() { Digest::of_bytes(ShowCard::NAME) } else { request.fingerprint() }
}

impl Outbox {
    pub fn apply(&mut self, event: &Event, mode: Option<Mode>) {
        match event {
            Event::ToolCalled(call) if MESSAGES.contains(&call.request.tool.as_str()) => self.called(call, mode),
            Event::ToolFinished(result) => self.finished(result),
            Event::TimerSet(timer) if timer.kind == TimerKind::RetryMessages => self.timer = Some(*timer),
            Event::TimerFired { kind: TimerKind::RetryMessages } => {
                self.timer = None;
                let resting = self.letters.values_mut().filter(|letter| letter.state == State::Resting);
                resting.for_each(|letter| letter.state = State::Due);
            }
            _ => {}
        }
    }

    fn called(&mut self, call: &ToolCall, mode: Option<Mode>) {
        if call.request.is::<ShowCard>() {
            (self.card, self.cards) = (Some(call.request.fingerprint()), self.cards + 1);
        }
        let earlier = self.letters.remove(&key(&call.request)).filter(|letter| letter.state != State::GivenUp);
        let (failures, failure) = earlier.map_or((0, None), |letter| (letter.failures, letter.failure));
        let is_rehearsed = mode == Some(Mode::DryRun);
        let letter = Letter { call: call.clone(), is_rehearsed, failures, failure, state: State::UnderWay };
        self.letters.insert(key(&call.request), letter);
    }

    fn finished(&mut self, result: &ToolResult) {
        let ToolResult { call_id, tool, outcome, .. } = result;
        let Outcome::Failed { failure } = outcome else {
            return self.letters.retain(|_, letter| letter.call.call_id != *call_id);
        };
        let Some(letter) = self.letters.values_mut().find(|letter| letter.call.call_id == *call_id) else { return };
        // An Approval Request is tried again by the stage that waits for it.
        let is_worth_a_retry = failure.may_pass() && !letter.call.request.is::<RequestApproval>();
        letter.state =
            if is_worth_a_retry && letter.failures < PAUSES_SECONDS.len() { State::Resting } else { State::GivenUp };
        letter.failures += 1;
        letter.failure = Some(FailedCall {
            call_id: call_id.clone(),
            context_id: ContextId::parent(),
            tool: tool.clone(),
            failure: failure.kind,
            message: failure.message.clone(),
        });
    }

    pub fn is_rehearsed(&self, id: &CallId) -> bool {
        self.letters.values().any(|letter| letter.call.call_id == *id && letter.is_rehearsed)
    }

    /// The last failure of each message that has not got through.
    pub fn undelivered(&self) -> Vec<FailedCall> {
        self.letters.values().filter_map(|letter| letter.failure.clone()).collect()
    }

    /// Whether it is the turn of the card with this fingerprint. One at a time keeps an old one from landing last.
    pub fn wants_card(&self, fingerprint: &Digest) -> bool {
        match self.letters.get(&Digest::of_bytes(ShowCard::NAME)).map(|letter| letter.state) {
            Some(State::UnderWay | State::Resting) => false,
            Some(State::Due) => true,
            Some(State::GivenUp) | None => self.card.as_ref() != Some(fingerprint),
        }
    }
}

impl Turn<'_> {
    /// Sends again what is due. A card that is due is left to [`Self::keep_card`], which sends the present one.
    pub(super) fn keep_outbox(&mut self) {
        if self.state.outbox.timer.is_some_and(|timer| timer.due <= self.now) {
            self.emit(Event::TimerFired { kind: TimerKind::RetryMessages });
        }
        let outbox = &self.state.outbox;
        let having = |state| outbox.letters.values().filter(move |letter| letter.state == state);
        let due = having(State::Due).map(|letter| &letter.call).filter(|call| !call.request.is::<ShowCard>());
        let due: Vec<_> = due.cloned().collect();
        let pause = having(State::Resting).filter_map(|letter| PAUSES_SECONDS.get(letter.failures - 1)).min();
        if let Some(seconds) = pause.filter(|_| outbox.timer.is_none()) {
            let due = self.now + TimeDelta::seconds(*seconds);
            self.emit(Event::TimerSet(Timer { kind: TimerKind::RetryMessages, due }));
        }
        for call in due {
            let call_id = CallId::new(format!("call-{}", Digest::of(&call.call_id).short(12)));
            self.emit(Event::ToolCalled(ToolCall { call_id, ..call }));
        }
    }
}
