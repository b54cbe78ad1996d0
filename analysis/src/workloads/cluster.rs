//! Kubernetes objects, indexed for the questions that the rules ask.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use sentinel_domain::{
    Name, ServiceName, Time,
    observation::{KubeObject, Reading, Versioning, image_tag},
};
use serde_json::Value;

use super::{
    fields::{app, entries, has_labels, is_over, last_seen, message, namespace, owner, text},
    room,
};
use crate::stats::elapsed;

/// How much older than the alert an export may be.
const EXPORT_LAG: TimeDelta = TimeDelta::minutes(3);
/// How far an event's time may be from the truth, where it was rebuilt from a printed age.
const COARSE_SECONDS: f64 = 120.0;

/// Kind, namespace (empty for an object that has none) and name.
type Key<'a> = (&'a str, &'a str, &'a str);
/// The pods that hold a place on a node, and what they request by resource.
type Load<'a> = (Vec<&'a KubeObject>, BTreeMap<&'a str, f64>);

pub struct Cluster<'a> {
    objects: BTreeMap<Key<'a>, &'a KubeObject>,
    /// By the object that they are about, newest first.
    events: BTreeMap<Key<'a>, Vec<&'a KubeObject>>,
    /// Live pods by namespace, label and value.
    labelled: BTreeMap<Key<'a>, Vec<&'a KubeObject>>,
    /// Pods by workload, without those that are being deleted.
    families: BTreeMap<Key<'a>, Vec<&'a KubeObject>>,
    /// By node. Empty unless a pod waits for a node.
    placed: BTreeMap<&'a str, Load<'a>>,
    newest_event: Option<Time>,
    /// By workload, for those whose revisions are here.
    versionings: BTreeMap<Key<'a>, Versioning>,
    /// The first word of each gap and of each item in it, which is how a source names the kinds that it could not list.
    hidden: BTreeSet<&'a str>,
    truncated: bool,
}

impl<'a> Cluster<'a> {
    pub fn new(reading: &'a Reading<KubeObject>) -> Self {
        let mut cluster = Self {
            objects: BTreeMap::new(),
            events: BTreeMap::new(),
            labelled: BTreeMap::new(),
            families: BTreeMap::new(),
            placed: BTreeMap::new(),
            newest_event: None,
            versionings: BTreeMap::new(),
            hidden: reading
                .gaps
                .iter()
                .flat_map(|gap| gap.detail.split(", "))
                .filter_map(|it| it.split(' ').next())
                .collect(),
            truncated: reading.truncated,
        };
        for object in reading.iter() {
            if object.kind() == "Event" {
                let about = object.0.get("involvedObject").unwrap_or(object.at("/regarding"));
                let key = (text(&about["kind"]), namespace(object), text(&about["name"]));
                cluster.events.entry(key).or_default().push(object);
                cluster.newest_event = cluster.newest_event.max(last_seen(object));
            } else {
                cluster.objects.insert((object.kind(), namespace(object), object.name()), object);
            }
        }
        for events in cluster.events.values_mut() {
            events.sort_by_cached_key(|event| (std::cmp::Reverse(last_seen(event)), message(event)));
        }
        let pods: Vec<_> = cluster.pods().collect();
        for pod in pods {
            for (label, value) in entries(pod.at("/metadata/labels")) {
                cluster.labelled.entry((namespace(pod), label, text(value))).or_default().push(pod);
            }
        }
        cluster.place_pods();
        let mut revisions: BTreeMap<Key<'a>, Vec<&'a KubeObject>> = BTreeMap::new();
        for revision in cluster.all("ReplicaSet").chain(cluster.all("ControllerRevision")) {
            if let Some((kind, name)) = owner(revision) {
                revisions.entry((kind, namespace(revision), name)).or_default().push(revision);
            }
        }
        cluster.versionings = revisions.into_iter().map(|(workload, all)| (workload, Versioning::of(all))).collect();
        cluster
    }

    fn place_pods(&mut self) {
        let is_any_waiting = self.pods().any(|pod| pod.text("/spec/nodeName").is_none());
        for pod in Vec::from_iter(self.all("Pod")) {
            if pod.at("/metadata/deletionTimestamp").is_null() {
                self.families.entry(self.workload(pod)).or_default().push(pod);
            }
            if let Some(node) = pod.text("/spec/nodeName").filter(|_| is_any_waiting && !is_over(pod)) {
                self.placed.entry(node).or_default().0.push(pod);
            }
        }
        self.placed.values_mut().for_each(|(pods, requested)| *requested = room::total(pods));
    }

