//! One `[[postgres]]` entry of the configuration, and the URL that goes with it.

use std::{str::FromStr, time::Duration};

use secrecy::{ExposeSecret, SecretString};
use sentinel_domain::{Name, ServiceName};
use serde::Deserialize;
use sqlx::{ConnectOptions, postgres::PgConnectOptions};

use super::parameters;

/// What our sessions are called in `pg_stat_activity`.
pub(super) const APPLICATION: &str = "sentinel";
const LONGEST_INTERVAL_SECONDS: u64 = 600;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// What the server is called in messages.
    pub name: Name,
    /// The environment variable that holds its URL.
    pub url_variable: Option<String>,
    /// Services that use the URL's database, though no role, database or session there has their name.
    pub services: Vec<ServiceName>,
    pub sample_every_seconds: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { name: "postgres".into(), url_variable: None, services: Vec::new(), sample_every_seconds: 30 }
    }
}

/// None of these shows any part of a URL but the key of a parameter.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SettingsError {
    #[error("{0} is not a URL like postgres://ROLE:PASSWORD@HOST:5432/DATABASE; percent-encode / ? # @ in a password")]
    NotAUrl(String),
    #[error("{0} has a parameter with a wrong value; sslmode is disable, prefer, require, verify-ca or verify-full")]
    Parameter(String),
    #[error(
        "{variable} has the parameter {key}, which is not understood; correct it (keys are lower case) or remove it"
    )]
    Unknown { variable: String, key: String },
    #[error("{0} has a parameter that is not like KEY=VALUE; percent-encode & in a password")]
    Shapeless(String),
    #[error("{variable} requires {key}, which SENTINEL lacks; remove it, and use sslmode=verify-full")]
    Lacking { variable: String, key: String },
    #[error("{variable} names a file as {key} that cannot be read: {cause}")]
    File { variable: String, key: &'static str, cause: std::io::ErrorKind },
    #[error("sample_every_seconds of {0} must be from 1 to {LONGEST_INTERVAL_SECONDS}")]
    Interval(Name),
    #[error("two [[postgres]] entries are named {0}; give each its own name")]
    Repeated(Name),
}

impl Settings {
    /// The environment variable that holds the server's URL.
    pub fn variable(&self) -> &str {
        self.url_variable.as_deref().unwrap_or("POSTGRES_URL")
    }

    pub(super) fn interval(&self) -> Result<Duration, SettingsError> {
        match self.sample_every_seconds {
            seconds @ 1..=LONGEST_INTERVAL_SECONDS => Ok(Duration::from_secs(seconds)),
            _ => Err(SettingsError::Interval(self.name.clone())),
        }
    }

    /// How to connect to the server that `url` names.
    pub fn options(&self, url: &SecretString) -> Result<PgConnectOptions, SettingsError> {
        let url = reqwest::Url::from_str(url.expose_secret().trim()).ok().filter(|url| {
            // A `/`, `?` or `#` in a password moves the rest of it to where a server's error would repeat it.
            let is_split = url.path().contains('@')
                || url.fragment().is_some()
                || url.query_pairs().any(|(key, _)| key.contains('@'));
            matches!(url.scheme(), "postgres" | "postgresql") && url.has_authority() && !is_split
        });
        let url = url.ok_or_else(|| SettingsError::NotAUrl(self.variable().to_owned()))?;
        let options = parameters::options(url, self.variable())?;
        // PgBouncer refuses `extra_float_digits`.
        Ok(options.application_name(APPLICATION).extra_float_digits(None).disable_statement_logging())
    }
}
