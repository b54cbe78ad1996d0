//! Follow-up questions. They are answered from the Evidence that is there, and change nothing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{EvidenceId, Name, Redacted, approval::Principal, name::ChatUser, post_mortem::Fact};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    pub id: Name,
    pub by: Principal,
    pub question: Redacted,
    /// Set if it was asked in the card's thread, where it is then answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_chat: Option<ChatUser>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    pub summary: Redacted,
    pub citations: Vec<EvidenceId>,
    /// What each citation said, since a later collection replaces the Evidence.
    pub evidence: Vec<Fact>,
    /// The model that wrote the summary, if one did.
    pub model: Option<Name>,
}

impl Answer {
    /// A model's words are labelled as its own.
    pub fn in_words(&self) -> String {
        match &self.model {
            Some(model) => format!("The model {model} says: {}", self.summary),
            None => self.summary.to_string(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Exchange {
    #[serde(flatten)]
    pub question: Question,
    /// `None` while a model is working on it.
    pub answer: Option<Answer>,
}
