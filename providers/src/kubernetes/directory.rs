//! Which service an object belongs to: by the catalogue where it says, and by names and labels where it does not.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use sentinel_domain::{
    Name, ServiceName,
    catalogue::{Catalogue, Entry},
    observation::{KubeObject, Reading},
};

use super::labels::{self, DATADOG_SERVICE, SERVICE_LABELS, workload_name};

/// One way of looking for a service's workloads.
#[derive(Clone, Copy)]
pub enum Search<'a> {
    Named(&'a str),
    Labelled(&'static str, &'a str),
}

/// The catalogue, if there is one, as it bears on workloads.
#[derive(Default)]
pub struct Directory {
    catalogue: Option<Arc<Catalogue>>,
    /// The services whose entries name a Deployment, by its name.
    claims: HashMap<Name, Vec<ServiceName>>,
}

impl Directory {
    pub fn new(catalogue: Arc<Catalogue>) -> Self {
        let mut claims: HashMap<_, Vec<_>> = HashMap::new();
        for entry in catalogue.entries() {
            if let Some(deployment) = &entry.deployment {
                claims.entry(deployment.clone()).or_default().push(entry.name.clone());
            }
        }
        Self { catalogue: Some(catalogue), claims }
    }

    pub fn has_catalogue(&self) -> bool {
        self.catalogue.is_some()
    }

    pub fn entry(&self, service: &ServiceName) -> Option<&Entry> {
        self.catalogue.as_ref()?.entry(service)
    }

    pub fn namespace_of(&self, service: Option<&ServiceName>) -> Option<&Name> {
        self.entry(service?)?.namespace.as_ref()
    }

    /// Best first. The first that finds anything settles it.
    pub fn searches<'a>(&'a self, service: &'a ServiceName) -> Vec<Search<'a>> {
        if let Some(deployment) = self.entry(service).and_then(|entry| entry.deployment.as_ref()) {
            return vec![Search::Named(deployment)];
        }
        let tag = self.catalogue.as_ref().map_or(service.as_str(), |catalogue| catalogue.tag_of(service));
        let by = |label| Search::Labelled(label, if label == DATADOG_SERVICE { tag } else { service });
        [Search::Named(service)].into_iter().chain(SERVICE_LABELS.map(by)).collect()
    }

    /// The environment that an object's own labels give it, if that is not the catalogue's.
    pub fn other_environment<'a>(&self, object: &'a KubeObject) -> Option<&'a str> {
        labels::other_environment(object.at("/metadata/labels"), self.catalogue.as_ref()?.environment())
    }

    /// As [`Self::other_environment`], by its own labels or those of its pods.
    pub fn foreign_environment<'a>(&self, object: &'a KubeObject) -> Option<&'a str> {
        let ours = self.catalogue.as_ref()?.environment();
        let of_pods = || labels::other_environment(object.at("/spec/template/metadata/labels"), ours);
        self.other_environment(object).or_else(of_pods)
    }

    fn is_foreign(&self, object: &KubeObject) -> bool {
        self.foreign_environment(object).is_some()
    }

    /// Whether nothing speaks against the object being the service's.
    pub fn admits(&self, service: &ServiceName, cluster: &Name, object: &KubeObject) -> bool {
        let is_claimed_by_others = || {
            let mut claimants = self.claimants(cluster, object).peekable();
            claimants.peek().is_some() && claimants.all(|claimant| claimant != service)
        };
        !self.is_foreign(object)
            && self.entry(service).is_none_or(|entry| is_placed(entry, cluster, object))
            && !is_claimed_by_others()
    }

    fn claimants(&self, cluster: &Name, object: &KubeObject) -> impl Iterator<Item = &ServiceName> {
        let named = self.claims.get(workload_name(object)).into_iter().flatten();
        named.filter(move |service| self.entry(service).is_some_and(|entry| is_placed(entry, cluster, object)))
    }

    pub fn of<'a>(&'a self, cluster: &'a Name, objects: &'a Reading<KubeObject>) -> Census<'a> {
        let workloads = || objects.iter().filter(|it| labels::is_workload(it));
        let named = workloads().filter(|it| self.admits(&it.name().into(), cluster, it)).map(KubeObject::name);
        let workloads = workloads().map(|it| ((it.namespace(), it.name()), it)).collect();
        Census { directory: self, cluster, workloads, named: named.collect() }
    }
}

