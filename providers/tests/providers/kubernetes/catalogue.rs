//! The catalogue says where a service's workload is, and which environment is ours.

use std::sync::Arc;

use sentinel_domain::{
    FailureKind,
    catalogue::{Catalogue, Entry},
};
use sentinel_providers::{
    kubernetes::Kubernetes,
    source::{ChangeSource, ClusterSource, LogSource, Question},
};
use serde_json::{Value, json};

use super::stand_in::*;
use crate::support::{about, all, at};

/// A Deployment with one ReplicaSet and one pod. Only the Deployment has the labels.
fn app(namespace: &str, name: &str, labels: Value) -> [(&'static str, Value); 3] {
    let (uid, set) = (format!("{namespace}/{name}"), format!("{name}-abc"));
    let template = json!({"metadata": {"labels": {"tags.datadoghq.com/version": format!("{uid}@2")}}});
    let metadata = |name: &str, kind: &str, owner: &str| {
        json!({
            "name": name, "namespace": namespace, "creationTimestamp": at(-60),
            "annotations": {"deployment.kubernetes.io/revision": "1"},
            "ownerReferences": [{"kind": kind, "name": owner, "uid": uid}],
        })
    };
    let status = json!({"containerStatuses": [{"name": "app", "state": {}}]});
    [
        ("deployments", json!({"metadata": {"name": name, "namespace": namespace, "uid": uid, "labels": labels}})),
        ("replicasets", json!({"metadata": metadata(&set, "Deployment", name), "spec": {"template": template}})),
        ("pods", json!({"metadata": metadata(&format!("{set}-x"), "ReplicaSet", &set), "status": status})),
    ]
}

/// It honours namespaces and selectors. A pod logs its own path.
fn cluster(apps: impl IntoIterator<Item = [(&'static str, Value); 3]>) -> StandIn {
    let objects: Vec<_> = apps.into_iter().flatten().collect();
    StandIn::start(move |request| {
        let query = request.query.replace("%3D", "=").replace("%2F", "/");
        let is_asked = |metadata: &Value| {
            let is_within = request.path.contains(&format!("/namespaces/{}/", metadata["namespace"].as_str().unwrap()));
            let is_selected = match query.split_once("Selector=").and_then(|(_, it)| it.split_once('=')) {
                Some(("metadata.name", name)) => metadata["name"] == name,
                Some((label, value)) => metadata["labels"][label] == value,
                None => true,
            };
            (is_within || !request.path.contains("/namespaces/")) && is_selected
        };
        let mut asked = objects.iter().filter(|(_, object)| is_asked(&object["metadata"]));
        match request.path.split_once("/deployments/") {
            Some((_, name)) => ok(asked.find(|(_, it)| it["metadata"]["name"] == name).unwrap().1.clone()),
            None if request.is_for("log") => Reply::Text(200, request.path.clone()),
            None => list(asked.filter(|(resource, _)| request.is_for(resource)).map(|(_, object)| object.clone())),
        }
    })
}

fn catalogue(entries: Vec<Entry>) -> Arc<Catalogue> {
    Arc::new(Catalogue::new("production".into(), entries).unwrap())
}

async fn found(source: &Kubernetes, service: &str) -> Option<String> {
    Some(source.rollout(&service.into(), None).await.unwrap()?.deployment.uid()?.to_owned())
}

/// Each deploy as its service and version, and then each log as its service and namespace.
async fn reported(source: &Kubernetes, question: Question) -> Vec<String> {
    let (changes, lines) = (source.changes(&question).await.unwrap(), source.lines(&question).await.unwrap());
    let deploys = changes.iter().map(|it| format!("{} ships {}", it.service, it.version.as_ref().unwrap()));
    let logs = lines.iter().map(|it| format!("{} logs in {}", it.service, it.message.split('/').nth(4).unwrap()));
    let mut all: Vec<_> = deploys.chain(logs).collect();
    all.sort();
    all
}

#[tokio::test]
async fn an_entry_places_a_workload_and_gives_it_the_services_name() {
    let server =
        cluster([app("shop", "web-v2", json!({})), app("blog", "web-v2", json!({})), app("old", "web", json!({}))]);
    let entry = Entry { namespace: Some("shop".into()), deployment: Some("web-v2".into()), ..Entry::named("web") };
    let source = server.source().await.with_catalogue(catalogue(vec![entry]));

    let despite_the_alert = source.rollout(&"web".into(), Some(&"blog".into())).await.unwrap().unwrap();
    assert_eq!(despite_the_alert.deployment.uid(), Some("shop/web-v2"));
    assert_eq!(found(&source, "web-v2").await.unwrap(), "blog/web-v2");
    assert_eq!(reported(&source, about("web", -600, 0)).await, ["web logs in shop", "web ships shop/web-v2@2"]);
    let deploys: Vec<_> = reported(&source, all(-600, 0)).await.into_iter().filter(|it| it.contains("ships")).collect();
    assert_eq!(deploys, ["old/web ships old/web@2", "web ships shop/web-v2@2", "web-v2 ships blog/web-v2@2"]);

    let objects = source.objects(Some(&"shop".into())).await.unwrap();
    assert_eq!(objects.iter().map(|it| it.assigned_service()).collect::<Vec<_>>(), [Some("web"); 3]);
}

#[tokio::test]
async fn datadogs_label_finds_a_service_under_its_tag_or_its_entrys_name() {
    let tagged = |name, tag| app("shop", name, json!({"tags.datadoghq.com/service": tag}));
    let server = cluster([tagged("a", "web-svc"), tagged("b", "api"), tagged("jobs", "jobs"), tagged("cron", "jobs")]);
    let entry = Entry { datadog: Some("web-svc".into()), ..Entry::named("web") };
    let source = server.source().await.with_catalogue(catalogue(vec![entry]));
    assert_eq!([found(&source, "web").await.unwrap(), found(&source, "api").await.unwrap()], ["shop/a", "shop/b"]);
    assert_eq!(reported(&source, about("web", -600, 0)).await, ["web logs in shop", "web ships shop/a@2"]);
    let deploys: Vec<_> = reported(&source, all(-600, 0)).await.into_iter().filter(|it| it.contains("ships")).collect();
    assert_eq!(
        deploys,
        ["api ships shop/b@2", "cron ships shop/cron@2", "jobs ships shop/jobs@2", "web ships shop/a@2"]
    );
}

#[tokio::test]
async fn a_workload_of_another_environment_is_never_matched_or_read_for_a_rollback() {
    for label in ["tags.datadoghq.com/env", "environment", "env"] {
        let server =
            cluster([app("shop", "web", json!({label: "staging"})), app("live", "web", json!({label: "Prod"}))]);
        let source = server.source().await.with_catalogue(catalogue(Vec::new()));
        assert_eq!(found(&source, "web").await.unwrap(), "live/web");
        assert!(source.rollout(&"web".into(), Some(&"shop".into())).await.unwrap().is_none());
        for question in [about("web", -600, 0), all(-600, 0)] {
            assert_eq!(reported(&source, question).await, ["web logs in live", "web ships live/web@2"]);
        }
        let objects = source.objects(None).await.unwrap();
        assert!(
            objects.items.len() == 6 && objects.iter().all(|it| it.is_set_aside() == (it.namespace() == Some("shop")))
        );
        let refusal = source.workload(&workload("one", "web")).await.unwrap_err();
        assert!(refusal.kind == FailureKind::Permanent && refusal.message.contains("environment staging"), "{refusal}");

        assert!(
            server.source().await.workload(&workload("one", "web")).await.unwrap().is_some(),
            "without a catalogue"
        );
    }
}

#[tokio::test]
async fn an_ambiguity_names_the_key_that_settles_it() {
    let labelled = |namespace, name| app(namespace, name, json!({"app": "web"}));
    let (east, west) = (
        cluster([labelled("shop", "a"), labelled("shop", "b"), labelled("blog", "c")]),
        cluster([labelled("shop", "a")]),
    );
    let find = async |cluster: Option<&str>, namespace: Option<&str>, deployment: Option<&str>| {
        let [cluster, namespace, deployment] = [cluster, namespace, deployment].map(|it| it.map(Into::into));
        let source = Kubernetes::new(vec![west.cluster("west").await, east.cluster("east").await]);
        let source =
            source.with_catalogue(catalogue(vec![Entry { cluster, namespace, deployment, ..Entry::named("web") }]));
        match source.rollout(&"web".into(), None).await {
            Ok(found) => found.map(|it| format!("{} {}", it.cluster, it.deployment.name())).unwrap(),
            Err(failure) => failure.message.to_string(),
        }
    };
    assert!(find(None, None, None).await.ends_with("set `cluster` in the [[services]] entry named web"));
    assert!(
        find(Some("east"), Some("shop"), None).await.ends_with("set `deployment` in the [[services]] entry named web")
    );
    assert_eq!(find(Some("east"), Some("blog"), None).await, "east c");
    assert_eq!(find(Some("east"), None, Some("a")).await, "east a");
    assert!(find(Some("north"), None, None).await.contains("names cluster north, which is not configured"));
}
