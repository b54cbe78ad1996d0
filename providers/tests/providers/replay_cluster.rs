//! The replayed cluster takes a guarded patch as Kubernetes would, once, and remembers it.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures_util::future::join_all;
use sentinel_domain::{
    Digest, Failure, FailureKind,
    evidence::Source,
    observation::{GuardedPatch, IDEMPOTENCY_ANNOTATION, KubeObject, PatchReply, Rollout},
    remediation::Workload,
};
use sentinel_providers::{
    gate::Access,
    replay::{Journal, MemoryJournal},
};
use serde_json::{Value, json};

use crate::{replay_reads::message, support::*};

const SECRET: &str = "kept-in-the-template";
const ROLLED_BACK_AT: i64 = 100;

fn template(name: &str, version: u64) -> Value {
    let container = json!({"name": "main", "image": format!("registry:5000/{name}:v{version}"), "args": [SECRET]});
    json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}})
}

/// A Deployment at its third revision, with its history and a failing pod.
fn workload(name: &str, namespace: &str) -> Vec<Value> {
    let object = |kind, name: &str, owner: &str, revision: u64| {
        json!({"kind": kind, "metadata": {
            "name": name, "namespace": namespace, "uid": format!("{namespace}/{name}"), "generation": 5,
            "annotations": {"deployment.kubernetes.io/revision": revision.to_string()},
            "ownerReferences": [{"uid": format!("{namespace}/{owner}")}],
        }})
    };
    let mut deployment = object("Deployment", name, "nobody", 3);
    deployment["metadata"]["labels"] = json!({"app": format!("{name}-label")});
    deployment["spec"] = json!({"replicas": 2, "template": template(name, 3)});
    deployment["status"] = json!({"observedGeneration": 5, "unavailableReplicas": 2});
    let sets = (1..=3).map(|revision| {
        let mut set = object("ReplicaSet", &format!("{name}-r{revision}"), name, revision);
        set["spec"] = json!({"replicas": if revision == 3 { 2 } else { 0 }, "template": template(name, revision)});
        set["spec"]["template"]["metadata"]["labels"]["pod-template-hash"] = format!("r{revision}").into();
        set
    });
    let mut pod = object("Pod", &format!("{name}-r3-old"), &format!("{name}-r3"), 0);
    pod["spec"] = json!({"nodeName": "node-1"});
    pod["status"] = json!({"phase": "Failed"});
    sets.chain([deployment, pod]).collect()
}

fn bundle_of(objects: Vec<Value>) -> Files {
    let metrics = [0, 100, 160].map(|time| format!("{},api,,latency_p95,9\n", stamp(time))).concat();
    let logs = json!([50, 150].map(|time| json!({"service": "api", "message": "broken", "time": at(time)})));
    one("kubernetes.json", json!({"kind": "List", "items": objects}).to_string())
        .with("metrics.csv", METRICS_HEADER.to_owned() + &metrics)
        .with("logs.jsonl", logs.to_string())
        .with("changes.jsonl", "")
}

fn bundle() -> Files {
    let node = json!({"kind": "Node", "metadata": {"name": "node-1"}});
    bundle_of([workload("api", "shop"), workload("web", "shop"), workload("web", "blog"), vec![node]].concat())
}

impl Replayed {
    async fn rollout(&self, service: &str) -> Rollout {
        self.sources.cluster.as_ref().unwrap().rollout(&service.into(), Some(&"shop".into())).await.unwrap().unwrap()
    }

    async fn patch_to(&self, service: &str, version: u64) -> GuardedPatch {
        let Rollout { cluster, deployment, .. } = self.rollout(service).await;
        let (name, uid) = (deployment.name().into(), deployment.uid().unwrap().into());
        GuardedPatch {
            workload: Workload { cluster, namespace: "shop".into(), name, uid },
            generation: deployment.generation(),
            current_template: deployment.at("/spec/template").clone(),
            target_template: template(deployment.name(), version),
            idempotency_key: Digest::of(&(service, version)),
            at: at(ROLLED_BACK_AT),
        }
    }

    async fn send(&self, patch: &GuardedPatch) -> Result<PatchReply, Failure> {
        self.sources.cluster.as_ref().unwrap().patch(patch).await
    }

    async fn roll_back(&self, service: &str, version: u64) {
        assert_eq!(self.send(&self.patch_to(service, version).await).await, Ok(PatchReply::Applied));
    }

    async fn objects(&self) -> Vec<KubeObject> {
        items(self.sources.cluster.as_ref().unwrap().objects(Some(&"shop".into())).await.unwrap())
    }
}

/// Lets other tasks run before every step, so that racing callers all read before any of them writes.
#[derive(Default)]
struct SlowJournal {
    inner: MemoryJournal,
    written: Mutex<Vec<String>>,
}

#[async_trait]
impl Journal for SlowJournal {
    async fn read(&self, key: &str) -> Result<Option<String>, Failure> {
        tokio::task::yield_now().await;
        self.inner.read(key).await
    }

