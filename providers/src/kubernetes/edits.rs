//! Edits of ConfigMaps, as changes to the workloads that consume them. Only names, keys and times are read.
//!
//! A ConfigMap keeps no history. `metadata.managedFields` says when each of its writers last changed it, and which keys
//! that writer owns, among which are those that it changed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::TimeDelta;
use sentinel_domain::{
    Name, ServiceName, Time, Window,
    observation::{Change, ChangeKind, KubeObject, Setting, Start, Uptake},
};
use serde_json::Value;

use super::labels::workload_name;
use crate::fields::{items, time};

/// What is written this close to a workload's creation, or to a release that first names it, was installed with it.
const INSTALLATION: TimeDelta = TimeDelta::minutes(2);
const MOST_WRITERS: usize = 3;
const MOST_KEYS: usize = 64;

type Key<'a> = (Option<&'a str>, &'a str);

/// Whether the change was made within the window, or first reached a pod within it.
pub fn falls_in(window: Window, change: &Change) -> bool {
    let start = change.setting.as_ref().and_then(|setting| setting.uptake.first_start());
    window.contains(change.time) || start.is_some_and(|start| window.contains(start.time))
}

/// One cluster's objects, by namespace and name.
pub struct Edits<'a> {
    config_maps: HashMap<Key<'a>, &'a KubeObject>,
    /// The pods and ReplicaSets of each workload.
    members: HashMap<Key<'a>, Vec<&'a KubeObject>>,
}

impl<'a> Edits<'a> {
    pub fn among(objects: impl IntoIterator<Item = &'a KubeObject>) -> Self {
        let mut edits = Self { config_maps: HashMap::new(), members: HashMap::new() };
        for object in objects {
            let namespace = object.namespace();
            match object.kind() {
                "ConfigMap" => drop(edits.config_maps.insert((namespace, object.name()), object)),
                "Pod" | "ReplicaSet" => {
                    edits.members.entry((namespace, workload_name(object))).or_default().push(object)
                }
                _ => {}
            }
        }
        edits
    }

    pub fn of(&self, service: &ServiceName, workload: &'a KubeObject) -> Vec<Change> {
        let members = self.members.get(&(workload.namespace(), workload.name())).map_or(&[][..], Vec::as_slice);
        let mut changes = Vec::new();
        for (name, usage) in usages(spec(workload)) {
            let Some(config_map) = self.config_maps.get(&(workload.namespace(), name)) else { continue };
            for (time, mut keys) in writes(config_map, workload, members) {
                // An edit of keys that the workload does not read is nothing to it.
                let is_known = !keys.is_empty();
                keys.retain(|key| usage.is_whole || usage.keys.contains(key));
                if is_known && keys.is_empty() {
                    continue;
                }
                let first_start = first_start(members, time);
                let uptake =
                    if usage.is_live { Uptake::Mounted { first_start } } else { Uptake::AtStart { first_start } };
                let variables = usage.variables.iter().filter(|(key, _)| keys.contains(key)).map(|(_, name)| *name);
                let keys: BTreeSet<_> = keys.iter().copied().chain(variables).collect();
                let keys = keys.into_iter().take(MOST_KEYS).map(Name::new).collect();
                changes.push(Change {
                    time,
                    service: service.clone(),
                    kind: ChangeKind::Config,
                    version: None,
                    previous_version: None,
                    instances: Vec::new(),
                    by_sentinel: false,
                    namesakes_in: Vec::new(),
                    setting: Some(Setting { name: format!("configmap/{name}").into(), keys, uptake }),
                });
            }
        }
        changes
    }
}

/// How a pod consumes one ConfigMap.
#[derive(Default)]
struct Usage<'a> {
    /// Whether it takes every key, and not only `keys`.
    is_whole: bool,
    keys: BTreeSet<&'a str>,
    /// Keys, each with the variable that the program knows it by.
    variables: Vec<(&'a str, &'a str)>,
    /// Whether the kubelet passes an edit on to running containers. It does so for a mount without `subPath`.
    is_live: bool,
}

