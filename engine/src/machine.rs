//! What goes into a state machine, and what comes out.

use std::sync::Arc;

use sentinel_domain::{
    CallId, Redacted, Time,
    approval::ApprovalRequest,
    command::{Command, Release, Verdict},
    event::Event,
    link::{LinkQuery, LinkReply},
    memory::Memory,
    model::{Prompt, Reply},
    tool::{Scope, ToolCall, ToolResult},
};

use crate::Policy;

pub trait Machine: Sized + Send + 'static {
    /// Takes in `inputs`, and goes as far as it can. The state returned counts only once its events are committed.
    fn decide(self, inputs: Vec<Input>, now: Time, policy: &Policy) -> (Self, Decided);

    /// Every effect that was asked for and has no recorded result. They follow from the events, so they survive a
    /// restart, and each is safe to repeat.
    fn effects(&self, now: Time, policy: &Policy) -> Vec<Effect>;

    /// Where the window of its Evidence ends.
    fn window_end(&self) -> Time;

    /// Whether its next decision starts the first collection, or one on schedule.
    fn is_about_to_collect(&self, _now: Time) -> bool {
        false
    }
}

#[derive(Debug, Clone)]
pub enum Input {
    /// A new owner has loaded the state. Whatever the last one had in flight may or may not have happened.
    Resumed,
    Command(Box<Command>),
    ToolFinished(Box<ToolResult>),
    /// Some of a model's words, while its turn is under way.
    ModelSpoke(CallId, Redacted),
    ModelReplied(Box<Reply>),
    WorkloadLocked,
    /// Another Investigation holds the workload, with this request.
    WorkloadHeld(Box<ApprovalRequest>),
    Linked(LinkReply),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    Call {
        call: ToolCall,
        scope: Scope,
        /// The present, by the sources' clock.
        at: Time,
    },
    Think {
        turn: CallId,
        prompt: Arc<Prompt>,
        /// By the real clock.
        until: Time,
    },
    LockWorkload(Box<ApprovalRequest>),
    Link(LinkQuery),
}

/// What must be committed together.
#[derive(Debug, Default)]
pub struct Decided {
    pub events: Vec<Event>,
    /// One for each command, in their order.
    pub verdicts: Vec<Verdict>,
    /// Set with an intent: a command that is still unread might have stopped it.
    pub requires_empty_inbox: bool,
    /// Set when its request opens, which those who await it must learn.
    pub opened: Option<Box<ApprovalRequest>>,
    /// Set when the Investigation stops holding, or awaiting, a workload.
    pub release: Option<Release>,
    /// Set when what it leaves for later Investigations has changed.
    pub memory: Option<Box<Memory>>,
}
