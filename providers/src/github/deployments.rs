//! Deployments to the catalogue's environment, as changes.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::{FutureExt, StreamExt, future::try_join_all, stream};
use sentinel_domain::{
    Failure, FailureKind, Name, ServiceName, Time, Window,
    evidence::{GapReason, Shortfall},
    figure::count,
    observation::{Change, ChangeKind, Reading},
    time::date_and_clock,
};
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use super::{
    GitHub,
    claim::Claim,
    pages::{self, PER_PAGE},
    release::is_moving,
    repository::Repository,
    wire::Deployment,
};
use crate::{
    failures::gap,
    source::{Answer, ChangeSource, History, Question},
};

const MOST_SERVICES: usize = 40;
const SERVICES_AT_ONCE: usize = 8;
const MOST_PAGES: usize = 3;
/// Of one service. Each costs a request, since the list gives no outcome.
const MOST_DEPLOYMENTS: usize = 30;
/// A question about all services shares this many among them, but reads at least the newest of each and the one before.
const SHARED_DEPLOYMENTS: usize = 60;
const FEWEST_DEPLOYMENTS: usize = 2;
const DEPLOYMENTS_AT_ONCE: usize = 4;
/// Triage waits for the answer.
const TIME_BUDGET: Duration = Duration::from_secs(10);

#[derive(Clone, Deserialize)]
struct Status {
    state: String,
    created_at: Time,
}

#[async_trait]
impl ChangeSource for GitHub {
    async fn changes(&self, question: &Question) -> Answer<Reading<Change>> {
        Ok(self.history(question, &BTreeSet::new()).await?.changes)
    }

    async fn history(&self, question: &Question, covered: &BTreeSet<ServiceName>) -> Answer<History> {
        let known = self.repositories();
        let mut changes = match &question.service {
            Some(service) => {
                let repository = self.home_of(service)?;
                let read = self.deploys(&repository, &known, question.window, MOST_DEPLOYMENTS);
                timeout(TIME_BUDGET, read).await.map_err(|_| out_of_time(&repository.name))??
            }
            None => self.all_deploys(&known, covered, question.window).await?,
        };
        changes.items.sort_by_key(|change| change.time);
        changes.gaps.push(Shortfall::new(GapReason::Empty, crate::changes::NOT_IN_GITHUB));
        Ok(changes.into())
    }
}

impl GitHub {
    /// A failure only if no repository could be read.
    async fn all_deploys(
        &self,
        known: &[Repository],
        covered: &BTreeSet<ServiceName>,
        window: Window,
    ) -> Answer<Reading<Change>> {
        let mut open: Vec<_> = known.iter().filter(|it| !covered.contains(&it.service)).collect();
        let mut all = Reading { truncated: open.len() > MOST_SERVICES, ..Reading::from_iter([]) };
        open.truncate(MOST_SERVICES);
        if known.is_empty() {
            let detail = "no repository is known: add [[services]] entries, each with repository = \"OWNER/NAME\"";
            all.gaps.push(Shortfall::new(GapReason::Empty, detail));
        }
        let most = (SHARED_DEPLOYMENTS / open.len().max(1)).clamp(FEWEST_DEPLOYMENTS, MOST_DEPLOYMENTS);
        let mut reads = Vec::new();
        for (place, repository) in open.iter().enumerate() {
            reads.push(self.deploys(repository, known, window, most).map(move |answer| (place, answer)).boxed());
        }
        let answers = stream::iter(reads).buffer_unordered(SERVICES_AT_ONCE).take_until(sleep(TIME_BUDGET));
        let mut answers: Vec<_> = answers.collect().await;
        answers.sort_by_key(|(place, _)| *place);

        let (mut first_failure, mut has_answer, unread) = (None, false, open.len() - answers.len());
        for (place, answer) in answers {
            let repository = open[place];
            let gaps = match answer {
                Ok(Reading { items, truncated, newest, gaps }) => {
                    all.items.extend(items);
                    (all.truncated, all.newest, has_answer) =
                        (all.truncated || truncated, all.newest.max(newest), true);
                    gaps
                }
                Err(failure) => {
                    let gaps = vec![gap(&format!("the deployments of {}", repository.name), &failure)];
                    first_failure.get_or_insert(failure);
                    gaps
                }
            };
            all.gaps.extend(gaps.into_iter().map(|it| Shortfall { service: Some(repository.service.clone()), ..it }));
        }
        if unread > 0 {
            let failure = out_of_time(&count(unread, "service"));
            all.gaps.push(Shortfall::new(GapReason::Failed(failure.kind), failure.message.as_str()));
            first_failure.get_or_insert(failure);
        }
        first_failure.filter(|_| !has_answer).map_or(Ok(all), Err)
    }

