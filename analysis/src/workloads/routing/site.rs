//! Workloads and Services, indexed for the question of who reaches whom.

use std::collections::{BTreeMap, BTreeSet};

use sentinel_domain::{Name, ServiceName, Time, observation::KubeObject};
use serde_json::Value;

use super::settings::{self, Variables, own_containers};
use crate::{
    stats::elapsed,
    workloads::{
        cluster::Cluster,
        fields::{entries, namespace, time},
    },
};

/// The most pods of one Service or workload that are looked at.
pub const MOST_PODS: usize = 50;
/// The most Services or workloads that a name which matches none is compared with.
pub const MOST_COMPARED: usize = 500;
/// An edit this shortly before the alert may be its cause.
const RECENT_SECONDS: f64 = 3600.0;
/// Objects that are written within this time of most of a namespace's were installed with them.
const INSTALL_SECONDS: f64 = 120.0;

/// Namespace and name.
pub type Key<'a> = (&'a str, &'a str);

pub fn key(object: &KubeObject) -> Key<'_> {
    (namespace(object), object.name())
}

/// A Deployment, StatefulSet or DaemonSet.
pub struct Workload<'a> {
    pub object: &'a KubeObject,
    pub service: ServiceName,
    pub pods: Vec<&'a KubeObject>,
    /// Its ReplicaSets, the present one first.
    pub revisions: Vec<&'a KubeObject>,
    /// Of each container of its template.
    pub variables: Vec<Variables<'a>>,
    /// The Services that select it.
    pub fronts: Vec<&'a KubeObject>,
}

impl<'a> Workload<'a> {
    pub fn namespace(&self) -> &'a str {
        namespace(self.object)
    }

    pub fn spec(&self) -> &'a Value {
        self.object.at("/spec/template/spec")
    }

    /// `Deployment cart`
    pub fn title(&self) -> String {
        format!("{} {}", self.object.kind(), self.object.name())
    }

    pub fn is_wanted(&self) -> bool {
        *self.object.at("/spec/replicas") != 0
    }

    /// What dates its template. The workload itself is also written whenever it is scaled.
    pub fn release(&self) -> &'a KubeObject {
        self.revisions.first().unwrap_or(&self.object)
    }

    pub fn template_has(&self, selector: &Value) -> bool {
        let labels = self.object.at("/spec/template/metadata/labels");
        entries(selector).all(|(label, value)| labels[label] == *value)
    }
}

pub struct Site<'a> {
    pub cluster: &'a Cluster<'a>,
    pub alert_at: Time,
    workloads: BTreeMap<Key<'a>, Workload<'a>>,
    /// The workload of each pod.
    owners: BTreeMap<Key<'a>, Key<'a>>,
    /// The pods that each Service selects.
    backends: BTreeMap<Key<'a>, Vec<&'a KubeObject>>,
    by_ip: BTreeMap<&'a str, &'a KubeObject>,
    /// The namespaces whose Services are here, each with the time by which half of those existed.
    installed: BTreeMap<&'a str, Option<Time>>,
}

impl<'a> Site<'a> {
    pub fn new(cluster: &'a Cluster<'a>, alert_at: Time) -> Self {
        let (mut workloads, mut by_service) = (BTreeMap::new(), BTreeMap::new());
        for object in ["Deployment", "StatefulSet", "DaemonSet"].into_iter().flat_map(|kind| cluster.all(kind)) {
            let containers = own_containers(object.at("/spec/template/spec"));
            let variables = containers.map(|it| settings::variables(cluster, namespace(object), it)).collect();
            // An operator's workload has an owner, but its pods go by its own name.
            let service = ServiceName::new(object.assigned_service().unwrap_or(object.name()));
            by_service.entry((namespace(object), service.clone())).or_insert(key(object));
            let (pods, revisions, fronts) = Default::default();
            workloads.entry(key(object)).or_insert(Workload { object, service, pods, revisions, variables, fronts });
        }
        let mut owners = BTreeMap::new();
        for object in cluster.pods().chain(cluster.all("ReplicaSet")) {
            let Some(owner) = by_service.get(&(namespace(object), cluster.service_of(object))) else { continue };
            let Some(workload) = workloads.get_mut(owner) else { continue };
            if object.kind() == "Pod" {
                owners.insert(key(object), *owner);
                workload.pods.push(object);
            } else {
                workload.revisions.push(object);
            }
        }
        for workload in workloads.values_mut() {
            workload.revisions.sort_by_cached_key(|it| std::cmp::Reverse((it.revision(), it.created())));
            workload.pods.truncate(MOST_PODS);
        }
        let (mut backends, mut by_ip) = (BTreeMap::new(), BTreeMap::new());
        let mut times: BTreeMap<&str, Vec<Option<Time>>> = BTreeMap::new();
        for service in cluster.all("Service") {
            let pods: Vec<_> = cluster.selected(namespace(service), service.at("/spec/selector")).collect();
            for owner in pods.iter().filter_map(|pod| owners.get(&key(pod))).collect::<BTreeSet<_>>() {
                workloads.entry(*owner).and_modify(|it| it.fronts.push(service));
            }
            backends.insert(key(service), pods);
            by_ip.extend(cluster_ip(service).map(|ip| (ip, service)));
            times.entry(namespace(service)).or_default().push(service.created());
        }
        let median = |mut times: Vec<Option<Time>>| {
            times.sort();
            times[(times.len() - 1) / 2]
        };
        let installed = times.into_iter().map(|(namespace, times)| (namespace, median(times))).collect();
        Self { cluster, alert_at, workloads, owners, backends, by_ip, installed }
    }

