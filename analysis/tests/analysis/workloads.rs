use sentinel_analysis::workloads::scan;
use sentinel_domain::{
    FailureKind,
    conclusion::CauseKind::{self, *},
    evidence::{GapReason, Shortfall},
    observation::{KubeObject, Reading},
    tool::{inputs::Focus, outputs::WorkloadScan},
};
use serde_json::{Value, json};

use crate::support::{at, focus};

/// A healthy service named `ledger`, which each test breaks in one way.
#[derive(Clone)]
pub struct Cluster(pub Vec<Value>);

fn object(kind: &str, name: &str, mut body: Value) -> Value {
    body["kind"] = kind.into();
    body["metadata"]["name"] = name.into();
    if !matches!(kind, "Node" | "PersistentVolume") {
        body["metadata"]["namespace"] = "shop".into();
    }
    body
}

pub fn healthy() -> Cluster {
    let owner = |kind, name| json!({"labels": {"app": "ledger"}, "ownerReferences": [{"kind": kind, "name": name}]});
    let probe = json!({"grpc": {"port": 80}});
    let spec = json!({"nodeName": "n1", "serviceAccountName": "ledger", "containers": [
        {"name": "app", "image": "r/ledger:v2", "ports": [{"containerPort": 80}], "livenessProbe": probe, "readinessProbe": probe}]});
    let ready = json!([{"type": "Ready", "status": "True"}]);
    let running = json!([{"name": "app", "ready": true, "restartCount": 0, "state": {"running": {}}}]);
    Cluster(vec![
        object(
            "Pod",
            "ledger-1-a",
            json!({"metadata": owner("ReplicaSet", "ledger-1"), "spec": spec,
            "status": {"phase": "Running", "conditions": ready, "containerStatuses": running}}),
        ),
        object(
            "ReplicaSet",
            "ledger-1",
            json!({"metadata": owner("Deployment", "ledger"),
            "spec": {"replicas": 1, "template": {"spec": spec}}, "status": {"replicas": 1}}),
        ),
        object(
            "Deployment",
            "ledger",
            json!({"spec": {"selector": {"matchLabels": {"app": "ledger"}}, "template": {"spec": spec}}}),
        ),
        object("Service", "ledger", json!({"spec": {"selector": {"app": "ledger"}, "ports": [{"port": 80}]}})),
        object("Node", "n1", json!({"metadata": {"labels": {"disk": "ssd"}}, "status": {"conditions": ready}})),
    ])
}

impl Cluster {
    pub fn set(mut self, kind: &str, path: &str, value: Value) -> Self {
        let object = self.0.iter_mut().find(|object| object["kind"] == kind).expect("the cluster has one of that kind");
        *path.split('/').fold(object, |at, key| match key.parse::<usize>() {
            Ok(index) => &mut at[index],
            Err(_) => &mut at[key],
        }) = value;
        self
    }

    pub fn add(mut self, kind: &str, name: &str, body: Value) -> Self {
        self.0.push(object(kind, name, body));
        self
    }

    pub fn event(self, kind: &str, reason: &str, message: &str) -> Self {
        let name = if kind == "Pod" { "ledger-1-a" } else { "ledger-1" };
        self.add(
            "Event",
            reason,
            json!({"involvedObject": {"kind": kind, "name": name}, "reason": reason, "message": message}),
        )
    }

    pub fn unready(self, state: Value) -> Self {
        self.set("Pod", "status/conditions/0/status", json!("False"))
            .set("Pod", "status/containerStatuses/0/ready", json!(false))
            .set("Pod", "status/containerStatuses/0/state", state)
    }

    pub fn restarted(self, reason: &str, minute: i32) -> Self {
        let ended = json!({"terminated": {"reason": reason, "finishedAt": at(minute)}});
        self.set("Pod", "status/containerStatuses/0/restartCount", json!(3)).set(
            "Pod",
            "status/containerStatuses/0/lastState",
            ended,
        )
    }

