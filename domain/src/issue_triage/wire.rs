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
    let end_of = |start: usize| {
        let mut values = serde_json::Deserializer::from_str(&message[start..]).into_iter::<serde::de::IgnoredAny>();
        values.next()?.ok().map(|_| start + values.byte_offset())
    };
    let first = message.find('{').filter(|_| !message.starts_with('['))?;
    // One that begins a line is the likelier, unless it is a part of the first.
    let on_its_line = message.find("\n{").map(|at| at + 1).filter(|at| end_of(first).is_none_or(|end| end <= *at));
    let start = on_its_line.unwrap_or(first);
    Some(&message[start..end_of(start).unwrap_or(message.len())])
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
