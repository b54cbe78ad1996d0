//! Several clusters behind one source, the files that name them, and a replay beside one.

use std::{
    fs,
    sync::{Arc, Mutex},
    time::Duration,
};

use sentinel_domain::{FailureKind, evidence::GapReason};
use sentinel_providers::{
    gate::Ungated,
    kubernetes::{Cluster, Connection, Credentials, Kubernetes},
    replay::{self, MemoryJournal},
    source::{ClusterSource, Freshness, Metrics},
};
use serde_json::json;

use super::stand_in::*;
use crate::support::{METRICS_HEADER, all, one, stamp};

/// It has a Deployment that is labelled as `api`'s.
fn running_api() -> StandIn {
    StandIn::start(|request| match request.query.as_str() {
        "limit=500&labelSelector=app%3Dapi" => list([named("api-v2")]),
        _ if request.is_for("pods") => list([named("pod")]),
        _ => list([]),
    })
}

#[tokio::test]
async fn a_service_in_two_clusters_is_a_failure_until_the_configuration_picks_one() {
    let (east, west) = (running_api(), running_api());
    let find = async |services: &[&str], namespaces: &[&str]| {
        let services = services.iter().map(|name| (*name).into()).collect();
        let namespaces = namespaces.iter().map(|name| (*name).into()).collect();
        let clusters = vec![east.cluster("east").await, Cluster { services, namespaces, ..west.cluster("west").await }];
        Kubernetes::new(clusters).rollout(&"api".into(), Some(&"shop".into())).await.map(|found| found.unwrap().cluster)
    };
    let failure = find(&[], &[]).await.unwrap_err();
    assert!(failure.message.contains("in east and shop/api-v2 in west; list it under `services`"), "{failure}");
    assert_eq!(find(&["api"], &[]).await, Ok("west".into()));
    assert_eq!(find(&["web"], &[]).await, Ok("east".into()));
    assert_eq!(find(&[], &["blog"]).await, Ok("east".into()));
}

#[tokio::test]
async fn a_dead_cluster_is_a_gap_among_objects_and_leaves_a_rollout_undecided() {
    let (live, dead) = (running_api(), StandIn::start(|_| Reply::HangUp));
    let source = Kubernetes::new(vec![dead.cluster("dead").await, live.cluster("live").await]);
    let objects = source.objects(Some(&"shop".into())).await.unwrap();
    assert_eq!((objects.items.len(), objects.gaps.len()), (1, 1));
    assert_eq!(objects.gaps[0].reason, GapReason::Failed(FailureKind::Retryable));
    assert!(objects.gaps[0].detail.starts_with("cluster dead could not be read"));
    assert_eq!(source.rollout(&"api".into(), None).await.unwrap_err().kind, FailureKind::Retryable);
}

#[tokio::test]
async fn a_patch_goes_only_to_its_own_cluster_and_only_within_its_namespaces() {
    let (east, west) =
        (running_api(), StandIn::start(|_| ok(json!({"kind": "Deployment", "metadata": {"name": "api"}}))));
    let narrow = Cluster { namespaces: vec!["blog".into()], ..east.cluster("east").await };
    let source = Kubernetes::new(vec![narrow, west.cluster("west").await]);
    for cluster in ["east", "north"] {
        assert_eq!(source.patch(&patch_of(workload(cluster, "api"))).await.unwrap_err().kind, FailureKind::Permanent);
    }
    source.patch(&patch_of(workload("west", "api"))).await.unwrap();
    assert_eq!((east.requests().len(), west.count(|request| request.method == "PATCH")), (0, 1));
}

#[tokio::test]
async fn a_bad_kubeconfig_is_named_and_never_quoted() {
    let with = |cluster: &str, user: &str| {
        format!(
            "current-context: x\ncontexts: [{{name: x, context: {{cluster: c, user: u}}}}]\n\
             clusters: [{{name: c, cluster: {{{cluster}}}}}]\nusers: [{{name: u, user: {{{user}}}}}]"
        )
    };
    for (text, cause) in [
        ("users: hunter2".to_owned(), "not a kubeconfig"),
        ("users:\n- user: {token: \"hunter2".to_owned(), "not a kubeconfig"),
        (String::new(), "no current-context"),
        ("current-context: gone".to_owned(), "no context \"gone\""),
        (with("server: hunter2", "token: hunter2"), "not a URL"),
        (with("server: 'https://127.0.0.1:1', certificate-authority-data: 'hunter2!'", ""), "certificate authority"),
        (with("server: 'http://127.0.0.1:1'", "tokenFile: hunter2"), "token file"),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        let credentials = Credentials::Kubeconfig { files: vec![file.path().into()], context: None };
        let error = Connection::open(&credentials, Duration::from_secs(1)).await.err().unwrap().to_string();
        let is_named = error.contains(file.path().to_str().unwrap());
        assert!(is_named && error.contains(cause) && !error.contains("hunter2"), "{error}, not {cause}");
    }
}

#[tokio::test]
async fn a_replay_recovers_exactly_while_the_real_deployment_runs_an_earlier_release() {
    let release = |kind: &str, name: &str, version: &str| {
        let mut object = named(name);
        object["kind"] = kind.into();
        object["metadata"]["ownerReferences"] = json!([{"uid": "api"}]);
        object["spec"] = json!({"template": {"spec": {"containers": [{"image": format!("api:{version}")}]}}});
        object
    };
    let running = Arc::new(Mutex::new("v1"));
    let seen = running.clone();
    let server = StandIn::start(move |_| list([release("Deployment", "api", *seen.lock().unwrap())]));
    let objects =
        [release("Deployment", "api", "v2"), release("ReplicaSet", "old", "v1"), release("ReplicaSet", "new", "v2")];
    let row = |time, value: u8| format!("{},api,,latency_p95,{value}\n", stamp(time));
    let files = one("kubernetes.json", json!({"kind": "List", "items": objects}).to_string())
        .with("metrics.csv", [METRICS_HEADER.to_owned(), row(0, 8), row(60, 9)].concat())
        .with("after/metrics.csv", METRICS_HEADER.to_owned() + &row(5000, 1));
    let (cluster, bundle) = (Arc::new(server.source().await), Arc::new(files.load().unwrap()));
    let sources = replay::sources_beside(cluster, bundle, Arc::new(MemoryJournal::default()), &|_| Arc::new(Ungated));
    let metrics = sources.metrics.unwrap();
    let values = async |until| -> Vec<f64> {
        let series = metrics.series(&all(-60, until), &Metrics::All, Freshness::Shared).await.unwrap();
        series.iter().flat_map(|series| &series.samples).map(|sample| sample.value).collect()
    };

    assert_eq!((values(0).await, server.requests().len()), (vec![8.0], 0));
    for (version, latest) in [("v2", 9.0), ("v1", 1.0), ("v2", 9.0), ("v3", 9.0)] {
        *running.lock().unwrap() = version;
        assert_eq!(values(600).await, [8.0, latest], "{version}");
    }
}
