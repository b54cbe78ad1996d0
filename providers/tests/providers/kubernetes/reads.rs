//! Lists and logs are bounded, and whatever goes wrong with one has the right name.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use sentinel_domain::{FailureKind::*, evidence::GapReason};
use sentinel_providers::{
    gate::Access,
    kubernetes::Kubernetes,
    source::{ClusterSource, LogSource},
};
use serde_json::json;

use super::stand_in::*;
use crate::support::{about, at, stamp};

fn page(name: &str, next: &str) -> Reply {
    ok(json!({"items": [named(name)], "metadata": {"continue": next}}))
}

#[tokio::test]
async fn every_page_passes_the_gate_and_an_expired_list_starts_again() {
    let expired = AtomicBool::new(false);
    let server = StandIn::start(move |request| match request.query.as_str() {
        _ if !request.is_for("pods") => list([]),
        "limit=500" if !expired.load(Ordering::SeqCst) => page("stale", "old"),
        "limit=500" => page("first", "a+b="),
        "limit=500&continue=a%2Bb%3D" => page("second", ""),
        _ => {
            expired.store(true, Ordering::SeqCst);
            refusal(410, "too old")
        }
    });
    let objects = server.source().await.objects(Some(&"shop".into())).await.unwrap();
    let found: Vec<_> = objects.iter().map(|object| (object.kind(), object.name())).collect();
    assert_eq!(found, [("Pod", "first"), ("Pod", "second")]);
    assert!(!objects.truncated && objects.gaps.is_empty());
    assert_eq!(server.accesses().len(), server.requests().len());
    assert!(server.accesses().iter().all(|access| matches!(access, Access::Read { .. })));
}

#[tokio::test]
async fn a_list_that_never_ends_is_cut_and_one_that_always_expires_is_a_gap() {
    let server = StandIn::start(|request| match request {
        _ if request.is_for("events") && request.query.contains("continue") => refusal(410, "too old"),
        _ if request.is_for("events") || request.is_for("replicasets") => {
            let last = request.query.split_once("continue=").map_or(0, |(_, token)| token.parse().unwrap());
            page(&format!("on-page-{last}"), &(last + 1).to_string())
        }
        _ if request.is_for("api") => ok(named("api")),
        _ => list([]),
    });
    let source = server.source().await;
    let objects = source.objects(Some(&"shop".into())).await.unwrap();
    let names: Vec<_> = objects.iter().map(|object| object.name().to_owned()).collect();
    assert_eq!((objects.truncated, names), (true, (0..40).map(|n| format!("on-page-{n}")).collect()));
    assert_eq!(objects.gaps.iter().map(|gap| gap.reason).collect::<Vec<_>>(), [GapReason::Failed(Retryable)]);
    assert_eq!(server.count(|request| request.is_for("events")), 6);
    assert!(source.workload(&workload("one", "api")).await.unwrap_err().message.contains("too long to read whole"));
}

#[tokio::test]
async fn a_list_that_leads_back_to_a_page_is_malformed_and_gives_no_object_twice() {
    let server = StandIn::start(|request| match request {
        _ if request.is_for("replicasets") => page("again", "same"),
        _ if request.is_for("api") => ok(named("api")),
        _ => list([]),
    });
    let source = server.source().await;
    let objects = source.objects(Some(&"shop".into())).await.unwrap();
    assert_eq!((objects.items.len(), server.count(|request| request.is_for("replicasets"))), (0, 2));
    assert_eq!(objects.gaps.iter().map(|gap| gap.reason).collect::<Vec<_>>(), [GapReason::Failed(MalformedOutput)]);
    let failure = source.workload(&workload("one", "api")).await.unwrap_err();
    assert!(failure.kind == MalformedOutput && failure.message.contains("already read"), "{failure}");
}

