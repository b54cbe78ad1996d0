//! PagerDuty's V3 webhooks: their signature, and the events that concern an Investigation.
//!
//! PagerDuty disables a subscription that refuses three deliveries in a row. So an event is malformed only when it
//! lacks its type or its Incident's id; any other field that is absent or has a surprising type is done without.

use chrono::SecondsFormat;
use secrecy::SecretString;
use sentinel_domain::{
    Digest, ExternalId, Name, Redacted, ServiceName, Time,
    name::MAX_NAME_CHARS,
    text,
    trigger::{Alert, Incident, IncidentChange},
};
use serde::Deserialize;
use serde_json::json;

use super::{fields::id, pruned};
use crate::{
    fields::{time, words},
    signature,
};

/// PagerDuty never sends a larger body.
pub const MAX_BODY_BYTES: usize = 256 * 1024;

pub const SIGNATURE_HEADER: &str = "x-pagerduty-signature";

/// A field of our own, which no event from PagerDuty has.
const BY_HAND: &str = "sentinel_by_hand";

/// Every key that [`parse`] looks at.
#[rustfmt::skip]
const READ: &[&str] = &[
    "event", "event_type", "occurred_at", BY_HAND, "data", "id", "title", "created_at", "reopened_at", "html_url",
    "urgency", "service", "summary", "name",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the X-PagerDuty-Signature header is missing or does not match the body")]
pub struct BadSignature;

/// No message quotes the body.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum MalformedWebhook {
    #[error("the body is larger than {MAX_BODY_BYTES} bytes")]
    TooLarge,
    #[error("the body is not JSON, from line {line}, column {column}")]
    NotJson { line: usize, column: usize },
    #[error("the body has no event.event_type, so it is not a V3 webhook")]
    NoEventType,
    #[error("event.data.id is not an incident id of 1 to {MAX_NAME_CHARS} printable characters")]
    NoIncidentId,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Webhook {
    /// A ping, or an event that neither starts an Investigation nor changes one.
    Ignored,
    Incident(Box<IncidentEvent>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IncidentEvent {
    /// The same for every delivery of one event.
    pub event_id: Option<Name>,
    pub incident: Incident,
    pub alert: Alert,
    pub occurred_at: Option<Time>,
    /// `None` when the Incident was triggered.
    pub change: Option<IncidentChange>,
    /// The PagerDuty service, whose name is the alert's service.
    pub service_id: Option<Name>,
    pub urgency: Option<Urgency>,
    /// It was made by [`triggered`], so its service is only what a person typed.
    pub is_by_hand: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Urgency {
    High,
    Low,
}

/// Accepts the body if any `v1` signature matches: there is one per active secret. Comparison takes constant time.
pub fn verify(secret: &SecretString, signature_header: Option<&str>, body: &[u8]) -> Result<(), BadSignature> {
    let entries = signature_header.unwrap_or_default().split(',');
    let signatures = entries.filter_map(|entry| entry.trim().strip_prefix("v1="));
    signature::any_matches(secret, &[body], signatures).then_some(()).ok_or(BadSignature)
}

/// The value of [`SIGNATURE_HEADER`] that PagerDuty would send with this body.
pub fn sign(secret: &SecretString, body: &[u8]) -> String {
    format!("v1={}", signature::sign(secret, &[body]))
}

/// The body of an `incident.triggered` event. The same arguments give the same event, as a redelivery would.
pub fn triggered(incident_id: &str, title: &str, service_name: &str, urgency: Urgency, at: Time) -> String {
    let at = at.to_rfc3339_opts(SecondsFormat::Millis, true);
    let urgency = match urgency {
        Urgency::High => "high",
        Urgency::Low => "low",
    };
    let data = json!({
        "id": incident_id, "type": "incident", "status": "triggered", "title": title, "created_at": at,
        "urgency": urgency, "service": {"type": "service_reference", "summary": service_name},
    });
    let event = json!({
        "id": Digest::of(&data).short(26), "event_type": "incident.triggered", "resource_type": "incident",
        "occurred_at": at, "agent": null, "client": null, "data": data, BY_HAND: true,
    });
    json!({"event": event}).to_string()
}

/// Reads a verified body. `received_at` is the alert's time if the body gives none.
pub fn parse(body: &[u8], received_at: Time) -> Result<Webhook, MalformedWebhook> {
    if body.len() > MAX_BODY_BYTES {
        return Err(MalformedWebhook::TooLarge);
    }
    let text = str::from_utf8(body).map_or_else(|_| String::from_utf8_lossy(body), Into::into);
    let body = pruned::parse(text.trim_start_matches('\u{feff}'), READ)
        .map_err(|error| MalformedWebhook::NotJson { line: error.line(), column: error.column() })?;
    let (event, data) = (&body["event"], &body["event"]["data"]);

    let change = match words(&event["event_type"]).ok_or(MalformedWebhook::NoEventType)? {
        "incident.triggered" => None,
        "incident.acknowledged" => Some(IncidentChange::Acknowledged),
        "incident.escalated" => Some(IncidentChange::Escalated),
        "incident.resolved" => Some(IncidentChange::Resolved),
        "incident.reopened" => Some(IncidentChange::Reopened),
        _ => return Ok(Webhook::Ignored),
    };
    let id = ExternalId::new(id(&data["id"]).ok_or(MalformedWebhook::NoIncidentId)?.as_str());
    let occurred_at = time(&event["occurred_at"]);
    let fired_at = match change {
        Some(IncidentChange::Reopened) => time(&data["reopened_at"]),
        _ => time(&data["created_at"]),
    };
    let service = &data["service"];
    let alert = Alert {
        title: words(&data["title"]).map_or_else(|| text!("PagerDuty incident {id}"), Redacted::new),
        at: fired_at.or(occurred_at).unwrap_or(received_at),
        service: [&service["summary"], &service["name"], service].into_iter().find_map(words).map(ServiceName::new),
        namespace: None,
        signal: None,
    };
    let url = words(&data["html_url"]).filter(|url| url.starts_with("https://")).map(Redacted::new);
    let (event_id, incident) = (self::id(&event["id"]), Incident { id, url });
    let (service_id, urgency) = (self::id(&service["id"]), Urgency::deserialize(&data["urgency"]).ok());
    let is_by_hand = event[BY_HAND] == true;
    let event = IncidentEvent { event_id, incident, alert, occurred_at, change, service_id, urgency, is_by_hand };
    Ok(Webhook::Incident(Box::new(event)))
}
