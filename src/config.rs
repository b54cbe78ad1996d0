//! The configuration file, and the environment. Secrets come only from the environment.

use std::{
    collections::BTreeSet,
    env, fs,
    io::Read,
    num::{NonZeroU16, NonZeroU32, NonZeroUsize},
    path::{Path, PathBuf},
};

use chrono::TimeDelta;
use secrecy::SecretString;
use sentinel_actors::Limits;
use sentinel_domain::{Name, ServiceName};
use sentinel_engine::Policy;
use sentinel_providers::kubernetes::Credentials;
use serde::Deserialize;

use crate::fault::Fault;

const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// Everything is optional. `config/sentinel.example.toml` gives the defaults.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: Option<String>,
    investigations: Investigations,
    rollback: Rollback,
    pub clusters: Vec<ClusterEntry>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClusterEntry {
    pub name: Name,
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
    #[serde(default)]
    pub namespaces: BTreeSet<Name>,
    #[serde(default)]
    pub services: BTreeSet<ServiceName>,
}

impl ClusterEntry {
    pub fn credentials(&self) -> Result<Credentials, Fault> {
        let context = self.context.clone();
        if let Some(file) = &self.kubeconfig {
            return Ok(Credentials::Kubeconfig { files: vec![file.clone()], context });
        }
        match ambient_credentials()? {
            Some(Credentials::Kubeconfig { files, .. }) => Ok(Credentials::Kubeconfig { files, context }),
            Some(Credentials::InCluster) if context.is_none() => Ok(Credentials::InCluster),
            _ => Err(Fault::unusable(format!("cluster {} needs a `kubeconfig`, or KUBECONFIG set", self.name))),
        }
    }
}

/// The cluster that the environment names. `~/.kube/config` is never taken unasked: it may point anywhere.
pub fn ambient_credentials() -> Result<Option<Credentials>, Fault> {
    let list = variable("KUBECONFIG")?.unwrap_or_default();
    let files: Vec<_> = env::split_paths(&list).filter(|file| !file.as_os_str().is_empty()).collect();
    if files.is_empty() {
        return Ok(variable("KUBERNETES_SERVICE_HOST")?.map(|_| Credentials::InCluster));
    }
    Ok(Some(Credentials::Kubeconfig { files, context: None }))
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Investigations {
    running_at_once: Option<NonZeroU16>,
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
    pub fn load(path: Option<&Path>) -> Result<Self, Fault> {
        let Some(path) = path else { return Ok(Self::default()) };
        let unusable = |cause: String| Fault::unusable(format!("{}{cause}", path.display()));
        let file = fs::File::open(path).map_err(|error| unusable(format!(": {error}")))?;
        let text = read_text(file, MAX_CONFIG_BYTES).map_err(|cause| unusable(format!(": {cause}")))?;
        // The library's own message quotes the line, which may hold a secret that was put there by mistake.
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            unusable(format!(", line {}: {}", before.matches('\n').count() + 1, error.message()))
        })?;
        config.check_clusters().map_err(|cause| unusable(format!(": {cause}")))?;
        for file in config.clusters.iter_mut().filter_map(|cluster| cluster.kubeconfig.as_mut()) {
            *file = match file.strip_prefix("~").ok().zip(env::home_dir()) {
                Some((rest, home)) => home.join(rest),
                None => path.parent().unwrap_or(path).join(file.as_path()),
            };
        }
        Ok(config)
    }

    fn check_clusters(&self) -> Result<(), String> {
        let mut names = BTreeSet::new();
        for ClusterEntry { name, namespaces, .. } in &self.clusters {
            if name.is_empty() {
                return Err("a cluster's name is empty".to_owned());
            }
            if !names.insert(name) {
                return Err(format!("two clusters are named {name}"));
            }
            let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
            if let Some(wrong) = namespaces.iter().find(|it| it.is_empty() || !it.chars().all(is_allowed)) {
                return Err(format!("cluster {name} lists {wrong:?}, which is not the name of a namespace"));
            }
        }
        Ok(())
    }

    pub fn policy(&self, usual: Policy) -> Policy {
        let Self { investigations, rollback, .. } = self;
        let seconds = |seconds: NonZeroU32| TimeDelta::seconds(seconds.get().into());
        let pauses = investigations.collect_again_after_seconds.as_ref();
        Policy {
            collect_again_after: pauses
                .map_or(usual.collect_again_after, |it| it.iter().copied().map(seconds).collect()),
            change_lookback: (investigations.change_lookback_hours)
                .map_or(usual.change_lookback, |it| TimeDelta::hours(it.get().into())),
            investigators_at_once: (investigations.investigators_at_once)
                .map_or(usual.investigators_at_once, NonZeroUsize::from),
            investigators_in_all: (investigations.investigators_in_all)
                .map_or(usual.investigators_in_all, |it| it.get().into()),
            approval_lifetime: rollback.approval_lifetime_seconds.map_or(usual.approval_lifetime, seconds),
            verify_after: rollback.verify_after_seconds.map_or(usual.verify_after, seconds),
            watch_every: rollback.watch_every_seconds.map_or(usual.watch_every, seconds),
            watch_for: rollback.watch_for_seconds.map_or(usual.watch_for, seconds),
            ..usual
        }
    }

    pub fn limits(&self) -> Limits {
        let usual = Limits::default();
        Limits { running: self.investigations.running_at_once.map_or(usual.running, NonZeroUsize::from), ..usual }
    }
}

