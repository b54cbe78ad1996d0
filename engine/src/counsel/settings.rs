//! When a model is asked, with which instructions, and within which caps.

use std::sync::Arc;

use chrono::TimeDelta;
use sentinel_domain::{
    Name, Time,
    conclusion::Confidence,
    model::{Allowance, Price, Prompt, Spend, Stop},
};

#[derive(Debug, Clone)]
pub struct ModelPolicy {
    /// The loop runs while code's confidence is at most this. `None` keeps the model for questions.
    pub runs_up_to: Option<Confidence>,
    /// For the Parent's loop. A Service Investigator has half.
    pub steps: u32,
    /// For the loops of one collection together.
    pub time: TimeDelta,
    /// For all that one Investigation ever asks.
    pub tokens: u64,
    pub micro_dollars: u64,
    /// One prompt and its reply fit in this.
    pub context_tokens: u64,
    /// That of the dearest provider.
    pub price: Price,
    pub for_inquiry: Instructions,
    pub for_questions: Instructions,
    pub for_issue_triage: Instructions,
}

#[derive(Debug, Clone)]
pub struct Instructions {
    pub version: Name,
    pub text: Arc<str>,
}

impl ModelPolicy {
    pub(crate) fn is_wanted_at(&self, confidence: Confidence) -> bool {
        Some(confidence) <= self.runs_up_to
    }

    /// Why a loop that has taken `steps` may not take this one, which would end at about `ends_at`.
    pub(crate) fn stop_before(
        &self,
        prompt: &Prompt,
        allowance: &Allowance,
        steps: u32,
        spent: Spend,
        ends_at: Time,
    ) -> Option<Stop> {
        let stop =
            (steps >= allowance.steps).then_some(Stop::Steps).or((allowance.until <= ends_at).then_some(Stop::Time));
        stop.or_else(|| self.cap_broken_by(prompt, spent, allowance.tokens, allowance.micro_dollars))
    }

    /// What a turn costs if the dearest provider gives its longest reply.
    pub(crate) fn worst_of(&self, prompt: &Prompt) -> Spend {
        Spend::of(prompt.tokens(), prompt.most_output_tokens, Some(self.price))
    }

    /// The cap that this turn could break.
    pub(crate) fn cap_broken_by(&self, prompt: &Prompt, spent: Spend, tokens: u64, micro_dollars: u64) -> Option<Stop> {
        let worst = spent + self.worst_of(prompt);
        (worst.tokens() > tokens)
            .then_some(Stop::Tokens)
            .or((worst.micro_dollars > micro_dollars).then_some(Stop::Cost))
    }
}
