//! Which Services a pod's configuration names. A call graph seldom has the database, and never has a call that a pod
//! did not live to make.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
};

use sentinel_domain::{ServiceName, observation::KubeObject};

use super::{
    cluster::Cluster,
    containers,
    fields::{entries, items, namespace, text},
    references::{self, CONFIG_MAP},
};

const MOST_NEEDS: usize = 20;
/// Only the start of a value is read.
const MOST_BYTES: usize = 16_000;

/// Namespace and name.
type Id<'a> = (&'a str, &'a str);
/// Namespace, and a label with its value.
type Label<'a> = (&'a str, (&'a str, &'a str));

/// Each index is built when it is first asked for, as a healthy cluster needs none.
pub struct Needs<'c, 'a> {
    cluster: &'c Cluster<'a>,
    /// The Services that each ConfigMap names.
    configured: OnceCell<BTreeMap<Id<'a>, BTreeSet<Id<'a>>>>,
    /// For each Service, a pod behind another that names it.
    callers: OnceCell<BTreeMap<Id<'a>, &'a KubeObject>>,
    /// Services by namespace and by the first label and value of their selectors.
    selecting: OnceCell<BTreeMap<Label<'a>, Vec<&'a KubeObject>>>,
    /// For each Service, the workloads whose pods it selects or would.
    backing: OnceCell<BTreeMap<Id<'a>, BTreeSet<ServiceName>>>,
}

impl<'c, 'a> Needs<'c, 'a> {
    pub fn new(cluster: &'c Cluster<'a>) -> Self {
        let (configured, callers, selecting, backing) = Default::default();
        Self { cluster, configured, callers, selecting, backing }
    }

    /// The other services that a pod names, at most 20.
    pub fn of(&self, pod: &'a KubeObject) -> Vec<ServiceName> {
        let behind = |id: Id<'a>| self.backing().get(&id).cloned().unwrap_or_else(|| [ServiceName::new(id.1)].into());
        let mut needs: BTreeSet<_> = self.named_by(pod).into_iter().flat_map(behind).collect();
        needs.remove(&self.cluster.service_of(pod));
        needs.into_iter().take(MOST_NEEDS).collect()
    }

    pub fn caller_of(&self, service: &'a KubeObject) -> Option<&'a KubeObject> {
        let index =
            || self.cluster.pods().flat_map(|pod| self.named_by(pod).into_iter().map(move |id| (id, pod))).collect();
        self.callers.get_or_init(index).get(&(namespace(service), service.name())).copied()
    }

    /// The Services that select the pods of a workload's template.
    pub fn services_of(&self, workload: &'a KubeObject) -> Vec<&'a KubeObject> {
        let selecting = self.selecting.get_or_init(|| {
            let mut index: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for service in self.cluster.all("Service") {
                if let Some((label, value)) = entries(service.at("/spec/selector")).next() {
                    index.entry((namespace(service), (label, text(value)))).or_default().push(service);
                }
            }
            index
        });
        let labels = workload.at("/spec/template/metadata/labels");
        let candidates =
            entries(labels).filter_map(|(label, value)| selecting.get(&(namespace(workload), (label, text(value)))));
        let selects = |it: &&KubeObject| entries(it.at("/spec/selector")).all(|(label, value)| labels[label] == *value);
        candidates.flatten().copied().filter(selects).collect()
    }

    fn backing(&self) -> &BTreeMap<Id<'a>, BTreeSet<ServiceName>> {
        self.backing.get_or_init(|| {
            let mut index: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
            let workloads = ["Deployment", "StatefulSet", "DaemonSet"].into_iter().flat_map(|it| self.cluster.all(it));
            let by_template =
                workloads.flat_map(|it| self.services_of(it).into_iter().map(move |service| (service, it)));
            // A label that an operator sets, such as a database's role, is only on the pod.
            let by_pod = self.cluster.all("Service").filter_map(|service| {
                Some((service, self.cluster.selected(namespace(service), service.at("/spec/selector")).next()?))
            });
            for (service, behind) in by_template.chain(by_pod) {
                index.entry((namespace(service), service.name())).or_default().insert(self.cluster.service_of(behind));
            }
            index
        })
    }

    fn named_by(&self, pod: &'a KubeObject) -> BTreeSet<Id<'a>> {
        let configured = self.configured.get_or_init(|| {
            let named = |map: &'a KubeObject| {
                references::values(map).flat_map(|it| self.named_in(it, namespace(map))).collect()
            };
            self.cluster.all(CONFIG_MAP).map(|map| ((namespace(map), map.name()), named(map))).collect()
        });
        let (space, spec) = (namespace(pod), pod.at("/spec"));
        let texts = containers::all(spec).flat_map(|it| {
            let variables = items(&it["env"]).iter().map(|variable| &variable["value"]);
            variables.chain(items(&it["command"])).chain(items(&it["args"])).map(text)
        });
        let maps = containers::all(spec).flat_map(references::in_environment).chain(references::in_volumes(spec));
        let maps = maps.filter(|it| it.kind == CONFIG_MAP).flat_map(|it| match it.key {
            Some(key) => {
                let map = self.cluster.get(CONFIG_MAP, space, it.name);
                self.named_in(map.map_or("", |map| text(&map.at("/data")[key])), space)
            }
            None => configured.get(&(space, it.name)).into_iter().flatten().copied().collect(),
        });
        texts.flat_map(|it| self.named_in(it, space)).chain(maps).collect()
    }

    /// A host may be `service`, `service.namespace…` or `pod.service…`.
    fn named_in(&self, value: &'a str, space: &'a str) -> Vec<Id<'a>> {
        let value = &value[..value.floor_char_boundary(MOST_BYTES)];
        let hosts = value.split(|c: char| !c.is_ascii_alphanumeric() && !"-._".contains(c));
        let service = |host: &'a str| {
            let mut labels = host.split('.');
            let (first, second, third) = (labels.next()?, labels.next(), labels.next());
            let is_pod =
                |service| first.rsplit_once('-').is_some_and(|(_, it)| it.parse::<u32>().is_ok()) && service != space;
            let ids = [
                Some((second.unwrap_or(space), first)),
                second.filter(|it| is_pod(*it)).map(|it| (third.unwrap_or(space), it)),
            ];
            ids.into_iter().flatten().find(|(space, name)| self.cluster.get("Service", space, name).is_some())
        };
        hosts.filter_map(service).collect()
    }
}
