//! Health probes that fail, and whether the probe or the application is at fault.

use sentinel_domain::{
    conclusion::CauseKind::{self, *},
    figure::{count, listed},
    finding::Proof,
};
use serde_json::Value;

use super::{
    Fault, STARTING_SECONDS,
    cluster::Cluster,
    containers::{self, Container},
    fields::{is_ready, items, text},
    starting::unrunnable,
};

/// Hardly any server is up within this time.
const TOO_SOON_SECONDS: f64 = 10.0;
/// A readiness probe that waits longer than this waits for more than a start.
const TOO_LATE_SECONDS: f64 = 600.0;
/// How late the kubelet may be with a probe and a kill.
const SLACK_SECONDS: f64 = 30.0;

/// One of the three probes.
struct Role {
    field: &'static str,
    /// As the kubelet's events begin.
    title: &'static str,
    port: CauseKind,
    protocol: CauseKind,
    path: CauseKind,
    timing: CauseKind,
}

const STARTUP: Role = Role {
    field: "startupProbe",
    title: "Startup",
    port: StartupProbeIncorrectPort,
    protocol: StartupProbeIncorrectProtocol,
    path: StartupProbeIncorrectPath,
    timing: StartupProbeIncorrectTiming,
};
const LIVENESS: Role = Role {
    field: "livenessProbe",
    title: "Liveness",
    port: LivenessProbeIncorrectPort,
    protocol: LivenessProbeIncorrectProtocol,
    path: LivenessProbeIncorrectPath,
    timing: LivenessProbeIncorrectTiming,
};
const READINESS: Role = Role {
    field: "readinessProbe",
    title: "Readiness",
    port: ReadinessProbeIncorrectPort,
    protocol: ReadinessProbeIncorrectProtocol,
    path: ReadinessProbeIncorrectPath,
    timing: ReadinessProbeIncorrectTiming,
};

struct Probe<'c, 'a> {
    cluster: &'c Cluster<'a>,
    container: &'c Container<'a>,
    role: &'static Role,
    /// As its author wrote it.
    spec: &'a Value,
    /// Whether a mesh's agent makes the request, and answers 500 for whatever goes wrong.
    is_relayed: bool,
    failures: Vec<&'a str>,
}

pub fn fault<'a>(cluster: &Cluster<'a>, container: &Container<'a>) -> Option<Fault> {
    let probe = |role| Probe::of(cluster, container, role);
    let faults = [
        probe(&STARTUP).and_then(|it| it.kills().or_else(|| it.holds_back())),
        probe(&LIVENESS).and_then(|it| it.kills()),
        probe(&READINESS).and_then(|it| it.holds_back()),
    ];
    // Of equals, the first: a probe that kills also makes the later ones fail.
    faults.into_iter().flatten().rev().max_by_key(|it| (it.proof, !super::is_generic(it.kind)))
}

impl<'c, 'a> Probe<'c, 'a> {
    fn of(cluster: &'c Cluster<'a>, container: &'c Container<'a>, role: &'static Role) -> Option<Self> {
        let running = container.spec.get(role.field).filter(|it| it.is_object())?;
        let is_relayed = text(&running["httpGet"]["path"]).starts_with("/app-health/");
        let written = || {
            let template = cluster.controller(container.pod)?.at("/spec/template/spec");
            containers::all(template).find(|it| it["name"] == container.spec["name"])?.get(role.field)
        };
        let spec = is_relayed.then(written).flatten().unwrap_or(running);
        // An event need not name its container, but it names the port.
        let names_port_of = |event: &str, container: &Value| {
            let number = port(&container[role.field]).and_then(|port| number(container, port));
            number.is_some_and(|it| ['/', ':', '"'].iter().any(|end| event.contains(&format!(":{it}{end}"))))
        };
        let is_anothers = |event: &str| {
            !names_port_of(event, container.spec)
                && containers::serving(container.pod.at("/spec")).any(|other| names_port_of(event, other))
        };
        let mut failures = container.messages(cluster, &["Unhealthy"]);
        failures.retain(|it| it.starts_with(role.title) && !is_anothers(it));
        Some(Self { cluster, container, role, spec, is_relayed, failures })
    }