    pub fn pending(self, verdict: &str) -> Self {
        self.set("Pod", "spec/nodeName", Value::Null).set("Pod", "status", json!({"phase": "Pending"})).event(
            "Pod",
            "FailedScheduling",
            verdict,
        )
    }

    pub fn scan(&self, focus: &Focus) -> WorkloadScan {
        let found = scan(&self.0.iter().cloned().map(KubeObject).collect(), focus);
        assert_eq!(scan(&self.0.iter().rev().cloned().map(KubeObject).collect(), focus), found);
        found
    }

    #[track_caller]
    pub fn shows(&self, subject: &str, kind: CauseKind) {
        let found = self.scan(&focus());
        let faults: Vec<_> = found.unhealthy.iter().map(|it| (it.subject.to_string(), it.kind)).collect();
        assert_eq!((faults, found.healthy), (vec![(subject.to_owned(), kind)], None));
    }
}

#[test]
fn warnings_and_restarts_that_have_passed_are_no_fault() {
    let found = healthy()
        .event("ReplicaSet", "FailedCreate", "forbidden: exceeded quota: q, requested: pods=1")
        .event("Pod", "Unhealthy", "Readiness probe failed: timeout")
        .restarted("OOMKilled", -300)
        .set("Deployment", "spec/template/spec/containers/0/env", json!([{"name": "OFF", "value": "assistant:80"}]))
        .scan(&focus());
    assert_eq!((found.unhealthy, found.healthy.unwrap().to_string()), (vec![], "every pod of ledger is ready".into()));
}

#[test]
fn a_failed_pull_is_told_apart_by_the_registrys_answer() {
    for (answer, kind) in [
        ("r/ledger:v2: not found", IncorrectImageReference),
        ("401 Unauthorized", MissingImagePullSecret),
        ("lookup r: no such host", ImageRegistryDnsFailure),
        ("EOF", ImagePullFailure),
    ] {
        healthy()
            .unready(json!({"waiting": {"reason": "ErrImagePull"}}))
            .event("Pod", "Failed", answer)
            .shows("ledger", kind);
    }
}

#[test]
fn restarts_are_traced_to_memory_a_probe_or_the_process() {
    healthy().restarted("OOMKilled", -2).shows("ledger", OomKilled);
    healthy().restarted("Error", -2).shows("ledger", CrashLoop);
    let killed = healthy().restarted("Error", -2).event("Pod", "Killing", "Container app failed liveness probe");
    let probe = |probe| killed.clone().set("Pod", "spec/containers/0/livenessProbe", probe);
    probe(json!({"grpc": {"port": 81}})).shows("ledger", LivenessProbeIncorrectPort);
    probe(json!({"grpc": {"port": 80}, "periodSeconds": 1})).shows("ledger", LivenessProbeIncorrectTiming);
    killed.shows("ledger", ProbeFailure);
    killed
        .event("Pod", "Unhealthy", "Liveness probe failed: malformed HTTP response")
        .shows("ledger", LivenessProbeIncorrectProtocol);
    let held = healthy().unready(json!({"running": {}})).event("Pod", "Unhealthy", "Readiness probe failed: timeout");
    held.set("Pod", "spec/containers/0/readinessProbe/grpc/port", json!(81))
        .shows("ledger", ReadinessProbeIncorrectPort);
}

