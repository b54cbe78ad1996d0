//! Kubernetes objects, indexed for the questions that the rules ask.

use std::collections::{BTreeMap, BTreeSet};

use sentinel_domain::{
    Name, ServiceName, Time,
    observation::{KubeObject, Reading, Versioning, image_tag},
};
use serde_json::Value;

/// Kind, namespace (empty for an object that has none) and name.
type Key<'a> = (&'a str, &'a str, &'a str);

pub struct Cluster<'a> {
    objects: BTreeMap<Key<'a>, &'a KubeObject>,
    /// By the object that they are about, newest first.
    events: BTreeMap<Key<'a>, Vec<&'a KubeObject>>,
    /// Live pods by namespace, label and value.
    labelled: BTreeMap<Key<'a>, Vec<&'a KubeObject>>,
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
        let mut revisions: BTreeMap<Key<'a>, Vec<&'a KubeObject>> = BTreeMap::new();
        for revision in cluster.all("ReplicaSet").chain(cluster.all("ControllerRevision")) {
            if let Some((kind, name)) = owner(revision) {
                revisions.entry((kind, namespace(revision), name)).or_default().push(revision);
            }
        }
        cluster.versionings = revisions.into_iter().map(|(workload, all)| (workload, Versioning::of(all))).collect();
        cluster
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
        self.all("Pod").filter(|pod| {
            !matches!(pod.text("/status/phase"), Some("Succeeded" | "Failed"))
                && pod.at("/metadata/deletionTimestamp").is_null()
        })
    }

    /// The pods with every label of a selector.
    pub fn selected(&self, namespace: &'a str, selector: &'a Value) -> impl Iterator<Item = &'a KubeObject> {
        let with_label = |(label, value)| self.labelled.get(&(namespace, label, text(value))).map_or(&[][..], |it| it);
        let fewest = entries(selector).map(with_label).min_by_key(|pods| pods.len()).unwrap_or_default();
        fewest.iter().copied().filter(move |pod| has_labels(pod, selector))
    }

    /// The messages of an object's events that have one of the reasons, newest first.
    pub fn messages(&self, object: &'a KubeObject, reasons: &[&str]) -> Vec<&'a str> {
        let events = self.events.get(&(object.kind(), namespace(object), object.name())).into_iter().flatten();
        events.filter(|event| reasons.contains(&text(event.at("/reason")))).map(|event| message(event)).collect()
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

fn owner(object: &KubeObject) -> Option<(&str, &str)> {
    let owner = object.list("/metadata/ownerReferences").first()?;
    Some((owner["kind"].as_str()?, owner["name"].as_str()?))
}

pub fn app(object: &KubeObject) -> Option<&str> {
    object
        .label("app.kubernetes.io/name")
        .or_else(|| object.label("app"))
        .or_else(|| object.label("tags.datadoghq.com/service"))
}

pub fn condition<'a>(object: &'a KubeObject, kind: &str) -> Option<&'a Value> {
    object.list("/status/conditions").iter().find(|condition| condition["type"] == kind)
}

pub fn is_ready(pod: &KubeObject) -> bool {
    match condition(pod, "Ready") {
        Some(ready) => ready["status"] == "True",
        None => {
            pod.text("/status/phase") == Some("Running")
                && pod.list("/status/containerStatuses").iter().all(|status| status["ready"] != false)
        }
    }
}

pub fn has_labels(object: &KubeObject, labels: &Value) -> bool {
    entries(labels).all(|(label, value)| object.label(label) == value.as_str())
}

/// Whether an object's labels meet one entry of a `matchExpressions`.
pub fn meets(object: &KubeObject, expression: &Value) -> bool {
    let (label, values) = (object.label(text(&expression["key"])), items(&expression["values"]));
    let is_listed = label.is_some_and(|label| values.iter().any(|value| value == label));
    let numbers = || Some((label?.parse::<i64>().ok()?, text(values.first()?).parse::<i64>().ok()?));
    match text(&expression["operator"]) {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => label.is_some(),
        "DoesNotExist" => label.is_none(),
        "Gt" => numbers().is_some_and(|(own, bound)| own > bound),
        "Lt" => numbers().is_some_and(|(own, bound)| own < bound),
        _ => true,
    }
}

pub fn namespace(object: &KubeObject) -> &str {
    object.namespace().unwrap_or_default()
}

fn message(event: &KubeObject) -> &str {
    event.text("/message").or_else(|| event.text("/note")).unwrap_or_default()
}

fn last_seen(event: &KubeObject) -> Option<Time> {
    ["/series/lastObservedTime", "/lastTimestamp", "/eventTime"].iter().find_map(|field| time(event.at(field)))
}

pub fn time(value: &Value) -> Option<Time> {
    value.as_str()?.parse().ok()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

/// `a=b, c=d`
pub fn labels_text(labels: &Value) -> String {
    entries(labels).map(|(label, value)| format!("{label}={}", text(value))).collect::<Vec<_>>().join(", ")
}

/// A resource quantity such as `250m` or `1Gi`.
pub fn quantity(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str() else { return value.as_f64() };
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = &text[number.len()..];
    let power = |prefix: &str| ["K", "M", "G", "T", "P", "E"].iter().position(|it| prefix.eq_ignore_ascii_case(it));
    let factor = match (unit, unit.strip_suffix('i')) {
        ("", _) => 1.0,
        ("m", _) => 1e-3,
        (_, Some(prefix)) => 1024f64.powi(power(prefix)? as i32 + 1),
        (prefix, None) => 1000f64.powi(power(prefix)? as i32 + 1),
    };
    Some(number.parse::<f64>().ok()? * factor)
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
