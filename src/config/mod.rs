//! The configuration file, and the environment. Secrets come only from the environment.

mod clusters;
mod environment;
mod file;
mod incidents;
mod keys;
mod mistake;
mod reasoning;
mod repository;
mod runbooks;
mod secrets;
pub mod sources;

use std::{
    num::{NonZeroU16, NonZeroU32, NonZeroUsize},
    path::PathBuf,
};

use chrono::TimeDelta;
use sentinel_actors::Limits;
use sentinel_domain::{
    Name,
    catalogue::{Catalogue, Entry},
};
use sentinel_engine::{FanOut, Policy};
use sentinel_providers::{
    datadog, datahub, github,
    http::{BaseUrl, Network},
    issues, jaeger, loki, model, pagerduty, postgres, prometheus, pyroscope, slack, tempo,
};
use serde::Deserialize;

pub use self::{
    clusters::{ClusterEntry, ambient_credentials, is_namespace, personal_credentials},
    environment::{Environment, secret, variable},
    file::USUAL_FILE,
    incidents::{Filters, Page},
};
use crate::fault::Fault;

/// Everything is optional. `config/sentinel.example.toml` gives the defaults.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: Option<String>,
    investigations: Investigations,
    rollback: Rollback,
    pub nodes: Nodes,
    pub clusters: Vec<ClusterEntry>,
    pub environment: Option<Name>,
    services: Vec<Entry>,
    pub incidents: Filters,
    pub sources: sources::Choices,
    changes: Changes,
    network: NetworkTable,
    // A table that is there says that its provider is meant to be, whatever it holds.
    pub pagerduty: Option<pagerduty::Settings>,
    pub datadog: Option<datadog::Settings>,
    pub github: Option<github::Settings>,
    pub slack: Option<slack::Settings>,
    pub prometheus: Option<prometheus::Settings>,
    pub loki: Option<loki::Settings>,
    pub tempo: Option<tempo::Settings>,
    pub jaeger: Option<jaeger::Settings>,
    pub pyroscope: Option<pyroscope::Settings>,
    pub postgres: Vec<postgres::Settings>,
    pub datahub: Option<datahub::Settings>,
    pub issue_triage: Option<issues::Settings>,
    /// In the order in which they are tried.
    pub models: Vec<model::Settings>,
    pub reasoning: reasoning::Reasoning,
    /// Where the file is.
    #[serde(skip)]
    folder: PathBuf,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct NetworkTable {
    proxy: Option<BaseUrl>,
    ca_file: Option<PathBuf>,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Changes {
    deploys_from: Vec<DeployRecord>,
}

impl Default for Changes {
    fn default() -> Self {
        Self { deploys_from: vec![DeployRecord::Kubernetes, DeployRecord::Datadog, DeployRecord::GitHub] }
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum DeployRecord {
    Kubernetes,
    Datadog,
    GitHub,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Nodes {
    pub at_most: Option<NonZeroU16>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Investigations {
    running_at_once: Option<NonZeroU16>,
    most_active: Option<NonZeroU32>,
    retention_days: Option<NonZeroU16>,
    fan_out: Option<FanOut>,
    investigators_at_once: Option<NonZeroU16>,
    investigators_in_all: Option<NonZeroU16>,
    change_lookback_hours: Option<NonZeroU16>,
    collect_again_after_seconds: Option<Vec<NonZeroU32>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Rollback {
    approval_lifetime_seconds: Option<NonZeroU32>,
    verify_after_seconds: Option<NonZeroU32>,
    watch_every_seconds: Option<NonZeroU32>,
    watch_for_seconds: Option<NonZeroU32>,
}

impl Config {
    pub fn catalogue(&self) -> Result<Catalogue, Fault> {
        let environment = match &self.environment {
            Some(name) => name.clone(),
            None => variable("DD_ENV")?.map_or_else(|| Catalogue::default().environment().clone(), Name::new),
        };
        Catalogue::new(environment, self.services.clone()).map_err(Fault::unusable)
    }

    /// `OWNER/NAME`, from that or from its address.
    pub fn repository(&self, written: &str) -> Result<Name, Fault> {
        let api = self.github.as_ref().and_then(|github| github.url.as_ref()).map(ToString::to_string);
        repository::read(written.trim(), api.or(variable("GITHUB_API_URL")?).as_deref())
            .ok_or_else(|| Fault::unusable("the repository must be OWNER/NAME, or its address on GitHub"))
    }

    pub fn network(&self) -> Network {
        Network { proxy: self.network.proxy.clone(), ca_file: self.network.ca_file.clone() }
    }

    /// The providers' names, the most trusted first.
    pub fn deploys_from(&self) -> Vec<&'static str> {
        let name = |record: &DeployRecord| match record {
            DeployRecord::Kubernetes => "kubernetes",
            DeployRecord::Datadog => "datadog",
            DeployRecord::GitHub => "github",
        };
        self.changes.deploys_from.iter().map(name).collect()
    }

    pub fn policy(&self, usual: Policy) -> Policy {
        let (Self { investigations, rollback, .. }, usual) = (self, self.investigators(usual));
        let seconds = |seconds: NonZeroU32| TimeDelta::seconds(seconds.get().into());
        let pauses = investigations.collect_again_after_seconds.as_ref();
        Policy {
            collect_again_after: pauses
                .map_or(usual.collect_again_after, |it| it.iter().copied().map(seconds).collect()),
            change_lookback: (investigations.change_lookback_hours)
                .map_or(usual.change_lookback, |it| TimeDelta::hours(it.get().into())),
            approval_lifetime: rollback.approval_lifetime_seconds.map_or(usual.approval_lifetime, seconds),
            verify_after: rollback.verify_after_seconds.map_or(usual.verify_after, seconds),
            watch_every: rollback.watch_every_seconds.map_or(usual.watch_every, seconds),
            watch_for: rollback.watch_for_seconds.map_or(usual.watch_for, seconds),
            ..usual
        }
    }

    /// Only the part of [`Self::policy`] that says who gets a Service Investigator.
    pub fn investigators(&self, usual: Policy) -> Policy {
        let Investigations { fan_out, investigators_at_once, investigators_in_all, .. } = self.investigations;
        Policy {
            fan_out: fan_out.unwrap_or(usual.fan_out),
            investigators_at_once: investigators_at_once.map_or(usual.investigators_at_once, NonZeroUsize::from),
            investigators_in_all: investigators_in_all.map_or(usual.investigators_in_all, |it| it.get().into()),
            ..usual
        }
    }

    pub fn limits(&self) -> Limits {
        let (Investigations { running_at_once, most_active, retention_days, .. }, usual) =
            (&self.investigations, Limits::default());
        let most_active = most_active.map_or(usual.most_active, |most| most.get().into());
        Limits {
            running: running_at_once.map_or(usual.running, NonZeroUsize::from),
            backlog: usual.backlog.min(most_active),
            most_active,
            retention: retention_days.map(|days| TimeDelta::days(days.get().into())),
            ..usual
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    use sentinel_domain::lifecycle::Mode;
    use sentinel_engine::Pace;
    use sentinel_providers::kubernetes::Credentials;

    use super::*;

    fn load(bytes: &[u8]) -> Result<Config, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        Config::load(Some(file.path())).map_err(|fault| fault.to_string())
    }

    #[test]
    fn the_example_gives_the_defaults() {
        let (example, usual) =
            (load(include_bytes!("../../config/sentinel.example.toml")).unwrap(), Policy::new(Mode::Live, Pace::Live));
        assert_eq!(format!("{:?}", example.policy(usual.clone())), format!("{usual:?}"));
        assert_eq!(format!("{:?}", example.limits()), format!("{:?}", Limits::default()));
        assert_eq!(example.deploys_from(), Config::default().deploys_from());
        let reasoning = |config: &Config| format!("{:?}", config.reasoning.policy(Default::default()));
        assert_eq!(reasoning(&example), reasoning(&Config::default()));
        assert_eq!(example.incidents, Filters::default());
    }

    #[test]
    fn every_key_that_the_example_leaves_as_a_comment_is_real() {
        let setting = regex::Regex::new(r"(?m)^# ([a-z_]+ = |\[)").unwrap();
        let text = setting.replace_all(include_str!("../../config/sentinel.example.toml"), "$1");
        let all = load(text.as_bytes()).unwrap();
        assert_eq!((all.services.len(), all.clusters.len(), all.slack.unwrap().users.len()), (1, 1, 1));
        let shown = issues::Settings { repositories: Vec::new(), file_in: None, ..all.issue_triage.unwrap() };
        assert_eq!(shown, issues::Settings::default());
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let text = "\u{feff}[rollback]\r\napproval_lifetime_seconds = 60\r\n";
        for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
            assert_eq!(load(&bytes).unwrap().rollback.approval_lifetime_seconds, NonZeroU32::new(60));
        }
    }

    #[test]
    fn clusters_need_distinct_names_and_real_namespaces() {
        let error = |text: &str| load(text.as_bytes()).unwrap_err();
        assert!(error("[[clusters]]\nname = 'a'\n[[clusters]]\nname = 'a'").ends_with("two clusters are named a"));
        assert!(error("[[clusters]]\nname = ' '").ends_with("name is empty"));
        assert!(error("[[clusters]]\nname = 'a'\nnamespaces = ['*']").contains("lists \"*\""));
    }

    #[test]
    fn a_kubeconfig_is_found_beside_the_file_that_names_it() {
        let config = load(b"[[clusters]]\nname = 'a'\nkubeconfig = 'a.yaml'\ncontext = 'b'").unwrap();
        let (files, context) = (vec![env::temp_dir().join("a.yaml")], Some("b".to_owned()));
        assert_eq!(config.clusters[0].credentials(None).unwrap(), Credentials::Kubeconfig { files, context });
    }

    #[test]
    fn a_ca_file_is_found_beside_the_file_that_names_it() {
        let network = load(b"[network]\nca_file = 'ca.pem'").unwrap().network();
        assert_eq!(network.ca_file, Some(env::temp_dir().join("ca.pem")));
    }
}
