//! Finds which profiles a service has, and merges those of one resource.

use std::collections::BTreeSet;

use async_trait::async_trait;
use sentinel_domain::{
    ServiceName, Window,
    observation::{Reading, Resource, Stack},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    Pyroscope, SERVICE,
    flame_graph::{FlameGraph, NODES},
};
use crate::{
    labels::{any_of, literally, quoted},
    namespaces,
    source::{Answer, ProfileSource},
};

const TYPE: &str = "__profile_type__";
const NAMESPACES: [&str; 2] = ["namespace", "k8s_namespace_name"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Listing {
    labels_set: Vec<Series>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Series {
    labels: Vec<Pair>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pair {
    name: String,
    value: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Merged {
    flamegraph: Option<FlameGraph>,
}

impl Series {
    fn label(&self, name: &str) -> Option<&str> {
        self.labels.iter().find(|it| it.name == name && !it.value.is_empty()).map(|it| it.value.as_str())
    }

    /// Grafana Alloy names a service `NAMESPACE/CONTAINER` unless it is told otherwise.
    fn namespace(&self) -> Option<&str> {
        NAMESPACES.iter().find_map(|name| self.label(name)).or_else(|| self.label(SERVICE)?.rsplit('/').nth(1))
    }
}

#[async_trait]
impl ProfileSource for Pyroscope {
    async fn stacks(&self, service: &ServiceName, resource: Resource, window: Window) -> Answer<Reading<Stack>> {
        let allowed = self.catalogue.namespaces_of(Some(service));
        let within = any_of(allowed.iter().map(|it| it.as_str()).chain([""]));
        let within = NAMESPACES.iter().filter(|_| !allowed.is_empty()).map(|label| format!("{label}=~{within}"));
        let selector = |services: String| self.selector(within.clone().chain([format!("{SERVICE}=~{services}")]));

        let named = selector(quoted(&format!("(.*/)?{}", literally(self.catalogue.label_of(service)))));
        let question = json!({"matchers": [named], "labelNames": [TYPE, SERVICE, NAMESPACES[0], NAMESPACES[1]]});
        let listing = self.api.json::<Listing>(self.call("Series", window, question)).await?;
        let series = listing
            .body
            .labels_set
            .iter()
            .filter(|it| namespaces::counts(&self.catalogue, Some(service), it.namespace()));

        // The same choice for every window, whatever the order of the listing.
        let types = series.clone().filter_map(|it| it.label(TYPE)).filter(|id| measures(id, resource));
        let Some(id) = types.min() else { return Ok(Reading::from_iter([])) };
        let series = series.filter(|it| it.label(TYPE) == Some(id));
        let names: BTreeSet<_> = series.clone().filter_map(|it| it.label(SERVICE)).collect();
        let question = json!({"profileTypeID": id, "labelSelector": selector(any_of(names)), "maxNodes": NODES});
        let merged = self.api.json::<Merged>(self.call("SelectMergeStacktraces", window, question)).await?;

        let unit = if resource == Resource::Cpu { 1e-9 } else { 1.0 };
        let mut reading = merged.body.flamegraph.as_ref().unwrap_or(&FlameGraph::default()).stacks(unit)?;
        let namespaces: BTreeSet<_> = series.filter_map(Series::namespace).collect();
        if namespaces.len() > 1 {
            reading.gaps.push(namespaces::blend("profiles", service, namespaces));
        }
        Ok(reading)
    }
}

/// A type's id is `NAME:SAMPLE:UNIT:PERIOD:UNIT`, and its name differs between profilers.
fn measures(id: &str, resource: Resource) -> bool {
    let sample = match resource {
        Resource::Cpu => ["cpu", "nanoseconds"],
        Resource::Memory => ["inuse_space", "bytes"],
    };
    id.split(':').skip(1).take(2).eq(sample)
}
