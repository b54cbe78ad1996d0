//! Kubernetes objects without the values that their owners chose freely, any of which may be a secret.
//!
//! Each such value gives way to a numbered placeholder, so two templates are equal exactly if they were. A hash would
//! do that too, but a weak password could be guessed from it.

use std::collections::{BTreeSet, HashMap};

use sentinel_domain::{
    observation::{IDEMPOTENCY_ANNOTATION, KubeObject},
    redaction::export::{masked, names_a_credential},
};
use serde_json::{Map, Value};

use super::text::prose;
use crate::workloads::{local_address, nearly};

/// The annotations whose values say something of a rollout.
const PUBLIC_ANNOTATIONS: [&str; 3] =
    ["deployment.kubernetes.io/", "kustomize.toolkit.fluxcd.io/", IDEMPOTENCY_ANNOTATION];

/// Copies of the object, or of its shape, that no rule reads.
const LEFT_OUT: [&str; 2] = ["kubectl.kubernetes.io/last-applied-configuration", "fieldsV1"];

/// Fields that hold whatever a driver or a program is to be given.
const OPAQUE: [&str; 11] = [
    "command",
    "args",
    "parameters",
    "options",
    "mountOptions",
    "volumeAttributes",
    "gitRepo",
    // What a route matches or sets may be an API key.
    "headers",
    "withoutHeaders",
    "queryParams",
    "filters",
];

#[derive(Default)]
pub struct Objects {
    services: BTreeSet<String>,
    placeholders: HashMap<String, usize>,
    is_near_a_service: HashMap<String, bool>,
}

impl Objects {
    pub fn among<'a>(objects: impl Iterator<Item = &'a KubeObject>) -> Self {
        let services = objects.filter(|object| object.kind() == "Service").map(|service| service.name().to_owned());
        Self { services: services.collect(), ..Self::default() }
    }

    pub fn redact(&mut self, object: &KubeObject) -> Option<KubeObject> {
        match (object.kind(), &object.0) {
            ("Secret", _) => None,
            ("ConfigMap", Value::Object(fields)) => {
                let redacted = fields.iter().map(|(key, value)| match key.as_str() {
                    "data" | "binaryData" => (key.clone(), self.hidden(value)),
                    _ => (key.clone(), self.field(key, value)),
                });
                Some(KubeObject(redacted.collect()))
            }
            (_, whole) => Some(KubeObject(self.field("", whole))),
        }
    }

    /// `key` is that of the value, or of the list that it is in.
    fn field(&mut self, key: &str, value: &Value) -> Value {
        match value {
            _ if OPAQUE.contains(&key) => self.hidden(value),
            Value::Array(items) => items.iter().map(|item| self.field(key, item)).collect(),
            Value::Object(fields) => self.fields(key, fields).into(),
            Value::String(text) if matches!(key, "message" | "note") => prose(text).into(),
            Value::String(text) if masked(text) != *text => self.placeholder(text).into(),
            other => other.clone(),
        }
    }

    fn fields(&mut self, parent: &str, fields: &Map<String, Value>) -> Map<String, Value> {
        let name = fields.get("name").and_then(Value::as_str).unwrap_or_default();
        let kept = fields.iter().filter(|(key, _)| !LEFT_OUT.contains(&key.as_str()));
        kept.map(|(key, value)| {
            let value = match (parent, key.as_str(), value) {
                ("env", "value", Value::String(text)) if !names_a_credential(name) => self.variable(text).into(),
                ("env" | "httpHeaders", "value", _) => self.hidden(value),
                ("httpGet", "path", Value::String(path)) if path.contains('?') => self.hidden(value),
                ("annotations", ..) if !PUBLIC_ANNOTATIONS.iter().any(|it| key.starts_with(it)) => self.hidden(value),
                _ => self.field(key, value),
            };
            (key.clone(), value)
        })
        .collect()
    }

    /// A rule holds an address against the Services. `user:1234` looks like one too, so the host must be near theirs.
    fn variable(&mut self, value: &str) -> String {
        let Some((host, port)) = local_address(value) else { return self.placeholder(value) };
        let is_near = || self.services.contains(host) || self.services.iter().any(|service| nearly(host, service));
        let is_near = *self.is_near_a_service.entry(host.to_owned()).or_insert_with(is_near);
        match format!("{host}:{port}") {
            _ if !is_near => self.placeholder(value),
            address if address == value => address,
            address => format!("{address}/{}", self.placeholder(value)),
        }
    }

    fn hidden(&mut self, value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(|item| self.hidden(item)).collect(),
            Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), self.hidden(value))).collect(),
            Value::String(text) => self.placeholder(text).into(),
            Value::Number(number) => self.placeholder(&number.to_string()).into(),
            Value::Null | Value::Bool(_) => value.clone(),
        }
    }

    fn placeholder(&mut self, value: &str) -> String {
        let next = self.placeholders.len() + 1;
        format!("[redacted-{}]", self.placeholders.entry(value.to_owned()).or_insert(next))
    }
}
