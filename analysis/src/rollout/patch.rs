//! What a fresh read says about an intent.

use sentinel_domain::{
    Digest, Time,
    finding::PatchStatus,
    observation::{GuardedPatch, IDEMPOTENCY_ANNOTATION, KubeObject, Rollout},
    remediation::Intent,
};

use super::{with_template, workload};

#[derive(Debug)]
pub enum NextStep {
    /// The workload is exactly as the intent found it.
    Send(Box<GuardedPatch>),
    Settled(PatchStatus),
}

/// `rollout` is `None` if the Deployment is gone.
pub fn next_step(rollout: Option<&Rollout>, intent: &Intent) -> NextStep {
    let Some(rollout) = rollout.filter(|rollout| workload(rollout) == intent.workload) else {
        return NextStep::Settled(PatchStatus::Superseded);
    };
    let deployment = rollout.deployment.as_ref();
    let target = with_template(rollout, &intent.target_template);
    // The controller copies the key to the ReplicaSet, where it outlives a later deploy.
    let has_key =
        |object: &KubeObject| object.annotation(IDEMPOTENCY_ANNOTATION) == Some(intent.idempotency_key.as_str());
    if has_key(deployment) || target.is_some_and(has_key) {
        return NextStep::Settled(PatchStatus::Applied);
    }
    if deployment.generation() != intent.generation || deployment.template_hash() != intent.current_template {
        return NextStep::Settled(PatchStatus::Superseded);
    }
    let Some(target) = target else { return NextStep::Settled(PatchStatus::TargetGone) };
    NextStep::Send(Box::new(patch(rollout, target, intent.idempotency_key.clone(), intent.recorded_at)))
}

/// The patch that an intent recorded now would send, for a dry run. `None` if the target has left the history.
pub fn trial_patch(rollout: &Rollout, target_template: &Digest) -> Option<GuardedPatch> {
    let target = with_template(rollout, target_template)?;
    Some(patch(rollout, target, Digest::of_bytes("dry run"), Time::UNIX_EPOCH))
}

fn patch(rollout: &Rollout, target: &KubeObject, idempotency_key: Digest, at: Time) -> GuardedPatch {
    GuardedPatch {
        workload: workload(rollout),
        generation: rollout.deployment.generation(),
        current_template: rollout.deployment.at("/spec/template").clone(),
        target_template: target.template(),
        idempotency_key,
        at,
    }
}
