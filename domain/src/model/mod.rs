//! What passes between an Investigation and a language model, and what that costs.

mod prompt;
mod spend;
mod wish;

use std::fmt;

pub(crate) use prompt::arguments_given;
pub use prompt::{Function, FunctionCall, Prompt, Said, tokens_in};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use spend::{Allowance, Price, Spend};
pub use wish::{Hypothesis, Look, Probe, Wish};

use crate::{CallId, ContextId, EvidenceId, Failure, Name, Redacted, Time};

/// The start of one turn: a prompt, and the one reply to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Asking {
    pub turn: CallId,
    /// The version of the instructions.
    pub prompt: Name,
    /// The follow-up question that it is to answer. Without one, it is a step of the loop.
    pub question: Option<Name>,
    /// What code made of the Evidence, as the model is told it.
    pub reading: Redacted,
    /// The Evidence that fitted its context.
    pub shown: Vec<EvidenceId>,
}

/// The end of one turn.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    pub turn: CallId,
    pub started_at: Time,
    pub duration_ms: u64,
    /// In the order of the failover list. Only the last can have succeeded.
    pub attempts: Vec<Attempt>,
    pub wishes: Vec<Wish>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub provider: Name,
    pub model: Name,
    pub failure: Option<Failure>,
    pub spend: Spend,
}

impl Reply {
    /// `None` if no provider answered.
    pub fn author(&self) -> Option<&Name> {
        self.attempts.last().filter(|it| it.failure.is_none()).map(|it| &it.model)
    }

    pub fn spend(&self) -> Spend {
        self.attempts.iter().map(|it| it.spend).sum()
    }
}

/// A hypothesis whose citations hold. It is shown to people as the model's, and nothing is decided on it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Opinion {
    pub model: Name,
    pub context_id: ContextId,
    #[serde(flatten)]
    pub hypothesis: Hypothesis,
}

impl fmt::Display for Opinion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Hypothesis { subject, summary, .. } = &self.hypothesis;
        write!(f, "The model {} suspects {subject}, which SENTINEL has not verified: {summary}", self.model)
    }
}

/// Why a loop ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    GaveOpinion,
    AskedNothing,
    /// Code reached `high` confidence on what was fetched.
    CauseShown,
    Repeated,
    Steps,
    Time,
    Tokens,
    Cost,
    Unavailable,
    Storm,
    Moot,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::GaveOpinion => "it gave its opinion",
            Self::AskedNothing => "it asked for nothing more",
            Self::CauseShown => "the Evidence now shows the cause",
            Self::Repeated => "it repeated a call",
            Self::Steps => "it reached the cap on steps",
            Self::Time => "it reached the cap on time",
            Self::Tokens => "it reached the cap on tokens",
            Self::Cost => "it reached the cap on cost",
            Self::Unavailable => "no model answered",
            Self::Storm => "a storm of alerts goes first",
            Self::Moot => "the alert is over",
        })
    }
}

/// What a Service Investigator's loop hands back.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Consulted {
    pub spend: Spend,
    pub opinions: Vec<Opinion>,
    /// Those that gave Evidence.
    pub fruitful: Vec<Look>,
}
