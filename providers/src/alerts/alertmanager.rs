//! Alertmanager's webhook, which Grafana's extends.

use sentinel_domain::{Digest, Time, catalogue::Catalogue, trigger::Firing};
use serde_json::Value;

use super::{
    Delivery, MAX_ALERTS, MalformedAlerts, Member, key_of, not_json, signal,
    subject::{Labels, Subject},
    text_of,
};
use crate::fields::{time, words};

pub fn parse(body: &[u8], catalogue: &Catalogue, now: Time) -> Result<Delivery, MalformedAlerts> {
    let body: Value = serde_json::from_str(&text_of(body)).map_err(|error| not_json(&error))?;
    let alerts = body["alerts"].as_array().ok_or(MalformedAlerts::NoAlerts)?;
    if alerts.len() > MAX_ALERTS {
        return Err(MalformedAlerts::TooMany(alerts.len()));
    }
    let mut members = Vec::with_capacity(alerts.len());
    for (number, alert) in (1..).zip(alerts) {
        let labels = alert["labels"].as_object().ok_or(MalformedAlerts::NoLabels(number))?;
        let labels = labels.iter().filter_map(|(name, value)| Some((name.as_str(), words(value)?))).collect();
        let status = words(&alert["status"]).or_else(|| words(&body["status"]));
        let is_resolved = status.is_some_and(|status| status.eq_ignore_ascii_case("resolved"));
        members.push(member(alert, &labels, is_resolved, catalogue, now));
    }
    Ok(Delivery::of(members, catalogue, now))
}

fn member(
    alert: &Value,
    labels: &Labels<'_>,
    is_resolved: bool,
    catalogue: &Catalogue,
    now: Time,
) -> Result<Member, &'static str> {
    let rule = labels.get("alertname").copied().unwrap_or_default();
    // A Grafana rule may report these two states under its own name.
    let state = words(&alert["annotations"]["grafana_state_reason"]).filter(|_| !is_resolved).unwrap_or_default();
    if ["Watchdog", "InfoInhibitor", "DeadMansSwitch"].iter().any(|name| name.eq_ignore_ascii_case(rule)) {
        return Err("a heartbeat is no failing service");
    }
    if matches!(rule, "DatasourceNoData" | "DatasourceError") || matches!(state, "NoData" | "Error") {
        return Err("a query that failed or found no data is no failing service");
    }
    let subject = Subject::of_labels(labels, catalogue);
    subject.check_environment(catalogue)?;

    let summary = ["summary", "title", "message", "description"].iter().find_map(|it| words(&alert["annotations"][it]));
    let title = match summary {
        Some(summary) if summary.contains(rule) => summary.to_owned(),
        Some(summary) => format!("{rule}: {summary}"),
        None => rule.to_owned(),
    };
    let (member, since) = (Digest::of(labels), time(&alert["startsAt"]));
    let firing = Firing {
        key: key_of(&member, since, now),
        member,
        since: since.unwrap_or(now),
        until: is_resolved.then(|| time(&alert["endsAt"]).unwrap_or(now)),
        is_numbered: false,
    };
    let signal = signal::told_by([rule, &expression(alert).unwrap_or_default(), summary.unwrap_or_default()]);
    Ok(Member { rule: rule.to_owned(), title, subject, signal, firing })
}

/// Prometheus puts the rule's expression in the link to its graph. The link is only ever read as text.
fn expression(alert: &Value) -> Option<String> {
    let (_, query) = words(&alert["generatorURL"])?.split_once('?')?;
    form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "g0.expr").map(|(_, it)| it.into_owned())
}
