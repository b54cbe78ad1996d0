//! What an Investigation would find of each service, and what to add where it would find nothing.

use std::collections::BTreeSet;

use chrono::{TimeDelta, Utc};
use futures_util::{StreamExt, future::join_all, stream};
use sentinel_domain::{
    Failure, Name, Redacted, ServiceName, UserId, Window,
    catalogue::Catalogue,
    evidence::GapReason,
    evidence::Source,
    figure::{count, listed},
    observation::{KubeObject, OnCallRoster, PagedService, Reading, Rollout},
    text,
};
use sentinel_providers::source::{Answer, Freshness, Metrics, Question, Sources};
use serde::Serialize;
use tokio::join;

use super::filters;
use crate::{config::Filters, naming};

/// Each costs some twenty requests, out of quotas that a running service needs too.
pub const MOST_SERVICES: usize = 50;
const AT_ONCE: usize = 4;
const MOST_APPROVERS: usize = 10;
const SIGNALS_WITHIN: TimeDelta = TimeDelta::minutes(15);

#[derive(Serialize)]
pub struct Survey {
    pub services: Vec<Service>,
    /// Why there may be more.
    pub service_gaps: Vec<Redacted>,
}

#[derive(Serialize)]
pub struct Service {
    pub name: ServiceName,
    /// Why the filters ignore its pages, or some of them.
    pub left_out: Vec<Redacted>,
    pub workload: Aspect,
    pub repository: Aspect,
    pub commit: Aspect,
    pub metrics: Aspect,
    pub logs: Aspect,
    pub traces: Aspect,
    pub approvers: Aspect,
    /// Whether the approvers can press a button there.
    pub slack: Aspect,
}