    fn setting(&self, name: &str, default: f64) -> f64 {
        self.spec[name].as_f64().unwrap_or(default)
    }

    /// The seconds after which it kills a container that never answers.
    fn allowed(&self) -> f64 {
        let period = self.setting("periodSeconds", 10.0);
        self.setting("initialDelaySeconds", 0.0) + period * self.setting("failureThreshold", 3.0)
    }

    fn says(&self, phrases: &[&str]) -> bool {
        self.failures.iter().any(|event| phrases.iter().any(|phrase| event.contains(phrase)))
    }

    fn place(&self) -> String {
        format!("the {} of {}", self.role.field, self.container.place(self.cluster))
    }

    fn kills(&self) -> Option<Fault> {
        let Self { container, role, .. } = *self;
        let which = role.title.to_lowercase();
        let killing = format!("Container {} failed {which} probe", container.own_name());
        let was_killed = container.messages(self.cluster, &["Killing"]).iter().any(|it| it.contains(&killing));
        // The kubelet drops events when there are many. 137 and 143 are the codes of its two signals.
        let seems_killed = !self.failures.is_empty()
            && matches!(container.ending()["exitCode"].as_i64(), Some(137 | 143))
            && container.last_run().is_some_and(|run| run + self.setting("periodSeconds", 10.0) >= self.allowed());
        if container.restarts == 0 || !(was_killed || seems_killed) {
            return None;
        }
        let grace = container.pod.at("/spec/terminationGracePeriodSeconds").as_f64().unwrap_or(30.0);
        let longest = self.allowed() + grace + SLACK_SECONDS;
        // A run that outlasts the probe's patience has passed it.
        let passes_now = container.uptime.is_some_and(|uptime| uptime > longest);
        let passed_then = container.last_run().is_some_and(|run| run > longest);
        let has_startup_probe = role.field != STARTUP.field && container.spec[STARTUP.field].is_object();

        let may_be_wrong = has_startup_probe || !(passes_now || passed_then);
        let defect = || self.defect(true).filter(|_| may_be_wrong && !(passes_now && container.has_settled()));
        let timing = || self.too_soon(passes_now).filter(|_| !passed_then && !has_startup_probe);
        let fault = defect().or_else(timing).or_else(|| {
            let proof = if container.restarts > 1 { Proof::Indicated } else { Proof::Hinted };
            (!container.has_settled()).then(|| self.fails(proof))
        })?;
        let restarts = count(container.restarts, "restart");
        Some(Fault {
            detail: format!("{} has had {restarts}: its {which} probe {}", container.name(), fault.detail),
            ..fault
        })
    }

    /// The container was killed while it started.
    fn too_soon(&self, passes_now: bool) -> Option<Fault> {
        let (allowed, container) = (self.allowed(), self.container);
        // The readiness probe's delay is its author's own estimate of the start.
        let expected = container.spec[READINESS.field]["initialDelaySeconds"].as_f64().unwrap_or(0.0);
        let is_plain = allowed < TOO_SOON_SECONDS || allowed <= expected;
        let never_listened = self.says(&["connection refused", "failed to connect"]) && !self.was_answered();
        let proof = match (is_plain, container.restarts) {
            (true, restarts) if passes_now && (restarts == 1 || allowed >= TOO_SOON_SECONDS) => Proof::Hinted,
            (true, _) => Proof::Shown,
            // It may as well hang on something that it needs.
            (false, 2..) if never_listened && !container.is_ready() => Proof::Indicated,
            (false, _) => return None,
        };
        let fix =
            format!("Raise initialDelaySeconds or failureThreshold in {}, which allows {allowed} s.", self.place());
        Some(Fault::new(proof, self.role.timing, format!("gives it only {allowed} s to start")).mended_by(fix))
    }

