use sentinel_domain::{conclusion::CauseKind::*, finding::Proof::*, tool::inputs::Focus};

use super::*;

fn refused(clauses: &str) -> Cluster {
    let allocatable = json!({"cpu": "2", "memory": "4Gi", "pods": "2"});
    healthy().pending(&format!("0/4 nodes are available: {clauses}.")).set("Node", "status/allocatable", allocatable)
}

/// Its event has expired, and another pod runs on the node.
fn unexplained(neighbour: Value) -> Cluster {
    let mut cluster = refused("").set("Pod", "status/conditions", json!([{"type": "PodScheduled", "status": "False"}]));
    cluster.0.retain(|it| it["kind"] != "Event");
    let spec = json!({"nodeName": "n1", "containers": [neighbour]});
    cluster.add(
        "Pod",
        "other",
        json!({"metadata": {"labels": {"app": "other"}}, "spec": spec, "status": {"phase": "Running"}}),
    )
}

#[test]
fn each_of_the_schedulers_objections_has_its_kind() {
    for (clause, kind) in [
        ("3 Too many pods", PodCapacityMismatch),
        ("3 Insufficient example.com/gpu", ResourceCapacityMismatch),
        ("3 node(s) didn't have free ports for the requested pod ports", HostPortConflict),
        ("3 node(s) had volume node affinity conflict", VolumeNodeAffinityConflict),
        ("3 node(s) didn't match pod topology spread constraints", TopologySpreadConflict),
        ("3 node(s) didn't match pod affinity rules", PodAffinityMismatch),
        ("3 node(s) didn't satisfy existing pods anti-affinity rules", PodAntiAffinityConflict),
        ("1 Insufficient memory, 3 Insufficient cpu", CpuCapacityMismatch),
        ("3 Insufficient memory, 1 Insufficient cpu", MemoryCapacityMismatch),
    ] {
        refused(clause).has(Shown, kind);
    }
    refused("3 other. preemption: 0/4 nodes are available: 3 Insufficient cpu").has(Indicated, Unschedulable);
}

#[test]
fn a_request_that_no_empty_node_could_meet_comes_first() {
    let asking = |cpu| refused("3 Insufficient cpu, 3 Insufficient memory").app("resources/requests/cpu", json!(cpu));
    assert!(
        asking("8").has(Shown, CpuCapacityMismatch).ends_with("from 8000m, or add a node: none has over 2000m free.")
    );
    asking("1").has(Shown, MemoryCapacityMismatch);
}

#[test]
fn without_the_schedulers_word_the_objects_are_added_up() {
    let busy = || unexplained(json!({"resources": {"requests": {"cpu": "1500m"}}, "ports": [{"hostPort": 80}]}));
    busy().app("resources/requests/cpu", json!("500m")).has(Indicated, Unschedulable);
    busy().app("resources/requests/cpu", json!("501m")).has(Shown, CpuCapacityMismatch);
    let init = json!([{"resources": {"requests": {"cpu": "1"}}}]);
    busy().set("Pod", "spec/initContainers", init).has(Shown, CpuCapacityMismatch);
    busy().app("resources/limits", json!({"example.com/gpu": 1})).has(Shown, ResourceCapacityMismatch);
    busy().set("Node", "status/allocatable/pods", json!("1")).has(Shown, PodCapacityMismatch);
    busy().app("ports/0/hostPort", json!(80)).has(Shown, HostPortConflict);
    busy().app("ports/0/hostPort", json!(81)).has(Indicated, Unschedulable);
}

#[test]
fn an_init_container_counts_with_the_sidecars_that_started_before_it() {
    let busy = || unexplained(json!({"resources": {"requests": {"cpu": "1500m"}}})).app("resources", json!({}));
    let sidecar = json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": "200m"}}});
    let init = json!({"resources": {"requests": {"cpu": "400m"}}});
    busy().set("Pod", "spec/initContainers", json!([sidecar, init])).has(Shown, CpuCapacityMismatch);
    busy().set("Pod", "spec/initContainers", json!([init, sidecar])).has(Indicated, Unschedulable);
}