/// A small text file, whichever byte-order mark an editor gave it.
pub fn read_text(file: impl Read, most_bytes: u64) -> Result<String, String> {
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let mut bytes = Vec::new();
    decoder
        .strip_bom(true)
        .build(file)
        .take(most_bytes + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > most_bytes {
        return Err(format!("the file is larger than {most_bytes} bytes"));
    }
    Ok(String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
}

pub struct Environment {
    pub is_production: bool,
    pub operator_token: Option<SecretString>,
    pub pagerduty_webhook_secret: Option<SecretString>,
}

impl Environment {
    pub fn read() -> Result<Self, Fault> {
        let is_production = match variable("SENTINEL_ENV")?.map(|it| it.to_lowercase()).as_deref() {
            None | Some("local") => false,
            Some("production") => true,
            Some(other) => {
                return Err(Fault::unusable(format!("SENTINEL_ENV is {other:?}; it must be local or production")));
            }
        };
        Ok(Self {
            is_production,
            operator_token: variable("SENTINEL_API_TOKEN")?.map(Into::into),
            pagerduty_webhook_secret: variable("PAGERDUTY_WEBHOOK_SECRET")?.map(Into::into),
        })
    }

    /// The variables that production needs and does not have.
    pub fn missing(&self) -> Vec<&'static str> {
        let needed = [
            ("SENTINEL_API_TOKEN", &self.operator_token),
            ("PAGERDUTY_WEBHOOK_SECRET", &self.pagerduty_webhook_secret),
        ];
        needed.into_iter().filter(|(_, value)| self.is_production && value.is_none()).map(|(name, _)| name).collect()
    }
}

pub fn database_url() -> Result<String, Fault> {
    Ok(variable("DATABASE_URL")?.unwrap_or_else(|| "sqlite://sentinel.db".to_owned()))
}

/// An empty variable is an absent one, and the newline that a secret file ends in is no part of the value.
pub fn variable(name: &str) -> Result<Option<String>, Fault> {
    match env::var(name) {
        Ok(value) => Ok(Some(value.trim().to_owned()).filter(|value| !value.is_empty())),
        Err(env::VarError::NotPresent) => Ok(None),
        Err(env::VarError::NotUnicode(_)) => Err(Fault::unusable(format!("{name} is not valid UTF-8"))),
    }
}

#[cfg(test)]
mod tests {
    use sentinel_domain::lifecycle::Mode;
    use sentinel_engine::Pace;

    use super::*;

    fn load(bytes: &[u8]) -> Result<Config, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        Config::load(Some(file.path())).map_err(|fault| fault.to_string())
    }

    #[test]
    fn the_example_gives_the_defaults() {
        let (example, usual) =
            (load(include_bytes!("../config/sentinel.example.toml")).unwrap(), Policy::new(Mode::Live, Pace::Live));
        assert_eq!(format!("{:?}", example.policy(usual.clone())), format!("{usual:?}"));
        assert_eq!(example.limits().running, Limits::default().running);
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
        assert_eq!(config.clusters[0].credentials().unwrap(), Credentials::Kubeconfig { files, context });
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        let error = load(b"[rollback]\n\napi_key = \"hunter2\"\n").unwrap_err();
        assert!(error.contains("line 3: unknown field `api_key`") && !error.contains("hunter2"), "{error}");
        assert!(load(b"[investigations]\ninvestigators_at_once = 0").unwrap_err().contains("line 2"));
    }
}
