//! A scenario whose Deployments are real, and a SENTINEL that serves it.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{namespace::*, proxy::Proxy, support::*};

pub const ON_CALL: &str = "PALICE1";

/// What `golden_path` blames, the release at fault, and the one before it.
pub const BLAMED: &str = "payment-service";
pub const WORKLOAD: &str = "deployment/payment-service";
pub const BAD: &str = "v2.15.0";
pub const GOOD: &str = "v2.14.0";

/// Settings of `[rollback]`. With the first, nothing but an approval makes SENTINEL look at the workload again.
pub const UNWATCHED: &str = "watch_every_seconds = 600";
pub const WATCHED: &str = "watch_every_seconds = 1";

/// The cluster's side, before SENTINEL starts.
pub struct Stage {
    pub namespace: Namespace,
    pub scenario: Copy,
    /// Each service's releases, oldest first.
    releases: Vec<Value>,
    folder: TempDir,
}

impl Stage {
    pub fn golden() -> Self {
        Self::of(Copy::of("golden_path"), BLAMED)
    }

    /// Only the two releases that a rollback needs, for tests that set the stage many times.
    pub fn bare() -> Self {
        let scenario = Copy::of("golden_path");
        scenario.edit("kubernetes.json", |content| {
            let mut list: Value = serde_json::from_str(&content).unwrap();
            let is_needed = |it: &Value| it["spec"]["template"].is_object() && [GOOD, BAD].contains(&version_of(it));
            list["items"].as_array_mut().unwrap().retain(is_needed);
            list.to_string()
        });
        Self::of(scenario, BLAMED)
    }

    /// Deploys the scenario's releases of `service` in turn, and the latest of every other service.
    pub fn of(scenario: Copy, service: &str) -> Self {
        let namespace = Namespace::create();
        let read = |file| serde_json::from_slice::<Value>(&fs::read(scenario.file(file)).unwrap()).unwrap();
        let own = read("incident.json")["namespace"].to_string();
        for file in ["incident.json", "kubernetes.json"] {
            scenario.edit(file, |content| content.replace(&own, &json!(namespace.name).to_string()));
        }

        let objects = read("kubernetes.json");
        let of_kind = |kind: &'static str| items(&objects["items"]).iter().filter(move |it| it["kind"] == kind);
        let release = |object: &Value| {
            let mut template = object["spec"]["template"].clone();
            template["metadata"]["labels"].as_object_mut().unwrap().remove("pod-template-hash");
            deployment(&template)
        };
        let is_service = |release: &Value| release["metadata"]["name"] == service;
        namespace.apply(&of_kind("Deployment").map(release).filter(|it| !is_service(it)).collect::<Vec<_>>());
        let releases: Vec<_> = of_kind("ReplicaSet").map(release).filter(is_service).collect();
        namespace.deploy_in_turn(&releases);

        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("kubeconfig"), namespace.kubeconfig().to_string()).unwrap();
        Self { namespace, scenario, releases, folder }
    }

    pub fn release(&self, version: &str) -> Value {
        self.releases.iter().find(|release| version_of(release) == version).unwrap().clone()
    }

    /// Puts a proxy between SENTINEL and the API server.
    pub fn proxy(&self) -> Proxy {
        fs::rename(self.file("kubeconfig"), self.file("upstream")).unwrap();
        let proxy = Proxy::start(&self.file("upstream"));
        let plain = kubeconfig(&json!({"server": format!("http://{}", proxy.address)}), &json!({}));
        fs::write(self.file("kubeconfig"), plain.to_string()).unwrap();
        proxy
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn configure(&self, rollback: &str) {
        let cluster = cluster_entry(&self.file("kubeconfig"), &self.namespace);
        fs::write(self.file("sentinel.toml"), format!("{cluster}\n[rollback]\n{rollback}\n")).unwrap();
    }

    /// Starts SENTINEL, raises an Incident, and waits until it asks for approval or has finished.
    pub fn investigate(self, rollback: &str) -> Lab {
        self.configure(rollback);
        let config = self.file("sentinel.toml");
        let server = Server::start(&["--scenario", self.scenario.path(), "--config", config.to_str().unwrap()], &[]);
        let (token, id) = (server.token(ON_CALL), server.incident("triggered", "Q1"));
        let first = eventually("a proposal", || Some(server.status(&id)).filter(|it| it["status"] != "running"));
        Lab { server, stage: self, token, id, first }
    }

    /// As [`Self::investigate`], where it must ask.
    pub fn ask(self, rollback: &str) -> Lab {
        let lab = self.investigate(rollback);
        assert_eq!(lab.first["status"], "waiting_for_approval", "{}", lab.first["recommendation"]);
        lab
    }
}

