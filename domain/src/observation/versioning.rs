//! What a workload's releases are called.

use std::collections::HashSet;

use serde_json::Value;

use super::{KubeObject, Rollout, VERSION_LABELS};
use crate::Name;

/// Where a workload's version is written. Everything that names one of its releases must ask the same one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Versioning {
    Label,
    /// Its label stays while its image changes, as a chart's `appVersion` or a mesh's `version: v1` often does.
    ImageTag,
}

impl Versioning {
    /// From all of a workload's ReplicaSets or ControllerRevisions.
    pub fn of<'a>(revisions: impl IntoIterator<Item = &'a KubeObject>) -> Self {
        let named = revisions.into_iter().map(template).filter_map(|it| label(it).zip(first_tag(it)));
        let pairs: HashSet<_> = named.collect();
        let (labels, tags): (HashSet<_>, HashSet<_>) = pairs.iter().copied().unzip();
        // A tag that says still less, such as `latest` or a sidecar's, is no better.
        if pairs.len() > labels.len() && tags.len() >= labels.len() { Self::ImageTag } else { Self::Label }
    }

    /// The version of a pod, a workload or a revision. One that lacks the label or the tag goes by the other.
    pub fn version(self, object: &KubeObject) -> Option<Name> {
        let (label, tag) = (label(template(object)), first_tag(template(object)));
        match self {
            Self::Label => label.or(tag),
            Self::ImageTag => tag.or(label),
        }
        .map(Name::new)
    }
}

impl Rollout {
    pub fn versioning(&self) -> Versioning {
        Versioning::of(self.replica_sets.iter().map(AsRef::as_ref))
    }
}

pub fn image_tag(container: &Value) -> Option<&str> {
    let named = container["image"].as_str()?.split('@').next()?.rsplit('/').next()?;
    named.split_once(':').map(|(_, tag)| tag)
}

/// A pod has the shape of its own template.
fn template(object: &KubeObject) -> &Value {
    match object.kind() {
        "Pod" => &object.0,
        _ => object.0.pointer("/data/spec/template").unwrap_or(object.at("/spec/template")),
    }
}

fn label(template: &Value) -> Option<&str> {
    VERSION_LABELS.into_iter().find_map(|label| template["metadata"]["labels"][label].as_str())
}

fn first_tag(template: &Value) -> Option<&str> {
    image_tag(&template["spec"]["containers"][0])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_tag_is_the_version_only_where_it_tells_apart_what_the_label_does_not() {
        for (history, expected) in [
            (&[("1", ":a"), ("1", ":b")][..], "a b"),
            (&[("1", ":a"), ("2", ":b"), ("2", ":c@sha256:0")], "a b c"),
            (&[("1", ":a"), ("2", ":a"), ("2", ":b")], "a a b"),
            (&[("1", ":a"), ("2", ":b"), ("2", ":b")], "1 2 2"),
            (&[("1", ":latest"), ("2", ":latest"), ("3", ":latest"), ("3", ":fix")], "1 2 3 3"),
            (&[("1", "@sha256:0"), ("1", "@sha256:1")], "1 1"),
            (&[("1", ":a")], "1"),
        ] {
            let revision = |(label, tag): &(&str, &str)| {
                let containers = json!([{"image": format!("registry.example:5000/web{tag}")}]);
                let template = json!({"metadata": {"labels": {"version": label}}, "spec": {"containers": containers}});
                KubeObject(json!({"spec": {"template": template}}))
            };
            let revisions: Vec<_> = history.iter().map(revision).collect();
            let versioning = Versioning::of(&revisions);
            let versions: Vec<_> = revisions.iter().map(|it| versioning.version(it).unwrap().to_string()).collect();
            assert_eq!(versions.join(" "), expected);
        }
    }
}
