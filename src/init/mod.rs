//! A first configuration, from what the environment and the cluster show.

mod draft;
mod monitoring;

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join;
use sentinel_domain::{Name, Redacted, ServiceName};
use sentinel_providers::{
    http::BaseUrl,
    kubernetes::{Credentials, Kubernetes},
};

pub use self::monitoring::{Address, System};
use crate::{
    config::{is_namespace, variable},
    fault::Fault,
    wiring::Scope,
};

/// The vendors that have no `url` to write down, each with the variables that show it is meant to be used.
const VENDORS: [(&str, &[&str]); 5] = [
    ("Datadog", &["DD_API_KEY", "DD_APP_KEY"]),
    ("PostgreSQL", &["POSTGRES_URL"]),
    ("GitHub", &["GITHUB_TOKEN", "GITHUB_APP_ID", "GITHUB_APP_PRIVATE_KEY"]),
    ("PagerDuty", &["PAGERDUTY_API_KEY", "PAGERDUTY_TOKEN"]),
    ("Slack", &["SLACK_BOT_TOKEN", "SLACK_CHANNEL"]),
];

#[derive(Default)]
pub struct Findings {
    pub cluster: Option<Cluster>,
    /// Set where it is not the usual one.
    environment: Option<Name>,
    pub systems: BTreeMap<System, Reach>,
    /// With the names of their variables that are set. The values are never kept.
    vendors: Vec<(&'static str, Vec<&'static str>)>,
}

pub struct Cluster {
    pub name: Name,
    credentials: Credentials,
    /// The one namespace that was asked for.
    only: Option<Name>,
    /// By namespace, without those of Kubernetes itself.
    pub workloads: BTreeMap<Name, BTreeSet<ServiceName>>,
    /// Why some or all of it could not be read.
    pub unseen: Option<Redacted>,
}

pub enum Reach {
    /// Its variable gives this.
    Named(BaseUrl),
    /// The one Service of its kind, in the cluster that we run in.
    Beside(Address),
    /// Services that a person must choose from or forward, the likeliest first. There is at least one.
    Offered(Vec<Address>),
}

impl Findings {
    /// It asks the cluster, and nothing that it finds there.
    pub async fn gather(scope: &Scope, kubernetes: Option<&Kubernetes>) -> Result<Self, Fault> {
        let mut findings = Self::default();
        if let Some((kubernetes, credentials)) = kubernetes.zip(scope.ambient.clone()) {
            findings.look_at(kubernetes, credentials, scope.namespace.clone()).await?;
        }
        findings.environment = variable("DD_ENV")?.map(Name::new).or(findings.environment);
        for system in System::SOURCES {
            let name = format!("{}_URL", system.table().to_uppercase());
            let Some(url) = variable(&name)? else { continue };
            let url = url.parse().map_err(|error| Fault::unusable(format!("{name} cannot be used: {error}")))?;
            findings.systems.insert(system, Reach::Named(url));
        }
        for (vendor, variables) in VENDORS {
            let set = those_set(variables)?;
            findings.vendors.extend((!set.is_empty()).then_some((vendor, set)));
        }
        Ok(findings)
    }

    async fn look_at(
        &mut self,
        kubernetes: &Kubernetes,
        credentials: Credentials,
        only: Option<Name>,
    ) -> Result<(), Fault> {
        let Some(name) = kubernetes.cluster_names().next().cloned() else { return Ok(()) };
        let (residents, services) = join(kubernetes.residents(None), kubernetes.addresses()).await;
        let unseen = match &residents {
            Ok(residents) => residents.gaps.first().map(|gap| gap.detail.clone()),
            Err(failure) => Some(failure.message.clone()),
        };
        let residents = residents.iter().flat_map(|all| all.iter());
        let residents = residents.filter(|it| is_namespace(&it.namespace) && !it.namespace.starts_with("kube-"));
        let mut workloads: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for resident in residents.clone() {
            workloads.entry(resident.namespace.clone()).or_default().insert(resident.service.clone());
        }
        let environments: BTreeSet<_> = residents.map(|it| &it.other_environment).collect();
        self.environment = environments.first().filter(|_| environments.len() == 1).and_then(|it| (*it).clone());

        for (system, mut addresses) in monitoring::find(services.iter().flat_map(|all| all.iter())) {
            // Anyone who may create a Service could be sent a credential that was meant for another.
            let prefix = system.table().to_uppercase();
            let has_credential = !those_set(&[&format!("{prefix}_TOKEN"), &format!("{prefix}_PASSWORD")])?.is_empty();
            let is_usable = credentials == Credentials::InCluster && system != System::Alertmanager && !has_credential;
            let reach = match addresses.len() {
                1 if is_usable => Reach::Beside(addresses.remove(0)),
                _ => Reach::Offered(addresses),
            };
            self.systems.insert(system, reach);
        }
        self.cluster = Some(Cluster { name, credentials, only, workloads, unseen });
        Ok(())
    }
}

fn those_set<'a>(variables: &[&'a str]) -> Result<Vec<&'a str>, Fault> {
    variables.iter().filter_map(|name| variable(name).map(|value| value.map(|_| *name)).transpose()).collect()
}
