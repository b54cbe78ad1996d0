use sentinel_domain::{conclusion::CauseKind::*, finding::Proof::*};

use super::*;

fn short() -> Cluster {
    healthy().set("ReplicaSet", "spec/replicas", json!(2))
}

#[test]
fn a_refusal_is_told_by_who_refuses() {
    for (why, kind) in [
        ("pods \"a\" is forbidden: violates PodSecurity \"restricted:latest\": privileged", PodSecurityViolation),
        ("Internal error occurred: failed calling webhook \"a.io\": no endpoints", AdmissionWebhookUnavailable),
        ("admission webhook \"a.io\" denied the request: must specify a team", AdmissionDenied),
        ("pods \"a\" is forbidden: maximum cpu usage per Container is 1, but limit is 2", LimitRangeViolation),
        ("pods \"a\" is forbidden: failed quota: q: must specify limits.cpu", LimitRangeViolation),
    ] {
        short().event("ReplicaSet", "FailedCreate", why).has(Shown, kind);
        assert_eq!(healthy().event("ReplicaSet", "FailedCreate", why).faults(), []);
    }
    short().event("ReplicaSet", "FailedCreate", "etcdserver: request timed out").has(Indicated, Unexplained);
}

#[test]
fn sets_of_every_kind_are_refused_until_a_later_pod_is_created() {
    let why = "create Pod db-0 failed error: pods \"db-0\" is forbidden: exceeded quota: q, requested: pods=1";
    let short = json!({"spec": {"replicas": 3}, "status": {"replicas": 1, "desiredNumberScheduled": 3}});
    for kind in ["StatefulSet", "DaemonSet"] {
        let refused = healthy().add(kind, "db", short.clone()).event_of(kind, "db", "FailedCreate", why, -10);
        assert!(refused.has(Shown, NamespacePodQuotaExceeded).starts_with("Raise pods in ResourceQuota q of"));
        assert_eq!(refused.event_of(kind, "db", "SuccessfulCreate", "", -2).faults(), []);
    }
}

#[test]
fn once_the_event_has_expired_the_template_is_held_against_the_namespace() {
    let resources = json!({"requests": {"cpu": "500m"}, "limits": {"cpu": "2"}});
    let asking = || short().set("ReplicaSet", "spec/template/spec/containers/0/resources", resources.clone());
    let quota = |entry: &str, used: &str| {
        asking().add("ResourceQuota", "q", json!({"status": {"hard": {entry: "4"}, "used": {entry: used}}}))
    };
    quota("requests.cpu", "3600m").has(Indicated, NamespaceCpuQuotaExceeded);
    quota("limits.cpu", "3").has(Indicated, NamespaceCpuQuotaExceeded);
    quota("requests.cpu", "3500m").is_quiet();
    let range = |most: &str| {
        asking().add("LimitRange", "r", json!({"spec": {"limits": [{"type": "Container", "max": {"cpu": most}}]}}))
    };
    range("1").has(Indicated, LimitRangeViolation);
    range("2").is_quiet();
    short().add("ServiceAccount", "default", json!({})).has(Indicated, MissingServiceAccount);
    short().is_quiet();
}

pub fn at_zero() -> Cluster {
    let mut cluster = healthy()
        .set("Deployment", "spec/replicas", json!(0))
        .set("Deployment", "spec/template/metadata/labels", json!({"app": "ledger"}))
        .set("Deployment", "metadata/creationTimestamp", json!(at(-9000)));
    cluster.0.retain(|it| it["kind"] != "Pod" && it["kind"] != "ReplicaSet");
    cluster
}

#[test]
fn a_workload_at_zero_is_a_fault_if_it_was_wanted_lately() {
    let scaled =
        || at_zero().event_of("Deployment", "ledger", "ScalingReplicaSet", "Scaled down replica set x to 0", -4);
    let fix = scaled().has(Shown, WorkloadScaledToZero);
    assert!(fix.contains("`kubectl scale deployment/ledger -n shop --replicas=1`"), "{fix}");
    let caller = || healthy().app("env", json!([{"name": "PEER", "value": "http://books.shop.svc:80"}]));
    let young = || at_zero().set("Deployment", "metadata/creationTimestamp", json!(at(-9)));
    caller().beside("books", young()).has(Shown, WorkloadScaledToZero);
    young().has(Indicated, WorkloadScaledToZero);
    caller().beside("books", at_zero()).is_quiet();

    assert_eq!(scaled().with_sibling("r/green").faults(), []);
    let on_demand = json!({"spec": {"minReplicas": 0, "scaleTargetRef": {"kind": "Deployment", "name": "ledger"}}});
    assert_eq!(scaled().add("HorizontalPodAutoscaler", "h", on_demand).faults(), []);
}

