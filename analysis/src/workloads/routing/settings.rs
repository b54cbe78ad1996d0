//! What a pod template tells its containers: variables, arguments and mounted files, wherever each comes from.

use std::collections::BTreeMap;

use sentinel_domain::observation::KubeObject;
use serde_json::Value;

use crate::workloads::{
    cluster::Cluster,
    fields::{entries, items, text},
};

/// Of one container.
const MOST_VARIABLES: usize = 500;
/// Of one workload.
const MOST_FILES: usize = 32;
const MOST_FILE_BYTES: usize = 64 << 10;
const MOST_VALUE_BYTES: usize = 4 << 10;

/// Proxies that a mesh puts beside the application.
const SIDECARS: [&str; 2] = ["istio-proxy", "linkerd-proxy"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin<'a> {
    Template,
    ConfigMap {
        name: &'a str,
        key: &'a str,
    },
    Secret {
        name: &'a str,
        key: &'a str,
    },
    /// A field of the pod, such as its IP address.
    Pod,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Variable<'a> {
    /// `None` where it cannot be seen, as a Secret's never is.
    pub value: Option<String>,
    pub origin: Origin<'a>,
    /// What an `envFrom` would have given it, had the template not set it.
    pub overrides: Option<Origin<'a>>,
}

pub type Variables<'a> = BTreeMap<String, Variable<'a>>;

pub struct File<'a> {
    pub config_map: &'a KubeObject,
    pub key: &'a str,
    pub text: &'a str,
}

pub fn own_containers(spec: &Value) -> impl Iterator<Item = &Value> + Clone {
    items(&spec["containers"]).iter().filter(|it| !SIDECARS.contains(&text(&it["name"])))
}

/// As the kubelet sets them: each `envFrom` in turn, and then `env`.
pub fn variables<'a>(cluster: &Cluster<'a>, namespace: &str, container: &'a Value) -> Variables<'a> {
    let mut all = Variables::new();
    let seen = |value: &Value| value.as_str().filter(|it| it.len() <= MOST_VALUE_BYTES).map(str::to_owned);
    for source in items(&container["envFrom"]) {
        let (kind, name) = match source["secretRef"]["name"].as_str() {
            Some(name) => ("Secret", name),
            None => ("ConfigMap", text(&source["configMapRef"]["name"])),
        };
        let Some(object) = cluster.get(kind, namespace, name) else { continue };
        for (key, value) in entries(object.at("/data")).take(MOST_VARIABLES.saturating_sub(all.len())) {
            let (value, origin) = match kind {
                "Secret" => (None, Origin::Secret { name, key }),
                _ => (seen(value), Origin::ConfigMap { name, key }),
            };
            all.insert(format!("{}{key}", text(&source["prefix"])), Variable { value, origin, overrides: None });
        }
    }
    for variable in items(&container["env"]).iter().take(MOST_VARIABLES) {
        let from = &variable["valueFrom"];
        let reference = |field: &str| Some((from[field]["name"].as_str()?, from[field]["key"].as_str()?));
        let (value, origin) = match (reference("configMapKeyRef"), reference("secretKeyRef")) {
            (Some((name, key)), _) => {
                let value = cluster.get("ConfigMap", namespace, name).and_then(|it| seen(&it.at("/data")[key]));
                (value, Origin::ConfigMap { name, key })
            }
            (_, Some((name, key))) => (None, Origin::Secret { name, key }),
            _ if from.is_object() => (None, Origin::Pod),
            _ => (expanded(text(&variable["value"]), &all), Origin::Template),
        };
        let name = text(&variable["name"]);
        let overrides = all.get(name).map(|it| it.origin).filter(|it| *it != origin && *it != Origin::Template);
        all.insert(name.to_owned(), Variable { value, origin, overrides });
    }
    all
}

/// With each `$(NAME)` replaced, where its value is known. `None` if it is, or becomes, too long to be a setting.
pub fn expanded(value: &str, variables: &Variables<'_>) -> Option<String> {
    let mut pieces = value.split("$(");
    let mut whole = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once(')').and_then(|(name, rest)| Some((variables.get(name)?.value.as_ref()?, rest))) {
            Some((value, rest)) => whole.extend([value, rest]),
            None => whole.extend(["$(", piece]),
        }
        if whole.len() > MOST_VALUE_BYTES {
            return None;
        }
    }
    Some(whole).filter(|it| it.len() <= MOST_VALUE_BYTES)
}

