//! Deployments to the catalogue's environment, as changes.

use std::{cmp::Reverse, sync::Arc};

use async_trait::async_trait;
use futures_util::future::join_all;
use sentinel_domain::{
    FailureKind, Name, Time, Window,
    evidence::{GapReason, Shortfall},
    observation::{Change, ChangeKind, Reading},
    time::date_and_clock,
};
use serde::Deserialize;

use super::{
    GitHub,
    claim::Claim,
    gap,
    pages::{self, PER_PAGE},
    release::is_moving,
    repository::Repository,
    wire::Deployment,
};
use crate::source::{Answer, ChangeSource, Question};

const MOST_SERVICES: usize = 40;
const SERVICES_AT_ONCE: usize = 8;
const MOST_PAGES: usize = 3;
/// Of one service. Each costs a request, since the list gives no outcome.
const MOST_DEPLOYMENTS: usize = 30;

#[derive(Clone, Deserialize)]
struct Status {
    state: String,
    created_at: Time,
}

#[async_trait]
impl ChangeSource for GitHub {
    async fn changes(&self, question: &Question) -> Answer<Reading<Change>> {
        let known = self.repositories();
        let mut changes = match &question.service {
            Some(service) => self.deploys(&self.home_of(service)?, &known, question.window).await?,
            None => self.all_deploys(&known, question.window).await?,
        };
        changes.items.sort_by_key(|change| change.time);
        changes.gaps.push(Shortfall::new(GapReason::Empty, crate::changes::NOT_IN_GITHUB));
        Ok(changes)
    }
}

impl GitHub {
    /// A failure only if no repository could be read.
    async fn all_deploys(&self, known: &[Repository], window: Window) -> Answer<Reading<Change>> {
        let mut all = Reading { truncated: known.len() > MOST_SERVICES, ..Reading::from_iter([]) };
        if known.is_empty() {
            let detail = "no repository is known: add [[services]] entries, each with repository = \"OWNER/NAME\"";
            all.gaps.push(Shortfall::new(GapReason::Empty, detail));
        }
        let (mut first_failure, mut has_answer) = (None, false);
        for batch in known[..known.len().min(MOST_SERVICES)].chunks(SERVICES_AT_ONCE) {
            let answers = join_all(batch.iter().map(|repository| self.deploys(repository, known, window))).await;
            for (repository, answer) in batch.iter().zip(answers) {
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
                all.gaps
                    .extend(gaps.into_iter().map(|it| Shortfall { service: Some(repository.service.clone()), ..it }));
            }
        }
        first_failure.filter(|_| !has_answer).map_or(Ok(all), Err)
    }

    async fn deploys(&self, repository: &Repository, known: &[Repository], window: Window) -> Answer<Reading<Change>> {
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
        found.truncated = list.truncated || list.items.len() > MOST_DEPLOYMENTS;

        // Newest first, down to the one that ran when the window began.
        let mut succeeded = Vec::new();
        for deployment in list.items.iter().take(MOST_DEPLOYMENTS) {
            match self.began(repository, deployment).await? {
                Some(time) if time <= window.end => succeeded.push((time, deployment)),
                None if window.contains(deployment.created_at) => found.gaps.push(unfinished(repository, deployment)),
                _ => {}
            }
            if succeeded.last().is_some_and(|(time, _)| *time < window.start) {
                found.truncated = false;
                break;
            }
        }
        succeeded.reverse();
        succeeded.sort_by_key(|(time, _)| *time);
        found.newest = succeeded.last().map(|(time, _)| *time);
        if found.newest.is_none() {
            let detail = format!("{} records no successful deployment to {environment}", repository.name);
            found.gaps.push(Shortfall::new(GapReason::Empty, detail));
        }
        if found.newest < Some(window.start) {
            return Ok(found);
        }

        let mut previous_version = None;
        for (time, deployment) in succeeded {
            let version = Some(self.version_of(repository, deployment).await?);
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

fn unfinished(repository: &Repository, deployment: &Deployment) -> Shortfall {
    let detail = format!(
        "the deployment of {:.10} from {} at {} has not succeeded, but part of it may run",
        deployment.sha,
        repository.name,
        date_and_clock(deployment.created_at)
    );
    Shortfall::new(GapReason::Unreadable, detail)
}
