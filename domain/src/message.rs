//! What SENTINEL says to the team, and the buttons by which they answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{InvestigationId, Name, Redacted, RequestId, ServiceName, UserId, name::ChatUser};

/// A message for the team's own incident channel. Its text is plain: a provider must not let it become markup.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    /// The same for every attempt at one message, and for every update of it.
    pub marker: Name,
    #[serde(flatten)]
    pub place: Place,
    pub headline: Redacted,
    pub sections: Vec<Section>,
    /// The only people who may be notified by name.
    pub mentions: Vec<ChatUser>,
    pub buttons: Option<Buttons>,
    /// The Investigation whose Diagnosis can be marked right or wrong from here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rates: Option<InvestigationId>,
}

/// Where a message goes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Place {
    /// Chooses the channel.
    pub service: Option<ServiceName>,
    /// The marker of the card in whose thread it belongs.
    pub thread: Option<Name>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Section {
    pub title: Option<Redacted>,
    pub lines: Vec<Line>,
}

impl Section {
    pub fn titled(title: &str, lines: impl IntoIterator<Item = impl Into<Line>>) -> Self {
        Self { title: Some(title.into()), ..Self::plain(lines) }
    }

    pub fn plain(lines: impl IntoIterator<Item = impl Into<Line>>) -> Self {
        Self { title: None, lines: lines.into_iter().map(Into::into).collect() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Line {
    pub text: Redacted,
    /// Where a person can see it for themselves. Only an `http` or `https` URL becomes a link.
    pub link: Option<Redacted>,
}

impl From<Redacted> for Line {
    fn from(text: Redacted) -> Self {
        Self { text, link: None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Buttons {
    pub investigation_id: InvestigationId,
    pub request_id: RequestId,
    pub offer: Offer,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Offer {
    /// Approve and Reject. Approve asks `question` before it counts.
    Decision { question: Redacted },
    /// Request again.
    Renewal,
}

/// A button press that the chat system has signed. Anyone who sees a button can press it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Press {
    pub user: ChatUser,
    pub request_id: RequestId,
    pub button: Button,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Button {
    Approve,
    Reject,
    Renew,
}

/// Someone on call, and who they are in the chat system.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChatApprover {
    pub user: UserId,
    pub chat_user: ChatUser,
    /// As the paging system gives it.
    pub name: Option<Redacted>,
}
