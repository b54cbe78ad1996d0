//! The names under which requests are usually counted.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    /// The requests that a service answers.
    Server,
    /// Those that it makes.
    Client,
}

/// A histogram of request durations, which has `_count`, `_sum` and `_bucket`.
#[derive(Debug)]
pub struct Convention {
    pub name: &'static str,
    pub side: Side,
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
}

/// A collector that is scraped gives its own `job`, `service` and `namespace` to every series, and moves the
/// service's `job` here.
pub const RELAYED: &str = "exported_job";

const fn http(name: &'static str, histogram: &'static str, unit: f64, failed: &'static [&'static str]) -> Convention {
    let service = &["service_name", RELAYED, "app_kubernetes_io_name", "app", "service", "job"];
    let namespace = &["k8s_namespace_name", "kubernetes_namespace", "namespace"];
    Convention { name, side: Side::Server, histogram, unit, only: "", failed, service, namespace }
}

const fn spans(histogram: &'static str, unit: f64) -> Convention {
    Convention {
        only: r#"span_kind=~"SPAN_KIND_SERVER|SPAN_KIND_CONSUMER""#,
        service: &["service_name", "exported_service", "service"],
        namespace: &["k8s_namespace_name"],
        ..http("span metrics", histogram, unit, &[r#"status_code="STATUS_CODE_ERROR""#])
    }
}

const fn client(histogram: &'static str, unit: f64) -> Convention {
    Convention { side: Side::Client, ..http("OpenTelemetry", histogram, unit, &[]) }
}

/// The best first: what a service measures itself is neither sampled nor seen from outside.
pub const CONVENTIONS: [Convention; 12] = [
    http(
        "OpenTelemetry",
        "http_server_request_duration_seconds",
        1.0,
        &[r#"http_response_status_code=~"5..""#, r#"http_response_status_code="",error_type!="""#],
    ),
    http("OpenTelemetry", "http_server_duration_milliseconds", 0.001, &[r#"http_status_code=~"5..""#]),
    http("OpenTelemetry", "rpc_server_call_duration_seconds", 1.0, &[r#"error_type!="""#]),
    http("OpenTelemetry", "rpc_server_duration_milliseconds", 0.001, &[r#"rpc_grpc_status_code=~"2|4|12|13|14|15""#]),
    spans("traces_span_metrics_duration_milliseconds", 0.001),
    spans("traces_span_metrics_duration_seconds", 1.0),
    spans("traces_spanmetrics_latency", 1.0),
    spans("duration_milliseconds", 0.001),
    Convention {
        only: r#"reporter="destination",destination_workload!="unknown""#,
        service: &["destination_workload"],
        namespace: &["destination_workload_namespace"],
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
