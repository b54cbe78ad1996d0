//! GitHub's webhook: its signature, and which `issues` events ask for triage.

use secrecy::SecretString;
use sentinel_domain::{Digest, Name, issue_triage::State};
use serde::Deserialize;

use super::{
    issues::Label,
    wire::{Account, Home},
};
use crate::{issues::Marker, signature::any_matches};

pub const SIGNATURE_HEADER: &str = "x-hub-signature-256";
pub const EVENT_HEADER: &str = "x-github-event";
pub const MAX_BODY_BYTES: usize = 2 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the X-Hub-Signature-256 header is missing or does not match the body")]
pub struct BadSignature;

/// It does not quote the body.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the body is not an issues event, from line {line}, column {column}")]
pub struct MalformedWebhook {
    line: usize,
    column: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Webhook {
    /// With the reason.
    Ignored(&'static str),
    Untriaged {
        repository: Name,
        number: u64,
        /// The same for a redelivery, and for the events that one act on the issue gives.
        occasion: Digest,
    },
}

#[derive(Deserialize)]
struct Event {
    action: String,
    issue: Issue,
    label: Option<Label>,
    repository: Home,
    sender: Option<Account>,
}

#[derive(Deserialize)]
struct Issue {
    number: u64,
    body: Option<String>,
    state: Option<String>,
    labels: Option<Vec<Label>>,
    user: Option<Account>,
    created_at: Option<String>,
    updated_at: Option<String>,
}

pub fn verify(secret: &SecretString, signature: Option<&str>, body: &[u8]) -> Result<(), BadSignature> {
    let signature = signature.and_then(|it| it.trim().strip_prefix("sha256="));
    any_matches(secret, &[body], signature).then_some(()).ok_or(BadSignature)
}

/// The body is JSON or, as GitHub's settings have it by default, a form with JSON in `payload`.
pub fn parse(event: Option<&str>, body: &[u8]) -> Result<Webhook, MalformedWebhook> {
    if event.map(str::trim) != Some("issues") {
        return Ok(Webhook::Ignored("it is not an issues event"));
    }
    let form = body.starts_with(b"payload=").then(|| form_urlencoded::parse(body).next()).flatten();
    let Event { action, issue, label, repository, sender } =
        serde_json::from_slice(form.as_ref().map_or(body, |(_, json)| json.as_bytes()))
            .map_err(|error| MalformedWebhook { line: error.line(), column: error.column() })?;

    let is_asked_for =
        action == "labeled" && label.is_some_and(|it| State::of_label(&it.name()) == Some(State::NeedsTriage));
    let labels: Vec<_> = issue.labels.iter().flatten().map(Label::name).collect();
    let login = |account: &Option<Account>| account.as_ref().and_then(|it| it.login.clone());
    // An installation's token cannot ask who it is, but what we file bears our marker.
    let is_our_filing = issue.body.as_deref().is_some_and(Marker::is_any_on) && login(&sender) == login(&issue.user);
    Ok(if !is_asked_for && !matches!(action.as_str(), "opened" | "reopened") {
        Webhook::Ignored("the issue was not opened, reopened or labelled needs-triage")
    } else if is_our_filing {
        Webhook::Ignored("SENTINEL filed this issue")
    } else if issue.state.as_deref() == Some("closed") {
        Webhook::Ignored("the issue is closed")
    } else if !is_asked_for && State::is_settled(labels.iter().map(Name::as_str)) {
        Webhook::Ignored("the issue already has a state")
    } else {
        let occasion =
            Digest::of(&(repository.full_name.to_lowercase(), issue.number, issue.updated_at.or(issue.created_at)));
        Webhook::Untriaged { repository: repository.full_name, number: issue.number, occasion }
    })
}