/// Whether the object is where the entry says that its workload is.
fn is_placed(entry: &Entry, cluster: &Name, object: &KubeObject) -> bool {
    entry.cluster.as_ref().is_none_or(|own| own == cluster)
        && entry.namespace.as_deref().is_none_or(|own| Some(own) == object.namespace())
        && entry.deployment.as_deref().is_none_or(|own| own == workload_name(object))
}

/// One cluster's objects. A pod or a ReplicaSet goes with its workload, if that is among them.
pub struct Census<'a> {
    directory: &'a Directory,
    cluster: &'a Name,
    workloads: HashMap<(Option<&'a str>, &'a str), &'a KubeObject>,
    /// The services that have a workload of their own name, and that no label can therefore give another.
    named: HashSet<&'a str>,
}

impl<'a> Census<'a> {
    fn workload_of(&self, object: &'a KubeObject) -> &'a KubeObject {
        self.workloads.get(&(object.namespace(), workload_name(object))).copied().unwrap_or(object)
    }

    fn label(&self, object: &'a KubeObject, label: &str) -> Option<&'a str> {
        self.workload_of(object).label(label).or(object.label(label))
    }

    /// `None` for an object of another environment.
    pub fn service_of(&self, object: &'a KubeObject) -> Option<ServiceName> {
        let Self { directory, cluster, .. } = self;
        let own = ServiceName::new(workload_name(object));
        let Some(catalogue) = &directory.catalogue else { return Some(own) };
        if directory.is_foreign(object) || directory.is_foreign(self.workload_of(object)) {
            return None;
        }
        if let Some(claimant) = directory.claimants(cluster, object).next() {
            return Some(claimant.clone());
        }
        match directory.entry(&own) {
            Some(entry) if is_placed(entry, cluster, object) => return Some(own),
            // The service of that name runs elsewhere, and must not be blamed for this one.
            Some(_) => return Some(format!("{}/{own}", object.namespace().unwrap_or_default()).into()),
            None => {}
        }
        // Datadog's label is what telemetry calls it. The others count here only for a service that has an entry.
        let mut labelled = SERVICE_LABELS.into_iter().filter_map(|label| match self.label(object, label)? {
            tag if label == DATADOG_SERVICE => Some(catalogue.tagged(tag)),
            name => Some(directory.entry(&name.into())?.name.clone()),
        });
        let is_free = |it: &ServiceName| !self.named.contains(it.as_str()) && directory.admits(it, cluster, object);
        Some(labelled.find(is_free).unwrap_or(own))
    }

    /// Those of `objects` that belong to the service. Without one it is all of them, each under its service's name.
    pub fn select(
        &self,
        objects: &[&'a KubeObject],
        service: Option<&ServiceName>,
    ) -> Vec<(ServiceName, &'a KubeObject)> {
        let Self { directory, cluster, .. } = self;
        let Some(service) = service else {
            return objects.iter().filter_map(|object| Some((self.service_of(object)?, *object))).collect();
        };
        let matching = |search: Search<'_>| -> Vec<_> {
            let is_found = |object: &&'a KubeObject| match search {
                Search::Named(name) => workload_name(object) == name,
                Search::Labelled(label, value) => self.label(object, label) == Some(value),
            };
            let is_admitted = |object: &&'a KubeObject| {
                directory.admits(service, cluster, object) && !directory.is_foreign(self.workload_of(object))
            };
            objects.iter().copied().filter(is_found).filter(is_admitted).map(|it| (service.clone(), it)).collect()
        };
        directory.searches(service).into_iter().map(matching).find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// The object, marked if the workload rules would otherwise put it under the wrong name.
    pub fn marked(&self, object: &'a Arc<KubeObject>) -> Arc<KubeObject> {
        if !labels::is_workload(object) && !matches!(object.kind(), "Pod" | "ReplicaSet" | "Service") {
            return Arc::clone(object);
        }
        match self.service_of(object) {
            Some(service) if service.as_str() == workload_name(object) => Arc::clone(object),
            Some(service) => Arc::new(object.assigned_to(&service)),
            None => Arc::new(object.set_aside()),
        }
    }
}
