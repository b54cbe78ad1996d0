//! The tools that read how a Deployment is set up.

use std::{fs, sync::Arc};

use sentinel_domain::{
    finding::{RolloutCapacity, RolloutHistory},
    observation::KubeObject,
    remediation::Workload,
    tool::inputs::*,
};
use sentinel_providers::{
    bundle::{Bundle, Directory},
    source::Sources,
};
use serde_json::{Value, json};

use crate::case::*;

pub async fn cases() -> Vec<Case> {
    let golden = crate::infra::golden_workload().await;
    let history = Case::of(ReadRolloutHistory { service: payment(), workload: golden }).finds(|it: &RolloutHistory| {
        let revisions = it.revisions.iter().map(|it| it.revision.to_string());
        it.total == 3 && revisions.eq(["v2.15.0 (revision 8)", "v2.14.0 (revision 7)", "v2.13.2 (revision 6)"])
    });
    let returned = Case::of(ReadRolloutHistory { service: "web".into(), workload: web() })
        .on(cluster(&Value::Null, [&asking("1"), &asking("1")], Vec::new()))
        .claims(&["Deployment shop/web keeps 1 revision; revision 3, returned to since, with 4 pods available"]);
    let gone = Case::of(ReadRolloutHistory { service: "web".into(), workload: web() }).only_gap("no revision");
    [vec![history, returned, gone], config(), strategy(), capacity()].into_iter().flatten().collect()
}

fn web() -> Workload {
    Workload { cluster: "replay".into(), namespace: "shop".into(), name: "web".into(), uid: "web".into() }
}

fn template(pod: &Value) -> Value {
    json!({"spec": {"template": {"spec": pod}}})
}

fn asking(cpu: &str) -> Value {
    json!({"containers": [{"name": "app", "resources": {"requests": {"cpu": cpu}, "limits": {"memory": "1Gi"}}}]})
}

/// A Deployment of four pods, the ReplicaSet that it could go back to, and the namespace's quotas.
fn cluster(strategy: &Value, [present, target]: [&Value; 2], quotas: Vec<Value>) -> Sources {
    let object = |mut object: Value, kind: &str, name: &str| {
        object["kind"] = kind.into();
        object["metadata"] = json!({"name": name, "namespace": "shop", "uid": name});
        object
    };
    let (mut deployment, mut set) =
        (object(template(present), "Deployment", "web"), object(template(target), "ReplicaSet", "old"));
    (deployment["spec"]["replicas"], deployment["spec"]["strategy"]) = (4.into(), strategy.clone());
    set["metadata"]["annotations"] =
        json!({"deployment.kubernetes.io/revision": "3", "deployment.kubernetes.io/revision-history": "1"});
    set["status"] = json!({"availableReplicas": 4});
    set["metadata"]["ownerReferences"] = json!([{"uid": "web"}]);
    let quotas =
        quotas.into_iter().zip(1..).map(|(quota, number)| object(quota, "ResourceQuota", &format!("q{number}")));
    let items: Vec<_> = [deployment, set].into_iter().chain(quotas).collect();

    let folder = tempfile::tempdir().unwrap();
    let incident = json!({"id": "Q1", "kind": "incident", "title": "web is slow", "at": at(0)});
    fs::write(folder.path().join("incident.json"), incident.to_string()).unwrap();
    fs::write(folder.path().join("kubernetes.json"), json!({"kind": "List", "items": items}).to_string()).unwrap();
    replayed(&Arc::new(Bundle::load(&Directory(folder.path().into())).unwrap()))
}

fn config() -> Vec<Case> {
    let input = |service: &str| ReadDeploymentConfig { service: service.into(), namespace: None };
    let pod = json!({"containers": [{
        "name": "app", "image": "web:2", "args": ["hunter2"], "env": [{"name": "MODE", "value": "hunter2"}],
        "resources": {"requests": {"cpu": "250m", "memory": "1Gi"}},
        "readinessProbe": {"exec": {"command": ["hunter2"]}}, "livenessProbe": {"tcpSocket": {}},
    }]});
    vec![
        Case::of(input("web")).on(cluster(&json!({"type": "Recreate"}), [&pod, &pod], Vec::new())).claims(&[
            "Deployment shop/web has 4 replicas and uses the Recreate strategy; app runs web:2 (requests: cpu 250m and memory 1Gi; no limits; probes: readiness and liveness)",
        ]),
        Case::of(input("nobody")).only_gap("no Deployment runs it"),
    ]
}

