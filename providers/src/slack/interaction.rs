//! Slack's signatures, and the presses of our buttons. Typed text is never an approval.

use secrecy::SecretString;
use sentinel_domain::{
    Digest, InvestigationId, RequestId, Time,
    message::{Button, Press},
    name::{ChatUser, is_exact},
};
use serde_json::{Value, json};

use crate::signature::{MOST_SECONDS_OFF, any_matches, is_recent};

/// A press carries its whole message, form-encoded. Our longest is well under this.
pub const MAX_BODY_BYTES: usize = 512 * 1024;

pub const TIMESTAMP_HEADER: &str = "x-slack-request-timestamp";
pub const SIGNATURE_HEADER: &str = "x-slack-signature";

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the X-Slack-Signature header is missing, does not match the body, or is over {MOST_SECONDS_OFF} s from now")]
pub struct BadSignature;

/// No message quotes the body.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum MalformedInteraction {
    #[error("the body is larger than {MAX_BODY_BYTES} bytes")]
    TooLarge,
    #[error("the payload is not JSON, from line {line}, column {column}")]
    NotJson { line: usize, column: usize },
    #[error("the press does not say who pressed")]
    NoUser,
    #[error("the button's value does not name an Investigation and a request")]
    NoRequest,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Interaction {
    /// A message, a mention, a slash command, or anything else but a press of one of our buttons.
    Ignored,
    Pressed {
        investigation_id: InvestigationId,
        press: Press,
        /// The same for a replay of this request, and different for a second press.
        delivery: Digest,
    },
    Rated {
        investigation_id: InvestigationId,
        user: ChatUser,
        is_right: bool,
        delivery: Digest,
    },
}

/// Comparison takes constant time.
pub fn verify(
    secret: &SecretString,
    timestamp: Option<&str>,
    signature: Option<&str>,
    body: &[u8],
    now: Time,
) -> Result<(), BadSignature> {
    let timestamp = timestamp.map(str::trim).filter(|it| is_recent(it, now)).ok_or(BadSignature)?;
    let (start, signature) = (format!("v0:{timestamp}:"), signature.and_then(|it| it.trim().strip_prefix("v0=")));
    any_matches(secret, &[start.as_bytes(), body], signature).then_some(()).ok_or(BadSignature)
}

/// Reads a verified body.
pub fn parse(body: &[u8]) -> Result<Interaction, MalformedInteraction> {
    if body.len() > MAX_BODY_BYTES {
        return Err(MalformedInteraction::TooLarge);
    }
    // An event is JSON with a person's words in it, and `&payload=` among them would pass for a field of a form.
    // So the field counts only at the very start, which is where Slack puts it.
    let field = form_urlencoded::parse(body).next().filter(|(name, _)| name == "payload");
    let Some((_, payload)) = field else { return Ok(Interaction::Ignored) };
    let payload: Value = serde_json::from_str(&payload)
        .map_err(|error| MalformedInteraction::NotJson { line: error.line(), column: error.column() })?;

    let action = &payload["actions"][0];
    let is_a_press = payload["type"] == "block_actions" && action["type"] == "button";
    let user = || payload["user"]["id"].as_str().filter(|id| is_exact(id)).ok_or(MalformedInteraction::NoUser);
    // Each press has its own `action_ts` and `trigger_id`.
    let delivery = Digest::of_bytes(body);
    if let Some(is_right) = [true, false].into_iter().find(|it| is_a_press && action["action_id"] == rating_id(*it)) {
        let id = action["value"].as_str().filter(|id| is_exact(id)).ok_or(MalformedInteraction::NoRequest)?;
        return Ok(Interaction::Rated { investigation_id: id.into(), user: user()?.into(), is_right, delivery });
    }
    let ours =
        [Button::Approve, Button::Reject, Button::Renew].into_iter().find(|it| action["action_id"] == action_id(*it));
    let Some(button) = ours.filter(|_| is_a_press) else { return Ok(Interaction::Ignored) };

    let user = user()?.into();
    let ids = action["value"].as_str().and_then(|value| serde_json::from_str::<[String; 2]>(value).ok());
    let [investigation, request] =
        ids.filter(|ids| ids.iter().all(|id| is_exact(id))).ok_or(MalformedInteraction::NoRequest)?;
    let press = Press { user, request_id: request.into(), button };
    Ok(Interaction::Pressed { investigation_id: investigation.into(), press, delivery })
}

/// Cards outlive releases, so these and the form of [`value`] never change.
pub(super) fn action_id(button: Button) -> &'static str {
    match button {
        Button::Approve => "sentinel.approve",
        Button::Reject => "sentinel.reject",
        Button::Renew => "sentinel.renew",
    }
}

pub(super) fn rating_id(is_right: bool) -> &'static str {
    if is_right { "sentinel.right" } else { "sentinel.wrong" }
}

pub(super) fn value(investigation: &InvestigationId, request: &RequestId) -> String {
    json!([investigation, request]).to_string()
}
