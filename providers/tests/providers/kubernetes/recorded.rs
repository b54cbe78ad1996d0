//! Replies that a real API server gave are read rightly.

use std::fs;

use sentinel_domain::{FailureKind::*, observation::PatchReply::*};
use sentinel_providers::source::{ChangeSource, ClusterSource};
use serde_json::{Value, json};

use super::stand_in::*;
use crate::{recorded::shared, support::everything};

fn exchange(name: &str) -> Value {
    serde_json::from_slice(&fs::read(shared(&format!("contracts/kubernetes/recorded/{name}.json"))).unwrap()).unwrap()
}

fn reply(name: &str) -> Reply {
    let exchange = exchange(name);
    Reply::Text(exchange["status"].as_u64().unwrap().try_into().unwrap(), exchange["body"].to_string())
}

#[tokio::test]
#[ignore = "reads SENTINEL_SHARED"]
async fn recorded_verdicts_on_a_patch_are_told_apart() {
    let payments = workload("one", "payments");
    let answering = |name: &'static str| {
        StandIn::start(move |request| reply(if request.method == "GET" { "deployment.before-undo" } else { name }))
    };
    for (name, outcome) in [
        ("patch.guarded-ok", Ok(Applied)),
        ("patch.guarded-replayed", Ok(GuardFailed)),
        ("patch.test-op-failed", Ok(GuardFailed)),
        ("patch.test-uid-failed", Ok(GuardFailed)),
        ("patch.stale-resourceversion", Ok(GuardFailed)),
        ("patch.wrong-uid", Err(Permanent)),
        ("patch.wrong-content-type", Err(Permanent)),
        ("error.forbidden", Err(Authorization)),
        ("error.unauthorized", Err(Authorization)),
    ] {
        let reply = answering(name).source().await.patch(&patch_of(payments.clone())).await;
        assert_eq!(reply.map_err(|failure| failure.kind), outcome, "{name}");
    }
    for (name, allowed) in [("ssar.allowed", true), ("ssar.no-name", false)] {
        let server = answering(name);
        assert_eq!(server.source().await.may_patch(&payments).await, Ok(allowed));
        assert_eq!(server.requests()[0].body, exchange("ssar.allowed")["request"]["body"]);
    }
    assert!(StandIn::start(|_| reply("error.not-found")).source().await.workload(&payments).await.unwrap().is_none());
}

#[tokio::test]
#[ignore = "reads SENTINEL_SHARED"]
async fn recorded_histories_give_their_revisions_and_deploys() {
    let server = StandIn::start(|request| match request.path.rsplit('/').next().unwrap() {
        "payments" => reply("deployment.after-undo"),
        "deployments" => list([exchange("deployment.after-undo")["body"].take()]),
        "replicasets" => reply("replicasets.after-undo"),
        "controllerrevisions" => reply("statefulset.revisions-after-undo"),
        "statefulsets" => list([exchange("statefulset.after-undo")["body"].take()]),
        _ => ok(json!({"items": null})),
    });
    let source = server.source().await;
    let rollout = source.workload(&workload("one", "payments")).await.unwrap().unwrap();
    let mut revisions: Vec<_> = rollout.replica_sets.iter().filter_map(|it| it.revision()).collect();
    revisions.sort_unstable();
    assert_eq!(revisions, [1, 3, 4]);

    let changes = source.changes(&everything()).await.unwrap();
    let versions = |service: &str| -> Vec<_> {
        changes.iter().filter(|it| *it.service == *service).map(|it| it.version.clone().unwrap()).collect()
    };
    let payments = versions("payments");
    assert_eq!((payments.len(), &*payments[0], &*payments[1], &*payments[3]), (4, "1.0.0", "1.1.0", "1.1.0"));
    assert_eq!(&*versions("ledger")[0], "1.0.0");
}
