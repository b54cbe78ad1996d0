use serde_json::json;

use super::*;

fn at(minute: i64) -> Time {
    Time::UNIX_EPOCH + TimeDelta::minutes(minute)
}

fn object(kind: &str, name: &str, minute: i64, spec: &Value) -> KubeObject {
    let owners = if kind == "ReplicaSet" { json!([{"kind": "Deployment", "name": "api"}]) } else { json!([]) };
    let metadata =
        json!({"name": name, "namespace": "shop", "creationTimestamp": at(minute), "ownerReferences": owners});
    KubeObject(json!({"kind": kind, "metadata": metadata, "spec": {"template": {"spec": spec}}}))
}

fn config_map(made: i64, written: i64, fields: Value) -> KubeObject {
    let mut it = object("ConfigMap", "tuning", made, &Value::Null);
    it.0["metadata"]["managedFields"] = json!([{"manager": "kubectl-edit", "time": at(written), "fieldsV1": fields}]);
    it.0["data"] = json!({"pool": "hunter2"});
    it
}

fn edited() -> KubeObject {
    config_map(0, 60, json!({"f:data": {".": {}, "f:pool": {}}}))
}

fn by_variable(key: &str, image: &str) -> Value {
    let variable = json!({"name": "POOL_SIZE", "valueFrom": {"configMapKeyRef": {"name": "tuning", "key": key}}});
    json!({"containers": [{"image": image, "env": [variable]}]})
}

fn mounted(mount: Value) -> Value {
    json!({"containers": [{"volumeMounts": [mount]}], "volumes": [{"name": "v", "configMap": {"name": "tuning"}}]})
}

/// The edits of a Deployment and a ReplicaSet that were both made at minute 0.
fn edits(spec: &Value, others: &[KubeObject]) -> Vec<(Time, Setting)> {
    let (workload, set) = (object("Deployment", "api", 0, spec), object("ReplicaSet", "api-1", 0, spec));
    let changes = Edits::among(others.iter().chain([&set])).of(&"api".into(), &workload);
    changes.into_iter().map(|it| (it.time, it.setting.unwrap())).collect()
}

#[test]
fn an_edit_is_a_change_only_to_a_workload_that_reads_its_keys() {
    let (keys, uptake) = (vec!["POOL_SIZE".into(), "pool".into()], Uptake::AtStart { first_start: None });
    let expected = (at(60), Setting { name: "configmap/tuning".into(), keys, uptake });
    assert_eq!(edits(&by_variable("pool", "a"), &[edited()]), [expected]);
    assert_eq!(edits(&by_variable("other", "a"), &[edited()]), []);
    assert_eq!(edits(&mounted(json!({"name": "another"})), &[edited()]), []);
    let labelled = config_map(0, 60, json!({"f:metadata": {"f:labels": {}}}));
    assert_eq!(edits(&by_variable("pool", "a"), &[labelled]), []);
    let mut elsewhere = edited();
    elsewhere.0["metadata"]["namespace"] = "staging".into();
    assert_eq!(edits(&by_variable("pool", "a"), &[elsewhere]), []);
}

#[test]
fn only_a_mount_without_a_sub_path_reaches_running_pods() {
    let uptake = |mount| edits(&mounted(mount), &[edited()])[0].1.uptake;
    assert_eq!(uptake(json!({"name": "v"})), Uptake::Mounted { first_start: None });
    assert_eq!(uptake(json!({"name": "v", "subPath": "pool"})), Uptake::AtStart { first_start: None });
}

#[test]
fn creation_is_an_edit_only_under_a_release_that_already_named_it() {
    let (spec, made) =
        (by_variable("pool", "a"), |minute| config_map(minute, minute, json!({"f:data": {"f:pool": {}}})));
    assert_eq!(edits(&spec, &[made(1)]), []);
    assert_eq!(edits(&spec, &[made(60)])[0].0, at(60));

    let (workload, map) = (object("Deployment", "api", 0, &spec), made(60));
    let sets = [object("ReplicaSet", "api-1", 0, &json!({})), object("ReplicaSet", "api-2", 60, &spec)];
    assert_eq!(Edits::among(sets.iter().chain([&map])).of(&"api".into(), &workload), []);
}

#[test]
fn the_first_start_after_an_edit_is_a_restart_or_a_release() {
    let spec = by_variable("pool", "a");
    let start = |next: KubeObject| edits(&spec, &[edited(), next])[0].1.uptake.first_start();
    let rolled = |minute, image| object("ReplicaSet", "api-2", minute, &by_variable("pool", image));
    assert_eq!(start(rolled(300, "a")), Some(Start { time: at(300), is_release: false }));
    assert_eq!(start(rolled(300, "b")), Some(Start { time: at(300), is_release: true }));
    assert_eq!(start(rolled(30, "b")), None);

    let mut pod = object("Pod", "api-1-x", 0, &Value::Null);
    pod.0["metadata"]["ownerReferences"] = json!([{"kind": "ReplicaSet", "name": "api-1"}]);
    pod.0["status"] = json!({"containerStatuses": [{"state": {"running": {"startedAt": at(90)}}}]});
    assert_eq!(start(pod), Some(Start { time: at(90), is_release: false }));
}
