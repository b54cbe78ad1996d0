use sentinel_domain::{conclusion::CauseKind::*, finding::Proof::*};

use super::*;

const REFUSED: &str = "dial tcp 10.0.0.7:80: connect: connection refused";

fn killed(which: &str, probe: Value, failure: &str) -> Cluster {
    let lower = which.to_lowercase();
    healthy()
        .app("livenessProbe", Value::Null)
        .app(&format!("{lower}Probe"), probe)
        .crashing(143, 31.0)
        .event("Pod", "Killing", &format!("Container app failed {lower} probe, will be restarted"))
        .event("Pod", "Unhealthy", &format!("{which} probe failed: {failure}"))
}

fn held(probe: Value, failure: &str) -> Cluster {
    let cluster = healthy().app("livenessProbe", Value::Null).app("readinessProbe", probe).unready(running(-20.0));
    cluster.event("Pod", "Unhealthy", &format!("Readiness probe failed: {failure}"))
}

fn http() -> Value {
    json!({"httpGet": {"port": 80, "path": "/helth?key=hunter2"}})
}

#[test]
fn a_path_is_wrong_when_the_server_does_not_know_it() {
    let answered = |code| format!("HTTP probe failed with statuscode: {code}");
    let fix = held(http(), &answered(404)).has(Shown, ReadinessProbeIncorrectPath);
    assert!(fix.contains("readinessProbe of container app of Deployment ledger from /helth to"), "{fix}");
    killed("Liveness", http(), &answered(404)).has(Shown, LivenessProbeIncorrectPath);
    killed("Startup", http(), &answered(404)).has(Shown, StartupProbeIncorrectPath);
    held(http(), &answered(401)).has(Indicated, ReadinessProbeIncorrectPath);
    held(http(), &answered(503)).has(Indicated, ProbeFailure);
    held(http(), "context deadline exceeded (Client.Timeout exceeded)").has(Indicated, ProbeTimeout);
}

#[test]
fn a_port_is_wrong_when_nothing_declares_or_answers_it() {
    let tcp = |port: Value| json!({"tcpSocket": {"port": port}});
    let fix = held(tcp(json!(81)), "connection refused").has(Shown, ReadinessProbeIncorrectPort);
    assert_eq!(fix, "Set the port in the readinessProbe of container app of Deployment ledger to 80.");
    killed("Startup", tcp(json!("web")), "").has(Shown, StartupProbeIncorrectPort);
    held(tcp(json!(80)), REFUSED).has(Indicated, ProbeFailure);
    held(json!({"httpGet": {"port": 81}}), "statuscode: 503").has(Indicated, ProbeFailure);
    held(tcp(json!(81)), "connection refused").app("livenessProbe", tcp(json!(81))).has(Indicated, ProbeFailure);
    let passes = killed("Liveness", tcp(json!(81)), "connection refused").status("lastState", ended(143, 3000.0, -1.0));
    passes.has(Indicated, ProbeFailure);
}

#[test]
fn a_probe_that_a_mesh_relays_is_read_from_the_template() {
    let relayed = held(json!({"httpGet": {"port": 15020, "path": "/app-health/app/readyz"}}), "statuscode: 500");
    relayed.has(Indicated, ProbeFailure);
    let written = "spec/template/spec/containers/0/readinessProbe/grpc/port";
    relayed.set("ReplicaSet", written, json!(81)).has(Shown, ReadinessProbeIncorrectPort);
}

#[test]
fn a_grpc_probe_of_an_http_port_is_told_from_a_grpc_server_that_is_down() {
    let silent = held(json!({"grpc": {"port": 80}}), "timeout: failed to connect service \"10.0.0.7:80\" within 1s");
    silent.has(Indicated, ProbeFailure);
    silent.app("ports/0/name", json!("http")).has(Indicated, ReadinessProbeIncorrectProtocol);
    killed("Startup", http(), "server gave HTTP response to HTTPS client").has(Shown, StartupProbeIncorrectProtocol);
}

#[test]
fn a_probes_command_must_be_in_the_image() {
    let exec = |failure| held(json!({"exec": {"command": ["check"]}}), failure);
    exec("exec: \"check\": executable file not found in $PATH").has(Shown, ProbeIncorrectCommand);
    exec("check: /run/db.sock: no such file or directory").has(Indicated, ProbeFailure);
}

#[test]
fn a_slow_starter_that_is_killed_before_it_listens_needs_more_time() {
    let tcp = json!({"tcpSocket": {"port": 80}});
    let slow = killed("Liveness", tcp.clone(), REFUSED);
    slow.has(Indicated, LivenessProbeIncorrectTiming);
    killed("Startup", tcp, REFUSED).has(Indicated, StartupProbeIncorrectTiming);
    slow.clone().app("readinessProbe/initialDelaySeconds", json!(60)).has(Shown, LivenessProbeIncorrectTiming);
    slow.clone().status("lastState", ended(143, 3000.0, -1.0)).has(Indicated, ProbeFailure);
    let up =
        slow.status("ready", json!(true)).status("state", running(-15.0)).status("lastState", ended(143, 31.0, -15.0));
    up.set("Pod", "status/conditions/0/status", json!("True")).is_quiet();
}

#[test]
fn a_pod_that_is_still_starting_is_no_fault_unless_its_probe_waits_for_ever() {
    held(json!({"tcpSocket": {"port": 80}}), REFUSED).unready(running(-2.0)).is_quiet();
    let delayed =
        |seconds: u32| healthy().unready(running(-4.0)).app("readinessProbe/initialDelaySeconds", json!(seconds));
    delayed(300).is_quiet();
    delayed(3000).has(Indicated, ReadinessProbeIncorrectTiming);
}

#[test]
fn a_sidecars_failing_probe_is_not_the_applications() {
    let malformed = held(http(), "Get \"http://10.0.0.7:9000/\": malformed HTTP response");
    malformed.has(Shown, ReadinessProbeIncorrectProtocol);
    malformed.clone().set("Event", "involvedObject/fieldPath", json!("spec.containers{side}")).is_quiet();
    let side = json!([{"name": "side", "restartPolicy": "Always", "readinessProbe": {"httpGet": {"port": 9000}}}]);
    malformed.set("Pod", "spec/initContainers", side).is_quiet();
}

#[test]
fn a_readiness_gate_holds_back_a_pod_whose_containers_are_ready() {
    let gated = |containers: &str| {
        let conditions =
            json!([{"type": "Ready", "status": "False"}, {"type": "ContainersReady", "status": containers}]);
        healthy().set("Pod", "spec/readinessGates", json!([{"conditionType": "lb"}])).set(
            "Pod",
            "status/conditions",
            conditions,
        )
    };
    gated("True").has(Shown, ReadinessGateUnmet);
    gated("False").is_quiet();
}
