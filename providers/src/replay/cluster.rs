//! The replayed cluster's API server: reads, and the guards of a patch.

use std::sync::Arc;

use async_trait::async_trait;
use sentinel_domain::{
    Digest, Name, ServiceName,
    observation::{GuardedPatch, KubeObject, PatchReply, Reading, Rollout},
    remediation::{REPLAYED_CLUSTER, Workload},
};
use serde_json::json;

use super::{
    endpoint::Endpoint,
    reading::reading,
    rollout::replica_sets,
    world::{AppliedPatch, Replay, World},
};
use crate::{
    failures::permanent,
    gate::Access,
    kubernetes::labels::SERVICE_LABELS,
    source::{Answer, ClusterSource},
};

#[async_trait]
impl ClusterSource for Endpoint {
    async fn objects(&self, namespace: Option<&Name>) -> Answer<Reading<KubeObject>> {
        let namespace = namespace.cloned();
        self.read(self.shared(&namespace), None, move |world| {
            let objects = world.objects.iter().filter(|object| is_in(object, namespace.as_ref()));
            Ok(reading(objects.cloned().collect(), None))
        })
        .await
    }

    async fn rollout(&self, service: &ServiceName, namespace: Option<&Name>) -> Answer<Option<Rollout>> {
        let (service, namespace) = (service.clone(), namespace.cloned());
        self.read(Access::FreshRead, Some(service.clone()), move |world| {
            Ok(deployment_of(&world.objects, &service, namespace.as_ref())?.map(|found| history(world, found)))
        })
        .await
    }

    async fn workload(&self, workload: &Workload) -> Answer<Option<Rollout>> {
        let (service, workload) = (self.service_run_by(workload), workload.clone());
        self.read(Access::FreshRead, service, move |world| {
            Ok(named(&world.objects, &workload).map(|found| history(world, found)))
        })
        .await
    }

    async fn quotas(&self, workload: &Workload) -> Answer<Reading<KubeObject>> {
        let namespace = workload.namespace.clone();
        self.read(self.shared(("quotas", &namespace)), self.service_run_by(workload), move |world| {
            let quotas = world.objects.iter().filter(|it| it.kind() == "ResourceQuota" && is_in(it, Some(&namespace)));
            Ok(reading(quotas.cloned().collect(), None))
        })
        .await
    }

    async fn may_patch(&self, workload: &Workload) -> Answer<bool> {
        self.read(Access::FreshRead, self.service_run_by(workload), |_| Ok(true)).await
    }

    async fn dry_run(&self, patch: &GuardedPatch) -> Answer<PatchReply> {
        let (service, patch) = (self.service_run_by(&patch.workload), patch.clone());
        self.read(Access::FreshRead, service, move |world| judge(world, &patch)).await
    }

    async fn patch(&self, patch: &GuardedPatch) -> Answer<PatchReply> {
        let (service, patch) = (self.service_run_by(&patch.workload), Arc::new(patch.clone()));
        self.request(Access::Write, service, move |replay| send(replay, patch.clone())).await
    }
}

impl Endpoint {
    fn service_run_by(&self, workload: &Workload) -> Option<ServiceName> {
        let bundle = &self.replay.bundle;
        Some(bundle.service_of(named(bundle.objects.as_ref()?, workload)?))
    }
}

fn history(world: &World, deployment: &Arc<KubeObject>) -> Rollout {
    let replica_sets = replica_sets(&world.objects, deployment).cloned().collect();
    Rollout { cluster: Name::new(REPLAYED_CLUSTER), replica_sets, deployment: deployment.clone() }
}

fn target_hash(patch: &GuardedPatch) -> Digest {
    KubeObject(json!({"spec": {"template": patch.target_template}})).template_hash()
}

/// What the patch would do to this world.
fn judge(world: &World, patch: &GuardedPatch) -> Answer<PatchReply> {
    let (workload, target) = (&patch.workload, target_hash(patch));
    let deployment = named(&world.objects, workload);
    let deployment = deployment.ok_or_else(|| permanent(format!("there is no Deployment {workload}")))?;
    let guards_hold = deployment.uid() == Some(workload.uid.as_str())
        && deployment.generation() == patch.generation
        && *deployment.at("/spec/template") == patch.current_template;
    if !guards_hold {
        return Ok(PatchReply::GuardFailed);
    }
    if !replica_sets(&world.objects, deployment).any(|set| set.template_hash() == target) {
        return Err(permanent(format!("a replay can only return {workload} to a template in its history")));
    }
    Ok(PatchReply::Applied)
}

async fn send(replay: Arc<Replay>, patch: Arc<GuardedPatch>) -> Answer<PatchReply> {
    let applied = AppliedPatch {
        deployment: Digest::of_bytes(patch.workload.uid.as_str()),
        target_template: target_hash(&patch),
        idempotency_key: patch.idempotency_key.clone(),
        at: patch.at,
    };
    // Each further turn follows a patch that won the race, so the loop ends when the others do.
    loop {
        let world = replay.world().await?;
        let reply = judge(&world, &patch)?;
        if reply == PatchReply::GuardFailed || replay.append(&world, &applied).await? {
            return Ok(reply);
        }
    }
}

fn is_in(object: &KubeObject, namespace: Option<&Name>) -> bool {
    namespace.zip(object.namespace()).is_none_or(|(wanted, own)| wanted.as_str() == own)
}

fn deployments<'a>(
    objects: &'a [Arc<KubeObject>],
    namespace: Option<&Name>,
) -> impl Iterator<Item = &'a Arc<KubeObject>> + Clone {
    objects.iter().filter(move |object| object.kind() == "Deployment" && is_in(object, namespace))
}

fn named<'a>(objects: &'a [Arc<KubeObject>], workload: &Workload) -> Option<&'a Arc<KubeObject>> {
    deployments(objects, Some(&workload.namespace)).find(|deployment| deployment.name() == workload.name.as_str())
}

/// Goes by name, or the one that a capture has noted, and only then by each label in turn.
fn deployment_of<'a>(
    objects: &'a [Arc<KubeObject>],
    service: &ServiceName,
    namespace: Option<&Name>,
) -> Answer<Option<&'a Arc<KubeObject>>> {
    for label in [None].into_iter().chain(SERVICE_LABELS.map(Some)) {
        let mut found = deployments(objects, namespace).filter(|deployment| {
            let name = deployment.assigned_service().unwrap_or(deployment.name());
            !deployment.is_set_aside()
                && label.map_or(Some(name), |label| deployment.label(label)) == Some(service.as_str())
        });
        match (found.next(), found.next()) {
            (None, _) => {}
            (only, None) => return Ok(only),
            (Some(first), Some(second)) => {
                let [first, second] = [first, second]
                    .map(|deployment| format!("{}/{}", deployment.namespace().unwrap_or("default"), deployment.name()));
                let message = format!("several Deployments match {service}, among them {first} and {second}");
                return Err(permanent(message));
            }
        }
    }
    Ok(None)
}
