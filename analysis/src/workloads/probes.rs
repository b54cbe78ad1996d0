//! Health probes that fail, and whether the probe or the application is at fault.

use sentinel_domain::{conclusion::CauseKind, figure::count, finding::Proof};
use serde_json::Value;

use super::{
    Fault,
    cluster::{Cluster, items},
    containers::Container,
};

/// Hardly any server is up within this time.
const TOO_SOON_SECONDS: f64 = 10.0;

enum Defect {
    Port(String),
    Protocol,
}

pub fn fault<'a>(cluster: &Cluster<'a>, container: &Container<'a>) -> Option<Fault> {
    let events = cluster.messages(container.pod, &["Unhealthy", "Killing"]);
    liveness(container, &events).or_else(|| readiness(container, &events))
}

fn liveness(container: &Container<'_>, events: &[&str]) -> Option<Fault> {
    let probe = &container.spec["livenessProbe"];
    if container.restarts == 0 || probe.is_null() || !events.iter().any(|it| it.contains("failed liveness probe")) {
        return None;
    }
    let setting = |name: &str, default: f64| probe[name].as_f64().unwrap_or(default);
    let allowed =
        setting("initialDelaySeconds", 0.0) + setting("periodSeconds", 10.0) * setting("failureThreshold", 3.0);
    let what = format!("{} has had {}: its liveness probe", container.name(), count(container.restarts, "restart"));
    Some(match defect(container, probe, events, "Liveness") {
        Some(Defect::Port(port)) => Fault::shown(CauseKind::LivenessProbeIncorrectPort, format!("{what} {port}")),
        Some(Defect::Protocol) => Fault::shown(CauseKind::LivenessProbeIncorrectProtocol, format!("{what} {PROTOCOL}")),
        None if allowed < TOO_SOON_SECONDS && container.spec["startupProbe"].is_null() => {
            Fault::shown(CauseKind::LivenessProbeIncorrectTiming, format!("{what} gives it only {allowed} s to start"))
        }
        None => {
            let proof = if container.restarts > 1 { Proof::Indicated } else { Proof::Hinted };
            Fault::new(proof, CauseKind::ProbeFailure, format!("{what} fails"))
        }
    })
}

fn readiness(container: &Container<'_>, events: &[&str]) -> Option<Fault> {
    let is_held_back = container.status["ready"] != true && container.status["state"]["running"].is_object();
    if !is_held_back || !events.iter().any(|it| it.starts_with("Readiness probe")) {
        return None;
    }
    let what = format!("{} is not ready: its readiness probe", container.name());
    match defect(container, &container.spec["readinessProbe"], events, "Readiness") {
        Some(Defect::Port(port)) => {
            Some(Fault::shown(CauseKind::ReadinessProbeIncorrectPort, format!("{what} {port}")))
        }
        Some(Defect::Protocol) => {
            Some(Fault::shown(CauseKind::ReadinessProbeIncorrectProtocol, format!("{what} {PROTOCOL}")))
        }
        // The restarts say more than the probe does.
        None if container.restarts > 0 => None,
        None => Some(Fault::new(Proof::Indicated, CauseKind::ProbeFailure, format!("{what} fails"))),
    }
}

const PROTOCOL: &str = "speaks a protocol that the port does not";

fn defect(container: &Container<'_>, probe: &Value, events: &[&str], which: &str) -> Option<Defect> {
    let failures = || events.iter().filter(|event| event.starts_with(which));
    let mismatches =
        ["malformed HTTP", "HTTP response to HTTPS client", "server preface", "does not implement the grpc"];
    if failures().any(|event| mismatches.iter().any(|phrase| event.contains(phrase))) {
        return Some(Defect::Protocol);
    }
    let port = port(probe)?;
    let declared = items(&container.spec["ports"]);
    // A port need not be declared, and a mesh moves probes to one of its own. Then the other probe uses it too.
    let is_shared = ["livenessProbe", "readinessProbe"].iter().all(|it| self::port(&container.spec[it]) == Some(port));
    let is_declared = declared.iter().any(|it| it["containerPort"] == *port || it["name"] == *port);
    let was_answered = failures().any(|event| event.contains("statuscode"));
    (!declared.is_empty() && !is_declared && !is_shared && !was_answered)
        .then(|| Defect::Port(format!("asks port {port}, but it listens on {}", declared[0]["containerPort"])))
}

fn port(probe: &Value) -> Option<&Value> {
    ["httpGet", "grpc", "tcpSocket"].iter().find_map(|handler| probe[handler].get("port"))
}