#[test]
fn affinities_and_spreads_are_held_against_the_placed_pods() {
    let wishing = |field: &str, app: &str| {
        let terms = json!([{"topologyKey": "disk", "labelSelector": {"matchLabels": {"app": app}}}]);
        unexplained(json!({})).set(
            "Pod",
            &format!("spec/affinity/{field}/requiredDuringSchedulingIgnoredDuringExecution"),
            terms,
        )
    };
    assert!(wishing("podAntiAffinity", "other").has(Shown, PodAntiAffinityConflict).ends_with("free a node of other."));
    wishing("podAffinity", "absent").has(Shown, PodAffinityMismatch);
    for (field, app) in [("podAntiAffinity", "absent"), ("podAffinity", "other"), ("podAffinity", "ledger")] {
        wishing(field, app).has(Indicated, Unschedulable);
    }
    let spread = |when: &str| {
        let constraints = json!([{"topologyKey": "zone", "whenUnsatisfiable": when}]);
        unexplained(json!({})).set("Pod", "spec/topologySpreadConstraints", constraints)
    };
    spread("DoNotSchedule").has(Shown, TopologySpreadConflict);
    spread("ScheduleAnyway").has(Indicated, Unschedulable);
}

#[test]
fn a_bound_volume_narrows_the_nodes() {
    let lying_on = |disk: &str| {
        let terms = json!([{"matchExpressions": [{"key": "disk", "operator": "In", "values": [disk]}]}]);
        refused("")
            .set("Pod", "spec/volumes", json!([{"persistentVolumeClaim": {"claimName": "data"}}]))
            .add("PersistentVolumeClaim", "data", json!({"spec": {"volumeName": "pv"}, "status": {"phase": "Bound"}}))
            .add(
                "PersistentVolume",
                "pv",
                json!({"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}}),
            )
    };
    lying_on("tape").has(Shown, VolumeNodeAffinityConflict);
    lying_on("ssd").has(Indicated, Unschedulable);
}

#[test]
fn a_claim_is_held_against_the_free_volume_and_a_provisioner_against_its_word() {
    let claiming = |class: &str| {
        let spec = json!({"storageClassName": class, "resources": {"requests": {"storage": "5Gi"}}});
        refused("pod has unbound immediate PersistentVolumeClaims")
            .set("Pod", "spec/volumes", json!([{"persistentVolumeClaim": {"claimName": "data"}}]))
            .add("PersistentVolumeClaim", "data", json!({"spec": spec}))
    };
    let taken = json!({"spec": {"capacity": {"storage": "9Gi"}, "claimRef": {"name": "other"}}});
    let taken = claiming("").add("PersistentVolume", "taken", taken);
    taken.has(Shown, PvBindingOccupied);
    let small = taken.add("PersistentVolume", "small", json!({"spec": {"capacity": {"storage": "1Gi"}}}));
    assert!(small.has(Shown, PvcCapacityMismatch).contains("at most 1Gi for volume small"));

    let told = |cluster: Cluster, why| cluster.event_of("PersistentVolumeClaim", "data", "ProvisioningFailed", why, -1);
    told(claiming("fsat"), "storageclass.storage.k8s.io \"fsat\" not found").has(Shown, PvcStorageClassMismatch);
    let mut dynamic = claiming("fast");
    dynamic.0.push(json!({"kind": "StorageClass", "metadata": {"name": "fast"}, "provisioner": "example.com/csi"}));
    dynamic.has(Indicated, VolumeUnavailable);
    told(dynamic.clone(), "Only support ReadWriteOnce access mode").has(Shown, PvcAccessModeMismatch);
    told(dynamic, "rpc error").has(Shown, VolumeUnavailable);
}

#[test]
fn a_pinned_pod_means_the_node_of_that_name() {
    let pinned = |name: &str| refused("").set("Pod", "spec/nodeSelector", json!({"kubernetes.io/hostname": name}));
    let taint = json!([{"key": "a b", "effect": "NoExecute"}]);
    let fix = pinned("n1").set("Node", "spec/taints", taint.clone()).has(Shown, TaintTolerationMismatch);
    assert!(fix.contains("`kubectl taint node n1 'a b:NoExecute-'`") && fix.contains("lacks the label"), "{fix}");
    assert!(pinned("n1").has(Shown, NodeSelectorMismatch).contains("kubectl label node n1"));
    pinned("n2").set("Node", "spec/taints", taint).has(Shown, NodeSelectorMismatch);
}

#[test]
fn a_node_that_is_out_is_blamed_for_the_room_that_is_missing() {
    let lost = |minute: i32| {
        let conditions = json!([{"type": "Ready", "status": "Unknown", "lastTransitionTime": at(minute)}]);
        let full = refused("1 Insufficient cpu").set("Pod", "metadata/creationTimestamp", json!(at(-2)));
        full.add("Node", "n2", json!({"status": {"conditions": conditions}})).faults().remove(0)
    };
    assert_eq!([lost(-8).kind, lost(-5000).kind], [KubeletUnavailable, CpuCapacityMismatch]);
    let cordoned = |verdict| refused(verdict).add("Node", "n2", json!({"spec": {"unschedulable": true}}));
    cordoned("1 Insufficient cpu").has(Indicated, NodeCordonMismatch);
    cordoned("9 Insufficient cpu").has(Shown, CpuCapacityMismatch);
    refused("")
        .set("Node", "spec/taints", json!([{"key": "node.kubernetes.io/disk-pressure", "effect": "NoSchedule"}]))
        .set("Node", "status/conditions", json!([{"type": "DiskPressure", "status": "True"}]))
        .shows("node n1", NodePressure);
}

#[test]
fn without_nodes_only_a_verdict_of_one_mind_is_named() {
    let blind = |clauses| {
        let mut cluster = refused(clauses);
        cluster.0.retain(|it| it["kind"] != "Node");
        cluster
    };
    blind("3 node(s) had untolerated taint {a: b}").has(Indicated, TaintTolerationMismatch);
    blind("1 node(s) had untolerated taint {a: b}, 2 node(s) were unschedulable").has(Indicated, Unschedulable);
}

#[test]
fn a_pod_that_gave_way_explains_its_successors_wait() {
    let after =
        |pod, minute| refused("3 Insufficient cpu").event_of("Pod", pod, "Preempted", "Preempted by a pod", minute);
    after("ledger-1-z", -3).has(Shown, PodPreempted);
    after("ledger-1-z", -50).has(Shown, CpuCapacityMismatch);
    after("ledger-10-z", -3).has(Shown, CpuCapacityMismatch);
}

#[test]
fn a_silent_scheduler_is_suspected_once_it_is_late_and_places_nothing() {
    let silent = |minute: i32| {
        let mut cluster = refused("").set("Pod", "metadata/creationTimestamp", json!(at(minute)));
        cluster.0.retain(|it| it["kind"] != "Event");
        cluster.set("Node", "metadata/labels", json!({"node-role.kubernetes.io/control-plane": ""}))
    };
    silent(-5).shows("node n1", KubeSchedulerUnavailable);
    silent(-1).is_quiet();
    silent(-5).beside("web", healthy().set("Pod", "metadata/creationTimestamp", json!(at(-2)))).is_quiet();
    silent(-5).set("Pod", "spec/schedulerName", json!("custom")).has(Indicated, SchedulerNameMismatch);
    silent(-5).set("Pod", "spec/schedulingGates", json!([{"name": "quota"}])).has(Indicated, Unschedulable);
}

#[test]
fn a_reason_that_stops_three_workloads_is_named_once_whichever_is_asked_about() {
    let two = refused("").set("Node", "spec/unschedulable", json!(true)).beside("web", refused(""));
    let subjects = |cluster: &Cluster, service: Option<&str>| {
        let found = cluster.scan(&Focus { service: service.map(Into::into), ..focus() }).unhealthy;
        found.iter().map(|it| it.subject.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(subjects(&two, None), ["ledger", "web"]);
    let three = two.beside("api", refused(""));
    assert_eq!(subjects(&three, None), ["namespace shop"; 3]);
    assert_eq!(subjects(&three, Some("web")), ["namespace shop"]);
}