#[test]
fn a_pending_pod_is_traced_to_the_demand_that_leaves_no_node() {
    healthy().pending("1 Insufficient cpu").shows("ledger", CpuCapacityMismatch);
    let pending = || healthy().pending("0/1 nodes are available");
    let wants = |disk| pending().set("Pod", "spec/nodeSelector", json!({"disk": disk}));
    wants("tape").shows("ledger", NodeSelectorMismatch);
    wants("ssd").set("Node", "spec/unschedulable", json!(true)).shows("ledger", NodeCordonMismatch);
    let tainted = wants("ssd").set("Node", "spec/taints", json!([{"key": "k", "effect": "NoSchedule"}]));
    tainted.shows("ledger", TaintTolerationMismatch);
    tainted.clone().set("Pod", "spec/tolerations", json!([{"operator": "Exists"}])).shows("ledger", Unschedulable);
    tainted.set("Node", "status/conditions/0/status", json!("Unknown")).shows("node n1", KubeletUnavailable);
    let terms = json!([{"matchExpressions": [{"key": "disk", "operator": "NotIn", "values": ["ssd"]}]}]);
    let path = "spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";
    pending().set("Pod", path, terms).shows("ledger", NodeAffinityMismatch);
}

#[test]
fn an_unbound_claim_is_traced_to_the_demand_that_leaves_no_volume() {
    let cluster = healthy()
        .pending("pod has unbound immediate PersistentVolumeClaims")
        .set("Pod", "spec/volumes", json!([{"persistentVolumeClaim": {"claimName": "data"}}]))
        .add("PersistentVolumeClaim", "data", json!({"spec": {"resources": {"requests": {"storage": "1024Mi"}}}}))
        .add(
            "PersistentVolume",
            "pv",
            json!({"spec": {"capacity": {"storage": "1Gi"}, "claimRef": {"name": "other"}}}),
        );
    cluster.shows("ledger", PvBindingOccupied);
    for (path, value, kind) in [
        ("spec/storageClassName", json!("fast"), PvcStorageClassMismatch),
        ("spec/selector/matchLabels", json!({"a": "b"}), PvcSelectorMismatch),
        ("spec/accessModes", json!(["ReadWriteMany"]), PvcAccessModeMismatch),
        ("spec/resources/requests/storage", json!("1.1G"), PvcCapacityMismatch),
    ] {
        cluster.clone().set("PersistentVolumeClaim", path, value).shows("ledger", kind);
    }
}

#[test]
fn pods_that_are_refused_point_to_the_quota_or_the_account() {
    let short = |why| healthy().set("ReplicaSet", "spec/replicas", json!(2)).event("ReplicaSet", "FailedCreate", why);
    short("forbidden: exceeded quota: q, requested: requests.memory=1Gi")
        .shows("namespace shop", NamespaceMemoryQuotaExceeded);
    let account = short("forbidden: error looking up service account shop/ledger");
    account.shows("ledger", MissingServiceAccount);
    assert_eq!(account.add("ServiceAccount", "ledger", json!({})).scan(&focus()).unhealthy, []);
}

#[test]
fn a_service_or_an_address_that_points_past_healthy_pods_is_a_fault() {
    healthy().set("Service", "spec/selector/app", json!("other")).shows("ledger", ServiceSelectorMismatch);
    healthy().set("Service", "spec/ports/0/targetPort", json!(81)).shows("ledger", ServicePortMappingMismatch);
    healthy().set("Service", "spec/ports/0/protocol", json!("UDP")).shows("ledger", ServiceProtocolMismatch);
    for address in ["ledgr:80", "http://ledger:81/path"] {
        let env = json!([{"name": "PEER", "value": address}]);
        healthy()
            .set("Deployment", "spec/template/spec/containers/0/env", env)
            .shows("ledger", ServiceEnvVarAddressMismatch);
    }
}

#[test]
fn a_pod_on_a_dead_node_blames_the_node_and_a_focus_keeps_to_its_service() {
    let cluster = healthy().unready(json!({"running": {}})).set("Node", "status/conditions/0/status", json!("Unknown"));
    cluster.shows("node n1", KubeletUnavailable);
    let of = |service: &str| cluster.scan(&Focus { service: Some(service.into()), ..focus() }).unhealthy.len();
    assert_eq!([of("ledger"), of("web")], [1, 0]);
}

