//! The providers that a team runs itself. An address puts one in use, and a credential is optional.

use std::sync::Arc;

use sentinel_domain::{Failure, FailureKind, catalogue::Catalogue, text};
use sentinel_providers::{
    datahub::DataHub,
    http::{BaseUrl, Credential, Gates, Keys, Network, NetworkError},
    jaeger::Jaeger,
    loki::Loki,
    postgres::{self, Postgres},
    prometheus::Prometheus,
    pyroscope::Pyroscope,
    source::{Preflight, Unready},
    tempo::Tempo,
};

use super::{Means, Vendor, Vendors, given_or};
use crate::{
    config::{secret, variable},
    fault::Fault,
    preflight::Standing,
};

/// None of them has a quota, but each may be struggling with the same incident.
const RATE: u32 = 50;
const POSTGRES_URL: &str = "POSTGRES_URL";

type Connect<S, P> =
    fn(BaseUrl, &S, Arc<dyn Credential>, &Network, Arc<Catalogue>, Gates<'_>) -> Result<P, NetworkError>;

macro_rules! hosted {
    ($($name:ident: $provider:ident, $address:literal;)*) => {
        impl Vendors<'_> {$(
            pub fn $name(&mut self) -> Result<Option<Arc<$provider>>, Fault> {
                let table = self.config.$name.as_ref();
                let vendor = Vendor { name: stringify!($name), rate: RATE, needs: $address };
                self.hosted(&vendor, table, table.and_then(|it| it.url.clone()), $provider::connect)
            }
        )*}
    };
}

hosted! {
    prometheus: Prometheus, "PROMETHEUS_URL";
    loki: Loki, "LOKI_URL";
    tempo: Tempo, "TEMPO_URL";
    jaeger: Jaeger, "JAEGER_URL";
    pyroscope: Pyroscope, "PYROSCOPE_URL";
}

impl Vendors<'_> {
    fn hosted<S: Default + Clone, P: Preflight + 'static>(
        &mut self,
        vendor: &Vendor,
        table: Option<&S>,
        url: Option<BaseUrl>,
        connect: Connect<S, P>,
    ) -> Result<Option<Arc<P>>, Fault> {
        let Vendor { name, needs: address, .. } = *vendor;
        let Some(url) = given_or(url, address)? else {
            if table.is_some() {
                return Err(Fault::unusable(format!("[{name}] has no `url`, and {address} is not set")));
            }
            self.standings.push((name.into(), Standing::NotUsed(text!("set {address}"))));
            return Ok(None);
        };
        let (means, settings) = (means(address.trim_end_matches("_URL"))?, table.cloned().unwrap_or_default());
        self.connect(vendor, means, &settings, |settings, credential, network, catalogue, gates| {
            connect(url, settings, credential, network, catalogue, gates)
        })
    }

    pub fn datahub(&mut self) -> Result<Option<Arc<DataHub>>, Fault> {
        let (table, vendor) =
            (self.config.datahub.as_ref(), Vendor { name: "datahub", rate: RATE, needs: "DATAHUB_GMS_URL" });
        let connect: Connect<_, _> =
            |url, settings, credential, network, _, gates| DataHub::connect(url, settings, credential, network, gates);
        self.hosted(&vendor, table, table.and_then(|it| it.url.clone()), connect)
    }

    /// Each `[[postgres]]` entry, or else the one server in `POSTGRES_URL`.
    pub fn postgres(&mut self) -> Result<Option<Arc<Postgres>>, Fault> {
        let mut entries = self.config.postgres.clone();
        if entries.is_empty() && variable(POSTGRES_URL)?.is_some() {
            entries.push(postgres::Settings::default());
        }
        let (mut servers, mut lacking) = (Vec::new(), Vec::new());
        for entry in entries {
            let name = entry.variable().to_owned();
            match secret(&name)? {
                Some(url) => servers.push((entry, url)),
                None => lacking.push(name),
            }
        }
        if !lacking.is_empty() {
            let variables = lacking.join(" and ");
            let failure = Failure::new(FailureKind::Authorization, format!("half configured; set {variables}"));
            let fix = text!("Set {variables}; or, to do without it, remove its [[postgres]] entry.");
            self.standings.push(("postgres".into(), Standing::Incomplete(Unready { failure, fix })));
        } else if servers.is_empty() {
            self.standings.push(("postgres".into(), Standing::NotUsed(text!("set {POSTGRES_URL}"))));
        }
        if servers.is_empty() {
            return Ok(None);
        }
        let vendor = Vendor { name: "postgres", rate: RATE, needs: POSTGRES_URL };
        let provider = Postgres::connect(servers, self.catalogue.clone(), &|part| vendor.gate(self.adapters, part));
        let provider = Arc::new(provider.map_err(|error| Fault::unusable(format!("postgres: {error}")))?);
        self.standings.push(("postgres".into(), Standing::Vendor(provider.clone())));
        Ok(Some(provider))
    }
}

/// Grafana Cloud takes a token as the password of a user, so a user name makes either secret a password.
fn means(prefix: &str) -> Result<Means, Fault> {
    let [user, password, token] = ["USERNAME", "PASSWORD", "TOKEN"].map(|part| format!("{prefix}_{part}"));
    Ok(match (variable(&user)?, secret(&password)?, secret(&token)?) {
        (Some(user), Some(password), _) | (Some(user), None, Some(password)) => {
            Means::of(Keys::basic(&user, &password))
        }
        (Some(_), None, None) => Means::half(&password),
        (None, Some(_), None) => Means::half(&user),
        (None, _, Some(token)) => Means::of(Keys::bearer(token)),
        (None, None, None) => Means::of(Keys::default()),
    })
}
