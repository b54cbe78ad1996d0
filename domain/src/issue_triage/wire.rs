//! A recommendation as it is written.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::State;
use crate::model::Function;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Recommendation {
    pub category: String,
    pub state: State,
    pub issues: Vec<Issue>,
    pub comments: Option<Vec<Comment>>,
    pub investigation: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Issue {
    pub title: String,
    pub body: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmation_blocked: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub questionnaire: Option<String>,
    /// It is ours to write. One that names the existing issue is let in, so that what was printed can be given back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Comment {
    pub url: String,
    pub body: String,
}

/// The object, without a code block or words around it. Words before it may have braces of their own.
pub(super) fn json_in(message: &str) -> Option<&str> {
    let message = message.trim_start_matches('\u{feff}').trim();
    if message.starts_with('{') {
        return Some(message);
    }
    let start = message.find("\n{").or_else(|| message.find('{')).filter(|_| !message.starts_with('['))?;
    let rest = message[start..].trim_start();
    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<serde::de::IgnoredAny>();
    Some(if values.next().is_some_and(|it| it.is_ok()) { &rest[..values.byte_offset()] } else { rest })
}

pub(super) fn function() -> Function {
    let (text, state) = (json!({"type": "string"}), json!({"type": "string", "enum": State::ALL}));
    let list = |properties, required| json!({"type": "array", "items": {"type": "object", "properties": properties, "required": required}});
    let issue = json!({"title": text, "body": text, "category": text, "state": state,
        "confirmation_blocked": {"type": "boolean"}, "questionnaire": text});
    let properties = json!({"category": text, "state": state, "issues": list(issue, ["title", "body"]),
        "comments": list(json!({"url": text, "body": text}), ["url", "body"]), "investigation": text});
    let required = ["category", "state", "issues", "investigation"];
    Function {
        name: "recommend".to_owned(),
        description: "Hand in your recommendation. It ends your work.",
        parameters: json!({"type": "object", "properties": properties, "required": required}),
    }
}
