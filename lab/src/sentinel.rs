//! SENTINEL, set up as a team would set it up: addresses and tokens, and no query.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use sentinel_services::{
    Jaeger, Postgres, Prometheus, Redis,
    kubernetes::Namespace,
    process::{self, Process, agent, answers, run},
};
use sentinel_stand_ins::{setup, slack::Signed};
use serde_json::Value;

use crate::{Accounts, shop};

pub const ALERT_TOKEN: &str = "lab-alert-token";

pub struct Sources<'a> {
    pub prometheus: &'a Prometheus,
    pub jaeger: &'a Jaeger,
    pub postgres: &'a Postgres,
    pub namespace: &'a Namespace,
}

pub struct Sentinel {
    pub url: String,
    /// What its commands need, with the personal token of the person on call.
    pub environment: Vec<(&'static str, String)>,
    binary: PathBuf,
    process: Process,
    /// Its own, apart from the shop's database.
    _backing: (Postgres, Redis),
}

impl Sentinel {
    pub(crate) fn serve(binary: &Path, address: &str, sources: &Sources<'_>, accounts: &Accounts) -> Self {
        let (folder, url) = (process::folder("lab"), format!("http://{address}"));
        let file = |name: &str| folder.path().join(name).display().to_string();
        fs::write(file("kubeconfig"), sources.namespace.kubeconfig().to_string()).unwrap();
        fs::write(file("sentinel.toml"), configuration(sources, accounts)).unwrap();
        let backing = (Postgres::with_settings(&[]), Redis::start());
        let mut environment = vec![
            ("SENTINEL_CONFIG", file("sentinel.toml")),
            ("SENTINEL_URL", url.clone()),
            ("DATABASE_URL", backing.0.url("postgres", "postgres")),
            ("REDIS_URL", backing.1.url()),
            ("POSTGRES_URL", sources.postgres.url(shop::MONITOR, shop::DATABASE)),
        ];
        environment.extend(SETTINGS.iter().chain(setup::KEYS).map(|&(name, value)| (name, value.to_owned())));

        let prepare = |_: &Path| {
            let mut serve = command(binary, &environment);
            serve.args(["serve", "--listen", address]);
            (serve, ())
        };
        let (process, ()) = Process::start(folder, "TERM", prepare, |()| answers(&format!("{url}/ready")));
        let token =
            run(command(binary, &environment).args(["token", "create", "--name", "alice", "--approver", "PALICE1"]));
        environment.push(("SENTINEL_TOKEN", token.trim().to_owned()));
        let sentinel = Self { url, environment, binary: binary.to_owned(), process, _backing: backing };
        run(sentinel.command().args(["mode", "live"]));
        sentinel
    }

    pub fn command(&self) -> Command {
        command(&self.binary, &self.environment)
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&run(self.command().args(arguments).arg("--json"))).unwrap()
    }

    pub fn status(&self, id: &str) -> Value {
        self.json(&["status", id])
    }

    /// Delivers the press of a button, as Slack would.
    pub fn receive(&self, press: &Signed) {
        let request = agent().post(format!("{}/webhooks/slack", self.url));
        let request = press.headers().into_iter().fold(request, |request, (name, value)| request.header(name, value));
        request.send(&press.body).unwrap();
    }

    /// Holds its configuration and its log.
    pub fn folder(&self) -> &Path {
        self.process.folder()
    }
}

const SETTINGS: [(&str, &str); 5] = [
    ("SENTINEL_ENV", "production"),
    ("SENTINEL_API_TOKEN", "lab-operator-token"),
    ("SENTINEL_ALERT_TOKEN", ALERT_TOKEN),
    ("PAGERDUTY_WEBHOOK_SECRET", "lab-webhook-secret"),
    setup::CHANNEL,
];

/// None of the caller's own credentials or clusters reach it.
fn command(binary: &Path, environment: &[(&str, String)]) -> Command {
    let mut command = Command::new(binary);
    command.env_clear().envs(environment.iter().cloned());
    command
}

/// The lab's incident takes minutes where a real one takes an hour, so two pauses are shorter than usual.
fn configuration(sources: &Sources<'_>, accounts: &Accounts) -> String {
    format!(
        r#"[prometheus]
url = "{}"

[jaeger]
url = "{}"

[[postgres]]
name = "shop"
sample_every_seconds = 5

[[clusters]]
name = "lab"
kubeconfig = "kubeconfig"
namespaces = ["{}"]

[rollback]
verify_after_seconds = 30

{}
"#,
        sources.prometheus.url,
        sources.jaeger.url,
        sources.namespace.name,
        setup::tables(&accounts.pagerduty, &accounts.github, &accounts.slack),
    )
}
