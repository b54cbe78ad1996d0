//! What a person asks about from a terminal, and the live sources that answer. Nothing here posts or writes.

mod past;
mod target;
pub mod when;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use chrono::{Local, TimeDelta};
use sentinel_domain::{Name, ServiceName, Window, figure::listed, lifecycle::Mode, text, trigger::Alert};
use sentinel_engine::{Pace, Policy};

pub use self::target::{WHAT_TO_SET, check_namespace};
use self::{past::Past, target::Target, when::When};
use crate::{
    client,
    config::{self, Config, Environment, USUAL_FILE, variable},
    fault::Fault,
    terminal,
    wiring::{Installation, Scope, add_helpers},
};

#[derive(clap::Args)]
#[group(id = "live")]
pub struct Arguments {
    /// The service that is in trouble
    #[arg(long, short, value_name = "NAME", value_parser = client::id::<ServiceName>)]
    service: Option<ServiceName>,
    /// The only Kubernetes namespace to look at
    #[arg(long, short, value_name = "NAME", value_parser = namespace)]
    namespace: Option<Name>,
    /// When the trouble was noticed: 14:05, "20m ago", 2026-03-14T14:05:00Z or an epoch time. A time with no zone is
    /// in this machine's [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// How far before that to look, 24h at most: 30m, 2h, or a time [default: 1h, and further if need be]
    #[arg(long, value_name = "SPAN")]
    since: Option<String>,
    /// The kubeconfig's context, or one of the configured clusters [default: the current context, or all of them]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The configuration file. A bundle uses only its models, runbooks and, unless it is a capture, its fan-out [default: SENTINEL_CONFIG, and none for a bundle]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

pub struct Live {
    /// Its sources have no chat and no paging.
    pub installation: Installation,
    pub alert: Alert,
    /// Read-only, collecting once, with the sources' clock held at the end of the window.
    pub policy: Policy,
}

/// How far back a service is looked for in telemetry, unless `--since` says.
const USUAL_LOOKBACK: TimeDelta = TimeDelta::hours(1);

impl Arguments {
    /// Fails if there is nothing to read, or if no source knows what was named.
    pub async fn open(self) -> Result<Live, Fault> {
        let Self { service: typed, namespace, at, since, context, config } = self;
        let when = When::read(at.as_deref(), since.as_deref(), &Local::now()).map_err(Fault::unusable)?;
        if config.is_none() && variable("SENTINEL_CONFIG")?.is_none() && Path::new(USUAL_FILE).is_file() {
            terminal::note(format_args!("{USUAL_FILE} is not read unless you add --config {USUAL_FILE}."));
        }
        let (mut config, environment) = (Config::load(config.as_deref())?, Environment::read()?);
        let scope = Scope { ambient: config::personal_credentials()?, context, namespace: namespace.clone() };
        let mut installation = Installation::within(&scope, &config, &environment).await?;

        let service = typed.as_ref().map(|typed| installation.catalogue.meant(typed));
        let window = Window::new(when.at - when.lookback.unwrap_or(USUAL_LOOKBACK), when.end);
        let target = Target { service: service.as_ref(), typed: typed.as_ref(), namespace: namespace.as_ref(), window };
        let found = target.find(&installation).await?;
        if let Some(other) = found.other_environment {
            if config.environment.is_some() || variable("DD_ENV")?.is_some() {
                let own = installation.catalogue.environment();
                return Err(Fault::unusable(format!(
                    "what you named is labelled as environment {other}, but `environment` or DD_ENV says {own}"
                )));
            }
            config.environment = Some(other);
            installation = Installation::within(&scope, &config, &environment).await?;
        }

        let sources = &mut installation.sources;
        (sources.chat, sources.paging) = (None, None);
        if when.is_past {
            sources.cluster = sources.cluster.take().map(|cluster| Arc::new(Past { cluster, end: when.end }) as _);
        }
        let (service, namespace) = (found.service.or(service), namespace.or(found.namespace));
        let clusters = installation.kubernetes.as_ref().map(|it| format!(", cluster {}", listed(it.cluster_names())));
        let clusters = clusters.unwrap_or_default();
        let title = match (&service, &namespace) {
            (Some(service), Some(namespace)) => text!("{service} in namespace {namespace}{clusters}"),
            (Some(service), None) => text!("{service}"),
            (None, Some(namespace)) => text!("Namespace {namespace}{clusters}"),
            (None, None) => return Err(Fault::unusable("say what to look at, with --service or --namespace")),
        };
        let mut policy = Policy {
            lookback: when.lookback,
            collect_again_after: Vec::new(),
            watch_for: TimeDelta::zero(),
            ..config.policy(Policy::new(Mode::ReadOnly, Pace::Replay { start: when.end }))
        };
        add_helpers(&config, &installation.adapters, &mut installation.sources, &mut policy)?;
        Ok(Live { installation, alert: Alert { title, at: when.at, service, namespace, signal: None }, policy })
    }
}

pub fn namespace(text: &str) -> Result<Name, &'static str> {
    let name = Some(text.trim().to_lowercase()).filter(|name| config::is_namespace(name));
    name.map(Name::new).ok_or("a namespace's name has only letters, digits and hyphens")
}