#[test]
fn a_rollout_that_stands_still_matters_when_pods_are_missing() {
    let rollout = |reason: &str, available: u32| {
        let status = json!({"availableReplicas": available, "conditions": [{"type": "Progressing", "reason": reason}]});
        healthy().set("Deployment", "spec/replicas", json!(2)).set("Deployment", "status", status)
    };
    rollout("ProgressDeadlineExceeded", 1).has(Indicated, RolloutStuck);
    rollout("ProgressDeadlineExceeded", 2).has(Hinted, RolloutStuck);
    assert_eq!(rollout("ReplicaSetUpdated", 1).faults(), []);
    let paused = rollout("DeploymentPaused", 1).set("Deployment", "spec/paused", json!(true));
    assert!(paused.has(Indicated, RolloutPaused).contains("rollout resume deployment/ledger"));
    assert_eq!(paused.set("Deployment", "status/updatedReplicas", json!(2)).faults(), []);
}

pub fn autoscaled(kind: &str, status: &str, reason: &str) -> Cluster {
    let spec = json!({"maxReplicas": 4, "scaleTargetRef": {"kind": "Deployment", "name": "ledger"}});
    let conditions = json!([{"type": kind, "status": status, "reason": reason}]);
    healthy().add("HorizontalPodAutoscaler", "h", json!({"spec": spec, "status": {"conditions": conditions}}))
}

#[test]
fn an_autoscaler_that_cannot_add_pods_is_a_hint() {
    assert!(
        autoscaled("ScalingLimited", "True", "TooManyReplicas").has(Hinted, AutoscalerAtLimit).ends_with("above 4.")
    );
    autoscaled("ScalingActive", "False", "FailedGetResourceMetric").has(Hinted, AutoscalerMetricsUnavailable);
    assert_eq!(autoscaled("ScalingLimited", "True", "TooFewReplicas").faults(), []);
}

#[test]
fn an_autoscaler_at_its_limit_is_indicated_far_above_its_target() {
    let using = |percent: u32| {
        let cpu = |field: &str, percent| json!([{"resource": {"name": "cpu", field: {"averageUtilization": percent}}}]);
        autoscaled("ScalingLimited", "True", "TooManyReplicas")
            .set("HorizontalPodAutoscaler", "spec/metrics", cpu("target", 70))
            .set("HorizontalPodAutoscaler", "status/currentMetrics", cpu("current", percent))
    };
    using(300).has(Indicated, AutoscalerAtLimit);
    using(120).has(Hinted, AutoscalerAtLimit);
}

#[test]
fn an_old_workload_at_zero_is_not_dated_by_its_creation() {
    assert_eq!(at_zero().faults()[0].since, None);
    let young = at_zero().set("Deployment", "metadata/creationTimestamp", json!(at(-9)));
    assert_eq!(young.faults()[0].since, Some(at(-9)));
}

#[test]
fn a_quota_is_named_by_what_it_counts() {
    for (entry, kind) in
        [("requests.storage", NamespaceStorageQuotaExceeded), ("requests.example.com/fpga", NamespaceQuotaExceeded)]
    {
        let why = format!("pods \"a\" is forbidden: exceeded quota: q, requested: {entry}=1");
        short().event("ReplicaSet", "FailedCreate", &why).has(Shown, kind);
        assert_eq!(healthy().event("ReplicaSet", "FailedCreate", &why).faults(), []);
    }
}

#[test]
fn a_pod_that_restarted_long_ago_covers_for_a_failing_one() {
    let is_covered = |minute| {
        let mut cluster = healthy().with_sibling("r/old");
        let mut pods = cluster.0.iter_mut().filter(|it| it["kind"] == "Pod");
        let (failing, old) = (pods.next().unwrap(), pods.next().unwrap());
        failing["status"]["conditions"] = json!([{"type": "Ready", "status": "False"}]);
        failing["status"]["containerStatuses"][0]["ready"] = json!(false);
        failing["status"]["containerStatuses"][0]["state"] = json!({"waiting": {"reason": "InvalidImageName"}});
        old["status"]["containerStatuses"][0]["restartCount"] = json!(2);
        old["status"]["containerStatuses"][0]["state"] = json!({"running": {"startedAt": at(minute)}});
        cluster.faults()[0].is_covered
    };
    assert_eq!([is_covered(-120), is_covered(-5)], [true, false]);
}
