//! Kubernetes objects without the values that their owners chose freely, any of which may be a secret.
//!
//! Each such value gives way to a numbered placeholder, so two templates are equal exactly if they were. A hash would
//! do that too, but a weak password could be guessed from it.

use std::collections::HashMap;

use sentinel_domain::{
    observation::{IDEMPOTENCY_ANNOTATION, KubeObject},
    redaction::export::{masked, names_a_credential},
};
use serde_json::{Map, Value};

use super::text::prose;
use crate::workloads::{Addresses, entries};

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
    addresses: Addresses,
    placeholders: HashMap<String, usize>,
}

impl Objects {
    pub fn among<'a>(objects: impl Iterator<Item = &'a KubeObject>) -> Self {
        let services = objects.filter(|object| object.kind() == "Service").map(|service| service.name().to_owned());
        Self { addresses: Addresses::among(services.collect()), ..Self::default() }
    }

    pub fn redact(&mut self, object: &KubeObject) -> Option<KubeObject> {
        match (object.kind(), &object.0) {
            ("Secret", _) => None,
            ("ConfigMap", Value::Object(fields)) => {
                let redacted = fields.iter().map(|(key, value)| match key.as_str() {
                    "data" => (key.clone(), entries(value).map(|(key, it)| (key, self.setting(key, it))).collect()),
                    "binaryData" => (key.clone(), self.hidden(value)),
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
            Value::Array(words) if matches!(key, "args" | "command") => self.arguments(words),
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
                ("env", "value", Value::String(text)) if !names_a_credential(name) => self.variable(name, text).into(),
                ("env" | "httpHeaders", "value", _) => self.hidden(value),
                ("httpGet", "path", Value::String(path)) if path.contains('?') => self.hidden(value),
                ("annotations", ..) if !PUBLIC_ANNOTATIONS.iter().any(|it| key.starts_with(it)) => self.hidden(value),
                _ => self.field(key, value),
            };
            (key.clone(), value)
        })
        .collect()
    }

    /// The rules hold addresses against the Services, so those stay. The placeholder beside them stands for the rest.
    fn variable(&mut self, name: &str, value: &str) -> String {
        match self.addresses.of_variable(name, value) {
            Some(kept) if kept == value => kept,
            Some(kept) => format!("{kept}/{}", self.placeholder(value)),
            None => self.placeholder(value),
        }
    }

    /// A ConfigMap's value is a variable or a file.
    fn setting(&mut self, key: &str, value: &Value) -> Value {
        match value.as_str() {
            Some(file) if file.trim().contains('\n') || file.contains(['{', ' ']) => {
                let lines = self.addresses.of_file(file);
                lines.into_iter().chain([self.placeholder(file)]).collect::<Vec<_>>().join("\n").into()
            }
            Some(text) if !names_a_credential(key) => self.variable(key, text).into(),
            _ => self.hidden(value),
        }
    }

    /// Of `--name=value`, the name stays if the value is an address that does.
    fn arguments(&mut self, words: &[Value]) -> Value {
        let is_flag =
            |name: &str| name.starts_with('-') && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let argument = |word: &Value| match word.as_str().and_then(|it| it.split_once('=')) {
            Some((name, value))
                if is_flag(name) && !names_a_credential(name) && self.addresses.of_variable(name, value).is_some() =>
            {
                format!("{name}={}", self.variable(name, value)).into()
            }
            _ => self.hidden(word),
        };
        words.iter().map(argument).collect()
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