    async fn write_once(&self, key: &str, value: &str) -> Result<bool, Failure> {
        tokio::task::yield_now().await;
        let first = self.inner.write_once(key, value).await?;
        self.written.lock().unwrap().extend(first.then(|| format!("{key} {value}")));
        Ok(first)
    }
}

#[tokio::test]
async fn a_deployment_is_found_by_name_or_label_and_several_are_a_failure() {
    let replay = bundle().replay();
    let rollout = replay.rollout("api-label").await;
    assert_eq!((rollout.deployment.name(), rollout.replica_sets.len()), ("api", 3));

    let cluster = replay.sources.cluster.as_ref().unwrap();
    assert!(cluster.rollout(&"api".into(), Some(&"blog".into())).await.unwrap().is_none());
    let failure = cluster.rollout(&"web".into(), None).await.unwrap_err();
    assert_eq!(failure.to_string(), "failed: several Deployments match web, among them blog/web and shop/web");
    assert_eq!((replay.objects().await.len(), cluster.objects(None).await.unwrap().items.len()), (11, 16));
}

#[tokio::test]
async fn a_patch_completes_the_rollout_of_the_target_revision() {
    let replay = bundle().replay();
    let (patch, before) = (replay.patch_to("api", 1).await, replay.objects().await);
    assert_eq!(replay.send(&patch).await, Ok(PatchReply::Applied));
    let passed = replay.passed.lock().unwrap().clone();
    assert_eq!([&passed[0], &passed[2]], [&(Source::Cluster, Access::FreshRead), &(Source::Cluster, Access::Write)]);

    let Rollout { deployment, replica_sets, .. } = replay.rollout("api").await;
    let key = Some(patch.idempotency_key.as_str());
    assert_eq!((deployment.generation(), deployment.revision()), (6, Some(4)));
    assert_eq!(
        (deployment.annotation(IDEMPOTENCY_ANNOTATION), deployment.at("/spec/template")),
        (key, &template("api", 1))
    );
    let status = ["observedGeneration", "updatedReplicas", "availableReplicas", "unavailableReplicas"];
    assert_eq!(status.map(|field| deployment.at("/status")[field].as_u64()), [Some(6), Some(2), Some(2), None]);
    let sets = replica_sets.iter().map(|set| {
        (set.revision().unwrap(), set.at("/spec/replicas").as_u64().unwrap(), set.annotation(IDEMPOTENCY_ANNOTATION))
    });
    assert_eq!(sets.collect::<Vec<_>>(), [(4, 2, key), (2, 0, None), (3, 0, None)]);

    let objects = replay.objects().await;
    let pods: Vec<_> =
        objects.iter().filter(|object| object.kind() == "Pod" && object.name().starts_with("api")).collect();
    assert!(pods.len() == 2 && pods[0].name() != pods[1].name());
    for pod in &pods {
        assert!(pod.is_owned_by(&replica_sets[0]) && *pod.at("/status/containerStatuses/0/ready") == true);
        assert_eq!((pod.text("/status/phase"), pod.text("/spec/nodeName")), (Some("Running"), Some("node-1")));
    }
    assert!(before.iter().filter(|object| !object.name().starts_with("api")).all(|object| objects.contains(object)));

    let changes = items(replay.changes(&about("api", 0, ROLLED_BACK_AT)).await);
    let [change] = &changes[..] else { panic!("expected one change, got {changes:?}") };
    assert_eq!((change.version.as_deref(), change.previous_version.as_deref()), (Some("v1"), Some("v3")));
    assert!(
        change.by_sentinel && change.instances.iter().map(|name| name.as_str()).eq(pods.iter().map(|pod| pod.name()))
    );
    assert!(replay.changes(&all(0, ROLLED_BACK_AT - 1)).await.items.is_empty());
    assert!(replay.changes(&about("web", 0, ROLLED_BACK_AT)).await.items.is_empty());
}

#[tokio::test]
async fn a_patch_whose_guard_fails_or_whose_target_is_unknown_changes_nothing() {
    let replay = bundle().replay();
    let (good, before) = (replay.patch_to("api", 2).await, replay.objects().await);
    let workload = |name: &str, uid: &str| Workload { name: name.into(), uid: uid.into(), ..good.workload.clone() };
    for patch in [
        GuardedPatch { workload: workload("api", "made-again"), ..good.clone() },
        GuardedPatch { generation: 4, ..good.clone() },
        GuardedPatch { current_template: template("api", 2), ..good.clone() },
    ] {
        assert_eq!(replay.send(&patch).await, Ok(PatchReply::GuardFailed));
    }
    for patch in [
        GuardedPatch { workload: workload("absent", "shop/api"), ..good.clone() },
        GuardedPatch { target_template: template("api", 9), ..good.clone() },
    ] {
        assert_eq!(replay.send(&patch).await.unwrap_err().kind, FailureKind::Permanent);
    }
    assert_eq!(replay.objects().await, before);
}

