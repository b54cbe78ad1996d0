//! A cluster shows only its present state, which says little of a window that has ended.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use sentinel_domain::{
    Name, ServiceName, Time,
    evidence::{GapReason, Shortfall},
    observation::{GuardedPatch, KubeObject, PatchReply, Reading, Rollout},
    remediation::Workload,
    time::date_and_clock,
};
use sentinel_providers::source::{Answer, ClusterSource, Provider};

/// Gives only the pods that were already failing at `end`. A rollback is about the present, so the rest is passed on.
pub struct Past {
    pub cluster: Arc<dyn ClusterSource>,
    pub end: Time,
}

fn as_of(end: Time, present: Reading<KubeObject>) -> Reading<KubeObject> {
    let was_failing = |pod: &KubeObject| {
        let ready = pod.list("/status/conditions").iter().find(|condition| condition["type"] == "Ready");
        let since = match ready {
            Some(ready) => ready["lastTransitionTime"].as_str().filter(|_| ready["status"] != "True"),
            None => pod.text("/metadata/creationTimestamp").filter(|_| pod.text("/status/phase") == Some("Pending")),
        };
        pod.kind() == "Pod" && since.and_then(|it| it.parse::<Time>().ok()).is_some_and(|since| since <= end)
    };
    let pods: HashSet<_> = present.iter().filter(|it| was_failing(it)).map(|it| (it.namespace(), it.name())).collect();
    let kept = present.items.iter().filter_map(|object| match object.kind() {
        "Pod" if pods.contains(&(object.namespace(), object.name())) => Some(Arc::clone(object)),
        "Event" if pods.contains(&(object.namespace(), object.text("/involvedObject/name")?)) => {
            Some(Arc::clone(object))
        }
        // They name a pod's service and version. Their status is the present's.
        "ReplicaSet" | "ControllerRevision" => {
            let mut revision = KubeObject::clone(object);
            revision.0.as_object_mut()?.remove("status");
            Some(Arc::new(revision))
        }
        _ => None,
    });
    let gap = format!(
        "its state at {} is not kept: only pods that have been failing ever since are counted, and the logs of replaced pods are gone",
        date_and_clock(end)
    );
    let gaps = [Shortfall::new(GapReason::NotOffered, gap)].into_iter().chain(present.gaps.clone()).collect();
    // No rule may take what was left out to have been absent.
    Reading { items: kept.collect(), truncated: true, newest: None, gaps }
}

impl Provider for Past {
    fn name(&self) -> &'static str {
        self.cluster.name()
    }
}

#[async_trait]
impl ClusterSource for Past {
    async fn objects(&self, namespace: Option<&Name>) -> Answer<Reading<KubeObject>> {
        Ok(as_of(self.end, self.cluster.objects(namespace).await?))
    }

    async fn rollout(&self, service: &ServiceName, namespace: Option<&Name>) -> Answer<Option<Rollout>> {
        self.cluster.rollout(service, namespace).await
    }

    async fn workload(&self, workload: &Workload) -> Answer<Option<Rollout>> {
        self.cluster.workload(workload).await
    }

    async fn quotas(&self, workload: &Workload) -> Answer<Reading<KubeObject>> {
        self.cluster.quotas(workload).await
    }

    async fn may_patch(&self, workload: &Workload) -> Answer<bool> {
        self.cluster.may_patch(workload).await
    }

    async fn dry_run(&self, patch: &GuardedPatch) -> Answer<PatchReply> {
        self.cluster.dry_run(patch).await
    }

    async fn patch(&self, patch: &GuardedPatch) -> Answer<PatchReply> {
        self.cluster.patch(patch).await
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_pod_that_has_been_failing_ever_since_speaks_for_the_past() {
        let pod = |name: &str, ready: &str, hour: &str| {
            let ready =
                json!({"type": "Ready", "status": ready, "lastTransitionTime": format!("2026-03-14T{hour}:00:00Z")});
            json!({"kind": "Pod", "metadata": {"name": name}, "status": {"conditions": [ready]}})
        };
        let event = |pod: &str| json!({"kind": "Event", "metadata": {"name": format!("{pod}.1")}, "involvedObject": {"name": pod}});
        let node = json!({"kind": "Node", "metadata": {"name": "node"}});
        let pods = [pod("since", "False", "11"), pod("later", "False", "13"), pod("well", "True", "11")];
        let present = pods.into_iter().chain([event("since"), event("later"), node]).map(KubeObject).collect();
        let past = as_of("2026-03-14T12:00:00Z".parse().unwrap(), present);
        assert_eq!(past.iter().map(KubeObject::name).collect::<Vec<_>>(), ["since", "since.1"]);
        assert!(past.truncated && past.gaps[0].detail.contains("2026-03-14 12:00:00 UTC is not kept"));
    }
}
