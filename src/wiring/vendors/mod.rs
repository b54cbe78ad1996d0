//! Each vendor's variables, and its provider. A key in the file wins over the variable that means the same.

mod hosted;

use std::{fmt::Display, str::FromStr, sync::Arc};

use async_trait::async_trait;
use sentinel_actors::Adapters;
use sentinel_domain::{Failure, FailureKind, Name, catalogue::Catalogue, text};
use sentinel_providers::{
    datadog::{self, Datadog},
    gate::Gate,
    github::{self, GitHub},
    http::{Credential, Gates, Keys, Network, NetworkError},
    journal::Journal,
    oauth::{self, Hosts},
    pagerduty::{self, PagerDuty},
    slack::{self, Slack},
    source::{Answer, Preflight, Unready},
};
use sentinel_store::Store;

use super::limits;
use crate::{
    config::{Config, secret, variable},
    fault::Fault,
    oauth::Installs,
    preflight::Standing,
};

struct Vendor {
    name: &'static str,
    /// Requests a second to each part of its API, of which a tenth is kept for fresh reads and writes.
    rate: u32,
    needs: &'static str,
}

impl Vendor {
    fn gate(&self, adapters: &Adapters, part: &str) -> Arc<dyn Gate> {
        adapters.start(format!("{}/{part}", self.name), &limits::vendor(self.rate))
    }
}

/// It counts by the minute, and an approval takes several fresh reads.
const PAGERDUTY: Vendor = Vendor { name: "pagerduty", rate: 50, needs: "PAGERDUTY_API_KEY" };
/// It counts each route over ten seconds or more.
const DATADOG: Vendor = Vendor { name: "datadog", rate: 50, needs: "DD_API_KEY and DD_APP_KEY" };
/// Its secondary limit of 900 reads a minute is in no header, so only this keeps us under it.
const GITHUB: Vendor =
    Vendor { name: "github", rate: 14, needs: "GITHUB_TOKEN, or GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY" };
/// It counts each method by the minute, and allows short bursts.
const SLACK: Vendor = Vendor { name: "slack", rate: 30, needs: "SLACK_BOT_TOKEN and SLACK_CHANNEL" };

/// What an installation has for reaching a vendor.
enum Means {
    None,
    /// With the variables that are lacking.
    Half(String),
    Whole(Arc<dyn Credential>),
    /// An OAuth install, which may be yet to happen.
    Installed(Arc<dyn Credential>),
}

impl Means {
    fn of(credential: impl Credential + 'static) -> Self {
        Self::Whole(Arc::new(credential))
    }

    fn half(variable: &str) -> Self {
        Self::Half(variable.to_owned())
    }

    fn or_installed(self, installs: &Installs, vendor: oauth::Vendor) -> Self {
        let (Self::None, Some(credential)) = (&self, installs.credential(vendor)) else { return self };
        match installs.app(vendor) {
            Ok(_) => Self::Installed(credential),
            Err(lacking) => Self::Half(lacking.0.join(" and ")),
        }
    }

    /// A vendor that is meant to be there is never dropped for want of a credential.
    fn or_lacking(self, is_meant: bool, variable: &str) -> Self {
        if is_meant && matches!(self, Self::None) { Self::half(variable) } else { self }
    }
}

/// Stands for the credential of a half-configured vendor, so that each call fails before anything is sent.
struct Lacking(Failure);

#[async_trait]
impl Credential for Lacking {
    async fn keys(&self) -> Answer<Keys> {
        Err(self.0.clone())
    }
}

pub struct Vendors<'a> {
    config: &'a Config,
    network: Network,
    catalogue: &'a Arc<Catalogue>,
    adapters: &'a Adapters,
    datadog: datadog::Settings,
    github: github::Settings,
    slack: slack::Settings,
    pub installs: Installs,
    /// Of the vendors that have been asked for.
    pub standings: Vec<(Name, Standing)>,
}

impl<'a> Vendors<'a> {
    pub fn new(
        config: &'a Config,
        catalogue: &'a Arc<Catalogue>,
        adapters: &'a Adapters,
        store: Option<&Store>,
    ) -> Result<Self, Fault> {
        let mut datadog = config.datadog.clone().unwrap_or_default();
        datadog.site = given_or(datadog.site, "DD_SITE")?;
        let mut github = config.github.clone().unwrap_or_default();
        github.url = given_or(github.url, "GITHUB_API_URL")?;
        let mut slack = config.slack.clone().unwrap_or_default();
        slack.channel = slack.channel.filter(|it| !it.is_empty()).or(variable("SLACK_CHANNEL")?.map(Name::new));

        let network = config.network();
        let hosts = [Hosts::datadog(&datadog), Hosts::github(&github.base()), Hosts::slack(&slack.base())];
        let installs = store.map(|store| Installs::read(store, hosts, &network, adapters)).transpose()?;
        let (installs, standings) = (installs.unwrap_or_default(), Vec::new());
        Ok(Self { config, network, catalogue, adapters, datadog, github, slack, installs, standings })
    }

