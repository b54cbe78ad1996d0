//! The one write is guarded, is sent once, and never passes an unknown outcome off as a refusal.

use sentinel_domain::{FailureKind::*, observation::PatchReply};
use sentinel_providers::{gate::Access, source::ClusterSource};
use serde_json::{Value, json};

use super::stand_in::*;

fn server(annotations: Value, reply: Reply) -> StandIn {
    let mut deployment = named("api");
    deployment["metadata"]["annotations"] = annotations;
    StandIn::start(move |request| if request.method == "GET" { ok(deployment.clone()) } else { reply.clone() })
}

fn applied() -> Reply {
    ok(json!({"kind": "Deployment"}))
}

#[tokio::test]
async fn a_patch_tests_its_guards_and_adds_one_annotation_whether_or_not_there_are_others() {
    let patch = patch_of(workload("one", "api"));
    let guarded = [
        json!({"op": "test", "path": "/metadata/uid", "value": "api"}),
        json!({"op": "test", "path": "/metadata/generation", "value": 7}),
        json!({"op": "test", "path": "/spec/template", "value": {"new": 2}}),
        json!({"op": "replace", "path": "/spec/template", "value": {"old": 1}}),
    ];
    let make_room = vec![
        json!({"op": "test", "path": "/metadata/annotations", "value": null}),
        json!({"op": "add", "path": "/metadata/annotations", "value": {}}),
    ];
    let key = patch.idempotency_key.as_str();
    let mark = json!({"op": "add", "path": "/metadata/annotations/sentinel.dev~1rollback-key", "value": key});
    for (annotations, between) in [(json!({"team": "a"}), Vec::new()), (Value::Null, make_room)] {
        let server = server(annotations, applied());
        assert_eq!(server.source().await.patch(&patch).await, Ok(PatchReply::Applied));
        let sent = server.requests().pop().unwrap();
        assert_eq!(sent.body, json!([guarded.to_vec(), between, vec![mark.clone()]].concat()));
        assert_eq!((&*sent.query, &*sent.content_type), ("fieldManager=sentinel", "application/json-patch+json"));
        assert_eq!(server.accesses(), [Access::FreshRead, Access::Write]);
    }
}

#[tokio::test]
async fn a_dry_run_asks_the_server_to_store_nothing() {
    let server = server(json!({}), applied());
    assert_eq!(server.source().await.dry_run(&patch_of(workload("one", "api"))).await, Ok(PatchReply::Applied));
    assert_eq!(server.requests().pop().unwrap().query, "fieldManager=sentinel&dryRun=All");
}

#[tokio::test]
async fn whatever_the_reply_a_patch_reaches_the_server_once() {
    for (reply, outcome) in [
        (refusal(409, "modified"), Ok(PatchReply::GuardFailed)),
        (refusal(422, "the server rejected our request"), Ok(PatchReply::GuardFailed)),
        (refusal(422, "Deployment.apps \"api\" is invalid: spec.template: Required value"), Err(Permanent)),
        (refusal(422, "admission webhook \"policy\" denied the request: unsigned"), Err(Permanent)),
        (refusal(403, "cannot patch"), Err(Authorization)),
        (refusal(429, "busy"), Err(RateLimit)),
        (refusal(500, "etcd"), Err(Retryable)),
        (refusal(503, "stopping"), Err(Retryable)),
        (refusal(504, "slow"), Err(Timeout)),
        (Reply::HangUp, Err(Retryable)),
        (Reply::Text(200, "<html>".into()), Err(MalformedOutput)),
        (ok(json!({})), Err(MalformedOutput)),
        (Reply::Text(307, String::new()), Err(MalformedOutput)),
    ] {
        let server = server(json!({}), reply);
        let reply = server.source().await.patch(&patch_of(workload("one", "api"))).await;
        assert_eq!(reply.map_err(|failure| failure.kind), outcome);
        assert_eq!(server.count(|request| request.method == "PATCH"), 1);
    }
}