    fn holds_back(&self) -> Option<Fault> {
        let Self { container, role, .. } = *self;
        let has_started = container.status["started"] == true;
        if container.is_ready() || !container.is_running() || (role.field == STARTUP.field && has_started) {
            return None;
        }
        let delay = self.setting("initialDelaySeconds", 0.0);
        let is_starting = container.uptime.is_some_and(|uptime| uptime < delay + STARTING_SECONDS);
        let fault = if let Some(defect) = self.defect(!self.failures.is_empty()) {
            defect
        } else if role.field == STARTUP.field {
            // It has not used up its time, or it would have killed.
            return None;
        } else if delay > TOO_LATE_SECONDS && container.uptime.is_some_and(|uptime| uptime < delay) {
            let fix = format!("Lower initialDelaySeconds in {} from {delay}.", self.place());
            Fault::new(Proof::Indicated, role.timing, format!("waits {delay} s before it asks")).mended_by(fix)
        } else if self.failures.is_empty() || container.restarts > 0 {
            // The restarts say more than the probe does.
            return None;
        } else {
            self.fails(if is_starting { Proof::Hinted } else { Proof::Indicated })
        };
        let detail =
            format!("{} is not ready: its {} probe {}", container.name(), role.title.to_lowercase(), fault.detail);
        Some(Fault { detail, ..fault })
    }

    fn fails(&self, proof: Proof) -> Fault {
        let timeouts = ["Client.Timeout", "i/o timeout", "did not complete within", "timed out"];
        match self.failures.first() {
            Some(newest) if timeouts.iter().any(|it| newest.contains(it)) => Fault::new(
                proof,
                ProbeTimeout,
                format!("gets no answer within {} s", self.setting("timeoutSeconds", 1.0)),
            ),
            _ => Fault::new(proof, ProbeFailure, "fails"),
        }
    }

    fn was_answered(&self) -> bool {
        !self.is_relayed && self.says(&["statuscode", "NOT_SERVING"])
    }

    /// What is wrong with the probe itself. Until it is seen to fail, that is only indicated.
    fn defect(&self, has_failed: bool) -> Option<Fault> {
        let fault = self.wrong_protocol().or_else(|| self.wrong_target()).or_else(|| self.wrong_port())?;
        Some(Fault { proof: if has_failed { fault.proof } else { fault.proof.min(Proof::Indicated) }, ..fault })
    }

    fn wrong_protocol(&self) -> Option<Fault> {
        let stated = [
            "malformed HTTP",
            "HTTP response to HTTPS client",
            "does not look like a TLS handshake",
            "server preface",
            "does not implement the grpc",
        ];
        let own = self.container.spec;
        let asked = port(self.spec).and_then(|port| number(own, port));
        // A gRPC probe of an HTTP server only times out, so the manifest has to tell.
        let is_http = |it: &Value| it["containerPort"].as_u64() == asked && text(&it["name"]).starts_with("http");
        let asks_by_http = |role: &Role| own[role.field]["httpGet"].get("port").and_then(|it| number(own, it)) == asked;
        let is_grpc = self.spec["grpc"].is_object() && asked.is_some() && self.says(&["failed to connect service"]);
        let others_pass =
            self.container.is_ready() && self.others().any(|it| it["grpc"].is_null() && self.is_beside(it));
        let proof = if self.says(&stated) || (is_grpc && others_pass) {
            Proof::Shown
        } else if is_grpc
            && (items(&own["ports"]).iter().any(is_http) || [&LIVENESS, &READINESS].into_iter().any(asks_by_http))
        {
            Proof::Indicated
        } else {
            return None;
        };
        let fix = format!("Change {} to the protocol that its port speaks, or to tcpSocket.", self.place());
        Some(Fault::new(proof, self.role.protocol, "speaks a protocol that the port does not").mended_by(fix))
    }

