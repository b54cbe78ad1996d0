//! Whose output a file or a line is, from the name that it goes by.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use regex::Regex;
use sentinel_domain::{Name, ServiceName, observation::KubeObject};

use super::pattern;
use crate::{bundle::telemetry::Telemetry, kubernetes::labels::workload_name};

#[derive(Debug, Clone)]
pub struct Origin {
    pub service: ServiceName,
    pub instance: Option<Name>,
    pub previous: bool,
}

/// What comes before `.log`, less what rotation and `--previous` add. Other compressions count, to be refused.
static FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^(?<name>[^.\s].*?)(?<previous>[._-]prev(?:ious)?)?",
        r"(?:[._-]20[0-9]{2}-?[01][0-9]-?[0-3][0-9](?:[._T-][0-9._T-]*)?|\.[0-9]{1,3})?(?: \([0-9]+\))?",
        r"\.log(?:[._-][0-9][0-9._T-]*|\.old)?(?:\.txt)?(?:\.(?:gz|xz|zst|bz2|zip))?$",
    ))
});

pub fn is_log(file: &str) -> bool {
    FILE.is_match(file)
}

/// The services and pods that the bundle's other files speak of.
#[derive(Default)]
pub struct Origins {
    pods: HashMap<Name, ServiceName>,
    /// By their names in lower case.
    services: HashMap<String, ServiceName>,
}

impl Origins {
    /// Telemetry has the last word, since the logs must be found under the name that it uses.
    pub fn new(telemetry: &Telemetry, objects: &[Arc<KubeObject>]) -> Self {
        let pods = objects.iter().filter(|object| object.kind() == "Pod");
        let pods = pods.map(|pod| (pod.name().into(), pod.assigned_service().unwrap_or(workload_name(pod)).into()));
        let mut pods: HashMap<Name, ServiceName> = pods.collect();
        let spans = telemetry.spans.iter().flat_map(|index| &index.spans).map(|it| (&it.instance, &it.service));
        let series = telemetry.metrics.iter().flat_map(|index| index.series.of(None));
        for (pod, service) in spans.chain(series.map(|it| (&it.instance, &it.service))) {
            pods.extend(pod.clone().map(|pod| (pod, service.clone())));
        }
        let mut services: Vec<_> = pods.values().chain(telemetry.services()).collect();
        services.sort();
        let services = services.into_iter().map(|service| (service.to_lowercase(), service.clone())).collect();
        Self { pods, services }
    }

    pub fn of_file(&self, path: &str) -> Origin {
        // A node keeps a container's output as POD_NAMESPACE_CONTAINER-ID.log.
        static OF_NODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([^_]+)_[^_]+_.+-[0-9a-f]{64}$"));
        let file = path.rsplit('/').next().unwrap_or(path);
        let parts = FILE.captures(file);
        let name = parts.as_ref().map_or(file, |parts| &parts["name"]);
        let previous = parts.as_ref().is_some_and(|parts| parts.name("previous").is_some());
        Origin { previous, ..self.of(&OF_NODE.replace(name, "$1")) }
    }

    /// `name` is a service's or a pod's.
    pub fn of(&self, name: &str) -> Origin {
        let known = |name: &str| self.services.get(&name.to_lowercase()).cloned();
        let whole = |service| Origin { service, instance: None, previous: false };
        let pod = |service| Origin { instance: Some(name.into()), ..whole(service) };
        if let Some(service) = known(name) {
            return whole(service);
        }
        if let Some(service) = self.pods.get(name) {
            return pod(service.clone());
        }
        match owner(name) {
            Some((owner, is_sure)) => known(owner).or(is_sure.then(|| owner.into())).map(pod),
            None => None,
        }
        .unwrap_or_else(|| whole(name.into()))
    }
}

/// The workload that would give a pod this name, and whether the name could be nothing else. Kubernetes makes its
/// suffixes of these characters, so that they spell no word, but `https` is made of them too.
fn owner(pod: &str) -> Option<(&str, bool)> {
    static POD: LazyLock<Regex> = LazyLock::new(|| {
        let safe = "[bcdfghjklmnpqrstvwxz2456789]";
        pattern(&format!("^(.+?)(?:-{safe}{{6,10}}-{safe}{{5}}|-[0-9]{{1,3}}|-({safe}{{5}}))$"))
    });
    let parts = POD.captures(pod)?;
    let is_sure = parts.get(2).is_none_or(|suffix| suffix.as_str().contains(|c: char| c.is_ascii_digit()));
    Some((parts.get(1)?.as_str(), is_sure))
}
