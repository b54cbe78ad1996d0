//! Monitoring systems among a cluster's Services, by the names, labels and ports that their usual charts give them.

use std::collections::BTreeMap;

use sentinel_domain::{observation::KubeObject, shell::quoted};
use serde_json::Value;

use crate::config::is_namespace;

/// Of one system. More would not make a short file.
const MOST_ADDRESSES: usize = 3;

const LABELS: [&str; 4] = ["app.kubernetes.io/name", "app.kubernetes.io/component", "app", "component"];

/// Parts that share a port with the one that answers queries.
const OTHER_PARTS: [&str; 14] = [
    "backend",
    "canary",
    "compactor",
    "distributor",
    "exporter",
    "generator",
    "index",
    "ingester",
    "memberlist",
    "operator",
    "ruler",
    "scheduler",
    "store",
    "write",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum System {
    /// Or anything that speaks its API.
    Prometheus,
    Loki,
    Tempo,
    Jaeger,
    Pyroscope,
    Alertmanager,
}

use System::*;

impl System {
    /// Those that have a table with a `url`.
    pub const SOURCES: [Self; 5] = [Prometheus, Loki, Tempo, Jaeger, Pyroscope];

    pub fn table(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// No two are the same, so that all can be forwarded at once.
    fn local_port(self) -> u16 {
        match self {
            Prometheus => 9090,
            Loki => 3100,
            Tempo => 3200,
            Jaeger => 16686,
            Pyroscope => 4040,
            Alertmanager => 9093,
        }
    }
}

/// The system, the product, the words that its Service has, its ports and its API's path.
type Sign = (System, &'static str, &'static [&'static str], &'static [u64], &'static str);

/// The best comes first.
const SIGNS: [Sign; 19] = [
    (Prometheus, "Thanos", &["thanos", "query", "frontend"], &[9090, 10902], ""),
    (Prometheus, "Thanos", &["thanos", "query"], &[9090, 10902], ""),
    (Prometheus, "Mimir", &["mimir", "gateway"], &[80], "/prometheus"),
    (Prometheus, "Mimir", &["mimir", "nginx"], &[80], "/prometheus"),
    (Prometheus, "Mimir", &["mimir", "query", "frontend"], &[8080], "/prometheus"),
    (Prometheus, "VictoriaMetrics", &["vmselect"], &[8481], "/select/0/prometheus"),
    (Prometheus, "VictoriaMetrics", &["vmsingle"], &[8428, 8429], ""),
    (Prometheus, "VictoriaMetrics", &["victoria", "metrics"], &[8428], ""),
    (Prometheus, "VictoriaMetrics", &["victoriametrics"], &[8428], ""),
    (Prometheus, "Prometheus", &["prometheus"], &[9090], ""),
    (Loki, "Loki", &["loki", "gateway"], &[80], ""),
    (Loki, "Loki", &["loki", "query", "frontend"], &[3100], ""),
    (Loki, "Loki", &["loki"], &[3100], ""),
    (Tempo, "Tempo", &["tempo", "query", "frontend"], &[3200, 3100], ""),
    (Tempo, "Tempo", &["tempo"], &[3200, 3100], ""),
    (Jaeger, "Jaeger", &["jaeger"], &[16686], ""),
    (Pyroscope, "Pyroscope", &["pyroscope", "query", "frontend"], &[4040], ""),
    (Pyroscope, "Pyroscope", &["pyroscope"], &[4040], ""),
    (Alertmanager, "Alertmanager", &["alertmanager"], &[9093], ""),
];

/// A Service. Its name and namespace are DNS labels.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub product: &'static str,
    namespace: String,
    name: String,
    port: u64,
    local_port: u16,
    path: &'static str,
}

impl Address {
    pub fn inside(&self) -> String {
        format!("http://{}.{}.svc:{}{}", self.name, self.namespace, self.port, self.path)
    }

    pub fn forwarded(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.local_port, self.path)
    }

    pub fn port_forward(&self, context: Option<&str>) -> String {
        let Self { namespace, name, port, local_port, .. } = self;
        let context = context.map(|it| format!(" {}", quoted(&format!("--context={it}")))).unwrap_or_default();
        format!("kubectl port-forward{context} --namespace={namespace} service/{name} {local_port}:{port}")
    }
}

pub fn find<'a>(services: impl Iterator<Item = &'a KubeObject>) -> BTreeMap<System, Vec<Address>> {
    let mut recognised: Vec<_> = services.filter_map(recognise).collect();
    recognised.sort();
    let mut found: BTreeMap<_, Vec<Address>> = BTreeMap::new();
    for (_, system, address) in recognised {
        let others = found.entry(system).or_default();
        // One installation has several Services.
        let is_new = others.iter().all(|it| (it.product, &it.namespace) != (address.product, &address.namespace));
        if is_new && others.len() < MOST_ADDRESSES {
            others.push(address);
        }
    }
    found
}

/// With its rank, in which a Service that has an address of its own comes before a headless one.
fn recognise(service: &KubeObject) -> Option<((usize, bool), System, Address)> {
    let (name, namespace) = (service.name(), service.namespace()?);
    let texts = LABELS.into_iter().filter_map(|label| service.label(label)).chain([name]);
    let words: Vec<_> = texts.flat_map(|text| text.split(['-', '_', '.'])).collect();
    let is_other_part = |word: &&str| OTHER_PARTS.contains(word) && !name.ends_with("prometheus");
    if !is_namespace(name) || !is_namespace(namespace) || words.iter().any(is_other_part) {
        return None;
    }
    SIGNS.iter().enumerate().find_map(|(rank, &(system, product, needed, ports, path))| {
        let is_usual = |number: &Value| number.as_u64().is_some_and(|number| ports.contains(&number));
        // Jaeger's chart publishes port 80, and names the container's.
        let fits = |port: &&Value| {
            is_usual(&port["port"])
                || is_usual(&port["targetPort"])
                || (system == Jaeger && port["targetPort"] == "query")
        };
        let port =
            service.list("/spec/ports").iter().find(fits).filter(|_| needed.iter().all(|it| words.contains(it)))?;
        let (namespace, name, local_port) = (namespace.to_owned(), name.to_owned(), system.local_port());
        let address = Address { product, namespace, name, port: port["port"].as_u64()?, local_port, path };
        Some(((rank, service.at("/spec/clusterIP") == "None"), system, address))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn service(name: &str, app: &str, port: u64, target: u64) -> KubeObject {
        let metadata = json!({"name": name, "namespace": "ops", "labels": {"app.kubernetes.io/name": app}});
        KubeObject(json!({"metadata": metadata, "spec": {"ports": [{"port": port, "targetPort": target}]}}))
    }

    #[test]
    fn the_service_that_answers_queries_is_told_from_its_neighbours() {
        let services = [
            service("stack-prometheus-node-exporter", "prometheus-node-exporter", 9100, 9100),
            service("stack-kube-prometheus-alertmanager", "", 9093, 9093),
            service("prometheus-server", "prometheus", 80, 9090),
            service("mimir-nginx", "mimir", 80, 8080),
            service("vmselect-main", "vmselect", 8481, 8481),
            service("loki-write", "loki", 3100, 3100),
            service("loki-read", "loki", 3100, 3100),
            service("loki-gateway", "loki", 80, 8080),
            service("tempo-distributor", "tempo", 3200, 3200),
            service("traces", "jaeger", 16686, 16686),
            service("web", "web", 9090, 9090),
            service("x\n[slack]", "pyroscope", 4040, 4040),
        ];
        let found = find(services.iter());
        let found =
            found.iter().flat_map(|(system, all)| all.iter().map(move |it| format!("{system:?} {}", it.inside())));
        assert_eq!(
            found.collect::<Vec<_>>(),
            [
                "Prometheus http://mimir-nginx.ops.svc:80/prometheus",
                "Prometheus http://vmselect-main.ops.svc:8481/select/0/prometheus",
                "Prometheus http://prometheus-server.ops.svc:80",
                "Loki http://loki-gateway.ops.svc:80",
                "Jaeger http://traces.ops.svc:16686",
                "Alertmanager http://stack-kube-prometheus-alertmanager.ops.svc:9093",
            ]
        );
    }
}
