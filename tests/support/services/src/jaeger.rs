//! Jaeger 1.x, all in one process, with its traces in memory.

use std::{path::Path, process::Command};

use serde_json::Value;

use crate::process::{Process, agent, answers, folder, free_address, free_udp_address};

pub struct Jaeger {
    /// The query API.
    pub url: String,
    /// Takes a list of spans in Zipkin's v2 JSON. This version has no OTLP.
    pub spans_url: String,
    _process: Process,
}

impl Jaeger {
    pub fn start() -> Self {
        let prepare = |_: &Path| {
            let [admin, query, zipkin, collector] = [(); 4].map(|()| free_address());
            let mut command = Command::new("jaeger-all-in-one");
            // Each of these would otherwise listen on every interface.
            for (listener, address) in [
                ("admin.http.", admin.clone()),
                ("query.http-server.", query.clone()),
                ("query.grpc-server.", free_address()),
                ("http-server.", free_address()),
                ("collector.zipkin.", zipkin.clone()),
                ("collector.http-server.", free_address()),
                ("collector.grpc-server.", collector.clone()),
                ("reporter.grpc.", collector),
                ("processor.jaeger-binary.server-", free_udp_address()),
                ("processor.jaeger-compact.server-", free_udp_address()),
                ("processor.zipkin-compact.server-", free_udp_address()),
            ] {
                command.arg(format!("--{listener}host-port={address}"));
            }
            command.args(["--memory.max-traces=200000", "--collector.queue-size=200000"]);
            command.env("JAEGER_AGENT_HOST", "127.0.0.1");
            (command, [admin, query, zipkin].map(|address| format!("http://{address}")))
        };
        let is_ready = |[admin, query, _]: &[String; 3]| answers(admin) && answers(&format!("{query}/api/services"));
        let (process, [_, url, zipkin]) = Process::start(folder("jaeger"), "KILL", prepare, is_ready);
        Self { url, spans_url: format!("{zipkin}/api/v2/spans"), _process: process }
    }

    /// They can be searched for a moment later.
    pub fn receive(&self, spans: &Value) {
        agent().post(&self.spans_url).content_type("application/json").send(spans.to_string()).unwrap();
    }
}
