//! The webhooks of Alertmanager, Grafana and Datadog.

use std::collections::BTreeSet;

use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::select,
};
use sentinel_domain::{Time, catalogue::Catalogue};
use sentinel_providers::alerts::{Delivery, MalformedAlerts, alertmanager, datadog};
use serde_json::{Value, json};

use super::{is_in_range, is_sound, time};
use crate::{
    generated::{damage, odd_text, seeded, spelling},
    support::at,
};

fn catalogue() -> Catalogue {
    Catalogue::new("production".into(), Vec::new()).unwrap()
}

fn from_alertmanager(body: &str) -> Result<Delivery, MalformedAlerts> {
    alertmanager::parse(body.as_bytes(), &catalogue(), at(0))
}

fn from_datadog(body: &str) -> Result<Delivery, MalformedAlerts> {
    datadog::parse(body.as_bytes(), &catalogue(), at(0))
}

/// With the fields that Grafana adds.
fn alert((rule, service, pod): (&str, &str, u8), since: Time, until: Option<Time>) -> Value {
    json!({
        "status": if until.is_some() { "resolved" } else { "firing" },
        "labels": {"alertname": rule, "service": service, "pod": format!("{service}-{pod}"), "namespace": "shop"},
        "annotations": {"summary": format!("Trouble on pod {pod}"), "grafana_state_reason": "Updated"},
        "startsAt": since, "endsAt": until.map_or(json!("0001-01-01T00:00:00Z"), |until| json!(until)),
        "generatorURL": "http://prometheus.example/graph?g0.expr=latency%3E1", "values": {"A": 2.5},
    })
}

/// The template of docs/alerts.md, into which Datadog pastes a title as it is.
fn pasted(transition: &str, title: &str) -> String {
    format!(
        r#"{{"alert_id": "7", "alert_cycle_key": "c1", "alert_transition": "{transition}", "date": "1773496800000",
        "alert_metric": "m", "alert_scope": "service:api", "tags": "env:production", "alert_title": "Slow {title}"}}"#
    )
}

fn is_all_sound(delivery: &Delivery) -> bool {
    delivery.episodes.iter().all(|episode| {
        let mut times = episode.firings.iter().flat_map(|it| it.until.into_iter().chain([it.since]));
        is_sound(&episode.alert) && episode.alert.at <= at(0) && !episode.firings.is_empty() && times.all(is_in_range)
    })
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn every_alert_is_in_one_episode_however_the_list_is_ordered_or_split(
        alerts in btree_map(
            (select(vec!["Slow", "Errors"]), select(vec!["api", "café"]), 0..4u8),
            (time(), prop::option::of(time())),
            1..8,
        ),
        spelling in spelling(),
    ) {
        let list = Vec::from_iter(alerts.iter().map(|(labels, (since, until))| alert(*labels, *since, *until)));
        let delivery = from_alertmanager(&json!({"alerts": list}).to_string()).unwrap();
        let topics = BTreeSet::from_iter(alerts.keys().map(|(rule, service, _)| (rule, service)));
        prop_assert_eq!(delivery.episodes.len(), topics.len());
        prop_assert_eq!(delivery.episodes.iter().map(|it| it.firings.len()).sum::<usize>(), list.len());

        for (((_, service, _), times), one) in alerts.iter().zip(&list) {
            let alone = from_alertmanager(&json!({"alerts": [one]}).to_string()).unwrap().episodes.remove(0);
            let firing = &alone.firings[0];
            prop_assert_eq!((alone.alert.service.as_deref(), (firing.since, firing.until)), (Some(*service), *times));
            prop_assert!(delivery.episodes.iter().any(|it| it.topic == alone.topic && it.firings.contains(firing)));
        }
        let respelt = format!("\u{feff}{}", spelling.of(&json!({"alerts": spelling.reordered(list)})));
        prop_assert_eq!(from_alertmanager(&respelt), Ok(delivery));
    }

    #[test]
    fn a_damaged_list_of_alerts_loses_none_in_silence(damage in damage()) {
        let alerts = [alert(("Slow", "api", 0), at(-60), None), alert(("Slow", "api", 1), at(-90), Some(at(-9)))];
        let body = damage.to(&json!({"status": "firing", "alerts": alerts}));
        let sent: Value = serde_json::from_str(&body).unwrap_or_default();
        let sent = sent["alerts"].as_array().filter(|list| list.iter().all(|it| it["labels"].is_object()));
        let read = from_alertmanager(&body);
        prop_assert_eq!(read.is_ok(), sent.is_some());
        if let (Ok(delivery), Some(sent)) = (read, sent) {
            let firings: usize = delivery.episodes.iter().map(|it| it.firings.len()).sum();
            prop_assert!(firings <= sent.len() && (firings == sent.len()) == delivery.ignored.is_empty());
            prop_assert!(is_all_sound(&delivery), "{:?}", delivery);
        }
    }

    #[test]
    fn nothing_in_a_monitors_title_changes_its_firing(
        transition in select(vec!["Triggered", "Re-Triggered", "Warn", "Recovered"]),
        title in vec(
            prop_oneof![odd_text(), r#"", ?"(alert_id|alert_transition|date|tags|service)": ?"(8|Recovered|env:dev)"#],
            0..3,
        ),
    ) {
        let read = |title: &str| from_datadog(&pasted(transition, title)).unwrap().episodes.remove(0);
        let (plain, odd) = (read(""), read(&title.concat()));
        prop_assert!(is_sound(&odd.alert) && odd.alert.title.starts_with("Slow"), "{:?}", odd);
        prop_assert_eq!(plain.firing().count(), usize::from(transition != "Recovered"));
        prop_assert_eq!((odd.topic, odd.firings, odd.alert.service), (plain.topic, plain.firings, Some("api".into())));
    }

    #[test]
    fn a_monitors_body_reads_the_same_in_any_spelling(title in odd_text(), spelling in spelling()) {
        let mut body: Value = serde_json::from_str(&pasted("Triggered", "")).unwrap();
        body["alert_title"] = format!("Slow {title}").into();
        let clean = from_datadog(&body.to_string()).unwrap();
        prop_assert_eq!(from_datadog(&spelling.of(&body)), Ok(clean));
    }

    #[test]
    fn a_damaged_monitors_body_is_one_firing_or_has_a_reason(damage in damage()) {
        if let Ok(delivery) = from_datadog(&damage.to(&serde_json::from_str(&pasted("Triggered", "")).unwrap())) {
            prop_assert_eq!(delivery.episodes.iter().flat_map(|it| it.firing()).count() + delivery.ignored.len(), 1);
            prop_assert!(is_all_sound(&delivery), "{:?}", delivery);
        }
    }
}