    /// A path that the server does not have, or a command that the image does not.
    fn wrong_target(&self) -> Option<Fault> {
        if let Some(why) = self.failures.iter().filter(|_| self.spec["exec"].is_object()).find_map(|it| unrunnable(it))
        {
            let fix = format!("Set exec.command in {} to a program that the image holds.", self.place());
            return Some(Fault::shown(ProbeIncorrectCommand, format!("cannot run: {why}")).mended_by(fix));
        }
        let code = [404, 405, 401, 403].into_iter().find(|code| self.says(&[&format!("statuscode: {code}")]))?;
        let path = text(&self.spec["httpGet"]["path"]).split('?').next().unwrap_or_default();
        let proof = if code == 404 { Proof::Shown } else { Proof::Indicated };
        let fix = format!("Change httpGet.path in {} from {path} to a health path that is served.", self.place());
        Some(Fault::new(proof, self.role.path, format!("asks for {path}, and is answered {code}")).mended_by(fix))
    }

    fn wrong_port(&self) -> Option<Fault> {
        let (asked, own) = (port(self.spec)?, items(&self.container.spec["ports"]));
        let mut declared = containers::declared(self.container.pod);
        let is_declared = declared.any(|it| it["containerPort"] == *asked || it["name"] == *asked);
        let is_mesh_agents = self.is_relayed && text(&self.spec["httpGet"]["path"]).starts_with("/app-health/");
        if is_declared || is_mesh_agents || self.was_answered() || (own.is_empty() && !asked.is_string()) {
            return None;
        }
        if self.role.field == READINESS.field && self.passes_in_a_sibling() {
            return None;
        }
        // A port need not be declared. One that another probe asks too may be for management, and is if that passes.
        let is_shared = self.others().any(|it| self.is_beside(it));
        let proof = match is_shared && !asked.is_string() {
            true if self.container.is_ready() || self.failures.is_empty() => return None,
            true if self.container.restarts < 2 => return None,
            true => Proof::Indicated,
            false => Proof::Shown,
        };
        let ports =
            if own.is_empty() { "no port".to_owned() } else { listed(own.iter().map(|it| &it["containerPort"])) };
        let fault = Fault::new(proof, self.role.port, format!("asks port {asked}, but it declares {ports}"));
        let fix = own.first().map(|it| format!("Set the port in {} to {}.", self.place(), it["containerPort"]));
        Some(Fault { fix, ..fault })
    }

    fn passes_in_a_sibling(&self) -> bool {
        let ready = self.cluster.siblings(self.container.pod).filter(|pod| is_ready(pod));
        let mut containers = ready.flat_map(|pod| containers::serving(pod.at("/spec")));
        containers
            .any(|it| it["image"] == self.container.spec["image"] && port(&it[self.role.field]) == port(self.spec))
    }

    fn others(&self) -> impl Iterator<Item = &'a Value> {
        let roles = [&STARTUP, &LIVENESS, &READINESS].into_iter().filter(|role| role.field != self.role.field);
        roles.filter_map(|role| self.container.spec.get(role.field))
    }

    /// Whether another probe asks the same port.
    fn is_beside(&self, other: &Value) -> bool {
        let asked = |probe| number(self.container.spec, port(probe)?);
        asked(other).is_some() && asked(other) == asked(self.spec)
    }
}

fn port(probe: &Value) -> Option<&Value> {
    ["httpGet", "grpc", "tcpSocket"].iter().find_map(|handler| probe[handler].get("port"))
}

/// The number of a port that may be given by name.
fn number(container: &Value, port: &Value) -> Option<u64> {
    port.as_u64()
        .or_else(|| items(&container["ports"]).iter().find(|it| it["name"] == *port)?["containerPort"].as_u64())
}
