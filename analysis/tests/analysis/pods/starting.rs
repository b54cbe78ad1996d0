use sentinel_domain::{conclusion::CauseKind::*, finding::Proof::*};

use super::*;

fn pulling(image: &str, answer: &str) -> Cluster {
    let message = format!("Failed to pull image \"{image}\": {answer}");
    healthy().app("image", json!(image)).waiting("ImagePullBackOff").event("Pod", "Failed", &message)
}

#[test]
fn a_pull_is_told_by_the_answer_and_not_by_the_images_name() {
    pulling("r.io/a/b", "no match for platform in manifest: not found").has(Shown, ImageArchitectureMismatch);
    pulling("r.io/a/b", "429 Too Many Requests - Server message: toomanyrequests").has(Shown, ImageRegistryRateLimited);
    pulling("r.io/a/access-denied", "dial tcp 10.0.0.1:443: i/o timeout").has(Indicated, ImagePullFailure);
    healthy().waiting("ErrImageNeverPull").has(Shown, ImageMissingFromNode);
    let anothers = "Failed to pull image \"r.io/proxy\": not found";
    pulling("r.io/a/b", "EOF").event("Pod", "Failed", anothers).has(Indicated, ImagePullFailure);
    let fix = pulling("r.io/a/b:2", "not found").with_sibling("r.io/a/b:1").has(Shown, IncorrectImageReference);
    assert!(fix.contains("container app of Deployment ledger back to r.io/a/b:1"), "{fix}");
}

#[test]
fn a_refusal_is_a_wrong_name_where_no_credentials_are_needed() {
    pulling("ngnix:1", "403 Forbidden").has(Indicated, IncorrectImageReference);
    let refused = |answer| pulling("acme/shop:2", answer);
    refused("403 Forbidden").has(Indicated, MissingImagePullSecret);
    refused("403 Forbidden").with_sibling("acme/cart:1").has(Indicated, IncorrectImageReference);
    refused("403 Forbidden").with_sibling("acme/shop:2").has(Indicated, MissingImagePullSecret);
    refused("401 Unauthorized").with_sibling("acme/cart:1").has(Shown, MissingImagePullSecret);
}

#[test]
fn the_kubelet_names_what_is_missing_unless_it_has_come_since() {
    let unconfigured = |why| healthy().waiting("CreateContainerConfigError").event("Pod", "Failed", why);
    let fix = unconfigured("Error: secret \"db\" not found").has(Shown, MissingSecret);
    assert_eq!(fix, "Create Secret db in namespace shop, or correct the name in Deployment ledger.");
    unconfigured("Error: configmap \"db\" not found").has(Shown, MissingConfigMap);
    unconfigured("Error: couldn't find key url in Secret shop/db").has(Shown, MissingSecretKey);
    unconfigured("Error: couldn't find key url in ConfigMap shop/db").has(Shown, MissingConfigMapKey);
    unconfigured("Error: secret \"db\" not found").add("Secret", "db", json!({})).has(Shown, ContainerConfigError);
    unconfigured("Error: container has runAsNonRoot and image will run as root").has(Shown, SecurityContextMismatch);
}

#[test]
fn references_are_held_against_the_objects_where_those_are_listed() {
    let needing = |source: Value| {
        let env = json!([{"name": "A", "valueFrom": {"secretKeyRef": source}}]);
        healthy().waiting("CreateContainerConfigError").app("env", env)
    };
    let listed = |cluster: Cluster| cluster.add("Secret", "db", json!({"data": {"user": "c2VjcmV0"}}));
    listed(needing(json!({"name": "bd", "key": "user"}))).has(Shown, MissingSecret);
    let keyless = listed(needing(json!({"name": "db", "key": "url"})));
    assert!(keyless.has(Shown, MissingSecretKey).ends_with("It has user."));
    assert!(!format!("{:?}", keyless.faults()).contains("c2VjcmV0"));
    listed(needing(json!({"name": "bd", "key": "user", "optional": true}))).has(Shown, ContainerConfigError);
    needing(json!({"name": "db", "key": "url"})).has(Shown, ContainerConfigError);
    needing(json!({"name": "db", "key": "url"})).add("Secret", "db", json!({})).has(Shown, ContainerConfigError);
    let whole = healthy().waiting("CreateContainerConfigError").app("envFrom", json!([{"secretRef": {"name": "bd"}}]));
    listed(whole).has(Shown, MissingSecret);
}

