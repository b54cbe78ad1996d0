//! CPU, throttling, memory and network, from the kubelet's metrics.

use std::collections::BTreeMap;

use sentinel_domain::{
    Name, ServiceName, Time,
    metric::Meaning::{self, Cpu, Memory, Network, Throttling},
    observation::{Sample, Series},
};

use super::{
    Datadog,
    metrics::{Wanted, series},
    timeseries::Line,
};
use crate::{errand::Errand, source::Answer};

const NANOCORE: f64 = 1e-9;

struct Recipe {
    meaning: Meaning,
    name: &'static str,
    /// Datadog's name, after `kubernetes.`.
    of: &'static str,
    scale: f64,
    form: Form,
}

enum Form {
    /// The sum over a pod's containers.
    Amount,
    /// A rate per second, times the length of its bucket.
    SinceLast,
    /// The highest among a pod's containers, since each has a limit of its own or none.
    ShareOf(&'static str),
}

const RECIPES: [Recipe; 7] = {
    const fn recipe(meaning: Meaning, name: &'static str, of: &'static str, scale: f64, form: Form) -> Recipe {
        Recipe { meaning, name, of, scale, form }
    }
    [
        recipe(Cpu, "cpu_cores", "cpu.usage.total", NANOCORE, Form::Amount),
        recipe(Cpu, "cpu_ratio", "cpu.usage.total", NANOCORE, Form::ShareOf("cpu.limits")),
        recipe(Throttling, "cpu_throttled_ratio", "cpu.cfs.throttled.periods", 1.0, Form::ShareOf("cpu.cfs.periods")),
        recipe(Memory, "memory_bytes", "memory.working_set", 1.0, Form::Amount),
        recipe(Memory, "memory_ratio", "memory.working_set", 1.0, Form::ShareOf("memory.limits")),
        recipe(Network, "network_rx_bytes", "network.rx_bytes", 1.0, Form::SinceLast),
        recipe(Network, "network_tx_bytes", "network.tx_bytes", 1.0, Form::SinceLast),
    ]
};

/// The lines of one pod, by metric and container.
type Pod<'a> = BTreeMap<(&'static str, Option<&'a str>), &'a Line>;

impl Datadog {
    /// A series for each pod of one service. Across all services, whose pods would not fit in a reply, their mean.
    pub(super) async fn pods(&self, wanted: &Wanted<'_>) -> Answer<Vec<Series>> {
        let recipes = || RECIPES.iter().filter(|recipe| wanted.any(&[recipe.meaning]));
        // Each tool of a collection wants some of them, and one request for all does for each.
        let asks_all = Errand::is_collecting() && recipes().next().is_some();
        let asked = RECIPES.iter().filter(|recipe| asks_all || wanted.any(&[recipe.meaning]));
        let mut metrics: Vec<&str> = asked.flat_map(|it| [Some(it.of), it.limit()]).flatten().collect();
        metrics.sort_unstable();
        metrics.dedup();
        let (filter, pod) = (wanted.scope.filter(), if wanted.scope.tag().is_some() { ",pod_name" } else { "" });
        let query = |metric| format!("avg:kubernetes.{metric}{{{filter}}} by {{service{pod},kube_container_name}}");
        let queries: Vec<String> = metrics.iter().map(query).collect();
        let lines = self.lines_within(&queries, wanted.window, wanted.freshness).await?;

        let mut pods: BTreeMap<(ServiceName, Option<Name>), Pod<'_>> = BTreeMap::new();
        for line in &lines {
            let Some(service) = line.tags.value("service") else { continue };
            let pod = pods.entry((wanted.scope.named(service), line.tags.pod())).or_default();
            pod.insert((metrics[line.query], line.tags.value("kube_container_name")), line);
        }
        let all = pods.iter().flat_map(|((service, name), pod)| {
            recipes().map(move |recipe| series(service, name.as_ref(), recipe.name, recipe.samples(pod)))
        });
        Ok(all.filter(|series| !series.samples.is_empty()).collect())
    }
}

impl Recipe {
    fn limit(&self) -> Option<&'static str> {
        if let Form::ShareOf(limit) = self.form { Some(limit) } else { None }
    }

    fn samples(&self, pod: &Pod<'_>) -> Vec<Sample> {
        let mut values: BTreeMap<Time, f64> = BTreeMap::new();
        for ((_, container), line) in pod.iter().filter(|((metric, _), _)| *metric == self.of) {
            let limits = self.limit().and_then(|limit| pod.get(&(limit, *container))).map(|line| line.by_start());
            for point in &line.points {
                let value = point.value * self.scale;
                match self.form {
                    Form::Amount => *values.entry(point.end).or_default() += value,
                    Form::SinceLast => *values.entry(point.end).or_default() += value * point.seconds(),
                    Form::ShareOf(_) => {
                        if let Some(limit) = limits.as_ref().and_then(|it| it.get(&point.start)).filter(|it| **it > 0.0)
                        {
                            let highest = values.entry(point.end).or_default();
                            *highest = highest.max(value / limit);
                        }
                    }
                }
            }
        }
        values.into_iter().map(|(time, value)| Sample { time, value }).collect()
    }
}
