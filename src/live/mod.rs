//! What a person asks about from a terminal, and the live sources that answer. Nothing here posts or writes.

mod when;

use std::path::PathBuf;

use chrono::{Local, TimeDelta};
use sentinel_domain::{Name, ServiceName, lifecycle::Mode, text, trigger::Alert};
use sentinel_engine::{Pace, Policy};

use self::when::When;
use crate::{
    client,
    config::{self, Config, Environment},
    fault::Fault,
    wiring::{Installation, Scope},
};

#[derive(clap::Args)]
#[group(id = "live")]
pub struct Arguments {
    /// The service that is in trouble
    #[arg(long, short, value_name = "NAME", value_parser = client::id::<ServiceName>)]
    service: Option<ServiceName>,
    /// The only Kubernetes namespace to look at
    #[arg(long, short, value_name = "NAME", value_parser = client::id::<Name>)]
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
    /// The configuration file [default: SENTINEL_CONFIG]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub struct Live {
    /// Its sources have no chat and no paging.
    pub installation: Installation,
    pub alert: Alert,
    /// Read-only, collecting once, with the sources' clock held at the end of the window.
    pub policy: Policy,
}

impl Arguments {
    pub async fn open(self) -> Result<Live, Fault> {
        let Self { service, namespace, at, since, context, config } = self;
        let when = When::read(at.as_deref(), since.as_deref(), &Local::now()).map_err(Fault::unusable)?;
        let config = Config::load(config.as_deref())?;
        let scope = Scope { ambient: config::personal_credentials()?, context, namespace: namespace.clone() };
        let mut installation = Installation::within(&scope, &config, &Environment::read()?, None).await?;
        (installation.sources.chat, installation.sources.paging) = (None, None);

        let service = service.map(|typed| installation.catalogue.meant(&typed));
        let title = match (&service, &namespace) {
            (Some(service), Some(namespace)) => text!("{service} in namespace {namespace}"),
            (Some(service), None) => text!("{service}"),
            (None, Some(namespace)) => text!("Namespace {namespace}"),
            (None, None) => return Err(Fault::unusable("say what to look at, with --service or --namespace")),
        };
        let policy = Policy {
            lookback: when.lookback,
            collect_again_after: Vec::new(),
            watch_for: TimeDelta::zero(),
            ..config.policy(Policy::new(Mode::ReadOnly, Pace::Replay { start: when.end }))
        };
        Ok(Live { installation, alert: Alert { title, at: when.at, service, namespace, signal: None }, policy })
    }
}
