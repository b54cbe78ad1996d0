//! A question to a source, as a value that can be written down and put again.

use std::sync::Arc;

use chrono::{SecondsFormat, SubsecRound};
use sentinel_domain::{
    Failure, Name, ServiceName, Time, Window,
    evidence::{Shortfall, Source},
    observation::{Observation, Observed, Reading, Resource, Rollout},
    remediation::Workload,
};

use crate::{
    failures::permanent,
    source::{Answer, Freshness, Metrics, Question, Sources},
};

/// A [`Reading`] of any kind. An answer that is one thing or none is a reading of that many.
#[derive(Debug, Clone, Default)]
pub struct Said {
    pub items: Vec<Observation>,
    pub truncated: bool,
    pub newest: Option<Time>,
    pub gaps: Vec<Shortfall>,
}

impl Said {
    pub fn all<T: Observed>(&self) -> impl Iterator<Item = &Arc<T>> {
        self.items.iter().filter_map(T::within)
    }

    pub fn reading<T: Observed>(self) -> Reading<T> {
        Reading {
            items: self.all().cloned().collect(),
            truncated: self.truncated,
            newest: self.newest,
            gaps: self.gaps,
        }
    }

    pub fn optional<T: Observed + Clone>(self) -> Option<T> {
        self.all().next().map(|item| T::clone(item))
    }

    pub fn one<T: Observed + Clone>(self) -> Answer<T> {
        self.optional().ok_or_else(not_captured)
    }

    pub fn rollout(self) -> Option<Rollout> {
        let mut objects = self.all().cloned();
        let cluster = Name::clone(self.all().next()?);
        Some(Rollout { cluster, deployment: objects.next()?, replica_sets: objects.collect() })
    }

    fn of_rollout(rollout: Option<Rollout>) -> Self {
        let parts = rollout.into_iter().flat_map(|Rollout { cluster, deployment, replica_sets }| {
            let objects = [deployment].into_iter().chain(replica_sets).map(Observed::wrap);
            [Observation::of(cluster)].into_iter().chain(objects)
        });
        Self { items: parts.collect(), ..Self::default() }
    }
}

impl<T: Observed> From<Reading<T>> for Said {
    fn from(Reading { items, truncated, newest, gaps }: Reading<T>) -> Self {
        Self { items: items.into_iter().map(T::wrap).collect(), truncated, newest, gaps }
    }
}

impl<T: Observed> From<Option<T>> for Said {
    fn from(item: Option<T>) -> Self {
        Reading::from_iter(item).into()
    }
}

pub fn not_captured() -> Failure {
    permanent("the capture holds no answer to this question")
}

/// Each line gives a question's source, the words that it is known by, and how it is put.
macro_rules! questions {
    ($($name:ident($($part:ident: $type:ty),*) to $field:ident as $source:ident, $words:literal: |$it:ident| $put:expr;)*) => {
        #[derive(Debug, Clone)]
        pub enum Asked {
            $($name($($type),*)),*
        }

        impl Asked {
            pub fn source(&self) -> Source {
                match self {
                    $(Self::$name(..) => Source::$source),*
                }
            }

            /// What is asked for, whichever service and window it is asked about.
            pub fn topic(&self) -> &'static str {
                match self {
                    $(Self::$name(..) => $words),*
                }
            }

            /// Tells it from other questions. Captures hold these words, so they must not change.
            pub fn key(&self) -> String {
                match self {
                    $(Self::$name($($part),*) => [$words.to_owned(), $($part.words()),*].join(" | ")),*
                }
            }

            pub async fn put_to(&self, sources: &Sources) -> Answer<Said> {
                match self {
                    $(Self::$name($($part),*) => {
                        let $it = sources.$field.as_ref().ok_or_else(not_captured)?;
                        Ok(Said::from($put))
                    })*
                }
            }
        }
    };
}