    /// The version that a pod runs, as its workload's deploys name it.
    pub fn version(&self, pod: &KubeObject) -> Option<Name> {
        let by_tag = || {
            let (kind, name) = owner(pod)?;
            let parent = self.get(kind, namespace(pod), name)?;
            let (kind, name) = owner(parent).filter(|_| kind == "ReplicaSet").unwrap_or((kind, name));
            self.versionings.get(&(kind, namespace(pod), name)).filter(|it| **it == Versioning::ImageTag)?;
            // A mesh may have put its proxy before the template's first container.
            let first = parent.at("/spec/template/spec/containers/0/name");
            image_tag(pod.list("/spec/containers").iter().find(|it| it["name"] == *first)?).map(Name::new)
        };
        by_tag().or_else(|| Versioning::Label.version(pod))
    }

    /// Whether an object of this kind that is not here does not exist. A rule that rests on an absence must ask.
    pub fn has_every(&self, kind: &str) -> bool {
        !self.truncated && !self.hidden.contains(kind)
    }

    /// In order of namespace and name.
    pub fn all(&self, kind: &'a str) -> impl Iterator<Item = &'a KubeObject> {
        self.objects.range((kind, "", "")..).take_while(move |(key, _)| key.0 == kind).map(|(_, object)| *object)
    }

    pub fn within(&self, kind: &'a str, namespace: &'a str) -> impl Iterator<Item = &'a KubeObject> {
        let is_within = move |key: &Key<'_>| key.0 == kind && key.1 == namespace;
        self.objects.range((kind, namespace, "")..).take_while(move |(key, _)| is_within(key)).map(|(_, it)| *it)
    }

