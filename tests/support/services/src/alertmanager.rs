//! Alertmanager.

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};

use crate::process::{Process, agent, answers, folder, free_address};

pub struct Alertmanager {
    pub url: String,
    _process: Process,
}

impl Alertmanager {
    /// Sends every alert to the webhook at once, with the bearer token, and again every few seconds while it fires.
    pub fn notifying(webhook: &str, token: &str) -> Self {
        let receiver = json!({"url": webhook, "http_config": {"authorization": {"credentials": token}}});
        Self::configured(&json!({
            "route": {
                "receiver": "sentinel",
                "group_by": ["alertname"],
                "group_wait": "0s",
                "group_interval": "1s",
                "repeat_interval": "3s",
            },
            "receivers": [{"name": "sentinel", "webhook_configs": [receiver]}],
        }))
    }

    pub fn configured(configuration: &Value) -> Self {
        let folder = folder("alertmanager");
        fs::write(folder.path().join("alertmanager.yml"), configuration.to_string()).unwrap();
        let prepare = |_: &Path| {
            let (address, mut command) = (free_address(), Command::new("prometheus-alertmanager"));
            command.args(["--config.file=alertmanager.yml", "--storage.path=data", "--cluster.listen-address="]);
            command.arg(format!("--web.listen-address={address}")).arg(format!("--web.external-url=http://{address}"));
            (command, format!("http://{address}"))
        };
        let (process, url) = Process::start(folder, "KILL", prepare, |url| answers(&format!("{url}/-/ready")));
        Self { url, _process: process }
    }

    /// Takes a list of alerts, as Prometheus sends them.
    pub fn receive(&self, alerts: &Value) {
        let request = agent().post(format!("{}/api/v2/alerts", self.url)).content_type("application/json");
        request.send(alerts.to_string()).unwrap();
    }
}
