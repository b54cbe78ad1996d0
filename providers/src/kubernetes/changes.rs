//! Deploys, as far as ReplicaSets and ControllerRevisions remember them, and beside them the edits of ConfigMaps.
//!
//! Each was made when its template was first deployed. A return to an old template reuses the old one, so a return's
//! time is known only while it is the workload's latest deploy.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use sentinel_domain::{
    Name, ServiceName, Time,
    observation::{Change, ChangeKind, IDEMPOTENCY_ANNOTATION, KubeObject, Reading, Versioning},
};
use serde_json::Value;

use super::{
    Cluster, Directory,
    edits::{self, Edits},
    labels, objects,
    patch::FIELD_MANAGER,
    path::{CONFIG_MAP, CONTROLLER_REVISION, DAEMON_SET, DEPLOYMENT, Kind, POD, REPLICA_SET, STATEFUL_SET},
};
use crate::fields::time;
use crate::source::{Answer, Question};

const KINDS: [Kind; 6] = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, REPLICA_SET, CONTROLLER_REVISION, POD];

/// The numbers that a reused ReplicaSet had before its present one.
const EARLIER_REVISIONS: &str = "deployment.kubernetes.io/revision-history";

pub async fn read(cluster: &Cluster, directory: &Directory, question: &Question) -> Answer<Reading<Change>> {
    let kinds = [&KINDS[..], &[CONFIG_MAP]].concat();
    let objects = objects::of_kinds(cluster, &kinds, directory.namespace_of(question.service.as_ref())).await?;
    let (owned, edits) = (Owned::new(&objects), Edits::among(objects.iter()));
    let workloads: Vec<_> = objects.iter().filter(|it| labels::is_workload(it)).collect();
    let selected = directory.of(&cluster.name, &objects).select(&workloads, question.service.as_ref());
    let mut namespaces: HashMap<_, BTreeSet<_>> = HashMap::new();
    for (service, workload) in &selected {
        namespaces.entry(service).or_default().extend(workload.namespace());
    }
    let changes = selected.iter().flat_map(|(service, workload)| {
        let others = namespaces.get(service).into_iter().flatten().filter(|it| Some(**it) != workload.namespace());
        let others: Vec<_> = others.copied().map(Name::new).collect();
        let changes = deploys(service, workload, &owned).into_iter().chain(edits.of(service, workload));
        changes.map(move |it| Change { namesakes_in: others.clone(), ..it })
    });
    let changes: Vec<_> = changes.filter(|change| change.time <= question.window.end).collect();
    let deploys = changes.iter().filter(|change| change.kind == ChangeKind::Deploy);
    // With a part of the history hidden, an old deploy does not show that there was none since.
    let is_hidden = |kind: &Kind| objects.gaps.iter().any(|gap| gap.detail.split(' ').next() == Some(kind.name));
    let is_whole = !objects.truncated && !KINDS.iter().filter(|kind| **kind != POD).any(is_hidden);
    Ok(Reading {
        newest: deploys.map(|deploy| deploy.time).max().filter(|_| is_whole),
        items: changes.into_iter().filter(|change| edits::falls_in(question.window, change)).map(Arc::new).collect(),
        truncated: objects.truncated,
        gaps: objects.gaps.clone(),
    })
}

/// Objects by the UID of their owner.
struct Owned<'a> {
    releases: HashMap<&'a str, Vec<&'a KubeObject>>,
    /// A ControllerRevision's pods are its workload's, so those are told apart by the hash that they are labelled with.
    pods: HashMap<(&'a str, Option<&'a str>), Vec<Name>>,
}

impl<'a> Owned<'a> {
    fn new(objects: &'a Reading<KubeObject>) -> Self {
        let mut owned = Self { releases: HashMap::new(), pods: HashMap::new() };
        for object in objects.iter() {
            let Some(owner) = owner(object) else { continue };
            if object.kind() == POD.name {
                let hash = object.label("controller-revision-hash").map(last_word);
                owned.pods.entry((owner, hash)).or_default().push(Name::new(object.name()));
            } else if [REPLICA_SET.name, CONTROLLER_REVISION.name].contains(&object.kind()) {
                owned.releases.entry(owner).or_default().push(object);
            }
        }
        owned
    }

