//! The guarded patch, its dry run, and the question whether we may send it.

use http::{Method, StatusCode};
use sentinel_domain::{
    Failure, FailureKind,
    observation::{GuardedPatch, IDEMPOTENCY_ANNOTATION, PatchReply},
    remediation::Workload,
};
use serde_json::{Value, json};

use super::{
    Cluster,
    api::{Call, Response, malformed},
    path::{DEPLOYMENT, with_query},
    rollout,
};
use crate::{gate::Access, source::Answer};

/// The name under which the cluster records our writes.
pub const FIELD_MANAGER: &str = "sentinel";

#[derive(Clone, Copy)]
pub enum Effect {
    DryRun,
    Stored,
}

pub async fn is_allowed(cluster: &Cluster, workload: &Workload) -> Answer<bool> {
    // Without the name, a grant that is limited by `resourceNames` would read as a refusal.
    let review = json!({
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": {
            "verb": "patch", "group": "apps", "resource": "deployments",
            "namespace": workload.namespace, "name": workload.name,
        }},
    });
    let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews".to_owned();
    let call = Call { method: Method::POST, path, body: Some(("application/json", review)) };
    let read = |response: Response| {
        response.json()?["status"]["allowed"].as_bool().ok_or_else(|| malformed("the access review has no verdict"))
    };
    cluster.call(Access::FreshRead, call, read).await
}

pub async fn send(cluster: &Cluster, patch: &GuardedPatch, effect: Effect) -> Answer<PatchReply> {
    let workload = &patch.workload;
    // A JSON patch cannot add to a map that may be absent, so it has to be written for one case or the other.
    let deployment = rollout::deployment(cluster, workload).await?;
    let deployment =
        deployment.ok_or_else(|| Failure::new(FailureKind::Permanent, format!("there is no Deployment {workload}")))?;
    let operations = operations(patch, deployment.at("/metadata/annotations").is_object());

    let (access, dry_run) = match effect {
        Effect::DryRun => (Access::FreshRead, Some(("dryRun", "All"))),
        Effect::Stored => (Access::Write, None),
    };
    let query = [("fieldManager", FIELD_MANAGER)].into_iter().chain(dry_run);
    let path = with_query(&DEPLOYMENT.object(&workload.namespace, &workload.name)?, query);
    let call = Call { method: Method::PATCH, path, body: Some(("application/json-patch+json", operations)) };
    cluster.call(access, call, |response| verdict(&response)).await
}

fn operations(patch: &GuardedPatch, has_annotations: bool) -> Value {
    let mut operations = vec![
        json!({"op": "test", "path": "/metadata/uid", "value": patch.workload.uid}),
        json!({"op": "test", "path": "/metadata/generation", "value": patch.generation}),
        json!({"op": "test", "path": "/spec/template", "value": patch.current_template}),
        json!({"op": "replace", "path": "/spec/template", "value": patch.target_template}),
    ];
    if !has_annotations {
        // The controller annotates without moving the generation. The server takes null to test for absence.
        operations.push(json!({"op": "test", "path": "/metadata/annotations", "value": null}));
        operations.push(json!({"op": "add", "path": "/metadata/annotations", "value": {}}));
    }
    let path = format!("/metadata/annotations/{}", IDEMPOTENCY_ANNOTATION.replace('/', "~1"));
    operations.push(json!({"op": "add", "path": path, "value": patch.idempotency_key.as_str()}));
    operations.into()
}

fn verdict(response: &Response) -> Answer<PatchReply> {
    match response.status {
        StatusCode::CONFLICT => Ok(PatchReply::GuardFailed),
        StatusCode::UNPROCESSABLE_ENTITY if !response.explanation().is_some_and(|it| is_objection(&it)) => {
            Ok(PatchReply::GuardFailed)
        }
        _ if response.json()?["kind"] == DEPLOYMENT.name => Ok(PatchReply::Applied),
        _ => Err(malformed("the reply to the patch is not a Deployment")),
    }
}

/// A failed `test` gets a 422 that names nothing. Validation and admission say what they object to.
fn is_objection(status: &Value) -> bool {
    let message = status["message"].as_str().unwrap_or_default();
    status["details"]["causes"][0]["field"].is_string()
        || [" is invalid: ", " is forbidden: ", "denied the request", "denied request"]
            .iter()
            .any(|words| message.contains(words))
}