#[tokio::test]
async fn under_a_namespaced_role_it_reads_its_own_namespace_and_names_each_hidden_kind() {
    let server = StandIn::start(|request| match request.path.contains("/namespaces/home/") {
        true => list([named("thing")]),
        false => refusal(403, "forbidden at the cluster scope"),
    });
    let objects = server.source().await.objects(None).await.unwrap();
    assert_eq!(objects.items.len(), 20);
    let first_words: Vec<_> = objects.gaps.iter().map(|gap| gap.detail.split(' ').next().unwrap()).collect();
    assert_eq!(first_words, ["Node", "PersistentVolume", "StorageClass", "only"]);
    assert!(objects.gaps.iter().all(|gap| gap.reason == GapReason::Failed(Authorization)));
    assert_eq!(server.count(|it| it.method != "GET" || it.path.contains("secret")), 0);
}

#[tokio::test]
async fn optional_kinds_that_are_forbidden_make_one_quiet_gap_and_those_that_the_cluster_lacks_make_none() {
    let server = StandIn::start(|request| match request {
        _ if request.is_for("configmaps") || request.is_for("ingresses") => refusal(403, "forbidden"),
        _ if request.path.contains("istio.io") || request.is_for("httproutes") => Reply::Text(404, "not found".into()),
        _ => list([]),
    });
    let objects = server.source().await.objects(Some(&"shop".into())).await.unwrap();
    let [gap] = objects.gaps.as_slice() else { panic!("{:?}", objects.gaps) };
    assert!(gap.reason == GapReason::NotOffered && gap.detail.starts_with("ConfigMap, Ingress objects"), "{gap:?}");

    let no_api_server = StandIn::start(|_| Reply::Text(404, "not found".into()));
    assert_eq!(no_api_server.source().await.objects(Some(&"shop".into())).await.unwrap_err().kind, Permanent);
}

#[tokio::test]
async fn config_maps_keep_their_keys_and_times_and_too_many_of_them_do_not_cut_the_reading() {
    let server = StandIn::start(|request| {
        if !request.is_for("configmaps") {
            return list([]);
        }
        let last = request.query.split_once("continue=").map_or(0, |(_, token)| token.parse().unwrap());
        let metadata = json!({"name": "settings", "managedFields": [{"time": "2026-03-14T12:00:00Z"}]});
        let data = json!({"short": "a", "long": "a".repeat(65 << 10)});
        let item = json!({"metadata": metadata, "data": data, "binaryData": {"blob": "AA=="}});
        ok(json!({"items": [item], "metadata": {"continue": (last + 1).to_string()}}))
    });
    let objects = server.source().await.objects(Some(&"shop".into())).await.unwrap();
    let first = &objects.items[0];
    assert_eq!(first.at("/data"), &json!({"short": "a", "long": null}));
    assert_eq!(first.at("/binaryData"), &json!({"blob": null}));
    assert_eq!(first.list("/metadata/managedFields").len(), 1);
    assert!(!objects.truncated && objects.gaps[0].detail.starts_with("ConfigMap objects"));
}