    /// Reads the outcomes of the newest `most`.
    async fn deploys(
        &self,
        repository: &Repository,
        known: &[Repository],
        window: Window,
        most: usize,
    ) -> Answer<Reading<Change>> {
        let environment = self.catalogue.environment();
        let whose = |deployment: &Deployment| Claim::of(deployment, repository, known);
        let call = repository.get(&["deployments"]).query("environment", environment).query("per_page", PER_PAGE);
        let is_earlier = |it: &Deployment| it.created_at < window.start && whose(it) == Claim::Ours;
        let mut list = match pages::until::<Vec<Deployment>>(&self.rest, call, MOST_PAGES, is_earlier).await {
            Err(failure) if failure.kind == FailureKind::Permanent => {
                return self.present_name(repository).await.and(Err(failure));
            }
            list => list?,
        };
        list.items.retain(|it| it.is_to(environment) && it.created_at <= window.end);
        list.items.sort_by_key(|it| Reverse((it.created_at, it.id)));
        list.items.dedup_by_key(|it| it.id);

        let mut found = Reading::from_iter([]);
        if list.items.iter().any(|it| whose(it) == Claim::Unclear && window.contains(it.created_at)) {
            let detail = format!(
                "a deployment of {} does not say which service it is for: give it the task deploy:SERVICE, or set \
                 tag_prefix in the [[services]] entry of {}",
                repository.name, repository.service
            );
            found.gaps.push(Shortfall::new(GapReason::Unreadable, detail));
        }
        list.items.retain(|it| whose(it) == Claim::Ours);
        found.truncated = list.truncated || list.items.len() > most;
        list.items.truncate(most);

        // Newest first, down to the one that ran when the window began. That takes one from before it at least.
        let needed = list.items.partition_point(|it| it.created_at >= window.start) + 1;
        let (needed, earlier) = list.items.split_at(needed.min(list.items.len()));
        let mut succeeded = Vec::new();
        for batch in needed.chunks(DEPLOYMENTS_AT_ONCE).chain(earlier.chunks(1)) {
            let times = try_join_all(batch.iter().map(|deployment| self.began(repository, deployment))).await?;
            for (deployment, time) in batch.iter().zip(times) {
                match time {
                    Some(time) if time <= window.end => succeeded.push((time, deployment)),
                    None if window.contains(deployment.created_at) => {
                        found.gaps.push(unfinished(repository, deployment))
                    }
                    _ => {}
                }
            }
            if succeeded.last().is_some_and(|(time, _)| *time < window.start) {
                found.truncated = false;
                break;
            }
        }
        succeeded.reverse();
        succeeded.sort_by_key(|(time, _)| *time);
        found.newest = succeeded.last().map(|(time, _)| *time);
        if found.newest.is_none() && !found.truncated {
            let detail = format!("{} records no successful deployment to {environment}", repository.name);
            found.gaps.push(Shortfall::new(GapReason::Empty, detail));
        }
        if found.newest < Some(window.start) {
            return Ok(found);
        }

        let mut versions = Vec::new();
        for batch in succeeded.chunks(DEPLOYMENTS_AT_ONCE) {
            let mut reads = Vec::new();
            for (_, deployment) in batch {
                reads.push(self.version_of(repository, deployment));
            }
            versions.extend(try_join_all(reads).await?.into_iter().map(Some));
        }
        let mut previous_version = None;
        for ((time, _), version) in succeeded.into_iter().zip(versions) {
            let previous_version = std::mem::replace(&mut previous_version, version.clone());
            if window.contains(time) {
                let (service, kind, instances) = (repository.service.clone(), ChangeKind::Deploy, Vec::new());
                found.items.push(Arc::new(Change {
                    time,
                    service,
                    kind,
                    version,
                    previous_version,
                    instances,
                    by_sentinel: false,
                    namesakes_in: Vec::new(),
                    setting: None,
                }));
            }
        }
        Ok(found)
    }

    /// When it began, if it ever succeeded: one that has been superseded now ends in `inactive`. The time of its
    /// success would not do, since a bad release does harm before its rollout is over.
    async fn began(&self, repository: &Repository, deployment: &Deployment) -> Answer<Option<Time>> {
        let key = (repository.name.clone(), deployment.id);
        if let Some(time) = self.successes.get(&key) {
            return Ok(Some(time));
        }
        let call = repository.get(&["deployments", &deployment.id.to_string(), "statuses"]);
        let statuses = pages::all::<Vec<Status>>(&self.rest, call, MOST_PAGES).await?.items;
        let first = |state: &str| statuses.iter().filter(|it| it.state == state).map(|it| it.created_at).min();
        let start = first("success").map(|success| first("in_progress").unwrap_or(deployment.created_at).min(success));
        Ok(start.map(|time| self.successes.keep(key, time)))
    }

    /// A name that leads back to what was deployed: its tag's version, or else its sha.
    async fn version_of(&self, repository: &Repository, deployment: &Deployment) -> Answer<Name> {
        let tag = deployment.tag();
        let version = tag.strip_prefix(repository.tag_prefix.as_deref().unwrap_or_default());
        match version.filter(|version| !is_moving(version) && !deployment.sha.starts_with(tag)) {
            Some(version) if self.tagged(repository, tag).await?.as_ref() == Some(&deployment.sha) => {
                Ok(version.into())
            }
            _ => Ok(deployment.sha.clone()),
        }
    }
}

fn out_of_time(whose: &str) -> Failure {
    let message = format!("GitHub did not give the deployments of {whose} within {} s", TIME_BUDGET.as_secs());
    Failure::new(FailureKind::Timeout, message)
}

fn unfinished(repository: &Repository, deployment: &Deployment) -> Shortfall {
    let detail = format!(
        "the deployment of {:.10} from {} at {} has not succeeded, but part of it may run",
        deployment.sha,
        repository.name,
        date_and_clock(deployment.created_at)
    );
    Shortfall::new(GapReason::Unreadable, detail)
}
