//! CPU, throttling, memory, network and restarts, from cAdvisor and kube-state-metrics.

use sentinel_domain::{Metric, ServiceName};

use super::{
    Prometheus,
    discovery::Survey,
    grid::{Grid, Size},
    metrics::{Owner, Query, Wanted},
    requests::SERVICE,
};
use crate::labels::{any_of, literally, quoted};

pub const CPU: &str = "container_cpu_usage_seconds_total";
const PERIODS: &str = "container_cpu_cfs_periods_total";
const THROTTLED: &str = "container_cpu_cfs_throttled_periods_total";
const MEMORY: &str = "container_memory_working_set_bytes";
const RECEIVED: &str = "container_network_receive_bytes_total";
const SENT: &str = "container_network_transmit_bytes_total";
const LIMITS: &str = "kube_pod_container_resource_limits";
const RESTARTS: &str = "kube_pod_container_status_restarts_total";
pub const METRICS: [&str; 8] = [CPU, PERIODS, THROTTLED, MEMORY, RECEIVED, SENT, LIMITS, RESTARTS];

/// Leaves out the total of the pod, and its pause container.
const CONTAINERS: &str = r#"container!="",container!="POD""#;
/// What Kubernetes adds to a workload's name for a pod of a StatefulSet, a DaemonSet and a Deployment. The later wins.
const SUFFIXES: [&str; 3] = [
    "-[0-9]+",
    "-[bcdfghjklmnpqrstvwxz2456789]{5}",
    "-[bcdfghjklmnpqrstvwxz2456789]{6,10}-[bcdfghjklmnpqrstvwxz2456789]{5}",
];
/// How many pods of one service a grid leaves room for.
const PODS_OF_A_SERVICE: usize = 400;

impl Prometheus {
    /// A series for each pod of one service. Across all services, whose pods would not fit in a reply, their mean.
    pub(super) fn pod_queries(&self, survey: &Survey, wanted: &Wanted<'_>) -> Vec<Query> {
        let service = wanted.question.service.as_ref();
        let read = survey.containers.values().copied().max().unwrap_or_default();
        let most_given = if service.is_some() { PODS_OF_A_SERVICE } else { read };
        let size = Size { read: if service.is_some() { 0 } else { read }, given: read.min(most_given) };
        let grid = self.grid(wanted, survey.container_interval, size);

        let recipes = self.recipes(&self.pod_matchers(service), grid);
        let query = |(metric, needs, by_pod): (&str, &[&str], String)| {
            let metric = Metric::new(metric);
            let is_there = needs.iter().all(|name| survey.containers.contains_key(name));
            let named = SUFFIXES.iter().fold(by_pod, |named, suffix| {
                format!(r#"label_replace({named},"{SERVICE}","$1","pod","(.+){suffix}")"#)
            });
            let text = if service.is_some() { named } else { format!("avg by (namespace,{SERVICE}) ({named})") };
            (is_there && wanted.metrics.includes(&metric)).then_some(Query {
                metric,
                text,
                grid,
                owner: Owner::Workload,
            })
        };
        recipes.into_iter().filter_map(query).collect()
    }

    fn pod_matchers(&self, service: Option<&ServiceName>) -> String {
        let Some(service) = service else {
            let all = self.catalogue.namespaces_of(None);
            let listed = self.catalogue.entries().filter_map(|entry| entry.namespace.as_ref());
            let namespaces = any_of(all.iter().chain(listed).map(|it| it.as_str()));
            return if all.is_empty() { r#"pod!="""#.to_owned() } else { format!("namespace=~{namespaces}") };
        };
        let deployment = self.catalogue.entry(service).and_then(|entry| entry.deployment.as_deref());
        let names = [deployment.unwrap_or(service), self.catalogue.label_of(service)].map(literally).join("|");
        format!("pod=~{}", quoted(&format!("(?:{names})(?:{})", SUFFIXES.join("|"))))
    }

    /// Each metric, what it needs, and its value for each pod.
    fn recipes(
        &self,
        pods: &str,
        Grid { step, range, .. }: Grid,
    ) -> [(&'static str, &'static [&'static str], String); 8] {
        // A kubelet may be scraped twice over, and a container that restarts leaves its old series behind for a while.
        let of = |function: &str, metric: &str, matcher: &str, range: i64| {
            format!(
                "max by (namespace,pod,container) ({function}({}[{range}s]))",
                self.selector(metric, &[pods, matcher])
            )
        };
        let (rate, memory) =
            (|metric| of("rate", metric, CONTAINERS, range), of("last_over_time", MEMORY, CONTAINERS, range));
        let limit = |resource: &str| of("last_over_time", LIMITS, &format!(r#"resource="{resource}""#), range.max(300));
        let total = |amount: &str| format!("sum by (namespace,pod) ({amount})");
        let share = |part: &str, whole: String| format!("max by (namespace,pod) ({part} / ({whole} > 0))");
        let bytes = |metric| {
            let rates =
                format!("max by (namespace,pod,interface) (rate({}[{range}s]))", self.selector(metric, &[pods]));
            format!("{step} * {}", total(&rates))
        };
        // Ten minutes of restarts would outlast the last scrape, and make a server that lags look current.
        let restarts = format!(
            "round({}) and {}",
            of("increase", RESTARTS, "", range.max(600)),
            of("last_over_time", RESTARTS, "", range.max(60))
        );
        [
            ("cpu_cores", &[CPU], total(&rate(CPU))),
            ("cpu_ratio", &[CPU, LIMITS], share(&rate(CPU), limit("cpu"))),
            ("cpu_throttled_ratio", &[THROTTLED, PERIODS], share(&rate(THROTTLED), rate(PERIODS))),
            ("memory_bytes", &[MEMORY], total(&memory)),
            ("memory_ratio", &[MEMORY, LIMITS], share(&memory, limit("memory"))),
            ("network_rx_bytes", &[RECEIVED], bytes(RECEIVED)),
            ("network_tx_bytes", &[SENT], bytes(SENT)),
            ("recent_restarts", &[RESTARTS], total(&restarts)),
        ]
    }

    pub(super) fn service_of_workload(&self, workload: &str) -> ServiceName {
        let entry = self.catalogue.entries().find(|entry| entry.deployment.as_deref() == Some(workload));
        entry.map_or_else(|| self.catalogue.labelled(workload), |entry| entry.name.clone())
    }
}
