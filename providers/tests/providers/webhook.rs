//! PagerDuty's webhooks: only a signed body is believed, and little is required of it.

use sentinel_domain::trigger::{Alert, Incident, IncidentChange};
use sentinel_providers::pagerduty::webhook::{
    BadSignature, IncidentEvent, MAX_BODY_BYTES, MalformedWebhook, Urgency, Webhook, parse, sign, triggered, verify,
};
use serde_json::{Value, json};

use crate::support::at;

/// Test case 2 of RFC 4231.
const KEY: &str = "Jefe";
const BODY: &[u8] = b"what do ya want for nothing?";
const SIGNATURE: &str = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";

const RECEIVED: i64 = 900;

fn read(event: Value) -> Result<Webhook, MalformedWebhook> {
    parse(json!({"event": event}).to_string().as_bytes(), at(RECEIVED))
}

fn incident_event(event: Value) -> IncidentEvent {
    match read(event) {
        Ok(Webhook::Incident(event)) => *event,
        other => panic!("expected an incident event, got {other:?}"),
    }
}

#[test]
fn any_one_matching_signature_is_enough() {
    let old = "ab".repeat(32);
    for header in [
        format!("v1={SIGNATURE}"),
        format!("v1={}", SIGNATURE.to_uppercase()),
        format!("v1={old},v1={SIGNATURE}"),
        format!("v1={old}, v1={SIGNATURE}"),
        format!("v1={SIGNATURE},v1={old}"),
        format!("v1={SIGNATURE}, v1={old}"),
        format!("v2=future, v1=not-hex, v1={SIGNATURE}"),
    ] {
        assert_eq!(verify(&KEY.into(), Some(&header), BODY), Ok(()), "{header}");
    }
}

#[test]
fn a_missing_partial_or_wrong_signature_is_refused() {
    let headers =
        ["".into(), "v1=".into(), SIGNATURE.into(), format!("v2={SIGNATURE}"), format!("v1={}", &SIGNATURE[..32])];
    for header in headers {
        assert_eq!(verify(&KEY.into(), Some(&header), BODY), Err(BadSignature), "{header}");
    }
    let header = format!("v1={SIGNATURE}");
    assert_eq!(verify(&KEY.into(), None, BODY), Err(BadSignature));
    assert_eq!(verify(&"other".into(), Some(&header), BODY), Err(BadSignature));
    assert_eq!(verify(&KEY.into(), Some(&header), &[BODY, b"\n"].concat()), Err(BadSignature));
}

#[test]
fn an_empty_secret_accepts_nothing() {
    let of_nothing_by_no_key = "v1=b613679a0814d9ec772f95d778c35fc5ff1697c493715653c6c712144292c5ad";
    assert_eq!(verify(&"".into(), Some(of_nothing_by_no_key), b""), Err(BadSignature));
}

#[test]
fn a_triggered_incident_becomes_an_alert() {
    let data = json!({
        "id": "Q1", "title": "Slow\nfor ann@example.com", "created_at": "2026-03-14T09:00:00-05:00",
        "html_url": "https://team.example.com/incidents/Q1", "service": {"id": "S1", "summary": "api"},
        "urgency": "low",
    });
    let event = json!({"id": "E1", "event_type": "incident.triggered", "occurred_at": at(2), "data": data});
    let expected = IncidentEvent {
        event_id: Some("E1".into()),
        incident: Incident { id: "Q1".into(), url: Some("https://team.example.com/incidents/Q1".into()) },
        alert: Alert {
            title: "Slow for [redacted]".into(),
            at: at(0),
            service: Some("api".into()),
            namespace: None,
            signal: None,
        },
        occurred_at: Some(at(2)),
        change: None,
        service_id: Some("S1".into()),
        urgency: Some(Urgency::Low),
        is_by_hand: false,
    };
    assert_eq!(incident_event(event), expected);
}

#[test]
fn optional_fields_may_be_absent_or_of_any_type() {
    let odd = json!({"id": "Q1", "title": null, "service": [], "urgency": "dire", "html_url": "javascript:x", "created_at": "9999-01-01T00:00:00Z"});
    for data in [json!({"id": "Q1"}), odd] {
        let event = incident_event(json!({"event_type": "incident.triggered", "occurred_at": false, "data": data}));
        assert_eq!((event.alert.title.as_str(), event.alert.at), ("PagerDuty incident Q1", at(RECEIVED)));
        assert_eq!(
            (event.event_id, event.incident.url, event.alert.service, event.occurred_at),
            (None, None, None, None)
        );
        assert_eq!((event.service_id, event.urgency), (None, None));
    }
}

#[test]
fn a_change_is_named_and_a_reopened_incident_fires_anew() {
    use IncidentChange::*;
    for (kind, change, fired) in [
        ("acknowledged", Acknowledged, 0),
        ("escalated", Escalated, 0),
        ("resolved", Resolved, 0),
        ("reopened", Reopened, 60),
    ] {
        let data = json!({"id": "Q1", "created_at": at(0)});
        let event =
            incident_event(json!({"event_type": format!("incident.{kind}"), "occurred_at": at(60), "data": data}));
        assert_eq!((event.change, event.alert.at), (Some(change), at(fired)));
    }
}

#[test]
fn other_events_are_ignored_even_without_data() {
    for kind in ["pagey.ping", "service.updated", "incident.annotated", "incident.invented_later"] {
        assert_eq!(read(json!({"event_type": kind})), Ok(Webhook::Ignored));
    }
}

#[test]
fn a_body_without_a_type_or_a_usable_id_is_malformed() {
    assert_eq!(parse(b"{\n nope", at(0)), Err(MalformedWebhook::NotJson { line: 2, column: 2 }));
    assert!(matches!(parse(&[b'['; 100_000], at(0)), Err(MalformedWebhook::NotJson { .. })));
    assert_eq!(parse(&vec![b' '; MAX_BODY_BYTES + 1], at(0)), Err(MalformedWebhook::TooLarge));
    assert_eq!(parse(br#"{"messages": []}"#, at(0)), Err(MalformedWebhook::NoEventType));
    for id in [json!(null), json!(" "), json!("Q\u{0}1"), json!("Q".repeat(256))] {
        let event = json!({"event_type": "incident.triggered", "data": {"id": id}});
        assert_eq!(read(event), Err(MalformedWebhook::NoIncidentId));
    }
}

#[test]
fn our_signature_is_the_one_that_pagerduty_would_send() {
    assert_eq!(sign(&KEY.into(), BODY), format!("v1={SIGNATURE}"));
}

#[test]
fn an_event_of_our_own_making_reads_back_as_it_was_given() {
    let made = |id, urgency| match parse(triggered(id, "Say \"hi\"", "My API", urgency, at(5)).as_bytes(), at(RECEIVED))
    {
        Ok(Webhook::Incident(event)) => *event,
        other => panic!("expected an incident event, got {other:?}"),
    };
    let event = made("Q1", Urgency::High);
    assert_eq!((&*event.incident.id, &*event.alert.title, event.alert.at), ("Q1", "Say \"hi\"", at(5)));
    assert_eq!(
        (event.alert.service.as_deref(), event.urgency, event.change),
        (Some("My API"), Some(Urgency::High), None)
    );
    assert_eq!(made("Q1", Urgency::Low).urgency, Some(Urgency::Low));
    assert_eq!(made("Q1", Urgency::High).event_id, event.event_id);
    assert_ne!(made("Q2", Urgency::High).event_id, event.event_id);
}