fn usages(spec: &Value) -> BTreeMap<&str, Usage<'_>> {
    let mut usages: BTreeMap<&str, Usage<'_>> = BTreeMap::new();
    let containers = || items(&spec["containers"]).chain(items(&spec["initContainers"]));
    for name in containers().flat_map(|it| items(&it["envFrom"])).filter_map(|it| it["configMapRef"]["name"].as_str()) {
        usages.entry(name).or_default().is_whole = true;
    }
    for variable in containers().flat_map(|it| items(&it["env"])) {
        let reference = &variable["valueFrom"]["configMapKeyRef"];
        if let (Some(name), Some(key)) = (reference["name"].as_str(), reference["key"].as_str()) {
            let usage = usages.entry(name).or_default();
            usage.keys.insert(key);
            usage.variables.extend(variable["name"].as_str().map(|variable| (key, variable)));
        }
    }
    for volume in items(&spec["volumes"]) {
        let is_its = |mount: &&Value| mount["name"] == volume["name"];
        if !containers().flat_map(|it| items(&it["volumeMounts"])).any(|it| is_its(&it)) {
            continue;
        }
        let mut mounts = items(&spec["containers"]).flat_map(|it| items(&it["volumeMounts"])).filter(is_its);
        let is_live = mounts
            .any(|it| ["subPath", "subPathExpr"].iter().all(|field| it[field].as_str().is_none_or(str::is_empty)));
        let projected = items(&volume["projected"]["sources"]).map(|source| &source["configMap"]);
        for source in projected.chain([&volume["configMap"]]) {
            let Some(name) = source["name"].as_str() else { continue };
            let (usage, chosen) = (usages.entry(name).or_default(), &source["items"]);
            usage.is_live |= is_live;
            usage.is_whole |= items(chosen).next().is_none();
            usage.keys.extend(items(chosen).filter_map(|item| item["key"].as_str()));
        }
    }
    usages
}

/// When the data was changed under the workload, and the keys that each writer owns.
fn writes<'m>(
    config_map: &'m KubeObject,
    workload: &KubeObject,
    members: &[&KubeObject],
) -> BTreeMap<Time, BTreeSet<&'m str>> {
    let mut writes: BTreeMap<Time, BTreeSet<&str>> = BTreeMap::new();
    let made = config_map.created();
    let is_edit = |time: &Time| {
        made.is_none_or(|made| *time - made > TimeDelta::seconds(1))
            && workload.created().is_none_or(|installed| *time - installed > INSTALLATION)
    };
    for entry in config_map.list("/metadata/managedFields") {
        let owned = ["f:data", "f:binaryData"].iter().filter_map(|field| entry["fieldsV1"][field].as_object());
        let owned: Vec<_> = owned.collect();
        if let Some(time) = time(&entry["time"]).filter(is_edit).filter(|_| !owned.is_empty()) {
            writes
                .entry(time)
                .or_default()
                .extend(owned.iter().flat_map(|it| it.keys()).filter_map(|it| it.strip_prefix("f:")));
        }
    }
    // One that is younger than a pod or a ReplicaSet that names it was deleted and made again. One that came with the
    // release that first names it, as under a name with a hash in it, is a part of that release.
    let named_it_earlier = |member: &KubeObject, made: Time| {
        member.created().is_some_and(|since| made - since > INSTALLATION)
            && usages(spec(member)).contains_key(config_map.name())
    };
    if let Some(made) = made.filter(|made| members.iter().any(|member| named_it_earlier(member, *made))) {
        let keys = config_map.at("/data").as_object().into_iter().flat_map(|data| data.keys());
        writes.entry(made).or_default().extend(keys.map(String::as_str));
    }
    writes.into_iter().rev().take(MOST_WRITERS).collect()
}

/// Pods that have gone are not seen, so the true first start may be earlier.
fn first_start(members: &[&KubeObject], edited: Time) -> Option<Start> {
    let pods = members.iter().filter(|it| it.kind() == "Pod");
    let statuses = pods.clone().flat_map(|pod| pod.list("/status/containerStatuses"));
    let states =
        statuses.flat_map(|it| [&it["state"]["running"], &it["state"]["terminated"], &it["lastState"]["terminated"]]);
    let starts = members.iter().filter_map(|it| it.created()).chain(states.filter_map(|it| time(&it["startedAt"])));
    let time = starts.filter(|start| *start >= edited).min()?;

    // `kubectl rollout restart` makes a ReplicaSet that differs from the one before it only by an annotation.
    let mut sets: Vec<_> = members.iter().filter(|it| it.kind() == "ReplicaSet").collect();
    sets.sort_by_key(|set| (set.created(), set.name()));
    let is_release =
        match sets.iter().position(|set| set.created().is_some_and(|it| it >= edited && it - time <= INSTALLATION)) {
            Some(at) => at.checked_sub(1).is_none_or(|before| spec(sets[before]) != spec(sets[at])),
            // Without ReplicaSets, a pod that was replaced may run anything.
            None => sets.is_empty() && pods.filter_map(|pod| pod.created()).any(|it| it == time),
        };
    Some(Start { time, is_release })
}

fn spec(object: &KubeObject) -> &Value {
    object.at(if object.kind() == "Pod" { "/spec" } else { "/spec/template/spec" })
}

#[cfg(test)]
mod tests;
