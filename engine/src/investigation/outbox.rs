//! Messages on their way. None holds up the work, and one that fails for a passing reason is tried again.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use sentinel_domain::{
    CallId, ContextId, Digest, FailureKind,
    event::Event,
    lifecycle::{Mode, Timer, TimerKind},
    tool::{
        FailedCall, Outcome, ToolCall, ToolInput, ToolRequest, ToolResult,
        inputs::{
            AddIncidentNote, ApplyProposal, CloseApprovalRequest, CommentOnPullRequest, FileIssue,
            OpenDraftPullRequest, PostToSlack, ReadIncidentLog, RequestApproval, ShowCard, WriteAssertion,
            WritePostMortem,
        },
    },
};

use super::Turn;

/// The pause after each failure in a row. After the last, the message is given up.
const PAUSES_SECONDS: [i64; 6] = [2, 5, 15, 60, 120, 300];

/// A rate limit passes by itself, and a try that our own quota holds back costs the vendor nothing.
const RATE_LIMIT_PAUSE_SECONDS: i64 = 10;
const MOST_RATE_LIMITS: usize = 90;

/// What is tried again here: every message, and the one read that nothing else waits for.
const CARRIED: [&str; 12] = [
    ReadIncidentLog::NAME,
    ShowCard::NAME,
    PostToSlack::NAME,
    RequestApproval::NAME,
    CloseApprovalRequest::NAME,
    AddIncidentNote::NAME,
    CommentOnPullRequest::NAME,
    FileIssue::NAME,
    OpenDraftPullRequest::NAME,
    WritePostMortem::NAME,
    WriteAssertion::NAME,
    ApplyProposal::NAME,
];

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Outbox {
    /// Those that have not been delivered.
    letters: BTreeMap<Digest, Letter>,
    pub timer: Option<Timer>,
    /// The fingerprint of the card that was last asked for, and how many have been.
    pub card: Option<Digest>,
    pub cards: u32,
    /// Whether any of them was meant to be sent, rather than recorded.
    has_real_card: bool,
}

#[derive(Debug, Clone, PartialEq)]
struct Letter {
    call: ToolCall,
    /// Written in `dry_run` mode, and so never to be sent, whatever the mode has become.
    is_rehearsed: bool,
    collection: u32,
    /// Those in a row, with rate limits counted apart.
    failures: usize,
    rate_limits: usize,
    failure: Option<FailedCall>,
    state: State,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum State {
    UnderWay,
    Resting { seconds: i64 },
    Due,
    GivenUp,
}

/// The same for every version of one message.
fn key(ToolRequest { tool, input }: &ToolRequest) -> Digest {
    Digest::of(&(tool, &input["marker"], &input["request"]["id"]))
}

/// All that an Investigation still sends once it has failed.
pub(super) fn tells_of_failure(request: &ToolRequest) -> bool {
    request.is::<ShowCard>() || request.is::<CloseApprovalRequest>()
}

impl Outbox {
    pub fn apply(&mut self, event: &Event, mode: Option<Mode>, collection: u32) {
        match event {
            Event::ToolCalled(call) if CARRIED.contains(&call.request.tool.as_str()) => {
                self.called(call, mode, collection)
            }
            Event::ToolFinished(result) => self.finished(result),
            Event::TimerSet(timer) if timer.kind == TimerKind::RetryMessages => self.timer = Some(*timer),
            Event::TimerFired { kind: TimerKind::RetryMessages } => {
                self.timer = None;
                let resting = self.letters.values_mut().filter(|letter| matches!(letter.state, State::Resting { .. }));
                resting.for_each(|letter| letter.state = State::Due);
            }
            _ => {}
        }
    }

    fn called(&mut self, call: &ToolCall, mode: Option<Mode>, collection: u32) {
        let is_rehearsed = mode == Some(Mode::DryRun);
        if call.request.is::<ShowCard>() {
            (self.card, self.cards) = (Some(call.request.fingerprint()), self.cards + 1);
            self.has_real_card |= !is_rehearsed;
        }
        let earlier = self.letters.remove(&key(&call.request)).filter(|letter| letter.state != State::GivenUp);
        let (failures, rate_limits, failure) =
            earlier.map_or((0, 0, None), |it| (it.failures, it.rate_limits, it.failure));
        let letter = Letter {
            call: call.clone(),
            is_rehearsed,
            collection,
            failures,
            rate_limits,
            failure,
            state: State::UnderWay,
        };
        self.letters.insert(key(&call.request), letter);
    }