pub fn cluster_entry(kubeconfig: &std::path::Path, namespace: &Namespace) -> String {
    format!("[[clusters]]\nname = \"test\"\nkubeconfig = {kubeconfig:?}\nnamespaces = [{:?}]\n", namespace.name)
}

pub struct Lab {
    pub server: Server,
    pub stage: Stage,
    /// That of [`ON_CALL`].
    pub token: String,
    pub id: String,
    /// The status when it first stopped running.
    pub first: Value,
}

impl Lab {
    pub fn namespace(&self) -> &Namespace {
        &self.stage.namespace
    }

    pub fn send_approval(&self) -> Reply {
        self.server.decide(&self.first, &self.token, ON_CALL, "approve")
    }

    pub fn approve(&self) {
        let reply = self.send_approval();
        assert_eq!(reply.status, 200, "{}", reply.text);
    }

    pub fn status(&self) -> Value {
        self.server.status(&self.id)
    }

    pub fn status_once(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || Some(self.status()).filter(&holds))
    }

    pub fn completed(&self) -> Value {
        self.server.status_when(&self.id, "completed")
    }

    pub fn events(&self, kind: &str) -> Vec<Value> {
        items(&self.server.audit(&self.id)["events"]).iter().filter(|it| it["event"] == kind).cloned().collect()
    }

    /// Waits until SENTINEL has looked at a watched workload this many more times.
    pub fn await_looks(&self, looks: usize) {
        let so_far = || self.events("tool_finished").len();
        let wanted = so_far() + looks;
        eventually("another look", || (so_far() >= wanted).then_some(()));
    }

    pub fn post_mortem(&self) -> String {
        let reply = self.server.get(&format!("/investigations/{}/post-mortem", self.id));
        assert_eq!(reply.status, 200, "{}", reply.text);
        reply.text
    }

    pub fn deploy(&self, version: &str) {
        self.namespace().deploy(&[self.stage.release(version)]);
    }

    pub fn running_version(&self) -> String {
        version_of(&self.namespace().get(WORKLOAD)).to_owned()
    }

    /// Waits for the end, and checks the result against the cluster and its audit log.
    pub fn assert_rolled_back_once(&self, version: &str, outcome: &str) {
        let status = self.completed();
        let (result, live) = (&status["remediation_result"], self.namespace().get(WORKLOAD));
        assert_eq!(result["outcome"], outcome, "{result}");
        assert_eq!(self.namespace().effective_patches(), 1, "{:?}", self.namespace().patches());
        assert_eq!(self.events("rollback_applied").len(), 1);
        assert_eq!(version_of(&live), version);

        let (receipt, target) = (&result["receipt"], &status["approval_request"]["snapshot"]["target"]);
        assert_eq!((text(&receipt["progress"]), text(&receipt["current"]["version"])), ("complete", version));
        assert_eq!(text(&receipt["current"]["template_hash"]), text(&target["template_hash"]));
        assert_eq!(receipt["workload"]["uid"], live["metadata"]["uid"]);
        assert_eq!(receipt["generation"], live["metadata"]["generation"]);
        assert_eq!(receipt["observed_generation"], live["metadata"]["generation"]);
    }

    /// Checks that the reply is a refusal, that it is the latest one audited, and that no patch was even tried.
    pub fn assert_refused(&self, reply: &Reply, reason: &str) {
        self.assert_refused_by(&self.id, reply, reason);
    }

    pub fn assert_refused_by(&self, id: &str, reply: &Reply, reason: &str) {
        assert!((400..500).contains(&reply.status) && reply.body["reason"] == reason, "{reason}: {}", reply.text);
        let audit = self.server.audit(id);
        let audited = items(&audit["events"]).iter().rfind(|event| event["event"] == "command_refused");
        assert_eq!(audited.expect("an audited refusal")["refusal"]["reason"], reason);
        self.assert_untouched();
    }

    pub fn assert_untouched(&self) {
        assert_eq!(self.namespace().patches(), [0_u64; 0]);
    }
}