    pub fn workloads(&self) -> impl Iterator<Item = &Workload<'a>> {
        self.workloads.values()
    }

    pub fn workloads_in(&self, namespace: &'a str) -> impl Iterator<Item = &Workload<'a>> {
        self.workloads.range((namespace, "")..).take_while(move |(key, _)| key.0 == namespace).map(|(_, it)| it)
    }

    pub fn workload(&'a self, namespace: &'a str, name: &'a str) -> Option<&'a Workload<'a>> {
        self.workloads.get(&(namespace, name))
    }

    pub fn owner(&self, pod: &'a KubeObject) -> Option<&Workload<'a>> {
        self.workloads.get(self.owners.get(&key(pod))?)
    }

    pub fn backends(&self, service: &'a KubeObject) -> &[&'a KubeObject] {
        self.backends.get(&key(service)).map_or(&[], Vec::as_slice)
    }

    /// An object that stands for whatever serves behind a Service.
    pub fn behind(&'a self, service: &'a KubeObject) -> &'a KubeObject {
        let namesake = || Some(self.workload(namespace(service), service.name())?.object);
        self.backends(service).first().copied().or_else(namesake).unwrap_or(service)
    }

    pub fn at_ip(&self, ip: &str) -> Option<&'a KubeObject> {
        self.by_ip.get(ip).copied()
    }

    /// Whether a Service that is not here does not exist. Without any, the namespace may simply not have been read.
    pub fn has_services_of(&self, namespace: &str) -> bool {
        self.installed.contains_key(namespace) && self.cluster.has_every("Service")
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &'a str> {
        self.installed.keys().copied()
    }

    /// The last write to any of the objects, if it came shortly before the alert and apart from their installation.
    pub fn recently(&self, objects: impl IntoIterator<Item = &'a KubeObject>) -> Option<Time> {
        let recent = objects.into_iter().filter_map(|object| {
            let written = written(object).filter(|it| elapsed(*it, self.alert_at) <= RECENT_SECONDS)?;
            let installed = self.installed.get(namespace(object)).copied().flatten();
            installed.is_none_or(|installed| elapsed(installed, written) > INSTALL_SECONDS).then_some(written)
        });
        recent.max()
    }

    /// How a failing call may name a Service.
    pub fn names_of(&self, service: &'a KubeObject) -> Vec<Name> {
        let pods = self.backends(service).iter().take(3).filter_map(|pod| pod.text("/status/podIP"));
        [service.name()].into_iter().chain(cluster_ip(service)).chain(pods).map(Name::new).collect()
    }
}

/// A controller writes a ReplicaSet to scale it, and anything to report its status. Neither is an edit.
fn written(object: &KubeObject) -> Option<Time> {
    let writes = object.list("/metadata/managedFields").iter().filter(|_| object.kind() != "ReplicaSet");
    writes.filter(|it| it["subresource"].is_null()).filter_map(|it| time(&it["time"])).chain(object.created()).max()
}

pub fn cluster_ip(service: &KubeObject) -> Option<&str> {
    service.text("/spec/clusterIP").filter(|ip| !matches!(*ip, "" | "None"))
}

/// Its name leads straight to its pods, so its own ports do not matter.
pub fn is_headless(service: &KubeObject) -> bool {
    service.text("/spec/clusterIP") == Some("None")
}

pub fn number(port: &Value) -> Option<u16> {
    port.as_u64()?.try_into().ok()
}

pub fn ports(service: &KubeObject) -> impl Iterator<Item = u16> {
    service.list("/spec/ports").iter().filter_map(|it| number(&it["port"]))
}

pub fn protocol(port: &Value) -> &str {
    port["protocol"].as_str().unwrap_or("TCP")
}

/// Where a Service's port leads: a number, or the name of a container's port.
pub fn target(port: &Value) -> &Value {
    port.get("targetPort").unwrap_or(&port["port"])
}