    fn finished(&mut self, result: &ToolResult) {
        let ToolResult { call_id, tool, outcome, .. } = result;
        let Outcome::Failed { failure } = outcome else {
            return self.letters.retain(|_, letter| letter.call.call_id != *call_id);
        };
        let Some(letter) = self.letters.values_mut().find(|letter| letter.call.call_id == *call_id) else { return };
        let pause = if failure.kind == FailureKind::RateLimit {
            letter.rate_limits += 1;
            (letter.rate_limits <= MOST_RATE_LIMITS).then_some(RATE_LIMIT_PAUSE_SECONDS)
        } else {
            letter.failures += 1;
            PAUSES_SECONDS.get(letter.failures - 1).copied().filter(|_| failure.may_pass())
        };
        // An Approval Request is tried again by the stage that waits for it.
        let pause = pause.filter(|_| !letter.call.request.is::<RequestApproval>());
        letter.state = pause.map_or(State::GivenUp, |seconds| State::Resting { seconds });
        letter.failure = Some(FailedCall {
            call_id: call_id.clone(),
            context_id: ContextId::parent(),
            tool: tool.clone(),
            failure: failure.kind,
            message: failure.message.clone(),
        });
    }

    /// The card is another Investigation's now.
    pub fn drop_card(&mut self) {
        self.letters.retain(|_, letter| !letter.call.request.is::<ShowCard>());
        self.card = None;
    }

    pub fn is_rehearsed(&self, id: &CallId) -> bool {
        self.letters.values().any(|letter| letter.call.call_id == *id && letter.is_rehearsed)
    }

    /// The last failure of each message that has not got through.
    pub fn undelivered(&self) -> Vec<FailedCall> {
        let messages = self.letters.values().filter(|letter| !letter.call.request.is::<ReadIncidentLog>());
        messages.filter_map(|letter| letter.failure.clone()).collect()
    }

    /// Whether a call of this tool is under way, or is to be made again.
    pub fn carries<I: ToolInput>(&self) -> bool {
        self.letters.values().any(|letter| letter.call.request.is::<I>() && letter.state != State::GivenUp)
    }

    /// Whether it is the turn of this card. One at a time keeps an old one from landing last.
    pub fn wants_card(&self, card: &ToolRequest) -> bool {
        match self.letters.get(&key(card)).map(|letter| letter.state) {
            Some(State::UnderWay | State::Resting { .. }) => false,
            Some(State::Due) => true,
            Some(State::GivenUp) | None => self.card != Some(card.fingerprint()),
        }
    }
}

impl Turn<'_> {
    /// One that ended without the channel ever hearing of it stays silent, whatever the mode becomes.
    pub(super) fn has_audience(&self) -> bool {
        let outbox = &self.state.outbox;
        let is_rehearsal = self.state.mode(self.policy) == Mode::DryRun && outbox.cards > 0;
        self.state.may_speak(self.policy) && (self.state.finished.is_none() || outbox.has_real_card || is_rehearsal)
    }

    /// Sends a message once. One that was only recorded is still news when the mode is raised, and one that was
    /// given up has another chance in each later collection.
    pub(super) fn send<I: ToolInput>(&mut self, message: I, reason: &str) {
        if self.has_audience() {
            self.send_regardless(message, reason);
        }
    }

    pub(super) fn send_regardless<I: ToolInput>(&mut self, message: I, reason: &str) {
        let (key, mode) = (key(&ToolRequest::new(&message)), self.state.mode(self.policy));
        let mut name = format!("{key} {}", mode == Mode::DryRun);
        match self.state.outbox.letters.get(&key).map(|letter| (letter.state, letter.collection)) {
            Some((State::GivenUp, last)) if last < self.state.collection.number => name += &format!(" after {last}"),
            Some(_) => return,
            None => {}
        }
        self.ask_once(&name, reason, |_| message);
    }

    /// Sends again what is due. A card that is due is left to [`Self::keep_card`], which sends the present one.
    pub(super) fn keep_outbox(&mut self) {
        if self.state.outbox.timer.is_some_and(|timer| timer.due <= self.now) {
            self.emit(Event::TimerFired { kind: TimerKind::RetryMessages });
        }
        let outbox = &self.state.outbox;
        let due = outbox.letters.values().filter(|it| it.state == State::Due && !it.call.request.is::<ShowCard>());
        let due: Vec<_> = due.map(|letter| letter.call.clone()).collect();
        let rest = |letter: &Letter| if let State::Resting { seconds } = letter.state { Some(seconds) } else { None };
        let pause = outbox.letters.values().filter_map(rest).min();
        if let Some(seconds) = pause.filter(|_| outbox.timer.is_none()) {
            let due = self.now + TimeDelta::seconds(seconds);
            self.emit(Event::TimerSet(Timer { kind: TimerKind::RetryMessages, due }));
        }
        for call in due {
            let call_id = CallId::new(format!("call-{}", Digest::of(&call.call_id).short(12)));
            self.emit(Event::ToolCalled(ToolCall { call_id, ..call }));
        }
    }
}