/// The keys of ConfigMaps that some container mounts.
pub fn files<'a>(cluster: &Cluster<'a>, namespace: &str, spec: &'a Value) -> Vec<File<'a>> {
    let mut files = Vec::new();
    for volume in items(&spec["volumes"]) {
        let mounts = own_containers(spec).flat_map(|it| items(&it["volumeMounts"]));
        let mounts: Vec<_> = mounts.filter(|it| it["name"] == volume["name"]).collect();
        let projected = items(&volume["projected"]["sources"]).iter().map(|it| &it["configMap"]);
        for source in [&volume["configMap"]].into_iter().chain(projected) {
            let Some(config_map) = cluster.get("ConfigMap", namespace, text(&source["name"])) else { continue };
            let is_mounted = |key: &str| {
                let path = match items(&source["items"]) {
                    [] => Some(key),
                    chosen => chosen.iter().find(|it| it["key"] == key).map(|it| text(&it["path"])),
                };
                path.is_some_and(|path| mounts.iter().any(|it| path.starts_with(text(&it["subPath"]))))
            };
            let mounted = entries(config_map.at("/data")).filter(|(key, _)| is_mounted(key));
            let mounted = mounted.map(|(key, value)| File { config_map, key, text: text(value) });
            files.extend(mounted.filter(|it| it.text.len() <= MOST_FILE_BYTES).take(MOST_FILES - files.len()));
        }
    }
    files
}

/// The name of a variable, a flag or a property, in one spelling: `spring.datasource.url` is `SPRING_DATASOURCE_URL`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label(String);

const HOST_ENDINGS: [&str; 8] = ["HOSTNAME", "HOSTS", "HOST", "ADDRESS", "ADDRS", "ADDR", "SERVERS", "SERVER"];
const URL_ENDINGS: [&str; 8] = ["URL", "URLS", "URI", "URIS", "ENDPOINT", "ENDPOINTS", "DSN", "BROKERS"];
const DATABASE_WORDS: [&str; 12] = [
    "DB",
    "DATABASE",
    "DATASOURCE",
    "JDBC",
    "SQL",
    "MYSQL",
    "MARIADB",
    "POSTGRES",
    "POSTGRESQL",
    "PG",
    "MONGO",
    "MONGODB",
];
/// The address is the workload's own, one for browsers, or one to which only telemetry goes.
const NOT_CALLED_WORDS: [&str; 22] = [
    "LISTEN",
    "BIND",
    "ADVERTISE",
    "ADVERTISED",
    "ALLOWED",
    "CORS",
    "ORIGIN",
    "ORIGINS",
    "PUBLIC",
    "VIRTUAL",
    "REDIRECT",
    "IMAGE",
    "OTEL",
    "OTLP",
    "JAEGER",
    "ZIPKIN",
    "STATSD",
    "TRACING",
    "TRACE",
    "COLLECTOR",
    "METRICS",
    "APM",
];

impl Label {
    pub fn new(name: &str) -> Self {
        let name = name.trim_start_matches('-').to_ascii_uppercase().replace(['.', '-'], "_");
        // libpq's variables have no separator.
        match name.strip_prefix("PG").filter(|it| ["HOST", "PORT", "USER", "PASSWORD", "DATABASE"].contains(it)) {
            Some(rest) => Self(format!("PG_{rest}")),
            None => Self(name),
        }
    }

    fn has_any(&self, words: &[&str]) -> bool {
        self.0.split('_').any(|word| words.contains(&word))
    }

    /// What comes before one of the endings: `ORDERS_DB` of `ORDERS_DB_HOST`.
    pub fn stem(&self, endings: &[&str]) -> Option<&str> {
        endings.iter().find_map(|ending| self.0.strip_suffix(ending)?.strip_suffix('_'))
    }

    pub fn host_stem(&self) -> Option<&str> {
        self.stem(&HOST_ENDINGS)
    }

    pub fn port_stem(&self) -> Option<&str> {
        self.stem(&["PORT"])
    }

    pub fn names_an_address(&self) -> bool {
        self.host_stem().or(self.stem(&URL_ENDINGS)).is_some()
    }

    pub fn is_of_a_database(&self) -> bool {
        self.has_any(&DATABASE_WORDS) && !self.has_any(&["REDIS"])
    }

    pub fn may_be_called(&self) -> bool {
        let is_secret =
            self.has_any(&["PASSWORD", "PASSWD", "PASS", "PWD", "SECRET", "TOKEN", "KEY", "CREDENTIALS", "AUTH"]);
        !self.has_any(&NOT_CALLED_WORDS) && self.0 != "NO_PROXY" && (!is_secret || self.names_an_address())
    }
}
