//! The names under which requests are usually counted.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    /// The requests that a service answers.
    Server,
    /// Those that it makes.
    Client,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protocol {
    Http,
    Rpc,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Self::Http => "HTTP",
            Self::Rpc => "RPC",
        }
    }
}

/// Which of a service's requests a histogram holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sees {
    Only(Protocol),
    All,
    /// All, as the proxies at both ends report them.
    Mesh,
}

/// A histogram of request durations, which has `_count`, `_sum` and `_bucket`.
#[derive(Debug)]
pub struct Convention {
    pub name: &'static str,
    pub side: Side,
    pub sees: Sees,
    pub histogram: &'static str,
    /// In seconds.
    pub unit: f64,
    /// Leaves each request counted once.
    pub only: &'static str,
    /// A request has failed if it matches any of these.
    pub failed: &'static [&'static str],
    /// The first of each that a series has names its service, and its namespace.
    pub service: &'static [&'static str],
    pub namespace: &'static [&'static str],
}

impl Convention {
    pub fn counter(&self) -> String {
        format!("{}_count", self.histogram)
    }

    /// The series that hold each request once. Given a matcher, `wanted` selects those to be read, and `counted` all
    /// that count requests.
    pub fn each_once(&self, wanted: impl Fn(&str) -> String, counted: impl Fn(&str) -> String) -> String {
        if self.sees != Sees::Mesh {
            return wanted(self.only);
        }
        let [arrived, undelivered, sent] = [self.only, UNDELIVERED, SENT].map(wanted);
        let reports = counted(self.only);
        format!(
            "({arrived} or {undelivered} or ({sent} unless on (destination_workload,destination_workload_namespace) {reports}))"
        )
    }
}

/// Only the caller's proxy knows of a request that found no connection, no healthy pod, or an open circuit breaker.
/// Hosts outside the cluster, and Istio's own stand-ins for them, are no services.
const UNDELIVERED: &str =
    r#"reporter="source",response_flags=~"(.*,)?U[FHO](,.*)?",destination_service_name!~"unknown|.*Cluster|.*[.].*""#;
/// These count where the workload has no proxy that reports, or its failures would be all that it had.
const SENT: &str = r#"reporter="source",destination_workload!="unknown""#;

pub const OPEN_TELEMETRY: &str = "OpenTelemetry";

/// A collector that is scraped gives its own `job`, `service` and `namespace` to every series, and moves the
/// service's `job` here.
pub const RELAYED: &str = "exported_job";

const fn http(name: &'static str, histogram: &'static str, unit: f64, failed: &'static [&'static str]) -> Convention {
    let service = &["service_name", RELAYED, "app_kubernetes_io_name", "app", "service", "job"];
    let namespace = &["k8s_namespace_name", "kubernetes_namespace", "namespace"];
    Convention {
        name,
        side: Side::Server,
        sees: Sees::Only(Protocol::Http),
        histogram,
        unit,
        only: "",
        failed,
        service,
        namespace,
    }
}

const fn rpc(histogram: &'static str, unit: f64, failed: &'static [&'static str]) -> Convention {
    Convention { sees: Sees::Only(Protocol::Rpc), ..http(OPEN_TELEMETRY, histogram, unit, failed) }
}

const fn spans(histogram: &'static str, unit: f64) -> Convention {
    Convention {
        sees: Sees::All,
        only: r#"span_kind=~"SPAN_KIND_SERVER|SPAN_KIND_CONSUMER""#,
        service: &["service_name", "exported_service", "service"],
        namespace: &["k8s_namespace_name"],
        ..http("span metrics", histogram, unit, &[r#"status_code="STATUS_CODE_ERROR""#])
    }
}

const fn client(histogram: &'static str, unit: f64) -> Convention {
    Convention { side: Side::Client, ..http(OPEN_TELEMETRY, histogram, unit, &[]) }
}

/// The best first: what a service measures itself is neither sampled nor seen from outside.
pub const CONVENTIONS: [Convention; 12] = [
    http(
        OPEN_TELEMETRY,
        "http_server_request_duration_seconds",
        1.0,
        &[r#"http_response_status_code=~"5..""#, r#"http_response_status_code="",error_type!="""#],
    ),
    http(OPEN_TELEMETRY, "http_server_duration_milliseconds", 0.001, &[r#"http_status_code=~"5..""#]),
    rpc("rpc_server_call_duration_seconds", 1.0, &[r#"error_type!="""#]),
    rpc("rpc_server_duration_milliseconds", 0.001, &[r#"rpc_grpc_status_code=~"2|4|12|13|14|15""#]),
    spans("traces_span_metrics_duration_milliseconds", 0.001),
    spans("traces_span_metrics_duration_seconds", 1.0),
    spans("traces_spanmetrics_latency", 1.0),
    spans("duration_milliseconds", 0.001),
    Convention {
        sees: Sees::Mesh,
        only: r#"reporter="destination",destination_workload!="unknown""#,
        service: &["destination_workload", "destination_service_name"],
        namespace: &["destination_workload_namespace", "destination_service_namespace"],
        ..http(
            "Istio",
            "istio_request_duration_milliseconds",
            0.001,
            &[r#"response_code=~"5..""#, r#"grpc_response_status=~"2|4|12|13|14|15""#],
        )
    },
    http("Micrometer", "http_server_requests_seconds", 1.0, &[r#"status=~"5..""#]),
    client("http_client_request_duration_seconds", 1.0),
    client("http_client_duration_milliseconds", 0.001),
];
