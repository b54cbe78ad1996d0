//! Why a pod is not created, scheduled, started or ready. Each test breaks a healthy cluster in one way.

mod controllers;
mod followers;
mod probes;
mod scheduling;
mod starting;

use sentinel_domain::{
    conclusion::CauseKind,
    finding::{Proof, UnhealthyWorkload},
};
use serde_json::{Value, json};

use crate::{
    support::{at, focus},
    workloads::{Cluster, healthy},
};

const APP: &str = "spec/containers/0";
const STATUS: &str = "status/containerStatuses/0";

impl Cluster {
    /// Sets a field of the first container of the first pod.
    fn app(self, field: &str, value: Value) -> Self {
        self.set("Pod", &format!("{APP}/{field}"), value)
    }

    fn status(self, field: &str, value: Value) -> Self {
        self.set("Pod", &format!("{STATUS}/{field}"), value)
    }

    fn waiting(self, reason: &str) -> Self {
        self.unready(json!({"waiting": {"reason": reason}}))
    }

    /// Down after three restarts.
    fn crashing(self, code: i32, seconds: f64) -> Self {
        self.waiting("CrashLoopBackOff")
            .status("restartCount", json!(3))
            .status("lastState", ended(code, seconds, -1.0))
    }

    fn event_of(self, kind: &str, name: &str, reason: &str, message: &str, minute: i32) -> Self {
        let about = json!({"kind": kind, "name": name});
        let event = json!({"involvedObject": about, "reason": reason, "message": message, "lastTimestamp": at(minute)});
        self.add("Event", reason, event)
    }

    /// Adds another cluster's workload under another name.
    fn beside(mut self, name: &str, other: Self) -> Self {
        let renamed = |object: Value| {
            serde_json::from_str(&object.to_string().replace("ledger", name)).expect("the fixture is sound")
        };
        self.0.extend(other.0.into_iter().filter(|it| it["kind"] != "Node").map(renamed));
        self
    }

    /// Adds a ready pod of the same Deployment.
    fn with_sibling(mut self, image: &str) -> Self {
        let sibling = healthy().set("Pod", "metadata/name", json!("ledger-1-b")).app("image", json!(image));
        self.0.push(sibling.0[0].clone());
        self
    }

    fn faults(&self) -> Vec<UnhealthyWorkload> {
        self.scan(&focus()).unhealthy
    }

    /// Checks the one fault, and gives its fix.
    #[track_caller]
    fn has(&self, proof: Proof, kind: CauseKind) -> String {
        let faults = self.faults();
        assert_eq!(faults.iter().map(|it| (it.proof, it.kind)).collect::<Vec<_>>(), [(proof, kind)], "{faults:?}");
        faults[0].fix.as_ref().map(ToString::to_string).unwrap_or_default()
    }

    /// Nothing is more than a hint.
    #[track_caller]
    fn is_quiet(&self) {
        assert_eq!(self.faults().into_iter().find(|it| it.proof > Proof::Hinted), None);
    }
}

fn ended(code: i32, seconds: f64, minute: f64) -> Value {
    json!({"terminated": {"exitCode": code, "startedAt": at(minute - seconds / 60.0), "finishedAt": at(minute)}})
}

fn running(since_minute: f64) -> Value {
    json!({"running": {"startedAt": at(since_minute)}})
}