#[tokio::test]
async fn each_bad_reply_is_its_own_kind_of_failure_after_one_request() {
    for (reply, kind, words) in [
        (refusal(401, "Unauthorized"), Authorization, "Unauthorized"),
        (refusal(403, "cannot get deployments"), Authorization, "cannot get deployments"),
        (Reply::Text(429, "Too many requests".into()), RateLimit, "429"),
        (refusal(503, "starting"), Retryable, "starting"),
        (Reply::Text(404, "<h1>no route</h1>".into()), Permanent, "404"),
        (Reply::Text(200, "{\"metadata\": ".into()), MalformedOutput, "not JSON"),
        (Reply::Text(200, "[".repeat(100_000)), MalformedOutput, "not JSON"),
        (Reply::Text(200, " ".repeat(33 << 20)), MalformedOutput, "larger than"),
        (ok(json!([])), MalformedOutput, "without a name"),
        (Reply::HangUp, Retryable, "connection"),
    ] {
        let server = StandIn::start(move |_| reply.clone());
        let failure = server.source().await.workload(&workload("one", "api")).await.unwrap_err();
        assert!(failure.kind == kind && failure.message.contains(words), "{failure}, not {words}");
        assert!(kind != RateLimit || failure.retry_after == Some(Duration::from_secs(3)));
        assert_eq!(server.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_stalled_body_ends_at_the_deadline() {
    let server = StandIn::start(|_| Reply::Stall);
    let source = Kubernetes::new(vec![server.cluster_within("one", Duration::from_millis(300)).await]);
    assert_eq!(source.workload(&workload("one", "api")).await.unwrap_err().kind, Timeout);
}

#[tokio::test]
async fn a_name_stays_within_its_place_in_the_path() {
    let server = StandIn::start(|_| refusal(404, "not found"));
    let source = server.source().await;
    assert!(source.workload(&workload("one", "a b?c#é")).await.unwrap().is_none());
    for name in ["", "..", "api/scale"] {
        assert_eq!(source.workload(&workload("one", name)).await.unwrap_err().kind, Permanent);
    }
    assert!(source.rollout(&"api,a!=b".into(), None).await.unwrap().is_none());
    let paths: Vec<_> = server.requests().into_iter().map(|request| request.path).collect();
    assert_eq!(paths, ["/apis/apps/v1/namespaces/shop/deployments/a%20b%3Fc%23%C3%A9"]);
}

#[tokio::test]
async fn logs_come_from_both_runs_and_a_dead_node_is_a_gap() {
    let pod = |name: &str, owner: &str, restarts: u64| {
        let mut pod = named(name);
        pod["metadata"]["ownerReferences"] = json!([{"kind": "ReplicaSet", "name": owner}]);
        pod["status"] = json!({"containerStatuses": [{"name": "main", "restartCount": restarts}]});
        pod
    };
    let pods = [pod("a", "api-1", 1), pod("silent", "api-1", 0), pod("lost", "api-1", 0), pod("w", "web-1", 0)];
    let server = StandIn::start(move |request| match request.path.rsplit('/').nth(1) {
        _ if !request.is_for("log") => list(pods.clone()),
        Some("silent") => Reply::Text(204, String::new()),
        Some("lost") => refusal(500, "no route to the node"),
        _ if request.query.contains("previous=true") => Reply::Text(200, format!("{} out of memory\r\n", stamp(-50))),
        _ => Reply::Text(200, format!("{} started\n{} too late\n", stamp(-10), stamp(10))),
    });
    let lines = server.source().await.lines(&about("api", -60, 0)).await.unwrap();
    let found: Vec<_> = lines.iter().map(|line| (line.time.unwrap(), line.message.as_str(), line.previous)).collect();
    assert_eq!(found, [(at(-50), "out of memory", true), (at(-10), "started", false)]);
    assert!(matches!(&lines.gaps[..], [gap] if gap.detail.contains("pod lost")), "{:?}", lines.gaps);
    let bounds = "timestamps=true&sinceTime=2026-03-14T13%3A59%3A00Z&tailLines=2000&limitBytes=1048576";
    assert_eq!(server.count(|request| request.query.ends_with(bounds)), 4);
    assert!(lines.iter().all(|line| line.unread_since.is_none()));
}

#[tokio::test]
async fn a_log_that_fills_its_tail_says_that_its_past_is_unread() {
    let mut pod = named("a");
    pod["metadata"]["ownerReferences"] = json!([{"kind": "ReplicaSet", "name": "api-1"}]);
    pod["status"] = json!({"containerStatuses": [{"name": "main"}]});
    let server = StandIn::start(move |request| match request.is_for("log") {
        true => Reply::Text(200, format!("{} failed\n", stamp(-1)).repeat(2000)),
        false => list([pod.clone()]),
    });
    let lines = server.source().await.lines(&about("api", -60, 0)).await.unwrap();
    assert!(lines.truncated && lines.items.len() == 2000);
    assert!(lines.iter().all(|line| line.unread_since == Some(at(-60))));
}