#[test]
fn a_volume_that_does_not_mount_is_traced_to_its_source() {
    let source = json!({"configMap": {"name": "conf", "items": [{"key": "app.yml"}]}});
    let creating = || {
        healthy().waiting("ContainerCreating").set("Pod", "spec/volumes", json!([{"projected": {"sources": [source]}}]))
    };
    let failed = |why| creating().event("Pod", "FailedMount", why);
    failed("MountVolume.SetUp failed for volume \"v\" : configmap \"conf\" not found").has(Shown, MissingConfigMap);
    failed("configmap references non-existent config key: app.yml").has(Shown, MissingConfigMapKey);
    creating().add("ConfigMap", "other", json!({})).has(Indicated, MissingConfigMap);
    failed("Multi-Attach error for volume \"pv\" Volume is already used").has(Shown, VolumeAttachedElsewhere);
    failed("mount failed: exit status 32").has(Indicated, VolumeUnavailable);
    failed("failed to sync configmap cache: timed out waiting for the condition").is_quiet();
    failed("configmap \"conf\" not found").event_of("Pod", "ledger-1-a", "Pulling", "Pulling image", -1).is_quiet();
}

#[test]
fn a_sandbox_that_fails_is_the_nodes_fault_until_the_pod_gets_past_it() {
    let failed = |why| healthy().waiting("ContainerCreating").event("Pod", "FailedCreatePodSandBox", why);
    let full = failed("failed to setup network for sandbox: no IP addresses available in range set");
    full.shows("node n1", NodePodIpsExhausted);
    failed("failed to setup network for sandbox: plugin type=\"x\" failed (add)").shows("node n1", NodeCniFailure);
    failed("dial unix /run/containerd/containerd.sock: connect").shows("node n1", ContainerdUnavailable);
    failed("container init was OOM-killed (memory limit too low?)").shows("ledger", OomKilled);
    full.unready(running(-1.0)).is_quiet();
}

#[test]
fn a_command_that_cannot_run_is_told_from_one_that_fails() {
    let failed = |why| healthy().crashing(128, 0.0).event("Pod", "Failed", why);
    let missing = failed("unable to start container process: exec: \"serve -p hunter2\": executable file not found");
    missing.has(Shown, IncorrectContainerCommand);
    assert!(!format!("{:?}", missing.faults()).contains("hunter2"));
    failed("exec /app: exec format error").has(Shown, ImageArchitectureMismatch);
    failed("error mounting \"/a\": no such file or directory").has(Indicated, CrashLoop);
    healthy().crashing(127, 1.0).has(Indicated, IncorrectContainerCommand);
    let finishing = |seconds| healthy().crashing(0, seconds).app("command", json!(["true"]));
    finishing(0.0).has(Indicated, IncorrectContainerCommand);
    finishing(90.0).has(Indicated, CrashLoop);
    healthy().crashing(137, 1.0).event("Pod", "FailedPostStartHook", "failed").has(Shown, LifecycleHookFailure);
}

#[test]
fn two_containers_clash_only_on_one_port_and_protocol() {
    let beside = |mut sidecar: Value| {
        sidecar["name"] = "side".into();
        healthy().crashing(1, 20.0).set(
            "Pod",
            "spec/containers",
            json!([healthy().0[0]["spec"]["containers"][0], sidecar]),
        )
    };
    let fix = beside(json!({"ports": [{"containerPort": 80}]})).has(Shown, ContainerPortConflict);
    assert!(fix.contains("container side or app of Deployment ledger") && fix.contains("port 80"), "{fix}");
    for command in ["nc -lk -p 80", "python -m http.server 80", "proxy --port=80", "echo -listen=:80"] {
        beside(json!({"command": ["sh", "-c", command]})).has(Indicated, ContainerPortConflict);
    }
    beside(json!({"env": [{"name": "PORT", "value": "80"}]})).has(Indicated, ContainerPortConflict);
    for harmless in [
        json!({"ports": [{"containerPort": 80, "protocol": "UDP"}]}),
        json!({"args": ["--upstream=localhost:80", "--port=8080"]}),
        json!({"env": [{"name": "APP_PORT", "value": "80"}]}),
    ] {
        beside(harmless).has(Indicated, CrashLoop);
    }
}

