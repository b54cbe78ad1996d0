//! The Kubernetes provider: several named clusters behind one source of objects, logs and deploys.
//!
//! Objects stay raw JSON. No request names a Secret, and the guarded patch is the only write.

mod api;
mod changes;
mod cluster;
mod connection;
mod directory;
pub(crate) mod edits;
mod inventory;
pub(crate) mod labels;
mod list;
mod logs;
mod objects;
mod patch;
mod path;
mod preflight;
mod rollout;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::future::join_all;
use sentinel_domain::{
    Name, ServiceName, Time, Window,
    catalogue::Catalogue,
    evidence::{GapReason, Shortfall},
    observation::{Change, ChangeKind, GuardedPatch, KubeObject, LogLine, PatchReply, Reading, Rollout},
    remediation::Workload,
};

use self::directory::Directory;
pub use self::{
    cluster::Cluster,
    connection::{Connection, ConnectionError, Credentials},
    inventory::Resident,
};
use crate::{
    errand::Errand,
    failures::{gap, permanent},
    recent::Recent,
    source::{Answer, ChangeSource, ClusterSource, Freshness, History, LogSource, Provider, Question},
};

/// How long the checks of a proposal go by the read that found its target.
const PROPOSAL: Duration = Duration::from_secs(2);

pub struct Kubernetes {
    clusters: Vec<Cluster>,
    directory: Directory,
    /// By namespace and name. No snapshot and no stored patch is made from these.
    proposed: Recent<(Name, Name), Rollout>,
}

impl Kubernetes {
    /// The clusters' names must differ.
    pub fn new(clusters: Vec<Cluster>) -> Self {
        Self { clusters, directory: Directory::default(), proposed: Recent::lasting(PROPOSAL) }
    }

    /// Has the catalogue say where each service's workload is, and which environment is ours.
    pub fn with_catalogue(self, catalogue: Arc<Catalogue>) -> Self {
        Self { directory: Directory::new(catalogue), ..self }
    }

    /// Where to look. A service that some cluster lists is looked for only there.
    fn candidates(&self, service: Option<&ServiceName>, namespace: Option<&Name>) -> Answer<Vec<&Cluster>> {
        if let Some(entry) = service.and_then(|service| self.directory.entry(service))
            && let Some(named) = &entry.cluster
            && self.clusters.iter().all(|cluster| cluster.name != *named)
        {
            let message =
                format!("the [[services]] entry of {} names cluster {named}, which is not configured", entry.name);
            return Err(permanent(message));
        }
        let clusters = self.clusters.iter().filter(|cluster| cluster.covers(namespace));
        Ok(clusters.filter(|cluster| service.is_none_or(|service| self.may_run(cluster, service))).collect())
    }

    fn may_run(&self, cluster: &Cluster, service: &ServiceName) -> bool {
        if let Some(named) = self.directory.entry(service).and_then(|entry| entry.cluster.as_ref()) {
            return cluster.name == *named;
        }
        let lists = |cluster: &Cluster| cluster.services.contains(service);
        lists(cluster) || (cluster.services.is_empty() && !self.clusters.iter().any(lists))
    }

    fn just_read(&self, workload: &Workload) -> Option<Rollout> {
        let rollout = self.proposed.get(&(workload.namespace.clone(), workload.name.clone()))?;
        let is_it = rollout.cluster == workload.cluster && rollout.deployment.uid() == Some(&*workload.uid);
        (is_it && Errand::is_proposing()).then_some(rollout)
    }

    fn home_of(&self, workload: &Workload) -> Answer<&Cluster> {
        let Workload { cluster: name, namespace, .. } = workload;
        let found = self.clusters.iter().find(|cluster| cluster.name == *name && cluster.covers(Some(namespace)));
        found.ok_or_else(|| permanent(format!("namespace {namespace} of cluster {name} is not configured")))
    }
}

/// Joins the clusters' answers. One that fails is a gap, unless they all do.
async fn gather<'a, T, F>(clusters: Vec<&'a Cluster>, read: impl Fn(&'a Cluster) -> F) -> Answer<Reading<T>>
where
    F: Future<Output = Answer<Reading<T>>>,
{
    let answers = join_all(clusters.iter().copied().map(read)).await;
    let labels = clusters.iter().map(|cluster| format!("cluster {} could not be read", cluster.name));
    let mut joined = join(labels.zip(answers).collect())?;
    if clusters.is_empty() {
        joined.gaps.push(Shortfall::new(GapReason::Empty, "no configured cluster covers it"));
    }
    Ok(joined)
}

/// Joins the parts of an answer. Each comes with the words for its gap, and the whole fails only if every part does.
fn join<T>(parts: Vec<(String, Answer<Reading<T>>)>) -> Answer<Reading<T>> {
    if let Some((_, Err(first))) = parts.first()
        && parts.iter().all(|(_, part)| part.is_err())
    {
        return Err(first.clone());
    }
    let mut whole = Reading::from_iter([]);
    for (what, part) in parts {
        match part {
            Ok(part) => whole.absorb(part),
            Err(failure) => whole.gaps.push(gap(&what, &failure)),
        }
    }
    Ok(whole)
}

impl Provider for Kubernetes {
    fn name(&self) -> &'static str {
        "kubernetes"
    }
}

