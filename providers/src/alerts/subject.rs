//! Which service an alert is about, by its labels or tags.

use std::collections::BTreeMap;

use sentinel_domain::{Name, Redacted, ServiceName, catalogue::Catalogue, name::MAX_NAME_CHARS};
use serde::Serialize;

use crate::namespaces;

/// No value is empty.
pub(super) type Labels<'a> = BTreeMap<&'a str, &'a str>;

/// Best first. Prometheus prefixes `exported_` to a series' own label when the scraped target has one of that name.
const SERVICE_LABELS: [&str; 17] = [
    "exported_service",
    "destination_canonical_service",
    "destination_service_name",
    "service",
    "service_name",
    "app_kubernetes_io_name",
    "app",
    "application",
    "deployment",
    "statefulset",
    "daemonset",
    "workload",
    "horizontalpodautoscaler",
    "exported_pod",
    "pod",
    "exported_job",
    "job",
];
const NAMESPACE_LABELS: [&str; 5] =
    ["exported_namespace", "destination_service_namespace", "namespace", "k8s_namespace_name", "kubernetes_namespace"];
const ENVIRONMENT_LABELS: [&str; 4] = ["environment", "env", "deployment_environment_name", "deployment_environment"];
const CLUSTER_LABELS: [&str; 2] = ["cluster", "k8s_cluster_name"];

const SERVICE_TAGS: [&str; 6] =
    ["service", "kube_deployment", "kube_stateful_set", "kube_daemon_set", "kube_service", "pod_name"];
const NAMESPACE_TAGS: [&str; 2] = ["kube_namespace", "namespace"];
const CLUSTER_TAGS: [&str; 3] = ["kube_cluster_name", "cluster_name", "cluster"];

const PRODUCTION: [&str; 4] = ["production", "prod", "prd", "live"];

/// Parts of the names of what reports on other things, and of scrape jobs that cover many services.
const REPORTERS: [&str; 9] = [
    "kube-state-metrics",
    "kubelet",
    "cadvisor",
    "exporter",
    "blackbox",
    "pushgateway",
    "otel-collector",
    "opentelemetry-collector",
    "kubernetes-",
];

/// What Kubernetes makes the random parts of a pod's name from.
const RANDOM_CHARACTERS: &str = "bcdfghjklmnpqrstvwxz2456789";

/// Alerts whose subjects differ never share a Watch.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Subject {
    pub service: Option<ServiceName>,
    pub namespace: Option<Name>,
    environment: Option<String>,
    cluster: Option<String>,
}

impl Subject {
    pub fn of_labels(labels: &Labels<'_>, catalogue: &Catalogue) -> Self {
        let service = service(labels, &SERVICE_LABELS, catalogue, Catalogue::labelled);
        // Of an alert about a node, say, the namespace is only where the exporter happens to run.
        let is_the_reporters = service.is_none() && labels.get("pod").is_some_and(|pod| is_reporter(pod));
        let keys = NAMESPACE_LABELS.into_iter().filter(|key| !is_the_reporters || key.starts_with("exported_"));
        Self {
            service,
            namespace: namespace(labels, keys),
            environment: first(labels, &ENVIRONMENT_LABELS),
            cluster: first(labels, &CLUSTER_LABELS),
        }
    }

    pub fn of_tags(tags: &Labels<'_>, catalogue: &Catalogue) -> Self {
        Self {
            service: service(tags, &SERVICE_TAGS, catalogue, Catalogue::tagged),
            namespace: namespace(tags, NAMESPACE_TAGS.into_iter()),
            environment: first(tags, &["env"]),
            cluster: first(tags, &CLUSTER_TAGS),
        }
    }

    /// Those who do not use Datadog seldom set `environment`, so plain production stands for its other spellings, and
    /// for its parts, such as `prod-eu`.
    pub fn check_environment(&self, catalogue: &Catalogue) -> Result<(), &'static str> {
        let ours = catalogue.environment().to_lowercase();
        let is_production =
            |own: &str| own.split(|c: char| !c.is_alphabetic()).next().is_some_and(|word| PRODUCTION.contains(&word));
        match &self.environment {
            Some(own) if *own == ours || (PRODUCTION.contains(&ours.as_str()) && is_production(own)) => Ok(()),
            Some(_) => Err("its environment label is not the configured environment"),
            None => Ok(()),
        }
    }

    /// A Watch on staging must not be there for production's Incident to promote.
    pub fn check_namespace(&self, catalogue: &Catalogue) -> Result<(), &'static str> {
        let counts = namespaces::counts(catalogue, self.service.as_ref(), self.namespace.as_deref());
        counts.then_some(()).ok_or("its namespace is not a configured one")
    }
}

/// The first name that the catalogue lists, or else the first that is not a reporter's.
fn service(
    labels: &Labels<'_>,
    keys: &[&str],
    catalogue: &Catalogue,
    lead_back: fn(&Catalogue, &str) -> ServiceName,
) -> Option<ServiceName> {
    let names = keys.iter().filter_map(|key| name_in(key, labels.get(key)?));
    let listed = |name: &str| {
        let deployed = || catalogue.entries().find(|entry| entry.deployment.as_deref() == Some(name));
        let entry = catalogue.entry(&lead_back(catalogue, name)).or_else(deployed);
        entry.or_else(|| catalogue.entry(&catalogue.meant(&name.into()))).map(|entry| entry.name.clone())
    };
    let by_convention = || names.clone().find(|name| !is_reporter(name) && is_name(name)).map(ServiceName::new);
    names.clone().find_map(listed).or_else(by_convention)
}

fn name_in<'a>(key: &str, value: &'a str) -> Option<&'a str> {
    match key.trim_start_matches("exported_") {
        _ if value.len() > MAX_NAME_CHARS || value == "unknown" => None,
        "pod" | "pod_name" => Some(workload_of(value)),
        // `NAMESPACE/NAME`, as the Prometheus operator and OpenTelemetry write it.
        "job" => Some(value.split_once('/').map_or(value, |(_, name)| name)).filter(|name| !name.contains('/')),
        _ => Some(value),
    }
}

/// A pod's name without what its Deployment, DaemonSet, StatefulSet or CronJob added.
fn workload_of(pod: &str) -> &str {
    let is_random = |part: &str| part.chars().all(|c| RANDOM_CHARACTERS.contains(c));
    // A CronJob names each Job for its time, in minutes or seconds since 1970.
    let is_time = |part: &str| (8..=10).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
    match pod.rsplit_once('-') {
        Some((owner, own)) if own.len() == 5 && is_random(own) => match owner.rsplit_once('-') {
            Some((deployment, hash)) if (6..=10).contains(&hash.len()) && is_random(hash) => deployment,
            Some((cron_job, time)) if is_time(time) => cron_job,
            _ => owner,
        },
        Some((owner, ordinal)) if ordinal.parse::<u16>().is_ok() => owner,
        _ => pod,
    }
}

fn namespace<'a>(labels: &Labels<'_>, mut keys: impl Iterator<Item = &'a str>) -> Option<Name> {
    keys.find_map(|key| labels.get(key).copied().filter(|name| is_name(name))).map(Name::new)
}

fn first(labels: &Labels<'_>, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| labels.get(key)).map(|value| value.to_lowercase())
}

fn is_reporter(name: &str) -> bool {
    REPORTERS.iter().any(|part| name.contains(part))
}

/// Names are stored unredacted, so a value that redaction would alter is not taken for one.
fn is_name(text: &str) -> bool {
    !text.is_empty() && text.len() <= MAX_NAME_CHARS && Redacted::new(text).as_str() == text
}
