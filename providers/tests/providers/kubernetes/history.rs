//! Deploys are read from what the controllers keep.

use sentinel_domain::observation::{Change, IDEMPOTENCY_ANNOTATION};
use sentinel_providers::source::{ChangeSource, ClusterSource};
use serde_json::{Value, json};

use super::stand_in::*;
use crate::support::{about, all, at};

fn replica_set(version: &str, created: i64, earlier: &str, revision: u64, key: Option<&str>) -> Value {
    let annotations = json!({
        "deployment.kubernetes.io/revision": revision.to_string(),
        "deployment.kubernetes.io/revision-history": earlier,
        (IDEMPOTENCY_ANNOTATION): key,
    });
    json!({
        "metadata": {
            "name": version, "namespace": "shop", "creationTimestamp": at(created), "annotations": annotations,
            "ownerReferences": [{"uid": "api"}],
        },
        "spec": {"template": {"metadata": {"labels": {"version": version}}}},
    })
}

/// The Deployment's template was last written a minute before the alert.
fn server(manager: &str, replica_sets: Vec<Value>) -> StandIn {
    let mut deployment = named("api");
    deployment["metadata"]["managedFields"] = json!([
        {"manager": manager, "time": at(-60), "fieldsV1": {"f:spec": {"f:template": {}}}},
        {"manager": "autoscaler", "time": at(-5), "fieldsV1": {"f:spec": {"f:replicas": {}}}},
    ]);
    StandIn::start(move |request| match request {
        _ if request.is_for("api") => ok(deployment.clone()),
        _ if request.is_for("deployments") => list([deployment.clone(), named("web")]),
        _ if request.is_for("replicasets") => list(replica_sets.clone()),
        _ => list([]),
    })
}

async fn deploys(manager: &str, replica_sets: Vec<Value>) -> Vec<String> {
    let changes = server(manager, replica_sets).source().await.changes(&about("api", -1000, 0)).await.unwrap();
    assert!(matches!(&changes.gaps[..], [gap] if gap.detail.contains("nor flag changes")));
    let describe = |it: &Change| {
        let (from, to) = (it.previous_version.clone().unwrap(), it.version.clone().unwrap());
        format!("{} {from} to {to}{}", (it.time - at(0)).num_seconds(), if it.by_sentinel { ", ours" } else { "" })
    };
    changes.iter().map(describe).collect()
}

#[tokio::test]
async fn a_return_to_an_old_template_is_a_deploy_at_its_own_time_and_ours_only_if_we_made_it() {
    let (v1, v2) = (
        |was, now, key| replica_set("v1", -9000, was, now, key),
        |was, now, key| replica_set("v2", -500, was, now, key),
    );
    let (first, key) = ("-500 v1 to v2", Some("key"));
    assert_eq!(deploys("ci", vec![v1("", 1, None), v2("", 2, None)]).await, [first]);
    assert_eq!(deploys("ci", vec![v1("1", 3, None), v2("", 2, None)]).await, [first, "-60 v2 to v1"]);
    assert_eq!(deploys("sentinel", vec![v1("1", 3, key), v2("", 2, None)]).await, [first, "-60 v2 to v1, ours"]);
    // Later deploys inherit the key, and a manual undo brings it back.
    assert_eq!(deploys("ci", vec![v1("1", 3, key), v2("2", 4, key)]).await, [first, "-60 v1 to v2"]);
    assert_eq!(deploys("kubectl", vec![v1("1,3", 5, key), v2("2", 4, None)]).await, [first, "-60 v2 to v1"]);
}

#[tokio::test]
async fn a_rollout_has_only_its_own_replica_sets_and_keeps_who_wrote_what() {
    let server = server("ci", vec![replica_set("v1", 0, "", 1, None), named("stray")]);
    let rollout = server.source().await.workload(&workload("one", "api")).await.unwrap().unwrap();
    assert_eq!(rollout.replica_sets.iter().map(|it| it.name()).collect::<Vec<_>>(), ["v1"]);
    assert_eq!(rollout.deployment.text("/metadata/managedFields/0/manager"), Some("ci"));
}

#[tokio::test]
async fn a_label_that_never_changes_gives_way_to_the_images_tag() {
    let release = |label: &str, tag: &str, created, revision| {
        let mut set = replica_set(label, created, "", revision, None);
        set["metadata"]["name"] = tag.into();
        set["spec"]["template"]["spec"] = json!({"containers": [{"image": format!("acme/api:{tag}")}]});
        set
    };
    let old = || release("v1", "a", -9000, 1);
    assert_eq!(deploys("ci", vec![old(), release("v1", "b", -500, 2)]).await, ["-500 a to b"]);
    assert_eq!(deploys("ci", vec![old(), release("v2", "b", -500, 2)]).await, ["-500 v1 to v2"]);
}

#[tokio::test]
async fn a_service_that_was_last_deployed_before_the_window_is_covered() {
    let source = server("ci", vec![replica_set("v1", -9000, "", 1, None)]).source().await;
    let history = source.history(&all(-1000, 0), &Default::default()).await.unwrap();
    assert_eq!((history.changes.items.len(), history.covers), (0, ["api".into()].into()));
}

#[tokio::test]
async fn an_edit_from_before_the_window_is_listed_if_pods_first_read_it_within_the_window() {
    let listed = async |restarted| {
        let mut deployment = named("api");
        deployment["spec"]["template"]["spec"] =
            json!({"containers": [{"envFrom": [{"configMapRef": {"name": "env"}}]}]});
        let mut map = named("env");
        map["metadata"]["managedFields"] = json!([{"time": at(-5000), "fieldsV1": {"f:data": {"f:MODE": {}}}}]);
        let mut set = replica_set("v1", restarted, "", 1, None);
        set["metadata"]["ownerReferences"] = json!([{"uid": "api", "kind": "Deployment", "name": "api"}]);
        let server = StandIn::start(move |request| match request {
            _ if request.is_for("deployments") => list([deployment.clone()]),
            _ if request.is_for("configmaps") => list([map.clone()]),
            _ if request.is_for("replicasets") => list([set.clone()]),
            _ => list([]),
        });
        let history = server.source().await.history(&all(-1000, 0), &Default::default()).await.unwrap();
        Vec::from_iter(history.changes.iter().filter_map(|it| Some((it.time, it.setting.clone()?.keys))))
    };
    assert_eq!(listed(-500).await, [(at(-5000), vec!["MODE".into()])]);
    assert_eq!(listed(-4000).await, []);
}