#[async_trait]
impl ClusterSource for Kubernetes {
    async fn objects(&self, namespace: Option<&Name>) -> Answer<Reading<KubeObject>> {
        gather(self.candidates(None, namespace)?, |cluster| objects::read(cluster, &self.directory, namespace)).await
    }

    async fn rollout(&self, service: &ServiceName, namespace: Option<&Name>) -> Answer<Option<Rollout>> {
        let namespace = self.directory.namespace_of(Some(service)).or(namespace);
        // Nothing is decided on what a collection reads, and it must not use up the capacity that rollbacks have.
        let freshness = if Errand::is_collecting() { Freshness::Shared } else { Freshness::Fresh };
        let clusters = self.candidates(Some(service), namespace)?;
        let found = rollout::of_service(&clusters, &self.directory, service, namespace, freshness).await?;
        if let Some(rollout) = found.as_ref().filter(|_| Errand::is_proposing()) {
            let (namespace, name) = (rollout.deployment.namespace().unwrap_or_default(), rollout.deployment.name());
            self.proposed.keep((namespace.into(), name.into()), rollout.clone());
        }
        Ok(found)
    }

    async fn workload(&self, workload: &Workload) -> Answer<Option<Rollout>> {
        if let Some(rollout) = self.just_read(workload) {
            return Ok(Some(rollout));
        }
        rollout::of_workload(self.home_of(workload)?, &self.directory, workload).await
    }

    async fn quotas(&self, workload: &Workload) -> Answer<Reading<KubeObject>> {
        objects::of_kinds(self.home_of(workload)?, &[path::RESOURCE_QUOTA], Some(&workload.namespace)).await
    }

    async fn may_patch(&self, workload: &Workload) -> Answer<bool> {
        patch::is_allowed(self.home_of(workload)?, workload).await
    }

    async fn dry_run(&self, patch: &GuardedPatch) -> Answer<PatchReply> {
        let known = self.just_read(&patch.workload).map(|rollout| rollout.deployment);
        let reply = patch::send(self.home_of(&patch.workload)?, patch, patch::Effect::DryRun, known).await;
        if !matches!(reply, Ok(PatchReply::Applied)) {
            self.proposed.forget(&(patch.workload.namespace.clone(), patch.workload.name.clone()));
        }
        reply
    }

    async fn patch(&self, patch: &GuardedPatch) -> Answer<PatchReply> {
        patch::send(self.home_of(&patch.workload)?, patch, patch::Effect::Stored, None).await
    }
}

#[async_trait]
impl LogSource for Kubernetes {
    async fn lines(&self, question: &Question) -> Answer<Reading<LogLine>> {
        let service = question.service.as_ref();
        let clusters = self.candidates(service, self.directory.namespace_of(service))?;
        let mut lines = gather(clusters, |cluster| logs::read(cluster, &self.directory, question)).await?;
        lines.items.sort_by_key(|line| line.time);
        Ok(lines)
    }
}

#[async_trait]
impl ChangeSource for Kubernetes {
    async fn changes(&self, question: &Question) -> Answer<Reading<Change>> {
        let service = question.service.as_ref();
        let clusters = self.candidates(service, self.directory.namespace_of(service))?;
        let mut changes = gather(clusters, |cluster| changes::read(cluster, &self.directory, question)).await?;
        changes.items.sort_by_key(|change| change.time);
        changes.gaps.push(Shortfall::new(GapReason::Empty, crate::changes::NOT_IN_A_CLUSTER));
        Ok(changes)
    }

    async fn history(&self, question: &Question, _: &BTreeSet<ServiceName>) -> Answer<History> {
        let ever = Question { window: Window::new(Time::MIN_UTC, question.window.end), ..question.clone() };
        let mut changes = self.changes(&ever).await?;
        // A cut list, or a cluster that is down, may hide a later deploy than those that were seen.
        let is_passing = |gap: &Shortfall| matches!(gap.reason, GapReason::Failed(kind) if kind.is_transient());
        let is_whole = !changes.truncated && !changes.gaps.iter().any(is_passing);
        let deploys = changes.iter().filter(|change| change.kind == ChangeKind::Deploy);
        let known = deploys.filter(|deploy| is_whole || question.window.contains(deploy.time));
        let covers = known.map(|deploy| deploy.service.clone()).collect();
        changes.items.retain(|change| edits::falls_in(question.window, change));
        Ok(History { changes, covers })
    }
}
