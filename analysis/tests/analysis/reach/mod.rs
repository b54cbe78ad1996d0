//! Pods that are not reached, or cannot reach what they need. Each test breaks one healthy namespace in one way.

mod addresses;
mod confirming;
mod databases;
mod dns;
mod policies;
mod routes;
mod services;

use sentinel_analysis::workloads::scan;
use sentinel_domain::{
    conclusion::{CauseKind, Subject},
    evidence::{GapReason, Shortfall},
    finding::{Proof, UnhealthyWorkload},
    observation::{KubeObject, Reading},
};
use serde_json::{Value, json};

use crate::support::{at, focus};

#[derive(Clone, Default)]
struct Shop {
    objects: Vec<Value>,
    hidden: Option<&'static str>,
}

/// `web` calls `orders`, whose Service leads from port 80 to 8080. `store` is a database. All are two days old.
fn shop() -> Shop {
    let shop = Shop::default().app("web", 3000, 3000).app("orders", 80, 8080).app("store", 3306, 3306);
    shop.spec("store", "containers/0/image", json!("mysql:8")).env("web", &[("ORDERS_ADDR", "orders:80")])
}

fn put(object: &mut Value, path: &str, value: Value) {
    *path.split('/').fold(object, |at, key| match key.parse::<usize>() {
        Ok(index) => &mut at[index],
        Err(_) => &mut at[key],
    }) = value;
}

impl Shop {
    fn add(mut self, kind: &str, name: &str, mut body: Value) -> Self {
        body["kind"] = kind.into();
        body["metadata"]["name"] = name.into();
        for (field, usual) in [("namespace", json!("shop")), ("creationTimestamp", json!(at(-3000)))] {
            if body["metadata"][field].is_null() {
                body["metadata"][field] = usual;
            }
        }
        self.objects.push(body);
        self
    }

    /// A Deployment, its one ready pod and its Service, all of one name.
    fn app(self, name: &str, port: u16, target: u16) -> Self {
        let (labels, number) = (json!({"app": name}), self.objects.len() / 3 + 1);
        let container = json!({"name": "app", "image": "r/app:1", "ports": [{"containerPort": target}]});
        let spec = json!({"nodeName": "n1", "containers": [container]});
        let template = json!({"metadata": {"labels": labels}, "spec": spec});
        let ready = json!([{"type": "Ready", "status": "True", "lastTransitionTime": at(-3000)}]);
        let status = json!({"phase": "Running", "podIP": format!("10.1.0.{number}"), "conditions": ready});
        let ports = json!([{"port": port, "targetPort": target}]);
        let service = json!({"selector": labels, "clusterIP": format!("10.96.0.{number}"), "ports": ports});
        self.add("Deployment", name, json!({"spec": {"selector": {"matchLabels": labels}, "template": template}}))
            .add("Pod", name, json!({"metadata": {"labels": labels}, "spec": spec, "status": status}))
            .add("Service", name, json!({"spec": service}))
    }

    fn set(mut self, kind: &str, name: &str, path: &str, value: Value) -> Self {
        let found = self.objects.iter_mut().find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
        put(found.expect("the object is there"), path, value);
        self
    }

    fn without(mut self, kind: &str, name: &str) -> Self {
        self.objects.retain(|it| it["kind"] != kind || it["metadata"]["name"] != name);
        self
    }

    fn hiding(self, kinds: &'static str) -> Self {
        Self { hidden: Some(kinds), ..self }
    }

    fn service(self, name: &str, path: &str, value: Value) -> Self {
        self.set("Service", name, &format!("spec/{path}"), value)
    }

    /// In the template and in the pod.
    fn spec(self, name: &str, path: &str, value: Value) -> Self {
        let template = format!("spec/template/spec/{path}");
        self.set("Deployment", name, &template, value.clone()).set("Pod", name, &format!("spec/{path}"), value)
    }

    fn env(self, name: &str, variables: &[(&str, &str)]) -> Self {
        let variables = variables.iter().map(|(name, value)| json!({"name": name, "value": value}));
        self.spec(name, "containers/0/env", variables.collect())
    }

    fn mounting(self, name: &str, file: &str) -> Self {
        self.add("ConfigMap", "files", json!({"data": {"main.conf": file}}))
            .spec(name, "volumes", json!([{"name": "v", "configMap": {"name": "files"}}]))
            .spec(name, "containers/0/volumeMounts", json!([{"name": "v", "mountPath": "/etc/app"}]))
    }

    fn edited(self, kind: &str, name: &str) -> Self {
        self.set(kind, name, "metadata/managedFields", json!([{"manager": "kubectl", "time": at(-6)}]))
    }

    /// The faults of routing, which the order of the objects must not change.
    fn faults(&self) -> Vec<UnhealthyWorkload> {
        let gap = |kinds| Shortfall::new(GapReason::NotOffered, format!("{kinds} objects are not read"));
        let gaps = Vec::from_iter(self.hidden.map(gap));
        let mut reading = Reading { gaps, ..self.objects.iter().cloned().map(KubeObject).collect() };
        let faults = scan(&reading, &focus()).unhealthy;
        reading.items.reverse();
        assert_eq!(scan(&reading, &focus()).unhealthy, faults);
        faults.into_iter().filter(|it| it.calls.is_some()).collect()
    }

    /// Gives the fix.
    #[track_caller]
    fn shows(&self, service: &str, kind: CauseKind, proof: Proof) -> String {
        let faults = self.faults();
        let [fault] = faults.as_slice() else { panic!("{faults:#?}") };
        assert_eq!(
            (&fault.subject, fault.kind, fault.proof),
            (&Subject::Service(service.into()), kind, proof),
            "{fault}"
        );
        fault.fix.as_ref().map(ToString::to_string).unwrap_or_default()
    }

    #[track_caller]
    fn is_well(&self) {
        assert_eq!(self.faults(), []);
    }
}
