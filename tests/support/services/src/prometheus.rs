//! Prometheus, and VictoriaMetrics, which serves the same API.

use std::{fs, path::Path, process::Command};

use crate::process::{Process, agent, answers, folder, free_address, run};

pub struct Prometheus {
    pub url: String,
    _process: Process,
}

impl Prometheus {
    /// Holds these samples, however old, and scrapes nothing. A line is `name{label="x"} VALUE EPOCH_SECONDS`.
    pub fn holding(samples: &str) -> Self {
        let folder = folder("prometheus");
        if !samples.is_empty() {
            fs::write(folder.path().join("history"), format!("{}\n# EOF\n", samples.trim_end())).unwrap();
            let blocks = ["tsdb", "create-blocks-from", "--quiet", "--max-block-duration=2400h", "openmetrics"];
            run(Command::new("promtool").args(blocks).args(["history", "data"]).current_dir(&folder));
        }
        Self::start(folder, "{}", "{}")
    }

    /// The configuration may name `rules.yml`.
    pub fn configured(configuration: &str, rules: &str) -> Self {
        Self::start(folder("prometheus"), configuration, rules)
    }

    fn start(folder: tempfile::TempDir, configuration: &str, rules: &str) -> Self {
        fs::write(folder.path().join("prometheus.yml"), configuration).unwrap();
        fs::write(folder.path().join("rules.yml"), rules).unwrap();
        let prepare = |_: &Path| {
            let (address, mut command) = (free_address(), Command::new("prometheus"));
            command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
            // An alert that misses Alertmanager's start would otherwise wait a minute.
            command.args(["--storage.tsdb.retention.time=100y", "--rules.alert.resend-delay=1s"]);
            command.arg(format!("--web.listen-address={address}")).arg(format!("--web.external-url=http://{address}"));
            (command, format!("http://{address}"))
        };
        let (process, url) = Process::start(folder, "KILL", prepare, |url| answers(&format!("{url}/-/ready")));
        Self { url, _process: process }
    }
}

pub struct VictoriaMetrics {
    pub url: String,
    _process: Process,
}

impl VictoriaMetrics {
    /// As [`Prometheus::holding`].
    pub fn holding(samples: &str) -> Self {
        let prepare = |_: &Path| {
            let (address, mut command) = (free_address(), Command::new("victoria-metrics"));
            command.args(["-storageDataPath=data", "-retentionPeriod=50y", &format!("-httpListenAddr={address}")]);
            (command, format!("http://{address}"))
        };
        let is_ready = |url: &String| answers(&format!("{url}/health"));
        let (process, url) = Process::start(folder("victoria-metrics"), "KILL", prepare, is_ready);
        agent().post(format!("{url}/api/v1/import/prometheus")).send(samples).unwrap();
        agent().get(format!("{url}/internal/force_flush")).call().unwrap();
        Self { url, _process: process }
    }
}
