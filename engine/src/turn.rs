//! One decision in the making.
//!
//! A plan is straight-line code that runs again from the top after every input. [`Turn::ask`] makes a call the first
//! time that it is reached and gives its answer once there is one, so independent calls go out together and the plan
//! needs no state of its own.

use std::sync::Arc;

use sentinel_domain::{
    CallId, Digest, Redacted, Time,
    event::Event,
    evidence::Source,
    lifecycle::Phase,
    tool::{ToolCall, ToolInput, ToolRequest, ToolResult},
};

use crate::{
    Decided, Policy,
    ledger::{Answer, Findings, Ledger},
};

/// The state of a context that calls tools.
pub(crate) trait State {
    /// The only way in which state changes. It decides nothing, so recovery reruns no analysis.
    fn apply(&mut self, at: Time, event: &Event);
    fn ledger(&self) -> &Ledger;
    fn phase(&self) -> Phase;
}

pub(crate) struct Turn<'a, S> {
    pub state: S,
    /// By the real clock.
    pub now: Time,
    pub policy: &'a Policy,
    pub decided: Decided,
    /// While it is set, it is the reason for every call.
    pub motive: Option<String>,
}

impl<'a, S: State> Turn<'a, S> {
    pub fn new(state: S, now: Time, policy: &'a Policy) -> Self {
        Self { state, now, policy, decided: Decided::default(), motive: None }
    }

    pub fn emit(&mut self, event: Event) {
        self.state.apply(self.now, &event);
        self.decided.events.push(event);
    }

    pub fn findings(&self) -> &Findings {
        &self.state.ledger().findings
    }

    /// Records a result, unless it is a second copy.
    pub fn finish_call(&mut self, result: ToolResult) {
        if self.state.ledger().is_pending(&result.call_id) {
            self.emit(Event::ToolFinished(result));
        }
    }

    /// The answer to a question, which is asked once in a step. `None` until it is there.
    pub fn ask<I: ToolInput>(&mut self, input: I, reason: impl AsRef<str>) -> Option<Arc<Answer>> {
        let fingerprint = ToolRequest::new(&input).fingerprint();
        self.ask_by(fingerprint.as_str(), reason, |_| input)
    }

    /// As [`Self::ask`], for an input that is costly to build or may change while the call runs. `key` identifies it.
    pub fn ask_by<I: ToolInput>(
        &mut self,
        key: &str,
        reason: impl AsRef<str>,
        input: impl FnOnce(&S) -> I,
    ) -> Option<Arc<Answer>> {
        let key = format!("{} {key}", self.state.ledger().step);
        self.ask_once(&key, reason, input)
    }

    /// As [`Self::ask_by`], but once in the context's whole life.
    pub fn ask_once<I: ToolInput>(
        &mut self,
        key: &str,
        reason: impl AsRef<str>,
        input: impl FnOnce(&S) -> I,
    ) -> Option<Arc<Answer>> {
        let (ledger, call_id) = (self.state.ledger(), self.call_id(I::NAME, key));
        if let Some(answer) = ledger.answer(&call_id) {
            return Some(Arc::clone(answer));
        }
        if ledger.is_pending(&call_id) {
            return None;
        }
        if ledger.findings.lacks(I::SOURCE) {
            return Some(Arc::default());
        }
        self.make_call(call_id, ToolRequest::new(&input(&self.state)), I::SOURCE, reason.as_ref());
        None
    }

    pub fn call_id(&self, tool: &str, key: &str) -> CallId {
        let digest = Digest::of_bytes(format!("{} {tool} {key}", self.state.ledger().context_id));
        CallId::new(format!("call-{}", digest.short(12)))
    }

    pub fn make_call(&mut self, call_id: CallId, request: ToolRequest, source: Source, reason: &str) {
        let (phase, reason) = (self.state.phase(), Redacted::new(self.motive.as_deref().unwrap_or(reason)));
        self.emit(Event::ToolCalled(ToolCall { call_id, phase, request, reason, source: Some(source) }));
    }
}
