//! Readers for the fields of one Kubernetes object.

use sentinel_domain::{Time, observation::KubeObject};
use serde_json::Value;

pub fn owner(object: &KubeObject) -> Option<(&str, &str)> {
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

/// Whether an object meets a label selector. An empty or absent one selects all.
pub fn selects(selector: &Value, object: &KubeObject) -> bool {
    has_labels(object, &selector["matchLabels"])
        && items(&selector["matchExpressions"]).iter().all(|it| meets(object, it))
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

pub fn message(event: &KubeObject) -> &str {
    event.text("/message").or_else(|| event.text("/note")).unwrap_or_default()
}

pub fn last_seen(event: &KubeObject) -> Option<Time> {
    ["/series/lastObservedTime", "/lastTimestamp", "/eventTime"].iter().find_map(|field| time(event.at(field)))
}

pub fn first_seen(event: &KubeObject) -> Option<Time> {
    time(event.at("/firstTimestamp")).or_else(|| last_seen(event))
}

pub fn is_over(pod: &KubeObject) -> bool {
    matches!(pod.text("/status/phase"), Some("Succeeded" | "Failed"))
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