    pub fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<&'a KubeObject> {
        self.objects.get(&(kind, namespace, name)).copied()
    }

    /// The pods that should be serving: not those that have finished or are being deleted.
    pub fn pods(&self) -> impl Iterator<Item = &'a KubeObject> {
        self.all("Pod").filter(|pod| !is_over(pod) && pod.at("/metadata/deletionTimestamp").is_null())
    }

    /// The pods with every label of a selector.
    pub fn selected(&self, namespace: &'a str, selector: &'a Value) -> impl Iterator<Item = &'a KubeObject> {
        let with_label = |(label, value)| self.labelled.get(&(namespace, label, text(value))).map_or(&[][..], |it| it);
        let fewest = entries(selector).map(with_label).min_by_key(|pods| pods.len()).unwrap_or_default();
        fewest.iter().copied().filter(move |pod| has_labels(pod, selector))
    }

    /// An object's events that have one of the reasons, newest first. A StatefulSet's pods reuse their names, so those
    /// about an earlier namesake are left out.
    pub fn events(&self, object: &'a KubeObject, reasons: &[&str]) -> Vec<&'a KubeObject> {
        let is_about_it = |event: &KubeObject| {
            let uid = event.text("/involvedObject/uid").or(event.text("/regarding/uid"));
            // The kubelet gives a node's name as its UID.
            uid.zip(object.uid()).is_none_or(|(told, own)| told == own || told == object.name())
                && last_seen(event)
                    .zip(object.created())
                    .is_none_or(|(seen, born)| elapsed(seen, born) < COARSE_SECONDS)
        };
        let events = self.events.get(&(object.kind(), namespace(object), object.name())).into_iter().flatten().copied();
        events.filter(|event| reasons.contains(&text(event.at("/reason"))) && is_about_it(event)).collect()
    }

    pub fn messages(&self, object: &'a KubeObject, reasons: &[&str]) -> Vec<&'a str> {
        self.events(object, reasons).into_iter().map(message).collect()
    }

    /// The events of every pod that a pod's controller has had, going by their names.
    pub fn events_of_siblings(&self, pod: &'a KubeObject) -> impl Iterator<Item = &'a KubeObject> {
        let (space, stem) = (namespace(pod), pod.name().rsplit_once('-').map_or(pod.name(), |(stem, _)| stem));
        let near = self.events.range(("Pod", space, stem)..);
        near.take_while(move |(key, _)| key.0 == "Pod" && key.1 == space && key.2.starts_with(stem))
            .filter(move |(key, _)| key.2.rsplit_once('-').is_some_and(|(its, _)| its == stem))
            .flat_map(|(_, events)| events.iter().copied())
    }

    /// A time at which the objects had not yet been read.
    pub fn read_after(&self, alert_at: Time) -> Time {
        let earliest = alert_at.checked_sub_signed(EXPORT_LAG).unwrap_or(alert_at);
        self.newest_event.map_or(earliest, |newest| newest.max(earliest))
    }

    pub fn controller(&self, pod: &KubeObject) -> Option<&'a KubeObject> {
        let (kind, name) = owner(pod)?;
        self.get(kind, namespace(pod), name)
    }

    /// The object that a person would edit to change a pod or a ReplicaSet.
    fn workload(&self, object: &'a KubeObject) -> Key<'a> {
        let own = (object.kind(), object.name());
        let (kind, name) = owner(object).filter(|_| matches!(own.0, "Pod" | "ReplicaSet")).unwrap_or(own);
        let above = self.controller(object).filter(|it| it.kind() == "ReplicaSet").and_then(owner);
        let (kind, name) = above.unwrap_or((kind, name));
        (kind, namespace(object), name)
    }

    /// `Deployment web`
    pub fn workload_text(&self, object: &'a KubeObject) -> String {
        let (kind, _, name) = self.workload(object);
        format!("{kind} {name}")
    }

    /// The pods of a pod's workload, itself and those that have ended included.
    pub fn siblings(&self, pod: &'a KubeObject) -> impl Iterator<Item = &'a KubeObject> {
        self.families.get(&self.workload(pod)).into_iter().flatten().copied()
    }

    pub fn running_on(&self, node: &'a KubeObject) -> impl Iterator<Item = &'a KubeObject> {
        self.placed.get(node.name()).into_iter().flat_map(|(pods, _)| pods).copied()
    }

    /// What the pods that were read request of a node.
    pub fn requested_on(&self, node: &KubeObject, resource: &str) -> f64 {
        self.placed.get(node.name()).and_then(|(_, requested)| requested.get(resource)).copied().unwrap_or(0.0)
    }

    /// The workload that an object belongs to, whose name is taken as the service's unless the catalogue gave another.
    pub fn service_of(&self, object: &KubeObject) -> ServiceName {
        if let Some(service) = object.assigned_service() {
            return service.into();
        }
        let (kind, name) = owner(object).unwrap_or((object.kind(), object.name()));
        ServiceName::new(match kind {
            "ReplicaSet" => match self.get(kind, namespace(object), name).and_then(owner) {
                Some((_, deployment)) => deployment,
                None => name.rsplit_once('-').map_or(name, |(deployment, _)| deployment),
            },
            "Pod" | "Node" => app(object).unwrap_or(object.name()),
            "Deployment" | "StatefulSet" | "DaemonSet" | "Job" => name,
            _ => object.name(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_whose_label_outlasts_releases_goes_by_its_own_containers_tag() {
        let container = |name: &str, tag: &str| json!({"name": name, "image": format!("{name}:{tag}")});
        let object = |kind: &str, name: &str, (owner_kind, owner): (&str, &str), tag: &str| {
            let (labels, owners) = (json!({"version": "v1"}), json!([{"kind": owner_kind, "name": owner}]));
            let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container("app", tag)]}});
            let metadata = json!({"name": name, "labels": labels, "ownerReferences": owners});
            KubeObject(match kind {
                "Pod" => {
                    let containers = [container("proxy", "9"), container("app", tag)];
                    json!({"kind": kind, "metadata": metadata, "spec": {"containers": containers}})
                }
                "ControllerRevision" => {
                    json!({"kind": kind, "metadata": metadata, "data": {"spec": {"template": template}}})
                }
                _ => json!({"kind": kind, "metadata": metadata, "spec": {"template": template}}),
            })
        };
        let reading = Reading::from_iter([
            object("ReplicaSet", "web-1", ("Deployment", "web"), "a"),
            object("ReplicaSet", "web-2", ("Deployment", "web"), "b"),
            object("Pod", "1", ("ReplicaSet", "web-2"), "b"),
            object("StatefulSet", "db", ("Database", "db"), "d"),
            object("ControllerRevision", "db-1", ("StatefulSet", "db"), "c"),
            object("ControllerRevision", "db-2", ("StatefulSet", "db"), "d"),
            object("Pod", "2", ("StatefulSet", "db"), "c"),
            object("ReplicaSet", "api-1", ("Deployment", "api"), "e"),
            object("Pod", "3", ("ReplicaSet", "api-1"), "e"),
        ]);
        let cluster = Cluster::new(&reading);
        let versions: Vec<_> = cluster.pods().filter_map(|pod| cluster.version(pod)).collect();
        assert_eq!(versions, ["b", "c", "v1"].map(Name::new));
    }
}