fn strategy() -> Vec<Case> {
    let input = || CheckRolloutStrategy { service: "web".into(), workload: web() };
    let case = |strategy: Value, claim: &str| {
        let sources = cluster(&strategy, [&asking("1"), &asking("1")], Vec::new());
        Case::of(input()).on(sources).claims(&[&format!("Deployment shop/web uses {claim}")])
    };
    let rolling =
        |surge: Value, unavailable: Value| json!({"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}});
    let down = "so web is down from when its pods stop until a new one is ready";
    let keeps = |extra: &str, unavailable: u8| {
        let kept = 4 - unavailable;
        format!(
            "rolling updates (up to {extra} extra and {unavailable} unavailable), so a rollout keeps {kept} of its 4 pods available"
        )
    };
    vec![
        case(json!({"type": "Recreate"}), &format!("the Recreate strategy, {down}")),
        case(
            rolling(0.into(), "100%".into()),
            &format!("rolling updates (up to 0 pods extra and 4 unavailable), {down}"),
        ),
        case(rolling(1.into(), 9.into()), &format!("rolling updates (up to 1 pod extra and 4 unavailable), {down}")),
        case(Value::Null, &keeps("1 pod", 1)),
        case(rolling("30%".into(), "99%".into()), &keeps("2 pods", 3)),
        case(rolling(0.into(), "10%".into()), &keeps("0 pods", 1)),
        Case::of(input()).only_gap("its Deployment is gone"),
    ]
}

fn capacity() -> Vec<Case> {
    let input = |target: &Value| CheckRolloutCapacity {
        service: "web".into(),
        workload: web(),
        target_template: KubeObject(template(target)).template_hash(),
    };
    let (rolling, recreate, half) = (Value::Null, json!({"type": "Recreate"}), asking("500m"));
    let case =
        |strategy, target: &Value, quotas| Case::of(input(target)).on(cluster(strategy, [&half, target], quotas));
    let quota = |resource: &str, hard: &str, used: &str| json!({"status": {"hard": {resource: hard}, "used": {resource: used}}});
    let scoped = |spec: Value| json!({"spec": spec, "status": quota("pods", "4", "4")["status"]});
    let others = json!({"scopeName": "PriorityClass", "operator": "In", "values": ["high"]});
    let elsewhere = vec![
        scoped(json!({"scopes": ["Terminating"]})),
        scoped(json!({"scopes": ["BestEffort"]})),
        scoped(json!({"scopeSelector": {"matchExpressions": [others]}})),
    ];
    let mut with_init = half.clone();
    with_init["initContainers"] = json!([
        {"restartPolicy": "Always", "resources": {"requests": {"cpu": "100m"}}},
        {"resources": {"requests": {"cpu": "900m"}}},
    ]);
    let no_room = |why: &str| format!("the quota has no room to roll shop/web back: {why}");
    vec![
        case(&rolling, &half, vec![quota("requests.cpu", "2600m", "2100m"), quota("services", "1", "1")])
            .claims(&["the quota has room to roll shop/web back, with 1 extra pod"]),
        case(&rolling, &half, vec![quota("pods", "4", "4"), quota("requests.memory", "4608Mi", "4Gi")]).claims(&[
            &no_room(
                "q1 leaves 0 of pods where it takes 1 and q2 leaves 512 MiB of requests.memory where it takes 1024 MiB",
            ),
        ]),
        case(&recreate, &half, vec![quota("pods", "4", "4")])
            .finds(|it: &RolloutCapacity| it.surge == 0 && it.shortages.is_empty()),
        case(&recreate, &asking("750m"), vec![quota("cpu", "2500m", "2")])
            .claims(&[&no_room("q1 leaves 0.5 of cpu where it takes 1")]),
        case(&rolling, &with_init, vec![quota("cpu", "2", "2")])
            .claims(&[&no_room("q1 leaves 0 of cpu where it takes 3")]),
        case(&rolling, &half, elsewhere).claims(&["no ResourceQuota limits the pods of shop/web"]),
        Case::of(input(&asking("9")))
            .on(cluster(&rolling, [&half, &half], Vec::new()))
            .only_gap("no longer in its Deployment's history"),
        Case::of(input(&half)).only_gap("its Deployment is gone"),
    ]
}
