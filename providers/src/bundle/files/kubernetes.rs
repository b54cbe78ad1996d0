//! `kubernetes.json`: API objects, as `kubectl get -o json` prints them.

use std::{collections::BTreeMap, sync::Arc};

use sentinel_domain::observation::KubeObject;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::bundle::{
    error::{Cause, Flaw},
    read::{Lines, json},
};

const WORKLOADS: [&str; 3] = ["Deployment", "ReplicaSet", "StatefulSet"];

/// The counts of a workload on which its health and a rollback depend. One left as text would be read as absent.
const COUNTS: [&str; 7] = [
    "/metadata/generation",
    "/spec/replicas",
    "/status/observedGeneration",
    "/status/replicas",
    "/status/readyReplicas",
    "/status/updatedReplicas",
    "/status/availableReplicas",
];

#[derive(Deserialize)]
struct List<'a> {
    kind: Option<String>,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// Takes a List, a single object, or several of either, as repeated `kubectl get >>` leaves.
pub fn read(lines: &mut Lines<'_>) -> Result<Vec<Arc<KubeObject>>, Flaw> {
    let mut objects = BTreeMap::new();
    json::objects(lines, |line, text| {
        let List { kind, items } = json::parse(line, text)?;
        // The API server names the kind once, as in `PodList`, and not on each item.
        let item_kind = kind.as_deref().and_then(|kind| kind.strip_suffix("List"));
        let items = match items {
            Some(items) => items.into_iter().map(RawValue::get).collect(),
            None if item_kind.is_some() => Vec::new(),
            None => vec![text],
        };
        for item in items {
            let object =
                to_object(item, item_kind).map_err(|cause| Flaw::at(json::line_of(line, text, item), cause))?;
            // Of two exports of one object, the later holds its state.
            let key = identity(&object);
            if objects.get(&key).is_none_or(|kept: &Arc<_>| version(kept) <= version(&object)) {
                objects.insert(key, Arc::new(object));
            }
        }
        Ok(())
    })?;
    Ok(objects.into_values().collect())
}

fn to_object(text: &str, item_kind: Option<&str>) -> Result<KubeObject, Cause> {
    let mut value: Value = serde_json::from_str(text).map_err(|_| "the item holds a number that is out of range")?;
    let fields = value.as_object_mut().ok_or("the item is not a JSON object")?;
    if let Some(kind) = item_kind {
        fields.entry("kind").or_insert_with(|| kind.into());
    }
    // A custom resource may use the same names for anything.
    let is_workload = fields.get("kind").is_some_and(|kind| WORKLOADS.iter().any(|workload| kind == workload));
    for pointer in COUNTS.into_iter().filter(|_| is_workload) {
        if let Some(count) = value.pointer_mut(pointer).filter(|count| !count.is_null() && !count.is_i64()) {
            let whole = json::whole_number(count.to_string().trim_matches('"'));
            *count = whole.ok_or_else(|| format!("the object's {pointer} is not a whole number"))?.into();
        }
    }
    let object = KubeObject(value);
    if object.kind().is_empty() || object.name().is_empty() {
        return Err("the object has no \"kind\" or no \"metadata.name\"; use the output of kubectl get -o json".into());
    }
    Ok(object)
}

fn identity(object: &KubeObject) -> [String; 5] {
    let group = object.text("/apiVersion").and_then(|version| version.split_once('/')).map(|(group, _)| group);
    [object.namespace(), Some(object.kind()), Some(object.name()), group, object.uid()]
        .map(|part| part.unwrap_or_default().to_owned())
}

fn version(object: &KubeObject) -> Option<u64> {
    object.text("/metadata/resourceVersion")?.parse().ok()
}