impl Service {
    pub fn aspects(&self) -> [(&'static str, &Aspect); 8] {
        [
            ("workload", &self.workload),
            ("repository", &self.repository),
            ("commit", &self.commit),
            ("metrics", &self.metrics),
            ("logs", &self.logs),
            ("traces", &self.traces),
            ("approvers", &self.approvers),
            ("slack", &self.slack),
        ]
    }

    pub fn is_whole(&self) -> bool {
        !self.aspects().iter().any(|(_, it)| matches!(it, Aspect::Missing { .. }))
    }
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Aspect {
    Found { detail: Redacted },
    Missing { detail: Redacted, fix: Option<Redacted> },
    NotChecked { detail: Redacted },
}

fn found(detail: impl AsRef<str>) -> Aspect {
    Aspect::Found { detail: Redacted::new(detail) }
}

fn missing(detail: impl AsRef<str>, fix: impl AsRef<str>) -> Aspect {
    Aspect::Missing { detail: Redacted::new(detail), fix: Some(Redacted::new(fix)) }
}

fn not_checked(why: &str) -> Aspect {
    Aspect::NotChecked { detail: why.into() }
}

/// Where an entry would help, the provider's own words say so.
impl From<Failure> for Aspect {
    fn from(failure: Failure) -> Self {
        Self::Missing { detail: text!("{failure}"), fix: None }
    }
}

/// Of the `named` services, or without any, of all that the catalogue, PagerDuty and the clusters know.
pub async fn survey(
    sources: &Sources,
    paged: Option<&Answer<Reading<PagedService>>>,
    filters: &Filters,
    named: &[ServiceName],
) -> Survey {
    let pagers: Vec<_> = paged.into_iter().flatten().flat_map(|reading| reading.iter().cloned()).collect();
    let catalogue = sources.catalogue.clone().unwrap_or_default();
    let (mut names, mut service_gaps) = match named {
        [] => known(sources, &catalogue, paged).await,
        _ => (named.iter().map(|name| naming::among(&catalogue, &pagers, name)).collect(), Vec::new()),
    };
    let mut seen = BTreeSet::new();
    names.retain(|name| seen.insert(name.clone()));
    if names.len() > MOST_SERVICES {
        service_gaps.push(text!("{} more are not shown; name them after --services", names.len() - MOST_SERVICES));
        names.truncate(MOST_SERVICES);
    }
    let services = stream::iter(names).map(|name| {
        let left_out = filters::left_out(filters, &catalogue, &pagers, &name);
        look_at(sources, &catalogue, name, left_out, !named.is_empty())
    });
    Survey { services: services.buffered(AT_ONCE).collect().await, service_gaps }
}

/// Those that the team has listed come first, then those that page.
async fn known(
    sources: &Sources,
    catalogue: &Catalogue,
    paged: Option<&Answer<Reading<PagedService>>>,
) -> (Vec<ServiceName>, Vec<Redacted>) {
    let objects = async { Some(sources.cluster.as_ref()?.objects(None).await) }.await;
    let mut gaps = Vec::new();
    let paged = names_in("PagerDuty's services", paged, &mut gaps, |it| catalogue.paged(Some(&it.id), Some(&it.name)));
    let unlisted = |object: &KubeObject| {
        let is_listed = catalogue.entries().any(|entry| entry.deployment.as_deref() == Some(object.name()));
        let is_the_teams = !object.namespace().is_some_and(|namespace| namespace.starts_with("kube-"));
        (object.kind() == "Deployment" && is_the_teams && !is_listed).then(|| object.name().into())
    };
    let deployed = names_in("the clusters' Deployments", objects.as_ref(), &mut gaps, unlisted);
    (catalogue.entries().map(|entry| entry.name.clone()).chain(paged).chain(deployed).collect(), gaps)
}

fn names_in<T>(
    what: &str,
    answer: Option<&Answer<Reading<T>>>,
    gaps: &mut Vec<Redacted>,
    name: impl Fn(&T) -> Option<ServiceName>,
) -> BTreeSet<ServiceName> {
    match answer {
        Some(Ok(reading)) => {
            gaps.extend(reading.truncated.then(|| text!("only some of {what} were listed")));
            return reading.iter().filter_map(name).collect();
        }
        Some(Err(failure)) => gaps.push(text!("{what} could not be listed ({failure})")),
        None => {}
    }
    BTreeSet::new()
}

async fn look_at(
    sources: &Sources,
    catalogue: &Catalogue,
    name: ServiceName,
    left_out: Vec<Redacted>,
    is_named: bool,
) -> Service {
    let (([workload, repository, commit], [metrics, logs, traces]), [approvers, slack]) = join!(
        async { join!(release(sources, &name), signals(sources, catalogue, &name, is_named)) },
        people(sources, &name)
    );
    Service { name, left_out, workload, repository, commit, metrics, logs, traces, approvers, slack }
}

/// From the workload through its version to a commit.
async fn release(sources: &Sources, service: &ServiceName) -> [Aspect; 3] {
    let (workload, rollout) = match &sources.cluster {
        None => (not_checked("Kubernetes is not used"), None),
        Some(cluster) => match cluster.rollout(service, None).await {
            Ok(Some(rollout)) => (found(describe(&rollout)), Some(rollout)),
            Ok(None) => {
                let fix = "Give its [[services]] entry a `deployment`, or label one with app.kubernetes.io/name.";
                (missing("no Deployment has its name or label", fix), None)
            }
            Err(failure) => (failure.into(), None),
        },
    };
    let Some(host) = &sources.repository else {
        return [workload, not_checked("GitHub is not used"), not_checked("GitHub is not used")];
    };
    let repository = match host.repository(service).await {
        Ok(repository) => found(repository.as_str()),
        Err(failure) => return [workload, failure.into(), not_checked("it needs the repository")],
    };
    let commit = match rollout.as_ref().map(version) {
        None => not_checked("it needs the workload"),
        Some(None) => missing("its pods name no version", "Tag the image, or add the label app.kubernetes.io/version."),
        Some(Some(version)) => host.release_commit(service, &version).await.map_or_else(Into::into, |commit| {
            let short: String = commit.sha.chars().take(12).collect();
            found(format!("{version} is {short}, by {}", commit.found_by))
        }),
    };
    [workload, repository, commit]
}

fn version(rollout: &Rollout) -> Option<Name> {
    rollout.versioning().version(&rollout.deployment)
}

fn describe(rollout: &Rollout) -> String {
    let Rollout { cluster, deployment, .. } = rollout;
    format!("Deployment {}/{} in {cluster}", deployment.namespace().unwrap_or_default(), deployment.name())
}

fn signal_fix(provider: &str, source: Source, catalogue: &Catalogue, service: &ServiceName) -> String {
    match provider {
        "kubernetes" => "Have its pods log to standard output.".to_owned(),
        "datadog" => {
            let tags = format!("service:{} and env:{}", catalogue.tag_of(service), catalogue.environment());
            let or = if source == Source::Metrics { " If it has APM, name its span in `operation`." } else { "" };
            format!("Tag them {tags}, or set `environment`, or `datadog` in its [[services]] entry.{or}")
        }
        _ => format!(
            "If {provider} does not call it {}, set `telemetry` in its [[services]] entry.",
            catalogue.label_of(service)
        ),
    }
}

/// Span searches have a small hourly quota, so only a service that was asked for by name gets one.
async fn signals(sources: &Sources, catalogue: &Catalogue, service: &ServiceName, is_named: bool) -> [Aspect; 3] {
    let now = Utc::now();
    let question = Question { service: Some(service.clone()), window: Window::new(now - SIGNALS_WITHIN, now) };
    let fix = |provider, source| signal_fix(provider, source, catalogue, service);
    let metrics = async {
        let Some(source) = &sources.metrics else { return not_checked("no source of metrics is used") };
        signal(
            source.series(&question, &Metrics::All, Freshness::Shared).await,
            &fix(source.name(), Source::Metrics),
            |series| count(series.iter().map(|it| &it.metric).collect::<BTreeSet<_>>().len(), "metric"),
        )
    };
    let logs = async {
        let Some(source) = &sources.logs else { return not_checked("no source of logs is used") };
        signal(source.lines(&question).await, &fix(source.name(), Source::Logs), |lines| {
            count(lines.items.len(), "line")
        })
    };
    let traces = async {
        match &sources.traces {
            None => not_checked("no source of traces is used"),
            Some(_) if !is_named => not_checked("name the service after --services"),
            Some(source) => signal(source.spans(&question).await, &fix(source.name(), Source::Traces), |spans| {
                count(spans.items.len(), "span")
            }),
        }
    };
    join!(metrics, logs, traces).into()
}

fn signal<T>(answer: Answer<Reading<T>>, fix: &str, amount: impl Fn(&Reading<T>) -> String) -> Aspect {
    let within = format!("in the last {} minutes", SIGNALS_WITHIN.num_minutes());
    match answer {
        Err(failure) => failure.into(),
        Ok(reading) if reading.items.is_empty() => {
            let why = reading.gaps.iter().find(|gap| gap.reason != GapReason::Empty);
            let why = why.map(|gap| format!(" ({})", gap.detail)).unwrap_or_default();
            missing(format!("none {within}{why}"), fix)
        }
        Ok(reading) => found(format!("{}{} {within}", if reading.truncated { "over " } else { "" }, amount(&reading))),
    }
}

async fn people(sources: &Sources, service: &ServiceName) -> [Aspect; 2] {
    let unknown = |approvers| [approvers, not_checked("it needs the approvers")];
    let Some(paging) = &sources.paging else { return unknown(not_checked("PagerDuty is not used")) };
    let roster = match paging.on_call_for(service).await {
        Ok(Some(roster)) => roster,
        Ok(None) => {
            let fix = "Give its [[services]] entry `pagerduty`: the id of the service that pages for it.";
            return unknown(missing("PagerDuty has no such service", fix));
        }
        Err(failure) => return unknown(failure.into()),
    };
    let users = roster.confirmed_users();
    if users.is_empty() {
        return unknown(missing("nobody is on call", "Put someone on call in its escalation policy."));
    }
    [found(users.iter().map(UserId::as_str).collect::<Vec<_>>().join(", ")), in_chat(sources, &roster, &users).await]
}

async fn in_chat(sources: &Sources, roster: &OnCallRoster, users: &[UserId]) -> Aspect {
    let Some(chat) = &sources.chat else { return not_checked("Slack is not used") };
    let asked = &users[..users.len().min(MOST_APPROVERS)];
    let answers = join_all(asked.iter().map(|user| chat.user(user, roster.email_of(user)))).await;
    let (mut known, mut unknown) = (Vec::new(), Vec::new());
    for (user, answer) in asked.iter().zip(answers) {
        match answer {
            Ok(Some(member)) => known.push(format!("{user} is {member}")),
            Ok(None) => unknown.push(user),
            Err(failure) => return failure.into(),
        }
    }
    known.extend((asked.len() < users.len()).then(|| format!("{} more were not looked up", users.len() - asked.len())));
    if unknown.is_empty() {
        return found(known.join(", "));
    }
    known.insert(0, format!("no member is found for {}", listed(unknown)));
    missing(
        known.join("; "),
        "Give them one e-mail address in both PagerDuty and Slack, or list them in [slack.users].",
    )
}
