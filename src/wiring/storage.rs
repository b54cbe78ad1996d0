//! The store that `DATABASE_URL` names, and the cluster that it makes this node one of.

use std::{num::NonZeroU16, path::PathBuf};

use secrecy::{ExposeSecret, SecretString};
use sentinel_actors::Cluster;
use sentinel_domain::redaction::conceal;
use sentinel_providers::postgres;
use sentinel_store::{Store, redis::Redis};

use crate::{
    config::{Config, secret, variable},
    fault::Fault,
};

const DATABASE_URL: &str = "DATABASE_URL";
const USUAL_MOST_NODES: NonZeroU16 = NonZeroU16::new(3).unwrap();

pub enum Database {
    /// Its URL, which the store checks.
    File(String),
    Postgres(SecretString),
}

impl Database {
    pub fn named() -> Result<Self, Fault> {
        let url = variable(DATABASE_URL)?.unwrap_or_else(|| "sqlite://sentinel.db".to_owned());
        let scheme = url.split_once(':').map(|(scheme, _)| scheme.to_lowercase());
        if !matches!(scheme.as_deref(), Some("postgres" | "postgresql")) {
            return Ok(Self::File(url));
        }
        conceal(&url);
        Ok(Self::Postgres(url.into()))
    }

    /// The file that opening would create.
    pub fn missing_file(&self) -> Result<Option<PathBuf>, Fault> {
        Ok(if let Self::File(url) = self { Store::missing_at(url)? } else { None })
    }

    pub async fn open(&self) -> Result<Store, Fault> {
        Ok(match self {
            Self::File(url) => Store::open(url).await?,
            Self::Postgres(url) => {
                let named = postgres::Settings { url_variable: Some(DATABASE_URL.into()), ..Default::default() };
                Store::open_postgres(named.options(url).map_err(Fault::unusable)?).await?
            }
        })
    }
}

/// A node on PostgreSQL is in a cluster, if only of one.
pub async fn cluster(config: &Config, store: &Store) -> Result<Option<Cluster>, Fault> {
    let url = secret("REDIS_URL")?;
    if !store.is_postgres() {
        url.inspect(|_| tracing::warn!("REDIS_URL is not used, since a node on SQLite is alone"));
        return Ok(None);
    }
    let redis = match url {
        Some(url) => Some(Redis::connect(url.expose_secret()).await),
        None => None,
    };
    let redis = redis.transpose().map_err(|error| Fault::unusable(format!("REDIS_URL cannot be used: {error}")))?;
    let usual = if redis.is_some() { USUAL_MOST_NODES } else { NonZeroU16::MIN };
    Ok(Some(Cluster { redis, most_nodes: config.nodes.at_most.unwrap_or(usual), lease: Cluster::USUAL_LEASE }))
}

/// What production needs of these.
pub(super) fn lacks() -> Result<[(bool, &'static str); 2], Fault> {
    Ok([
        (matches!(Database::named()?, Database::File(_)), "the store is not PostgreSQL; set DATABASE_URL"),
        (variable("REDIS_URL")?.is_none(), "there is no Redis; set REDIS_URL"),
    ])
}