#[test]
fn an_init_container_counts_until_it_has_finished() {
    let init = |state: Value, last: Value, restarts: u32| {
        let status = json!([{"name": "wait", "state": state, "lastState": last, "restartCount": restarts}]);
        healthy().waiting("PodInitializing").set("Pod", "spec/initContainers", json!([{"name": "wait"}])).set(
            "Pod",
            "status/initContainerStatuses",
            status,
        )
    };
    init(json!({"waiting": {"reason": "CrashLoopBackOff"}}), ended(1, 2.0, -1.0), 4)
        .has(Indicated, InitContainerFailure);
    init(running(-10.0), json!({}), 0).has(Indicated, InitContainerBlocked);
    init(running(-1.0), json!({}), 0).is_quiet();
    init(ended(0, 2.0, -1.0), ended(1, 2.0, -2.0), 4).is_quiet();
}

#[test]
fn restarts_during_a_start_are_over_once_it_has_run_for_longer() {
    let restarted = |run| healthy().status("restartCount", json!(4)).status("lastState", ended(1, run, -10.0));
    assert_eq!(restarted(40.0).status("state", running(-9.0)).faults(), []);
    restarted(600.0).status("state", running(-9.0)).has(Indicated, CrashLoop);
    let long_ago = healthy().unready(running(-500.0)).status("restartCount", json!(4));
    long_ago.status("lastState", json!({"terminated": {"reason": "OOMKilled", "finishedAt": at(-500)}})).is_quiet();
}

#[test]
fn a_jobs_retries_are_only_a_hint() {
    healthy().crashing(1, 5.0).set("Pod", "metadata/ownerReferences/0/kind", json!("Job")).has(Hinted, CrashLoop);
}

#[test]
fn the_events_of_an_earlier_namesake_do_not_count() {
    let pulling = |minute| {
        let cluster = healthy().waiting("ErrImagePull").set("Pod", "metadata/creationTimestamp", json!(at(-5)));
        cluster.event_of("Pod", "ledger-1-a", "Failed", "not found", minute)
    };
    pulling(-4).has(Shown, IncorrectImageReference);
    pulling(-20).has(Indicated, ImagePullFailure);
    let other = pulling(-4).set("Pod", "metadata/uid", json!("b")).set("Event", "involvedObject/uid", json!("a"));
    other.has(Indicated, ImagePullFailure);
}

#[test]
fn an_eviction_is_the_pods_fault_or_the_nodes_and_soon_history() {
    let evicted = |why: &str, minute: i32| {
        let conditions = json!([{"type": "Ready", "status": "False", "lastTransitionTime": at(minute)}]);
        let status = json!({"phase": "Failed", "reason": "Evicted", "message": why, "conditions": conditions});
        healthy().set("Pod", "status", status)
    };
    let own = "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi.";
    evicted(own, -3).has(Shown, EphemeralStorageExceeded);
    evicted(own, -3).with_sibling("r/ledger:v2").has(Indicated, EphemeralStorageExceeded);
    assert_eq!(evicted(own, -300).faults(), []);
    let low = evicted("The node was low on resource: memory.", -3);
    low.clone().with_sibling("r/ledger:v2").is_quiet();
    let pressed = low.set("Node", "status/conditions", json!([{"type": "MemoryPressure", "status": "True"}]));
    pressed.shows("node n1", NodePressure);
    pressed.has(Shown, NodePressure);
}