#[tokio::test]
async fn racing_copies_of_a_patch_apply_once_and_a_patch_of_another_workload_applies_too() {
    let journal = Arc::new(SlowJournal::default());
    let nodes: Vec<_> = (0..8).map(|_| bundle().replay_on(journal.clone())).collect();
    let patches = [nodes[0].patch_to("api", 2).await, nodes[0].patch_to("web", 2).await];
    let replies = join_all(patches.iter().flat_map(|patch| nodes.iter().map(|node| node.send(patch)))).await;
    for replies in replies.chunks(nodes.len()) {
        let count = |reply| replies.iter().filter(|other| **other == Ok(reply)).count();
        assert_eq!((count(PatchReply::Applied), count(PatchReply::GuardFailed)), (1, 7));
    }
    for node in &nodes {
        assert_eq!(node.rollout("api").await.deployment.generation(), 6);
        assert_eq!(node.rollout("web").await.deployment.generation(), 6);
    }
}

#[tokio::test]
async fn rollbacks_survive_a_restart_and_leave_another_bundle_alone() {
    let journal = Arc::new(MemoryJournal::default());
    let first = bundle().replay_on(journal.clone());
    first.roll_back("api", 2).await;
    first.roll_back("api", 1).await;

    let restarted = bundle().replay_on(journal.clone());
    assert_eq!(restarted.objects().await, first.objects().await);
    let deployment = restarted.rollout("api").await.deployment;
    assert_eq!((deployment.generation(), deployment.revision()), (7, Some(5)));

    let other = bundle().with("metrics.csv", METRICS_HEADER).replay_on(journal);
    assert_eq!(other.rollout("api").await.deployment.generation(), 5);
}

#[tokio::test]
async fn the_journal_gets_each_write_once_and_neither_a_template_nor_a_message() {
    let journal = Arc::new(SlowJournal::default());
    let replay = bundle().replay_on(journal.clone());
    replay.roll_back("api", 2).await;
    for marker in ["card", "card", "result"] {
        replay.sources.chat.as_ref().unwrap().post(&message(marker)).await.unwrap();
    }
    let written = journal.written.lock().unwrap();
    assert_eq!(written.len(), 3);
    assert!(written.iter().all(|entry| !entry.contains(SECRET) && !entry.contains("private")), "{written:?}");
}

#[tokio::test]
async fn after_a_rollback_the_later_telemetry_comes_from_the_after_folder() {
    let metrics = [-9000, -8940].map(|time| format!("{},api,,latency_p95,1\n", stamp(time))).concat();
    let logs = json!({"service": "api", "message": "fine", "time": at(-8990)});
    let files = bundle().with("after/metrics.csv", METRICS_HEADER.to_owned() + &metrics);
    let replay = files.with("after/logs.jsonl", logs.to_string()).replay();
    assert_eq!(replay.samples(&everything()).await, [(0, 9.0), (100, 9.0), (160, 9.0)]);

    replay.roll_back("api", 2).await;
    assert_eq!(replay.samples(&everything()).await, [(0, 9.0), (100, 9.0), (130, 1.0), (190, 1.0)]);
    assert_eq!(replay.series(&all(0, 189)).await.newest, Some(at(130)));
    let lines = replay.lines(&everything()).await;
    let lines: Vec<_> = lines.iter().map(|line| (line.time.unwrap(), line.message.as_str())).collect();
    assert_eq!(lines, [(at(50), "broken"), (at(140), "fine")]);
}

#[tokio::test]
async fn without_an_after_folder_a_rollback_does_not_help() {
    let replay = bundle().replay();
    replay.roll_back("api", 2).await;
    assert_eq!(replay.samples(&all(101, 900)).await, [(160, 9.0)]);
}

#[tokio::test]
async fn a_write_that_is_made_to_fail_is_not_applied() {
    let failure = json!({"source": "cluster", "service": "api", "access": "write", "kind": "timeout", "times": 1});
    let replay = bundle().with("faults.json", json!({"failures": [failure]}).to_string()).replay();
    let patch = replay.patch_to("api", 2).await;
    assert_eq!(replay.send(&patch).await.unwrap_err().kind, FailureKind::Timeout);
    assert_eq!(replay.rollout("api").await.deployment.generation(), 5);
    assert_eq!(replay.send(&patch).await, Ok(PatchReply::Applied));
}

#[tokio::test]
async fn a_paused_deployment_takes_the_template_but_keeps_its_pods() {
    let mut objects = workload("api", "shop");
    objects[3]["spec"]["paused"] = true.into();
    let replay = bundle_of(objects).replay();
    replay.roll_back("api", 2).await;
    let deployment = replay.rollout("api").await.deployment;
    assert_eq!((deployment.template(), deployment.revision()), (template("api", 2), Some(3)));
    assert!(replay.objects().await.iter().any(|object| object.name() == "api-r3-old"));
}