questions! {
    Series(question: Question, which: Metrics) to metrics as Metrics, "series":
        |it| it.series(question, which, Freshness::Shared).await?;
    Lines(question: Question) to logs as Logs, "log lines": |it| it.lines(question).await?;
    Spans(question: Question) to traces as Traces, "spans": |it| it.spans(question).await?;
    Stacks(service: ServiceName, resource: Resource, window: Window) to profiles as Profiles, "stacks":
        |it| it.stacks(service, *resource, *window).await?;
    Dependencies(service: Option<ServiceName>) to topology as Topology, "dependencies":
        |it| it.dependencies(service.as_ref()).await?;
    Changes(question: Question) to changes as Changes, "changes": |it| it.changes(question).await?;
    Settings(question: Question) to changes as Changes, "settings": |it| it.settings(question).await?;

    Commits(service: ServiceName, version: Name, previous: Option<Name>) to code as Code, "commits":
        |it| it.commits(service, version, previous.as_ref()).await?;
    PullRequestOf(service: ServiceName, commit: Name) to code as Code, "pull request":
        |it| it.pull_request_of(service, commit).await?;
    Diff(service: ServiceName, number: u64) to code as Code, "diff": |it| it.diff(service, *number).await?;

    Statements(service: ServiceName, window: Window) to database as Database, "statements":
        |it| it.statements(service, *window).await?;
    Table(service: ServiceName, schema: Option<Name>, name: Name, window: Window) to database as Database, "table":
        |it| it.table(service, schema.as_ref(), name, *window).await?;
    Connections(service: ServiceName, window: Window) to database as Database, "connections":
        |it| it.connections(service, *window).await?;
    LockWaits(service: ServiceName, window: Window) to database as Database, "lock waits":
        |it| it.lock_waits(service, *window).await?;

    Objects(namespace: Option<Name>) to cluster as Cluster, "objects": |it| it.objects(namespace.as_ref()).await?;
    Rollout(service: ServiceName, namespace: Option<Name>) to cluster as Cluster, "rollout":
        |it| Said::of_rollout(it.rollout(service, namespace.as_ref()).await?);
    Workload(workload: Workload) to cluster as Cluster, "workload": |it| Said::of_rollout(it.workload(workload).await?);
    Quotas(workload: Workload) to cluster as Cluster, "quotas": |it| it.quotas(workload).await?;

    AlertRules(service: ServiceName) to monitors as Monitors, "alert rules": |it| it.alert_rules(service).await?;
    UptimeChecks(service: ServiceName, window: Window) to monitors as Monitors, "uptime checks":
        |it| it.uptime_checks(service, *window).await?;
    Objectives(service: ServiceName, window: Window) to monitors as Monitors, "objectives":
        |it| it.objectives(service, *window).await?;
    Panels(service: ServiceName, window: Window) to monitors as Monitors, "panels":
        |it| it.panels(service, *window).await?;
    EdgeRequests(service: ServiceName, window: Window) to monitors as Monitors, "edge requests":
        |it| it.edge_requests(service, *window).await?;
    Queues(service: ServiceName, window: Window) to monitors as Monitors, "queues":
        |it| it.queues(service, *window).await?;

    Repository(service: ServiceName) to repository as Repository, "repository":
        |it| Some(it.repository(service).await?);
    ReleaseCommit(service: ServiceName, version: Name) to repository as Repository, "release commit":
        |it| Some(it.release_commit(service, version).await?);
    Commit(service: ServiceName, sha: Name) to repository as Repository, "commit":
        |it| Some(it.commit(service, sha).await?);
    CommitDiff(service: ServiceName, sha: Name) to repository as Repository, "commit diff":
        |it| it.commit_diff(service, sha).await?;
    Blame(service: ServiceName, version: Name, path: Name, line: u32) to repository as Repository, "blame":
        |it| it.blame(service, version, path, *line).await?;
    DependencyChanges(service: ServiceName, version: Name, previous: Name) to repository as Repository,
        "dependency changes": |it| it.dependency_changes(service, version, previous).await?;
    ReleaseNotes(service: ServiceName, version: Name) to repository as Repository, "release notes":
        |it| it.release_notes(service, version).await?;
    Pipelines(service: ServiceName, version: Name) to repository as Repository, "pipelines":
        |it| it.pipelines(service, version).await?;
    Checks(service: ServiceName, version: Name) to repository as Repository, "checks":
        |it| it.checks(service, version).await?;
}

/// One part of a question's key.
trait Words {
    fn words(&self) -> String;
}

macro_rules! as_displayed {
    ($($type:ty),*) => {$(
        impl Words for $type {
            fn words(&self) -> String {
                self.to_string()
            }
        }
    )*};
}

as_displayed!(Name, Resource, ServiceName, u32, u64);

impl<T: Words> Words for Option<T> {
    fn words(&self) -> String {
        self.as_ref().map_or_else(|| "*".to_owned(), T::words)
    }
}

impl Words for Window {
    fn words(&self) -> String {
        format!("{} to {}", written(self.start), written(self.end))
    }
}

impl Words for Question {
    fn words(&self) -> String {
        format!("{} | {}", self.service.words(), self.window.words())
    }
}

impl Words for Metrics {
    fn words(&self) -> String {
        match self {
            Self::All => "*".to_owned(),
            Self::Meaning(meanings) => format!("{meanings:?}").to_lowercase(),
            Self::Named(metric) => metric.to_string(),
        }
    }
}

impl Words for Workload {
    fn words(&self) -> String {
        format!("{}/{}/{}", self.cluster, self.namespace, self.name)
    }
}

/// To the microsecond, which is as much as a bundle keeps.
pub fn written(time: Time) -> String {
    time.round_subsecs(6).to_rfc3339_opts(SecondsFormat::AutoSi, true)
}
