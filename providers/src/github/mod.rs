//! GitHub: what a release holds, when it was deployed, how it was built, comments on its pull requests, and issues.

mod app;
mod builds;
mod cache;
mod changelog;
mod claim;
mod comment;
mod commits;
mod contents;
mod dependencies;
mod deployments;
mod dialect;
mod hosts;
mod issues;
mod manifests;
mod pages;
mod pipelines;
mod preflight;
mod pulls;
mod release;
mod repository;
mod setting_files;
pub mod webhook;
mod wire;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use sentinel_domain::{Name, ServiceName, Time, Window, catalogue::Catalogue, evidence::Source, observation::*};
use serde::Deserialize;

pub use self::{
    app::{App, AppError},
    pipelines::Pipelines,
    setting_files::SettingFiles,
};
use self::{cache::Cache, hosts::Hosts, repository::Repository};
use crate::{
    http::{Api, BaseUrl, Credential, Gates, Link, Network, NetworkError, Share},
    source::{Answer, CodeSource, Note, Provider, RepositorySource},
};

/// A tag can be moved, though it should not be.
const TAG_LIFETIME: Duration = Duration::from_secs(600);

/// `[github]` in the configuration file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The REST API: `https://api.github.com` unless given, and `https://HOST/api/v3` for Enterprise Server.
    pub url: Option<BaseUrl>,
    /// Whose repositories are named after the services.
    pub owner: Option<Name>,
    /// The App's installation, where it cannot be found from the repositories.
    pub installation_id: Option<u64>,
    pub quota_percent: Share,
}

impl Settings {
    pub fn base(&self) -> BaseUrl {
        self.url.clone().unwrap_or_else(|| "https://api.github.com".parse().expect("the URL is valid"))
    }
}

pub struct GitHub {
    rest: Api,
    graphql: Api,
    /// It has a quota of its own.
    search: Api,
    web: BaseUrl,
    owner: Option<Name>,
    catalogue: Arc<Catalogue>,
    /// By repository and tag.
    tags: Cache<(Name, String), Name>,
    /// By repository and sha, whole or not.
    commits: Cache<(Name, String), wire::Commit>,
    /// By repository and pull request, the commits by which it was merged.
    merges: Cache<(Name, u64), Vec<Name>>,
    /// By repository and id, when each deployment that succeeded began.
    successes: Cache<(Name, u64), Time>,
}

impl GitHub {
    pub fn connect(
        settings: &Settings,
        credential: Arc<dyn Credential>,
        network: &Network,
        catalogue: Arc<Catalogue>,
        gates: Gates<'_>,
    ) -> Result<Self, NetworkError> {
        let Hosts { rest, graphql, web } = Hosts::of(settings)?;
        let link = |base| {
            network.to(base).map(|transport| Link {
                transport,
                credential: credential.clone(),
                share: settings.quota_percent,
            })
        };
        let rest = link(rest)?;
        Ok(Self {
            rest: Api::new(&rest, gates("rest"), dialect::Rest),
            search: Api::new(&rest, gates("search"), dialect::Rest),
            graphql: Api::new(&link(graphql)?, gates("graphql"), dialect::GraphQl),
            web,
            owner: settings.owner.clone(),
            catalogue,
            tags: Cache::lasting(TAG_LIFETIME),
            commits: Cache::lasting(Duration::MAX),
            merges: Cache::lasting(Duration::MAX),
            successes: Cache::lasting(Duration::MAX),
        })
    }

    fn home_of(&self, service: &ServiceName) -> Answer<Repository> {
        Repository::of(service, &self.catalogue, self.owner.as_ref(), &self.web)
    }

    fn repositories(&self) -> Vec<Repository> {
        Repository::all(&self.catalogue, self.owner.as_ref(), &self.web)
    }

    /// The service's repository, and the release's commit in it.
    async fn locate(&self, service: &ServiceName, version: &Name) -> Answer<(Repository, Name)> {
        let repository = self.home_of(service)?;
        let sha = self.release(&repository, version).await?.sha;
        Ok((repository, sha))
    }
}