#[test]
fn a_kind_that_is_hidden_or_cut_short_is_not_taken_to_be_absent() {
    let claiming = healthy().pending("persistentvolumeclaim data is not ready").set(
        "Pod",
        "spec/volumes",
        json!([{"persistentVolumeClaim": {"claimName": "data"}}]),
    );
    let claim = claiming.clone().add("PersistentVolumeClaim", "data", json!({"spec": {"storageClassName": "fast"}}));
    let refused = healthy().set("ReplicaSet", "spec/replicas", json!(2));
    let env = json!([{"name": "PEER", "value": "ledgr:80"}]);
    let picky = healthy().pending("0/9 nodes are available").set("Pod", "spec/nodeSelector", json!({"disk": "tape"}));
    for (cluster, hidden, if_absent) in [
        (claiming, "PersistentVolumeClaim", VolumeUnavailable),
        (claim.clone(), "PersistentVolume", VolumeUnavailable),
        (claim.add("PersistentVolume", "pv", json!({})), "StorageClass", PvcStorageClassMismatch),
        (picky, "Node", NodeSelectorMismatch),
        (
            refused.event("ReplicaSet", "FailedCreate", "error looking up service account"),
            "ServiceAccount",
            MissingServiceAccount,
        ),
        (healthy().set("Service", "spec/selector/app", json!("other")), "Pod", ServiceSelectorMismatch),
        (
            healthy().set("Deployment", "spec/template/spec/containers/0/env", env),
            "Service",
            ServiceEnvVarAddressMismatch,
        ),
    ] {
        let is_blamed = |kind: &str, truncated| {
            let gaps = vec![Shortfall::new(GapReason::Failed(FailureKind::Authorization), format!("{kind} objects"))];
            let reading = Reading { gaps, truncated, ..cluster.0.iter().cloned().map(KubeObject).collect() };
            scan(&reading, &focus()).unhealthy.iter().any(|it| it.kind == if_absent)
        };
        let blamed = [is_blamed("DaemonSet", false), is_blamed(hidden, false), is_blamed("DaemonSet", true)];
        assert_eq!(blamed, [true, false, false], "{hidden}");
    }
}

#[test]
fn a_field_of_the_wrong_type_anywhere_is_survived() {
    fn paths(value: &Value, path: String, all: &mut Vec<String>) {
        let members = value.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), value));
        let items = value.as_array().into_iter().flatten().enumerate().map(|(at, value)| (at.to_string(), value));
        members.chain(items).for_each(|(key, value)| paths(value, format!("{path}/{key}"), all));
        all.push(path);
    }
    let whole = Value::Array(healthy().restarted("Error", -2).event("Pod", "Killing", "failed liveness probe").0);
    let mut all = Vec::new();
    paths(&whole, String::new(), &mut all);
    all.pop();
    for (path, wrong) in
        all.iter().flat_map(|path| [json!(null), json!("é"), json!(-1), json!([[]])].map(|it| (path, it)))
    {
        let mut broken = whole.clone();
        *broken.pointer_mut(path).unwrap() = wrong;
        let found = Cluster(broken.as_array().unwrap().clone()).scan(&focus());
        assert!(found.unhealthy.len() + found.shortfalls.len() + usize::from(found.healthy.is_some()) > 0, "{path}");
    }
}

#[test]
fn a_workload_goes_by_the_name_that_the_catalogue_gave_and_another_environments_is_left_out() {
    let ready = |place: fn(&KubeObject) -> KubeObject, service: Option<&str>| {
        let objects = healthy().0.into_iter().map(|object| place(&KubeObject(object))).collect();
        let focus = Focus { service: service.map(Into::into), ..focus() };
        scan(&objects, &focus).healthy.map(|it| it.workloads)
    };
    for service in [None, Some("books")] {
        assert_eq!(ready(|it| it.assigned_to("books"), service), Some(vec!["books".into()]));
    }
    assert_eq!(ready(|it| it.assigned_to("books"), Some("ledger")), None);
    assert_eq!(ready(KubeObject::set_aside, None), None);
}
