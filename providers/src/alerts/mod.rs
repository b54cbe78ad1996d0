//! The webhooks of alerting systems, read into the episodes that Watches are about.
//!
//! Senders do not retry a refusal, so a field that is absent or has a surprising type is done without wherever it can be.

pub mod alertmanager;
pub mod datadog;
pub mod grafana;
mod signal;
mod subject;

use std::collections::{BTreeMap, BTreeSet};

use sentinel_domain::{
    Digest, Metric, Redacted, Time,
    catalogue::Catalogue,
    text,
    trigger::{Alert, Episode, Firing},
};

use self::subject::Subject;

pub const MAX_BODY_BYTES: usize = 4 * 1024 * 1024;

pub const MAX_ALERTS: usize = 2000;

const MAX_TITLE_CHARS: usize = 250;

/// No message quotes the body.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum MalformedAlerts {
    #[error("the body is not JSON, from line {line}, column {column}")]
    NotJson { line: usize, column: usize },
    #[error("the body has no list of \"alerts\"; send the default payload, not a custom one")]
    NoAlerts,
    #[error("alert {0} of the list has no labels")]
    NoLabels(usize),
    #[error("the body has {0} alerts, and may have {MAX_ALERTS}; set the sender's max_alerts")]
    TooMany(usize),
    #[error("the body has no {0}; use the payload template in docs/alerts.md")]
    NotTheTemplate(&'static str),
}

/// What one request says.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Delivery {
    /// The oldest first.
    pub episodes: Vec<Episode>,
    /// Why some alerts are in no episode.
    pub ignored: BTreeSet<&'static str>,
}

/// One alert, whoever sent it.
struct Member {
    /// Identifies the rule or the monitor.
    rule: String,
    title: String,
    subject: Subject,
    signal: Option<Metric>,
    firing: Firing,
}

impl Delivery {
    fn ignoring(reason: &'static str) -> Self {
        Self { ignored: [reason].into(), ..Self::default() }
    }

    /// Groups by rule and subject, however the sender grouped. An error is a reason to ignore an alert.
    fn of(members: Vec<Result<Member, &'static str>>, catalogue: &Catalogue, now: Time) -> Self {
        let (mut delivery, mut groups) = (Self::default(), BTreeMap::<Digest, Vec<Member>>::new());
        for member in members {
            match member.and_then(|member| member.subject.check_namespace(catalogue).map(|()| member)) {
                Ok(member) => groups.entry(Digest::of(&(&member.rule, &member.subject))).or_default().push(member),
                Err(reason) => drop(delivery.ignored.insert(reason)),
            }
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        for (_, members) in &mut groups {
            members.sort_by_cached_key(|it| (it.firing.until.is_some(), it.firing.since, it.firing.key.clone()));
        }
        groups.sort_by_key(|(_, members)| members.first().map(|first| first.firing.since));

        for (topic, members) in groups {
            let Some(first) = members.first() else { continue };
            let alert = first.alert(now);
            let firings = members.into_iter().map(|member| member.firing).collect();
            delivery.episodes.push(Episode { topic, alert, firings });
        }
        delivery
    }
}

impl Member {
    fn alert(&self, now: Time) -> Alert {
        let Subject { service, namespace, .. } = self.subject.clone();
        let title = Some(Redacted::at_most(MAX_TITLE_CHARS, &self.title)).filter(|title| !title.is_empty());
        let unnamed = || service.as_ref().map_or("An unnamed alert".into(), |name| text!("Alert on {name}"));
        let (title, at) = (title.unwrap_or_else(unnamed), self.firing.since.min(now));
        Alert { title, at, service, namespace, signal: self.signal.clone() }
    }
}

fn text_of(body: &[u8]) -> String {
    String::from_utf8_lossy(body).trim_start_matches('\u{feff}').to_owned()
}

fn not_json(error: &serde_json::Error) -> MalformedAlerts {
    MalformedAlerts::NotJson { line: error.line(), column: error.column() }
}

/// Without a start, a repeat within the hour is the same firing, and a later one is news.
fn key_of(member: &Digest, since: Option<Time>, now: Time) -> Digest {
    Digest::of(&(member, since.map_or(now.timestamp() / 3600, |since| since.timestamp_millis())))
}
