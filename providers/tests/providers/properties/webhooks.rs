//! The webhooks of PagerDuty, GitHub and DataHub.

use chrono::SubsecRound;
use proptest::{prelude::*, sample::select};
use sentinel_domain::{Redacted, Time, trigger::IncidentChange};
use sentinel_providers::{
    datahub::events::{self as datahub, News, What},
    github::webhook as github,
    pagerduty::webhook::{self as pagerduty, IncidentEvent},
};
use serde_json::{Value, json};

use super::{form, is_in_range, is_sound, time};
use crate::{
    generated::{damage, odd_text, seeded, spelling},
    support::at,
};

const CHANGES: [(&str, Option<IncidentChange>); 5] = [
    ("triggered", None),
    ("acknowledged", Some(IncidentChange::Acknowledged)),
    ("escalated", Some(IncidentChange::Escalated)),
    ("resolved", Some(IncidentChange::Resolved)),
    ("reopened", Some(IncidentChange::Reopened)),
];

const TABLE: &str = "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.orders,PROD)";
const ASSERTION: &str = "urn:li:assertion:fresh";
const INCIDENT: &str = "urn:li:incident:1";

fn page(change: &str, id: &str, title: &str, service: &str, time: Time) -> Value {
    let data = json!({
        "id": id, "title": title, "created_at": time, "reopened_at": time, "urgency": "high",
        "html_url": "https://acme.pagerduty.com/incidents/1", "service": {"id": "PS1", "summary": service},
        "assignees": [{"id": "PU1", "summary": "Ana"}], "priority": {"id": "PP1", "summary": "P1"},
    });
    json!({"event": {"id": "E1", "event_type": format!("incident.{change}"), "occurred_at": time, "data": data}})
}

fn incident_in(body: &str) -> Option<IncidentEvent> {
    match pagerduty::parse(body.as_bytes(), at(0)) {
        Ok(pagerduty::Webhook::Incident(event)) => Some(*event),
        _ => None,
    }
}

fn opened_issue(number: u64, text: &str) -> Value {
    let issue = json!({"number": number, "body": text, "state": "open", "labels": [{"name": "bug"}],
        "user": {"login": "ana"}, "updated_at": "2026-03-14T14:00:00Z"});
    json!({"action": "opened", "issue": issue, "repository": {"full_name": "acme/shop"}, "sender": {"login": "ana"}})
}

