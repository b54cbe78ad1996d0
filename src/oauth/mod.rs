//! OAuth installs: joins a vendor's flow, the store and the key that encrypts its tokens.

mod app;
mod credential;
#[cfg(test)]
mod tests;
mod vault;

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use sentinel_actors::{AdapterLimits, Adapters};
use sentinel_domain::{Failure, FailureKind};
use sentinel_providers::{
    http::{Credential, Keys, Network},
    oauth::{Client, Flow, Hosts, Vendor},
};
use sentinel_store::Store;

pub use self::app::{Callback, Consent, InstallError, Receipt};
use self::{
    app::App,
    credential::Installed,
    vault::{KEY_VARIABLE, Vault},
};
use crate::{config::variable, fault::Fault};

/// What the environment has set up for each vendor.
#[derive(Default)]
pub struct Installs(BTreeMap<Vendor, Setup>);

struct Setup {
    app: Result<Arc<App>, NotSetUp>,
    credential: Option<Arc<dyn Credential>>,
}

/// The variables that a vendor's install needs and does not have.
#[derive(Debug, Clone, thiserror::Error)]
#[error("the OAuth install needs {} to be set", .0.join(" and "))]
pub struct NotSetUp(pub Vec<String>);

impl Installs {
    /// Reads the environment, and asks no vendor. A value that cannot be used is a fault; one that is absent is not.
    pub fn read(store: &Store, hosts: [Hosts; 3], network: &Network, adapters: &Adapters) -> Result<Self, Fault> {
        let vault = variable(KEY_VARIABLE)?.map(|key| Vault::new(&key)).transpose()?.map(Arc::new);
        let mut installs = Self::default();
        for hosts in hosts {
            let vendor = hosts.vendor();
            let names = variables(vendor);
            let [id, secret, redirect_uri] = [variable(&names[0])?, variable(&names[1])?, variable(&names[2])?];
            if redirect_uri.as_deref().is_some_and(|uri| !is_web_address(uri)) {
                let example = format!("https://HOST/oauth/{}/callback", vendor.key());
                return Err(Fault::unusable(format!("{} must be an address such as {example}", names[2])));
            }
            let is_set = [id.is_some(), secret.is_some(), redirect_uri.is_some(), vault.is_some()];
            let app = match (id, secret, redirect_uri, vault.clone()) {
                (Some(id), Some(secret), Some(redirect_uri), Some(vault)) => {
                    let gates =
                        |part: &str| adapters.start(format!("{}/{part}", vendor.key()), &AdapterLimits::default());
                    let client = Client { id, secret: secret.into(), redirect_uri };
                    let flow = Flow::connect(hosts, client, network, &gates).map_err(Fault::unusable)?;
                    Ok(Arc::new(App { flow, vault, store: store.clone() }))
                }
                _ => {
                    Err(NotSetUp(names.into_iter().zip(is_set).filter(|(_, set)| !set).map(|(name, _)| name).collect()))
                }
            };
            let credential: Option<Arc<dyn Credential>> = match &app {
                Ok(app) => Some(Arc::new(Installed::new(Arc::clone(app)))),
                Err(missing) if is_set[0] => Some(Arc::new(missing.clone())),
                Err(_) => None,
            };
            installs.0.insert(vendor, Setup { app, credential });
        }
        Ok(installs)
    }

    /// Whether any vendor's client id is set, so that there may be tokens in the store.
    pub fn are_wanted() -> Result<bool, Fault> {
        let ids = Vendor::ALL.map(|vendor| variable(&variables(vendor)[0]));
        ids.into_iter().try_fold(false, |any, id| Ok(any | id?.is_some()))
    }

    /// `Some` if the vendor's client id is set. Until it is installed, the credential fails and says what to do.
    pub fn credential(&self, vendor: Vendor) -> Option<Arc<dyn Credential>> {
        self.0.get(&vendor)?.credential.clone()
    }

    pub fn app(&self, vendor: Vendor) -> Result<Arc<App>, NotSetUp> {
        self.0.get(&vendor).map_or_else(|| Err(NotSetUp(variables(vendor).into())), |setup| setup.app.clone())
    }
}

fn variables(vendor: Vendor) -> [String; 4] {
    let prefix = match vendor {
        Vendor::Slack => "SLACK",
        Vendor::GitHub => "GITHUB",
        Vendor::Datadog => "DD",
    };
    let [id, secret, redirect_uri] = ["CLIENT_ID", "CLIENT_SECRET", "REDIRECT_URI"].map(|it| format!("{prefix}_{it}"));
    [id, secret, redirect_uri, KEY_VARIABLE.to_owned()]
}

fn is_web_address(text: &str) -> bool {
    reqwest::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

#[async_trait]
impl Credential for NotSetUp {
    async fn keys(&self) -> Result<Keys, Failure> {
        Err(Failure::new(FailureKind::Authorization, self.to_string()))
    }
}