    fn pods_of(&self, release: &'a KubeObject) -> Vec<Name> {
        let key = if release.kind() == REPLICA_SET.name {
            release.uid().map(|uid| (uid, None))
        } else {
            owner(release).map(|owner| (owner, Some(last_word(release.name()))))
        };
        key.and_then(|key| self.pods.get(&key)).cloned().unwrap_or_default()
    }
}

fn owner(object: &KubeObject) -> Option<&str> {
    object.text("/metadata/ownerReferences/0/uid")
}

fn last_word(name: &str) -> &str {
    name.rsplit('-').next().unwrap_or(name)
}

struct Release<'a> {
    object: &'a KubeObject,
    created: Time,
    /// Every number that it is known to have had, the present one last.
    numbers: Vec<u64>,
}

impl<'a> Release<'a> {
    fn new(object: &'a KubeObject) -> Option<Self> {
        let earlier = object.annotation(EARLIER_REVISIONS).unwrap_or_default().split(',');
        let present = object.revision().or(object.at("/revision").as_u64())?;
        let numbers = earlier.filter_map(|number| number.parse().ok()).chain([present]).collect();
        Some(Self { object, created: time(object.at("/metadata/creationTimestamp"))?, numbers })
    }
}

fn deploys<'a>(service: &ServiceName, workload: &'a KubeObject, owned: &Owned<'a>) -> Vec<Change> {
    let releases = workload.uid().and_then(|uid| owned.releases.get(uid)).into_iter().flatten();
    let versioning = Versioning::of(releases.clone().copied());
    let mut releases: Vec<_> = releases.filter_map(|object| Release::new(object)).collect();
    releases.sort_by_key(|release| (release.created, release.numbers.first().copied()));
    let numbered: HashMap<u64, &Release<'_>> =
        releases.iter().flat_map(|release| release.numbers.iter().map(move |number| (*number, release))).collect();
    let before = |number: Option<&u64>| numbered.get(&number?.checked_sub(1)?).copied();
    let deploy = |release: &Release<'a>, time, previous: Option<&Release<'_>>| Change {
        time,
        service: service.clone(),
        kind: ChangeKind::Deploy,
        version: versioning.version(release.object),
        previous_version: previous.and_then(|previous| versioning.version(previous.object)),
        instances: owned.pods_of(release.object),
        by_sentinel: false,
        namesakes_in: Vec::new(),
        setting: None,
    };

    let mut deploys = Vec::new();
    let mut older = None;
    for release in &releases {
        let previous = before(release.numbers.first()).filter(|previous| previous.created <= release.created);
        deploys.push(deploy(release, release.created, previous.or(older)));
        older = Some(release);
    }
    if let Some((current, youngest)) = releases.iter().max_by_key(|release| release.numbers.last()).zip(older)
        && (current.numbers.len() > 1 || current.created < youngest.created)
        && let Some((time, manager)) = last_write(workload)
    {
        // The controller copies the key to every later ReplicaSet too, so it marks ours only while one alone has it.
        let key = current.object.annotation(IDEMPOTENCY_ANNOTATION);
        let marked = releases.iter().filter(|release| release.object.annotation(IDEMPOTENCY_ANNOTATION) == key);
        let by_sentinel = key.is_some() && marked.count() == 1 && manager.is_none_or(|name| name == FIELD_MANAGER);
        let time = time.max(youngest.created);
        deploys.push(Change { by_sentinel, ..deploy(current, time, before(current.numbers.last())) });
    }
    deploys
}

/// When the template was last written, and by whom if the cluster recorded that.
fn last_write(workload: &KubeObject) -> Option<(Time, Option<&str>)> {
    let is_ours = |entry: &Value| entry["manager"] == FIELD_MANAGER;
    let writes = workload.list("/metadata/managedFields").iter();
    let writes = writes.filter(|entry| is_ours(entry) || entry["fieldsV1"]["f:spec"]["f:template"].is_object());
    let last = writes.max_by_key(|entry| (time(&entry["time"]), is_ours(entry)));
    last.and_then(|entry| Some((time(&entry["time"])?, entry["manager"].as_str()))).or_else(|| {
        let progress = workload.list("/status/conditions").iter().find(|it| it["type"] == "Progressing")?;
        Some((time(&progress["lastUpdateTime"])?, None))
    })
}