/// Each kind of event that tells of a failure, and what it tells.
fn data_events(time: Time) -> [(Value, What); 4] {
    let time = time.timestamp_millis();
    let change = |urn: &str, category: &str, operation: &str, parameters: Value| {
        json!({"entityUrn": urn, "category": category, "operation": operation, "parameters": parameters,
            "auditStamp": {"time": time}})
    };
    let run = json!({"timestampMillis": time, "asserteeUrn": TABLE, "result": {"type": "FAILURE"}});
    let failed = What::Checked { assertion: ASSERTION.into(), passed: false };
    [
        (change(ASSERTION, "RUN", "COMPLETED", json!({"asserteeUrn": TABLE, "runResult": "FAILURE"})), failed.clone()),
        (json!({"entityUrn": ASSERTION, "aspectName": "assertionRunEvent", "aspect": {"value": run}}), failed),
        (
            change(TABLE, "TECHNICAL_SCHEMA", "REMOVE", json!({"fieldPath": "total"})),
            What::ColumnChanged { column: "total".into() },
        ),
        (
            change(INCIDENT, "INCIDENT", "ACTIVE", json!({"entities": format!("[{TABLE}]")})),
            What::IncidentRaised { incident: INCIDENT.into() },
        ),
    ]
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn a_page_is_read_as_it_was_sent(
        (name, change) in select(&CHANGES[..]),
        (id, service) in ("[A-Z0-9]{1,20}", "[a-zé][a-z 日-]{0,20}[a-z]"),
        (title, time, spelling) in (odd_text(), time(), spelling()),
    ) {
        let title = format!("Slow {title}");
        let event = incident_in(&spelling.of(&page(name, &id, &title, &service, time))).unwrap();
        prop_assert_eq!((event.incident.id.as_str(), event.change, event.occurred_at), (&*id, change, Some(time)));
        prop_assert_eq!((event.alert.service.as_deref(), event.alert.at), (Some(&*service), time));
        prop_assert_eq!(event.alert.title, Redacted::new(title));
    }

    #[test]
    fn a_damaged_page_is_taken_while_it_has_its_type_and_its_id(damage in damage()) {
        let body = damage.to(&page("triggered", "Q1", "Slow", "api", at(-60)));
        let event = incident_in(&body);
        let is_usable = |it: &IncidentEvent| is_sound(&it.alert) && it.occurred_at.is_none_or(is_in_range);
        prop_assert!(event.iter().all(is_usable), "{:?}", event);
        if let Ok(sent) = serde_json::from_str::<Value>(&body) {
            prop_assert_eq!(&incident_in(&sent.to_string()), &event);
            let is_whole = sent["event"]["event_type"] == "incident.triggered" && sent["event"]["data"]["id"] == "Q1";
            prop_assert_eq!(event.is_some_and(|it| it.incident.id.as_str() == "Q1"), is_whole);
        }
    }

    #[test]
    fn an_opened_issue_is_the_same_as_json_and_as_a_form(
        number in any::<u64>(),
        (text, spelling) in (odd_text(), spelling()),
    ) {
        let read = |body: &str| github::parse(Some("issues"), body.as_bytes()).unwrap();
        let (clean, json) = (read(&opened_issue(number, "").to_string()), spelling.of(&opened_issue(number, &text)));
        let is_its_own = matches!(&clean, github::Webhook::Untriaged { number: it, .. } if *it == number);
        prop_assert!(is_its_own);
        prop_assert_eq!(&read(&json), &clean);
        prop_assert_eq!(read(&form(&json)), clean);
    }

    #[test]
    fn a_damaged_event_asks_for_triage_only_of_the_issue_that_it_names(damage in damage()) {
        let body = damage.to(&opened_issue(7, "Cart is lost"));
        let read = github::parse(Some("issues"), body.as_bytes());
        if let Ok(github::Webhook::Untriaged { repository, number, .. }) = read {
            let sent: Value = serde_json::from_str(&body).unwrap();
            prop_assert!(sent["action"] == "opened" && sent["issue"]["number"] == number);
            prop_assert_eq!(Some(repository), sent["repository"]["full_name"].as_str().map(Into::into));
        }
    }

    #[test]
    fn a_data_event_is_the_same_in_any_envelope(kind in 0..4usize, time in time(), spelling in spelling()) {
        let (event, what) = data_events(time)[kind].clone();
        let news = News { asset: TABLE.into(), at: Some(time.trunc_subsecs(3)), what };
        let (wrapped, as_text) = (json!({"event": event}), json!({"event": spelling.of(&event)}));
        for (body, count) in [(json!([event, wrapped, as_text]), 3), (event, 1), (wrapped, 1), (as_text, 1)] {
            prop_assert_eq!(datahub::parse(spelling.of(&body).as_bytes()), Ok(vec![news.clone(); count]));
        }
    }

    #[test]
    fn a_damaged_data_event_tells_of_at_most_one_whole_failure(kind in 0..4usize, damage in damage()) {
        let all = datahub::parse(damage.to(&data_events(at(0))[kind].0).as_bytes()).unwrap_or_default();
        prop_assert!(all.len() <= 1);
        for News { asset, at, what } in all {
            let named = match &what {
                What::Checked { assertion: urn, .. } | What::IncidentRaised { incident: urn } => urn.as_str(),
                What::ColumnChanged { column } => column.as_str(),
            };
            prop_assert!(asset.as_str() == TABLE && !named.is_empty(), "{:?}", what);
            prop_assert!(at.is_none_or(is_in_range), "{:?}", at);
        }
    }
}

#[test]
fn a_page_whose_words_are_invisible_is_named_for_its_incident() {
    let alert = incident_in(&page("triggered", "Q1", "\u{200b}", "\u{feff}", at(0)).to_string()).unwrap().alert;
    assert_eq!((alert.title.as_str(), alert.service), ("PagerDuty incident Q1", None));
}

#[test]
fn a_data_event_needs_its_entity_and_a_time_in_another_unit_is_none() {
    let read = |event: &Value| datahub::parse(event.to_string().as_bytes()).unwrap();
    let [(mut event, _), ..] = data_events(at(0));
    event["auditStamp"]["time"] = at(0).timestamp_micros().into();
    assert_eq!(read(&event)[0].at, None);
    event["entityUrn"] = Value::Null;
    assert_eq!(read(&event), []);
}