impl Provider for GitHub {
    fn name(&self) -> &'static str {
        "github"
    }

    fn link(&self, source: Source, service: &ServiceName, _window: Window) -> Option<String> {
        let repository = self.home_of(service).ok()?;
        let mut path = vec![repository.owner(), repository.short_name()];
        match source {
            Source::Changes => path.extend(["deployments", self.catalogue.environment()]),
            Source::Code | Source::Repository => {
                path.extend([if source == Source::Code { "commits" } else { "tree" }, "HEAD"]);
                path.extend(repository.folder.iter().flat_map(|folder| folder.split('/')));
            }
            _ => return None,
        }
        self.web.join(&path).ok().map(String::from)
    }
}

#[async_trait]
impl CodeSource for GitHub {
    async fn commits(&self, service: &ServiceName, version: &Name, previous: Option<&Name>) -> Answer<Reading<Commit>> {
        let Some(previous) = previous else {
            let (repository, head) = self.locate(service, version).await?;
            return Ok(Reading::from_iter([self.known_commit(&repository, &head).await?.observed(&repository)?]));
        };
        let repository = self.home_of(service)?;
        let (head, base) = tokio::join!(self.release(&repository, version), self.release(&repository, previous));
        let (head, base) = (head?.sha, base?.sha);
        self.commits_between(&repository, &base, &head).await
    }

    async fn pull_request_of(&self, service: &ServiceName, commit: &Name) -> Answer<Option<PullRequest>> {
        self.merged_by(&self.home_of(service)?, commit).await
    }

    async fn diff(&self, service: &ServiceName, pull_request: u64) -> Answer<Reading<FileDiff>> {
        self.pull_files(&self.home_of(service)?, pull_request).await
    }
}

#[async_trait]
impl RepositorySource for GitHub {
    async fn repository(&self, service: &ServiceName) -> Answer<Name> {
        self.present_name(&self.home_of(service)?).await
    }

    async fn release_commit(&self, service: &ServiceName, version: &Name) -> Answer<ReleaseCommit> {
        self.release(&self.home_of(service)?, version).await
    }

    async fn commit(&self, service: &ServiceName, sha: &Name) -> Answer<Commit> {
        let repository = self.home_of(service)?;
        self.known_commit(&repository, sha).await?.observed(&repository)
    }

    async fn commit_diff(&self, service: &ServiceName, sha: &Name) -> Answer<Reading<FileDiff>> {
        self.commit_files(&self.home_of(service)?, sha).await
    }

    async fn blame(&self, service: &ServiceName, version: &Name, path: &Name, line: u32) -> Answer<Option<Commit>> {
        let (repository, sha) = self.locate(service, version).await?;
        self.last_change(&repository, &sha, path, line).await
    }

    async fn dependency_changes(
        &self,
        service: &ServiceName,
        version: &Name,
        previous: &Name,
    ) -> Answer<Reading<DependencyChange>> {
        let (repository, head) = self.locate(service, version).await?;
        let base = self.release(&repository, previous).await?.sha;
        self.dependencies_between(&repository, &base, &head).await
    }

    async fn release_notes(&self, service: &ServiceName, version: &Name) -> Answer<Option<ReleaseNotes>> {
        self.notes(&self.home_of(service)?, version).await
    }

    async fn pipelines(&self, service: &ServiceName, version: &Name) -> Answer<Reading<BuildRun>> {
        let (repository, sha) = self.locate(service, version).await?;
        self.workflow_runs(&repository, &sha).await
    }

    async fn checks(&self, service: &ServiceName, version: &Name) -> Answer<Reading<BuildRun>> {
        let (repository, sha) = self.locate(service, version).await?;
        self.checks_and_statuses(&repository, &sha).await
    }

    async fn comment(&self, service: &ServiceName, pull_request: u64, note: &Note) -> Answer<Name> {
        self.comment_once(&self.home_of(service)?, pull_request, note).await
    }
}
