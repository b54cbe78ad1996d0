//! The fleet's Deployments, in a namespace of the real API server.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader},
    process::{Child, Stdio},
    thread,
    time::Duration,
};

use sentinel_services::{
    kubernetes::{Namespace, deployment},
    process::eventually,
};
use sentinel_stand_ins::Story;
use serde_json::{Value, json};

use super::{BAD, GOOD};
use crate::support::items;

pub struct Workloads {
    pub namespace: Namespace,
    watch: Child,
}

impl Workloads {
    /// Each service's telemetry recovers when its Deployment returns to the good release, and not before.
    pub fn deploy(namespace: Namespace, services: &[String], story: Story) -> Self {
        namespace.allow_rollback_of(services);
        roll_out(&namespace, services, GOOD);
        // Kubernetes keeps times to the second.
        thread::sleep(Duration::from_secs(1));
        roll_out(&namespace, services, BAD);

        let columns = r#"jsonpath={.metadata.name} {.spec.template.metadata.labels.version}{"\n"}"#;
        let mut command = namespace.command();
        let mut watch =
            command.args(["get", "deployments", "--watch", "-o", columns]).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(watch.stdout.take().unwrap()).lines();
        thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                if let Some((service, GOOD)) = line.split_once(' ') {
                    story.recover_alone(service);
                }
            }
        });
        Self { namespace, watch }
    }

    pub fn effective_patches(&self) -> BTreeMap<String, usize> {
        let mut patches = BTreeMap::new();
        for write in self.namespace.requests().iter().filter(|it| it.is_write() && (200..300).contains(&it.code)) {
            assert!(write.verb == "patch" && write.resource == "deployments", "{write:?}");
            let path = write.uri.split('?').next().unwrap();
            *patches.entry(path.rsplit('/').next().unwrap().to_owned()).or_default() += 1;
        }
        patches
    }
}

impl Drop for Workloads {
    fn drop(&mut self) {
        let _ = self.watch.kill();
        let _ = self.watch.wait();
    }
}

fn roll_out(namespace: &Namespace, services: &[String], version: &str) {
    let release = |service: &String| {
        deployment(&json!({
            "metadata": {"labels": {"app": service, "version": version}},
            "spec": {"containers": [{"name": "app", "image": format!("registry.example.com/{service}:{version}")}]},
        }))
    };
    namespace.apply(&services.iter().map(release).collect::<Vec<_>>());
    let is_done = |it: &Value| {
        let status = &it["status"];
        status["observedGeneration"] == it["metadata"]["generation"]
            && ["replicas", "updatedReplicas", "availableReplicas"].iter().all(|count| status[count] == 1)
    };
    eventually("the rollouts", || items(&namespace.get("deployments")["items"]).iter().all(is_done).then_some(()));
}