    pub fn pagerduty(&mut self) -> Result<Option<Arc<PagerDuty>>, Fault> {
        let mut settings = self.config.pagerduty.clone().unwrap_or_default();
        settings.from = settings.from.or(variable("PAGERDUTY_FROM")?);
        let key = secret("PAGERDUTY_API_KEY")?.or(secret("PAGERDUTY_TOKEN")?);
        let means = key.map(pagerduty::key).map_or(Means::None, Means::of);
        let means = means.or_lacking(self.config.pagerduty.is_some(), "PAGERDUTY_API_KEY");
        self.connect(&PAGERDUTY, means, &settings, PagerDuty::connect)
    }

    pub fn datadog(&mut self) -> Result<Option<Arc<Datadog>>, Fault> {
        let means = match (secret("DD_API_KEY")?, secret("DD_APP_KEY")?) {
            (Some(api_key), Some(app_key)) => Means::of(datadog::keys(api_key, app_key)),
            (Some(_), None) => Means::half("DD_APP_KEY"),
            (None, Some(_)) => Means::half("DD_API_KEY"),
            (None, None) => Means::None,
        };
        let means = means.or_installed(&self.installs, oauth::Vendor::Datadog);
        let means = means.or_lacking(self.config.datadog.is_some(), DATADOG.needs);
        self.connect(&DATADOG, means, &self.datadog.clone(), Datadog::connect)
    }

    pub fn github(&mut self) -> Result<Option<Arc<GitHub>>, Fault> {
        let settings = self.github.clone();
        let means = match (secret("GITHUB_TOKEN")?, variable("GITHUB_APP_ID")?, secret("GITHUB_APP_PRIVATE_KEY")?) {
            (_, Some(id), Some(key)) => {
                let gates = |part: &str| GITHUB.gate(self.adapters, part);
                let app = github::App::connect(id, &key, &settings, &self.network, self.catalogue.clone(), &gates);
                Means::of(app.map_err(Fault::unusable)?)
            }
            (_, Some(_), None) => Means::half("GITHUB_APP_PRIVATE_KEY"),
            (_, None, Some(_)) => Means::half("GITHUB_APP_ID"),
            (Some(token), None, None) => Means::of(Keys::bearer(token)),
            (None, None, None) => Means::None,
        };
        let means = means.or_installed(&self.installs, oauth::Vendor::GitHub);
        let Config { github, issue_triage, datahub, .. } = self.config;
        let is_meant = github.is_some() || issue_triage.is_some() || datahub.iter().any(|it| it.repository.is_some());
        let means = means.or_lacking(is_meant, "GITHUB_TOKEN");
        self.connect(&GITHUB, means, &settings, GitHub::connect)
    }

    pub fn slack(&mut self, journal: Arc<dyn Journal>) -> Result<Option<Arc<Slack>>, Fault> {
        let settings = self.slack.clone();
        let is_meant =
            self.config.slack.is_some() || settings.channel.is_some() || secret("SLACK_SIGNING_SECRET")?.is_some();
        let means = secret("SLACK_BOT_TOKEN")?.map(Keys::bearer).map_or(Means::None, Means::of);
        let means =
            match means.or_installed(&self.installs, oauth::Vendor::Slack).or_lacking(is_meant, "SLACK_BOT_TOKEN") {
                Means::Whole(_) | Means::Installed(_) if settings.channel.is_none() => Means::half("SLACK_CHANNEL"),
                means => means,
            };
        self.connect(&SLACK, means, &settings, |settings, credential, network, catalogue, gates| {
            Slack::connect(settings, credential, network, catalogue, journal, gates)
        })
    }

    fn connect<S, P: Preflight + 'static>(
        &mut self,
        vendor: &Vendor,
        means: Means,
        settings: &S,
        connect: impl FnOnce(&S, Arc<dyn Credential>, &Network, Arc<Catalogue>, Gates<'_>) -> Result<P, NetworkError>,
    ) -> Result<Option<Arc<P>>, Fault> {
        let Vendor { name, needs, .. } = *vendor;
        let lacking = |variables| Failure::new(FailureKind::Authorization, format!("half configured; set {variables}"));
        let credential = match &means {
            Means::None => {
                self.standings.push((name.into(), Standing::NotUsed(text!("set {needs}"))));
                return Ok(None);
            }
            Means::Half(variables) => Arc::new(Lacking(lacking(variables))),
            Means::Whole(credential) | Means::Installed(credential) => credential.clone(),
        };
        let gates = |part: &str| vendor.gate(self.adapters, part);
        let provider = connect(settings, credential, &self.network, self.catalogue.clone(), &gates);
        let provider = Arc::new(provider.map_err(|error| Fault::unusable(format!("{name}: {error}")))?);
        let standing = match &means {
            Means::Half(variables) => Standing::Incomplete(Unready {
                failure: lacking(variables),
                fix: text!("Set {variables}; or, to do without it, remove its other variables and any [{name}] table."),
            }),
            Means::Installed(_) => Standing::Installed(provider.clone()),
            _ => Standing::Vendor(provider.clone()),
        };
        self.standings.push((name.into(), standing));
        Ok(Some(provider))
    }
}

fn given_or<T: FromStr<Err: Display>>(given: Option<T>, name: &str) -> Result<Option<T>, Fault> {
    let parse = |text: String| text.parse().map_err(|error| Fault::unusable(format!("{name} cannot be used: {error}")));
    if given.is_some() { Ok(given) } else { variable(name)?.map(parse).transpose() }
}
