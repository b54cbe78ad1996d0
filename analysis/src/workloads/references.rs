//! Secrets and ConfigMaps that a pod cannot start without, and the keys that it takes from them.

use std::sync::LazyLock;

use regex::Regex;
use sentinel_domain::{conclusion::CauseKind, figure::listed, finding::Proof, observation::KubeObject};
use serde_json::Value;

use super::{
    Fault,
    cluster::Cluster,
    containers::Container,
    fields::{entries, items, namespace, text},
};
use crate::pattern;

const SECRET: &str = "Secret";
pub const CONFIG_MAP: &str = "ConfigMap";

#[derive(Clone, Copy)]
pub struct Reference<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    pub key: Option<&'a str>,
    is_optional: bool,
}

impl<'a> Reference<'a> {
    /// One for the object, and one for each key that `source` names.
    fn all(kind: &'static str, source: &'a Value) -> impl Iterator<Item = Self> {
        let name = source["name"].as_str().or(source["secretName"].as_str());
        let keys = items(&source["items"]).iter().chain([source]).map(|it| it["key"].as_str());
        keys.filter_map(move |key| Some(Self { kind, name: name?, key, is_optional: source["optional"] == true }))
    }
}

pub fn in_environment(container: &Value) -> impl Iterator<Item = Reference<'_>> {
    let variables = items(&container["env"]).iter().map(|it| &it["valueFrom"]);
    let fields = [
        (SECRET, "secretKeyRef"),
        (CONFIG_MAP, "configMapKeyRef"),
        (SECRET, "secretRef"),
        (CONFIG_MAP, "configMapRef"),
    ];
    let sources = variables.chain(items(&container["envFrom"]));
    sources.flat_map(move |it| fields.into_iter().flat_map(|(kind, field)| Reference::all(kind, &it[field])))
}

pub fn in_volumes(spec: &Value) -> impl Iterator<Item = Reference<'_>> {
    let sources = items(&spec["volumes"]).iter().flat_map(|it| items(&it["projected"]["sources"]).iter().chain([it]));
    sources.flat_map(|it| Reference::all(SECRET, &it["secret"]).chain(Reference::all(CONFIG_MAP, &it["configMap"])))
}

/// For a container that cannot be configured. `said` is what the kubelet says of it, the most recent first.
pub fn of_environment<'a>(cluster: &Cluster<'a>, container: &Container<'a>, said: &[&'a str]) -> Option<Fault> {
    let references: Vec<_> = in_environment(container.spec).collect();
    broken(cluster, container.pod, &references, said, Proof::Shown)
}

/// For a pod none of whose containers has begun. Without the kubelet's word, it may only be slow.
pub fn of_volumes<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject, said: &[&'a str]) -> Option<Fault> {
    let references: Vec<_> = in_volumes(pod.at("/spec")).collect();
    broken(cluster, pod, &references, said, Proof::Indicated)
}

fn broken<'a>(
    cluster: &Cluster<'a>,
    pod: &'a KubeObject,
    references: &[Reference<'a>],
    said: &[&'a str],
    from_objects: Proof,
) -> Option<Fault> {
    let space = namespace(pod);
    let object = |it: &Reference<'_>| cluster.get(it.kind, space, it.name);
    let is_met =
        |it: &Reference<'_>| object(it).is_some_and(|own| it.key.is_none_or(|key| keys(own).any(|it| it == key)));
    if let Some(it) = said.iter().filter_map(|it| complaint(it, references)).find(|it| !is_met(it)) {
        return Some(fault(cluster, pod, it, Proof::Shown));
    }
    // An export may hold no object of a kind, or only their names.
    let is_listed = |kind| cluster.has_every(kind) && cluster.within(kind, space).next().is_some();
    references.iter().filter(|it| !it.is_optional && !is_met(it)).find_map(|it| match object(it) {
        Some(own) => keys(own).next().map(|_| fault(cluster, pod, *it, from_objects)),
        None => is_listed(it.kind).then(|| fault(cluster, pod, Reference { key: None, ..*it }, from_objects)),
    })
}

fn keys(object: &KubeObject) -> impl Iterator<Item = &str> {
    ["/data", "/binaryData", "/stringData"].into_iter().flat_map(|field| entries(object.at(field))).map(|(key, _)| key)
}

/// What a message of the kubelet says is missing: the key if it has one, and otherwise the object.
fn complaint<'a>(message: &'a str, references: &[Reference<'a>]) -> Option<Reference<'a>> {
    static PHRASES: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r#"(?<kind>secret|configmap)s? "(?<name>[^"]+)" not found"#,
            r"couldn't find key (?<key>[^ ]+) in (?<kind>Secret|ConfigMap) [^ /]+/(?<name>[a-z0-9.-]+)",
            r"references non-existent (?<kind>secret|config) key: (?<key>[^ ]+)",
        ]
        .map(pattern)
    });
    let found = PHRASES.iter().find_map(|phrase| phrase.captures(message))?;
    let part = |name| found.name(name).map(|it| it.as_str());
    let (kind, key) = (if part("kind")?.eq_ignore_ascii_case(SECRET) { SECRET } else { CONFIG_MAP }, part("key"));
    let with_key = || references.iter().find(|it| it.kind == kind && it.key == key && !it.is_optional);
    Some(Reference { kind, name: part("name").or_else(|| Some(with_key()?.name))?, key, is_optional: false })
}

fn fault<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject, missing: Reference<'a>, proof: Proof) -> Fault {
    let Reference { kind, name, key, .. } = missing;
    let (space, workload) = (namespace(pod), cluster.workload_text(pod));
    let fault = match key {
        Some(key) => {
            let cause = if kind == SECRET { CauseKind::MissingSecretKey } else { CauseKind::MissingConfigMapKey };
            let own = listed(cluster.get(kind, space, name).into_iter().flat_map(keys));
            let own = if own.is_empty() { own } else { format!(" It has {own}.") };
            Fault::new(proof, cause, format!("pod {} needs key {key}, which {kind} {name} lacks", pod.name()))
                .mended_by(format!("Add key {key} to {kind} {name}, or correct the key in {workload}.{own}"))
        }
        None => {
            let cause = if kind == SECRET { CauseKind::MissingSecret } else { CauseKind::MissingConfigMap };
            Fault::new(proof, cause, format!("pod {} needs {kind} {name}, which does not exist", pod.name()))
                .mended_by(format!("Create {kind} {name} in namespace {space}, or correct the name in {workload}."))
        }
    };
    fault.shared_by(name)
}

/// The values of a ConfigMap.
pub fn values(config_map: &KubeObject) -> impl Iterator<Item = &str> {
    entries(config_map.at("/data")).map(|(_, value)| text(value))
}
