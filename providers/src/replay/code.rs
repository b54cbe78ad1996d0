//! Replayed repositories.

use async_trait::async_trait;
use sentinel_domain::{
    Name, ServiceName,
    observation::{Commit, FileDiff, PullRequest, Reading},
};

use super::{endpoint::Endpoint, reading::reading, world::World};
use crate::{
    bundle::files::code::Repository,
    failures::permanent,
    source::{Answer, CodeSource},
};

#[async_trait]
impl CodeSource for Endpoint {
    async fn commits(&self, service: &ServiceName, version: &Name, previous: Option<&Name>) -> Answer<Reading<Commit>> {
        let access = self.shared(("commits", service, version, previous));
        let (service, version, previous) = (service.clone(), version.clone(), previous.cloned());
        self.read(access, Some(service.clone()), move |world| {
            let repository = repository(world, &service)?;
            let newest = position(repository, &version)?;
            let oldest = match &previous {
                Some(previous) if repository.earlier.contains(previous) => 0,
                Some(previous) => position(repository, previous)? + 1,
                None => newest,
            };
            let commits = repository.history.get(oldest..=newest).unwrap_or_default();
            Ok(reading(commits.iter().rev().map(|(commit, _)| commit.clone()).collect(), None))
        })
        .await
    }

    async fn pull_request_of(&self, service: &ServiceName, commit: &Name) -> Answer<Option<PullRequest>> {
        let access = self.shared(("pull request", service, commit));
        let (service, commit) = (service.clone(), commit.clone());
        self.read(access, Some(service.clone()), move |world| {
            let repository = repository(world, &service)?;
            let number = repository.history.get(position(repository, &commit)?).and_then(|(_, number)| *number);
            Ok(number.and_then(|number| repository.pull_requests.get(&number)).map(|(found, _)| found.clone()))
        })
        .await
    }

    async fn diff(&self, service: &ServiceName, pull_request: u64) -> Answer<Reading<FileDiff>> {
        let access = self.shared(("diff", service, pull_request));
        let service = service.clone();
        self.read(access, Some(service.clone()), move |world| {
            let repository = repository(world, &service)?;
            let missing = || permanent(format!("{} has no pull request {pull_request}", repository.name));
            let (_, files) = repository.pull_requests.get(&pull_request).ok_or_else(missing)?;
            Ok(reading(files.clone(), None))
        })
        .await
    }
}

fn repository<'a>(world: &'a World, service: &ServiceName) -> Answer<&'a Repository> {
    let found = world.bundle.code.as_ref().and_then(|code| code.get(service));
    found.map(AsRef::as_ref).ok_or_else(|| permanent(format!("no repository is known for {service}")))
}

fn position(repository: &Repository, name: &Name) -> Answer<usize> {
    let missing = || permanent(format!("{} has no release or commit {name}", repository.name));
    repository.positions.get(name).copied().ok_or_else(missing)
}
