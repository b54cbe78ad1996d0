//! The guarded patch, its dry run, and the question whether we may send it.

use std::sync::Arc;

use http::{Method, StatusCode};
use sentinel_domain::{
    observation::{GuardedPatch, IDEMPOTENCY_ANNOTATION, KubeObject, PatchReply},
    remediation::Workload,
};
use serde_json::{Value, json};

use super::{
    Cluster,
    api::{Call, Response},
    path::{DEPLOYMENT, with_query},
    rollout,
};
use crate::{
    failures::{malformed, permanent},
    fields::items,
    gate::Access,
    source::Answer,
};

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

/// `known` is the Deployment, if it was just read.
pub async fn send(
    cluster: &Cluster,
    patch: &GuardedPatch,
    effect: Effect,
    known: Option<Arc<KubeObject>>,
) -> Answer<PatchReply> {
    let workload = &patch.workload;
    // A JSON patch cannot add to a map that may be absent, so it has to be written for one case or the other.
    let deployment = if known.is_some() { known } else { rollout::deployment(cluster, workload).await? };
    let deployment = deployment.ok_or_else(|| permanent(format!("there is no Deployment {workload}")))?;
    let operations = operations(patch, deployment.at("/metadata/annotations").is_object());

    let (access, dry_run) = match effect {
        Effect::DryRun => (Access::FreshRead, Some(("dryRun", "All"))),
        Effect::Stored => (Access::Write, None),
    };
    let query = [("fieldManager", FIELD_MANAGER)].into_iter().chain(dry_run);
    let path = with_query(&DEPLOYMENT.object(&workload.namespace, &workload.name)?, query);
    let call = Call { method: Method::PATCH, path, body: Some(("application/json-patch+json", operations)) };
    let private: Vec<_> =
        [&patch.current_template, &patch.target_template].into_iter().flat_map(private_values).collect();
    cluster.call(access, call, move |response| verdict(&without(&private, response))).await
}

/// A template's environment values and arguments. Shorter ones are too common to be secrets.
fn private_values(template: &Value) -> Vec<String> {
    let containers = ["containers", "initContainers"].into_iter().flat_map(|field| items(&template["spec"][field]));
    let values = containers.flat_map(|it| {
        items(&it["env"]).map(|variable| &variable["value"]).chain(items(&it["args"])).chain(items(&it["command"]))
    });
    values.filter_map(Value::as_str).filter(|text| text.len() >= 6).map(str::to_owned).collect()
}

/// A refusal may quote the template, which must not be stored.
fn without(private: &[String], mut response: Response) -> Response {
    if let Some(mut status) = response.explanation()
        && let Some(message) = status["message"].as_str().map(str::to_owned)
    {
        status["message"] = private.iter().fold(message, |text, value| text.replace(value, "[redacted]")).into();
        response.body = status.to_string().into_bytes();
    }
    response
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_does_not_repeat_what_a_template_holds() {
        let container = json!({"env": [{"name": "KEY", "value": "s3\"cret"}, {"name": "ON", "value": "no"}], "args": ["opensesame"]});
        let private = private_values(&json!({"spec": {"initContainers": [container]}}));
        let body = json!({"kind": "Status", "message": "denied request: KEY is s3\"cret, not opensesame"})
            .to_string()
            .into_bytes();
        let refusal = without(&private, Response { status: StatusCode::UNPROCESSABLE_ENTITY, body, retry_after: None });
        assert_eq!(
            verdict(&refusal).unwrap_err().message.as_str(),
            "denied request: KEY is [redacted], not [redacted]"
        );
    }
}
